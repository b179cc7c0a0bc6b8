//! Another service, on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Received {
    /// With the query.
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Received {
    /// A field of the query; empty if there is none.
    pub fn query(&self, name: &str) -> String {
        let mut fields =
            url::form_urlencoded::parse(self.path.split_once('?').unwrap_or_default().1.as_bytes());
        fields
            .find(|(other, _)| other == name)
            .unwrap_or_default()
            .1
            .into()
    }
}

pub struct Mock {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Mock {
    /// `answer` gives a status and a body. The status may go on with header lines, as in
    /// `"302\r\nlocation: …"`.
    pub fn start(answer: impl Fn(&Received) -> (String, String) + Send + Sync + 'static) -> Self {
        Self::of_bytes(move |request| {
            let (status, body) = answer(request);
            (status, body.into())
        })
    }

    pub fn of_bytes(
        answer: impl Fn(&Received) -> (String, Vec<u8>) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let (answer, received) = (Arc::new(answer), mock.received.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (answer, received) = (answer.clone(), received.clone());
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    received.lock().unwrap().push(request.clone());
                    let (status, body) = answer(&request);
                    let head = format!(
                        "{} Mock{}\r\ncontent-length: {}",
                        &status[..3],
                        &status[3..],
                        body.len()
                    );
                    let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
                    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
                });
            }
        });
        mock
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Received> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let headers: HashMap<_, _> = lines
        .filter_map(|line| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        })
        .collect();
    let mut body = String::new();
    reader
        .take(
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap()),
        )
        .read_to_string(&mut body)
        .ok()?;
    Some(Received {
        path,
        headers,
        body,
    })
}
