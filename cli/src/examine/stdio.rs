//! A conversation with a process over its input and output.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Command};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_channel::mpsc::{UnboundedReceiver, unbounded};
use futures_util::{Sink, sink};
use mcpolicy_policy::examination::OUTPUT_MIB;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};

use super::conversation::{self, Offer, Opening};
use super::process::{Process, Stop};

/// For a server that is about to exit, so that its own reason can be given.
const GRACE: Duration = Duration::from_millis(500);

pub fn ask(command: impl Fn() -> Command, patience: Duration) -> anyhow::Result<Offer> {
    let mut opening = Opening::Probe;
    loop {
        let (process, input, output) = Process::spawn(command(), patience)?;
        let transport = (writer(input), reader(output, process.stop.clone()));
        let outcome = conversation::within(patience, conversation::hold(transport, opening));
        let end = process.end(if outcome.is_ok() {
            Duration::ZERO
        } else {
            GRACE
        });
        match outcome {
            Ok(offer) => return Ok(offer),
            Err(error) if conversation::is_final(&error) && !end.was_stopped() => {
                return Err(error);
            }
            Err(_) if matches!(opening, Opening::Probe) && !end.was_stopped() => {
                opening = Opening::Handshake
            }
            Err(error) => return Err(end.failure(error)),
        }
    }
}

/// On a thread, since a server that reads nothing would block the writing.
fn writer(
    mut input: ChildStdin,
) -> impl Sink<ClientJsonRpcMessage, Error = mpsc::SendError<String>> + Send + Unpin + 'static {
    let (sender, lines) = mpsc::channel::<String>();
    thread::spawn(move || lines.iter().try_for_each(|line| writeln!(input, "{line}")));
    Box::pin(sink::unfold(
        sender,
        async |sender, message: ClientJsonRpcMessage| {
            sender
                .send(serde_json::json!(message).to_string())
                .map(|()| sender)
        },
    ))
}

/// Lines that are no message are passed over, as clients do.
fn reader(output: ChildStdout, stop: Stop) -> UnboundedReceiver<ServerJsonRpcMessage> {
    let (sender, messages) = unbounded();
    thread::spawn(move || {
        let mut limited = BufReader::new(output.take((OUTPUT_MIB as u64) << 20));
        for line in (&mut limited).split(b'\n').map_while(Result::ok) {
            if let Some(message) = conversation::message(&line) {
                let _ = sender.unbounded_send(message);
            }
        }
        if limited.get_ref().limit() == 0 {
            stop.for_flooding();
        }
    });
    messages
}
