//! The parts of an entry that most clients write alike.

use serde_json::{Map, Value as Json, json};

use crate::clients::interface::LeftOut;
use crate::release::{Launch, OAuth, Release, Transport};
use crate::text::template::{self, Dialect};

pub(crate) const NO_SOCKET: LeftOut = "only VS Code reaches a socket or pipe";
pub(crate) const NO_HELPER: LeftOut = "it runs no header helper";
pub(crate) const NO_SSE: LeftOut = "it has no SSE transport";

/// The remedy for a written-out credential, in a client that fills nothing in.
pub(crate) const NO_REFERENCES: &str = "rotate it and remove the line; this client fills in no references, so set the variable where the client starts, or ask for a release that gets it from a launcher such as `op run`";

/// An entry under construction.
pub(crate) struct Builder<'r> {
    release: &'r Release,
    dialect: Dialect,
    members: Map<String, Json>,
}

impl<'r> Builder<'r> {
    /// For a client that reaches remote servers over HTTP only.
    pub fn new(release: &'r Release, dialect: Dialect) -> Result<Self, LeftOut> {
        if release.spec.header_helper.is_some() {
            return Err(NO_HELPER);
        }
        if dialect == Dialect::Literal && release.launch().has_parameter() {
            return Err("it does not fill in variables in a command or URL");
        }
        Self::over_http(release, dialect)
    }

    /// For one that also writes a header helper, and deals with parameters.
    pub fn over_http(release: &'r Release, dialect: Dialect) -> Result<Self, LeftOut> {
        if release.launch().is_socket() {
            return Err(NO_SOCKET);
        }
        let client_id = oauth(release, Dialect::Portable).client_id;
        if dialect == Dialect::Literal && client_id.is_some_and(|id| template::has_reference(&id)) {
            return Err("it does not fill in a variable for the OAuth client id");
        }
        Ok(Self::any(release, dialect))
    }

    pub fn any(release: &'r Release, dialect: Dialect) -> Self {
        Self {
            release,
            dialect,
            members: Map::new(),
        }
    }

    /// Adds a member, unless it is null or an empty object.
    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        let mut value = value.into();
        if let Some(members) = value.as_object_mut() {
            members.retain(|_, member| !member.is_null());
        }
        if !value.is_null() && value != json!({}) {
            self.members.insert(key.into(), value);
        }
        self
    }

    /// Adds `type` for a remote server, and for a local one if the client has a word for that.
    pub fn typed(self, local: Option<&str>) -> Self {
        let kind = transport(self.release).map(Transport::as_str).or(local);
        self.with("type", kind)
    }

    pub fn words(&self) -> Vec<String> {
        self.release
            .launch()
            .words()
            .map(|word| self.dialect.write(word).into_owned())
            .collect()
    }

    /// Adds `command` and `args`, or the URL under this key.
    pub fn target(self, url_key: &str) -> Self {
        let mut words = self.words().into_iter();
        let first = words.next();
        match self.release.launch() {
            Launch::Stdio { .. } => self
                .with("command", first)
                .with("args", words.collect::<Json>()),
            Launch::Remote { .. } => self.with(url_key, first),
        }
    }

    /// Adds the variables under this key, or `headers`.
    pub fn values(self, env_key: &str) -> Result<Self, LeftOut> {
        let mut values = Map::new();
        for (name, value) in self.release.launch().values() {
            if self.dialect != Dialect::Literal || !template::has_reference(value) {
                values.insert(name.clone(), self.dialect.write(value).into());
            } else if template::whole(value).is_none_or(|reference| reference.default.is_none()) {
                return Err(
                    "it has no way to refer to a variable, and a secret is never written out",
                );
            }
        }
        let key = if self.release.launch().url().is_some() {
            "headers"
        } else {
            env_key
        };
        Ok(self.with(key, values))
    }

    pub fn finish(self) -> Json {
        self.members.into()
    }
}

pub(crate) fn transport(release: &Release) -> Option<Transport> {
    match release.launch() {
        Launch::Stdio { .. } => None,
        Launch::Remote { transport, .. } => Some(*transport),
    }
}

/// With its references as this client spells them.
pub(crate) fn oauth(release: &Release, dialect: Dialect) -> OAuth {
    let Launch::Remote { oauth, .. } = release.launch() else {
        return OAuth::default();
    };
    let write =
        |text: &Option<String>| text.as_deref().map(|text| dialect.write(text).into_owned());
    OAuth {
        client_id: write(&oauth.client_id),
        client_secret: write(&oauth.client_secret),
        ..oauth.clone()
    }
}

/// A list, or null if it is empty.
pub(crate) fn some(list: &[String]) -> Json {
    if list.is_empty() {
        Json::Null
    } else {
        list.into()
    }
}

/// The variable in `Bearer ${NAME}`.
pub(crate) fn bearer_variable<'v>(header: &str, value: &'v str) -> Option<&'v str> {
    let token = value
        .strip_prefix("Bearer ")
        .filter(|_| header.eq_ignore_ascii_case("authorization"))?;
    template::whole(token).map(|reference| reference.name)
}
