//! Pages and forms over plain HTTP, with cookies. `tests/browser` has the real browser.

use std::cell::RefCell;
use std::collections::BTreeMap;

use reqwest::blocking::RequestBuilder;

use super::{Api, Form, Reply};

pub struct Browser {
    /// The person's id, if known.
    pub id: i64,
    api: Api,
    cookies: RefCell<BTreeMap<String, String>>,
}

/// The text between two marks.
pub(super) fn between<'t>(text: &'t str, start: &str, end: &str) -> Option<&'t str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Browser {
    pub const PASSWORD: &str = "correct horse battery";

    pub fn new(base: &str) -> Self {
        Self {
            id: 0,
            api: Api::new(base, ""),
            cookies: RefCell::default(),
        }
    }

    pub fn request(&self, method: &str, address: &str) -> RequestBuilder {
        let cookies: Vec<_> = self
            .cookies
            .borrow()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        self.api
            .bare(method, address)
            .header("cookie", cookies.join("; "))
    }

    fn send(&self, request: RequestBuilder) -> Reply {
        let reply = Reply::of(request);
        for cookie in reply.headers.get_all("set-cookie") {
            let (name, value) = cookie
                .to_str()
                .unwrap()
                .split(';')
                .next()
                .unwrap()
                .split_once('=')
                .unwrap();
            self.cookies.borrow_mut().insert(name.into(), value.into());
        }
        reply
    }

    pub fn open(&self, address: &str) -> Reply {
        self.send(self.request("GET", address))
    }

    pub fn is_signed_in(&self) -> bool {
        self.open("/account").status == 200
    }

    pub fn form_token(&self) -> String {
        between(
            &self.open("/account").text(),
            r#"name="form-token" value=""#,
            "\"",
        )
        .unwrap_or_default()
        .to_owned()
    }

    pub fn submit(&self, address: &str, action: &str, fields: &[(&str, &str)]) -> Reply {
        let token = self.form_token();
        self.send(
            self.request("POST", address)
                .form(&[fields, &[("do", action), ("form-token", &token)]].concat()),
        )
    }

    /// Opens a page, as in a tab of its own, and gives one of its forms.
    #[track_caller]
    pub fn form(&self, address: &str, action: &str) -> Form {
        Form::in_page(address, &self.open(address).text(), action)
    }

    pub fn post(&self, form: &Form) -> Reply {
        self.send(self.request("POST", &form.address).form(&form.fields))
    }

    /// Sends a form that must succeed, and gives the page that follows.
    #[track_caller]
    pub fn save(&self, form: &Form) -> String {
        let reply = self.post(form);
        reply.is(303);
        self.open(reply.header("location")).text()
    }

    pub fn sign_in(&self, name: &str) -> Reply {
        let email = format!("{name}@example.com");
        self.submit(
            "/login",
            "login",
            &[("email", &email), ("password", Self::PASSWORD)],
        )
    }

    /// A personal token, made on the page.
    pub fn token(&self, scope: &str, teams: &[&str]) -> Api {
        let teams = teams.iter().map(|team| ("teams", *team));
        let page = self
            .submit(
                "/tokens",
                "create",
                &teams
                    .chain([("name", "own"), ("scopes", scope)])
                    .collect::<Vec<_>>(),
            )
            .text();
        let key =
            between(&page, "<code>mcp_pat_", "<").unwrap_or_else(|| panic!("no token in {page}"));
        Api::new(&self.api.base, &format!("mcp_pat_{key}"))
    }
}
