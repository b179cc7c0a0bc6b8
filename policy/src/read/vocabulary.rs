//! What the keys of an entry mean. An entry is read the same way whichever client's keys it uses,
//! so that no key is overlooked for standing in another client's file.

use super::document::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Type,
    /// A string, a list of words, or an object with the program and its arguments.
    Command,
    /// The program, inside a command that is an object.
    Program,
    Args,
    Url,
    Env,
    Headers,
    /// An object that holds the entry itself.
    NestedEntry,
    /// The names of variables to pass on.
    ForwardedEnv,
    /// Headers, each with the name of the variable that fills it.
    ForwardedHeaders,
    /// The name of the variable that holds a bearer token.
    BearerVariable,
    BearerToken,
    /// Something beside the launch.
    Extra(Role),
}

/// What a key beside the launch does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Changes what the server runs with, as a file of variables does.
    Environment,
    /// The folder in which the server starts.
    Directory,
    /// A command that prints headers.
    HeaderHelper,
    /// Runs a command of its own.
    Command,
    SkipsConfirmation,
    SandboxRules,
    /// Switches the sandbox on.
    SandboxSwitch,
    OAuth,
    AllowedTools,
    DeniedTools,
    Timeout {
        is_for_startup: bool,
        unit_ms: u32,
    },
    /// Switches the server on or off.
    Switch,
    /// Has no bearing on what runs.
    Label,
    Unknown,
}

impl Role {
    pub const TOOL_TIMEOUT_MS: Self = Self::Timeout {
        is_for_startup: false,
        unit_ms: 1,
    };
    pub const STARTUP_TIMEOUT_MS: Self = Self::Timeout {
        is_for_startup: true,
        unit_ms: 1,
    };
}

/// A key and its meaning.
pub type Key = (&'static str, Meaning);

/// The keys of a submitted entry, and those that belong to no one client.
const COMMON_KEYS: &[Key] = {
    use Meaning::Extra;
    &[
        ("command", Meaning::Command),
        ("args", Meaning::Args),
        ("env", Meaning::Env),
        ("type", Meaning::Type),
        ("url", Meaning::Url),
        ("headers", Meaning::Headers),
        ("cwd", Extra(Role::Directory)),
        ("env_file", Extra(Role::Environment)),
        ("working_directory", Extra(Role::Directory)),
        ("headersHelper", Extra(Role::HeaderHelper)),
        ("oauth", Extra(Role::OAuth)),
        ("sandbox", Extra(Role::SandboxRules)),
        ("tools", Extra(Role::AllowedTools)),
        ("deniedTools", Extra(Role::DeniedTools)),
        ("timeout", Extra(Role::TOOL_TIMEOUT_MS)),
        ("startupTimeout", Extra(Role::STARTUP_TIMEOUT_MS)),
        ("enabled", Extra(Role::Switch)),
        ("disabled", Extra(Role::Switch)),
        ("name", Extra(Role::Label)),
        ("id", Extra(Role::Label)),
        ("title", Extra(Role::Label)),
        ("description", Extra(Role::Label)),
        ("comment", Extra(Role::Label)),
        ("_comment", Extra(Role::Label)),
        ("$comment", Extra(Role::Label)),
        ("//", Extra(Role::Label)),
        ("transport", Extra(Role::Label)),
    ]
};

/// The common keys, and those that clients add to them.
#[derive(Clone, Copy)]
pub struct Vocabulary<'k> {
    added: &'k [Key],
}

impl<'k> Vocabulary<'k> {
    pub const COMMON: Self = Self::with(&[]);

    pub const fn with(added: &'k [Key]) -> Self {
        Self { added }
    }

    pub fn keys(self) -> impl Iterator<Item = &'k Key> {
        COMMON_KEYS.iter().chain(self.added)
    }

    pub fn meaning(self, key: &str) -> Meaning {
        let known = self.keys().find(|(name, _)| *name == key);
        known.map_or(Meaning::Extra(Role::Unknown), |(_, meaning)| *meaning)
    }

    /// Whether a value is one server's entry, as opposed to a map of them or an unrelated setting.
    pub fn is_entry(self, node: &Node) -> bool {
        self.has_launch(node)
            || self
                .values(node, &[Meaning::NestedEntry])
                .any(|inner| self.has_launch(inner))
    }

    fn has_launch(self, node: &Node) -> bool {
        // A server may itself be named `command` or `url`, and then the value is an object with no
        // program in it.
        let names_program = |value: &Node| self.values(value, &[Meaning::Program]).next().is_some();
        self.values(node, &[Meaning::Command, Meaning::Url])
            .any(|value| !value.is_object() || names_program(value))
    }

    /// The values of an object's keys that have one of these meanings.
    fn values<'n, 'a>(
        self,
        node: &'n Node<'a>,
        meanings: &[Meaning],
    ) -> impl Iterator<Item = &'n Node<'a>> {
        self.keys()
            .filter(|(_, meaning)| meanings.contains(meaning))
            .filter_map(|(name, _)| node.get(name))
    }
}
