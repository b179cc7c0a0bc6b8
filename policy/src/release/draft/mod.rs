//! Turns an entry, as a README or a request gives it, into a spec, and says what stands in the way of approving it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::limits::strings;
use super::{Launch, Limits, OAuth, Sandbox, Spec, Transport, Values, address};
use crate::read::document::{Member, Node, Value};
use crate::read::entry::{Entry, Pair};
use crate::read::{Role, Vocabulary};
use crate::resolve::package::{Ecosystem, Package};
use crate::resolve::{self, Resolution, Taint, Target, index, variables};
use crate::text::template::{self, Spelling};
use crate::text::{Span, bounds, secret};

/// Something to change before an entry can be approved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = FieldProblem))]
pub struct Problem {
    /// Such as `args[1]` or `env.API_KEY`.
    pub field: String,
    /// What is wrong, and the remedy.
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Draft {
    /// As far as it could be read. A credential that was written out has been replaced by a reference.
    pub spec: Spec,
    pub resolution: Resolution,
    pub problems: Vec<Problem>,
    /// What was changed on the way.
    pub notes: Vec<String>,
}

/// An alias from the name in a snippet or, failing that, from what is launched.
pub fn suggest_alias(name: &str, launch: &Resolution) -> String {
    let slug = |text: &str| {
        let text = text.to_ascii_lowercase();
        text.split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let mut words = slug(name);
    if words.is_empty() {
        words = match &launch.target {
            Target::Package(package) => {
                let mut parts = package.id.rsplit('/').map(slug);
                let is_generic =
                    |word: &String| ["mcp", "server", "library"].contains(&word.as_str());
                parts
                    .find(|words| !words.iter().all(is_generic))
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|w| !is_generic(w))
                    .collect()
            }
            Target::Remote(endpoint) => endpoint
                .host
                .iter()
                .flat_map(|host| host.rsplit('.').nth(1))
                .flat_map(slug)
                .collect(),
            _ => Vec::new(),
        };
    }
    words.join("-").chars().take(64).collect()
}

impl Draft {
    pub fn new(entry: &Entry, trusted_indexes: &[String]) -> Self {
        let mut reader = Reader {
            entry,
            problems: Vec::new(),
            notes: Vec::new(),
            secrets: BTreeSet::new(),
            public: BTreeSet::new(),
        };
        for (key, flaw) in &entry.flaws {
            reader.problem(key, flaw.message());
        }
        reader.refuse_secrets(entry);
        let launch = reader.launch();
        let limits = reader.limits(&launch);
        let resolution = launch.resolve();
        if !launch.argv().is_empty() {
            reader.require_pins(&resolution);
            reader.place_parameters(&launch, &resolution);
            reader.check_sources(&launch, &resolution, trusted_indexes);
        }
        let Reader {
            mut problems,
            notes,
            secrets,
            public,
            ..
        } = reader;
        problems.dedup();
        Self {
            spec: Spec {
                launch,
                limits,
                secrets,
                public,
            },
            resolution,
            problems,
            notes,
        }
    }
}

struct Reader<'e, 'a> {
    entry: &'e Entry<'a>,
    problems: Vec<Problem>,
    notes: Vec<String>,
    secrets: BTreeSet<String>,
    public: BTreeSet<String>,
}

fn argument_field(index: usize) -> String {
    index
        .checked_sub(1)
        .map_or("command".into(), |index| format!("args[{index}]"))
}

impl Reader<'_, '_> {
    fn problem(&mut self, field: &str, message: impl Into<String>) {
        self.problems.push(Problem {
            field: secret::mask(field).into_owned(),
            message: message.into(),
        });
    }

    /// Whether the entry's list under `key` names this field, in full or by its variable's or header's name.
    fn lists(&self, key: &str, field: &str) -> bool {
        let short = field.split_once('.').map_or(field, |(_, name)| name);
        self.entry
            .node
            .get(key)
            .is_some_and(|names| strings(names).any(|name| name == field || name == short))
    }

    fn refuse_secrets(&mut self, entry: &Entry) {
        for found in entry.secrets() {
            if self.public.contains(&found.value) {
                continue;
            }
            if self.lists("public", &found.field) {
                self.public.insert(found.value);
                continue;
            }
            let name = variable_for(&found.label, &found.field);
            let advice =
                "and rotate it if it is real; if it is not a secret, list the field under `public`";
            self.problem(
                &found.field,
                format!("a credential is written out; write the reference `${{{name}}}` in its place, {advice}"),
            );
        }
    }

    /// A text with its credentials and placeholders turned into references, and those in canonical spelling.
    fn template(&mut self, field: &str, label: &str, text: &str) -> String {
        let name = variable_for(label, field);
        let mut found = secret::find(label, text);
        found.retain(|range| !self.public.contains(&text[range.clone()]));
        let is_credential = !found.is_empty() || secret::is_secret_name(label);
        let is_default = |range: &std::ops::Range<usize>| text[..range.start].ends_with(":-");
        let replacement = if found.iter().all(is_default) {
            String::new()
        } else {
            format!("${{{name}}}")
        };
        let mut text = secret::replace(text, &found, &replacement).into_owned();
        let (scheme, value) = text.split_at(
            ["Bearer ", "Basic "]
                .iter()
                .find(|s| text.starts_with(**s))
                .map_or(0, |s| s.len()),
        );
        let is_marked = value.starts_with('<') && value.ends_with('>') && !label.is_empty();
        if (is_marked
            || (secret::is_secret_name(label) && value != "0" && secret::is_placeholder(value)))
            && !template::has_reference(value)
        {
            self.notes.push(format!(
                "the placeholder in `{field}` became the reference `${{{name}}}`"
            ));
            text = format!("{scheme}${{{name}}}");
        }
        if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
            self.problem(
                field,
                "a control character cannot go into every client's policy; remove it",
            );
        }
        let is_value = field.contains('.');
        let canonical = template::replace(&text, |reference| {
            if matches!(reference.spelling, Spelling::Command | Spelling::Other) {
                self.problem(
                    field,
                    "only some clients fill in this reference; write fixed text or `${NAME}`",
                );
                return None;
            }
            if reference
                .default
                .is_some_and(|default| !default.is_empty() || !is_value)
            {
                self.problem(
                    field,
                    "not every client knows defaults; write fixed text or `${NAME}`",
                );
            }
            let name = if template::is_variable_name(reference.name)
                && reference.spelling != Spelling::Input
            {
                reference.name.to_owned()
            } else {
                template::variable_name(reference.name)
            };
            if is_credential || secret::is_secret_name(&name) || self.lists("secret", &name) {
                self.secrets.insert(name.clone());
            }
            Some(format!(
                "${{{name}{}}}",
                if reference.default.is_some() && is_value {
                    ":-"
                } else {
                    ""
                }
            ))
        });
        if [&*text, &canonical]
            .iter()
            .any(|text| template::replace(text, |_| Some(" ".into())).contains("${"))
        {
            self.problem(field, "a `${` is not closed; write `${NAME}`");
        }
        canonical.into_owned()
    }

    fn launch(&mut self) -> Launch {
        let entry = self.entry;
        if entry.urls.len() + usize::from(!entry.argv.is_empty()) != 1 && entry.flaws.is_empty() {
            self.problem("command", "give either `command` or `url`");
        }
        let kind = entry.kind.map(|kind| kind.value);
        let (oauth, other_oauth) = OAuth::of(entry);
        for member in other_oauth {
            self.problem(
                &format!("oauth.{}", member.key),
                "a release holds only an OAuth client id and scopes; remove this key",
            );
        }
        let Some(url) = entry.url() else {
            let is_declared_remote = kind.is_some_and(|kind| !matches!(kind, "stdio" | "local"));
            if !entry.argv.is_empty()
                && (is_declared_remote || !entry.headers.is_empty() || !oauth.is_empty())
            {
                self.problem(
                    "type",
                    "a command has the type `stdio`, and no headers or OAuth settings",
                );
            }
            return Launch::Stdio {
                argv: self.argv(),
                env: self.values("env", &entry.env),
            };
        };
        if !entry.env.is_empty() {
            self.problem("env", "a remote server has no environment; use `headers`");
        }
        let written = self.template("url", "", url.value);
        let url = address::canonical(&written).unwrap_or_else(|message| {
            self.problem("url", message);
            written
        });
        let transport = match kind {
            Some("sse") => Transport::Sse,
            None if url.ends_with("/sse") => Transport::Sse,
            None | Some("http" | "streamable-http" | "streamableHttp" | "remote") => {
                Transport::Http
            }
            Some(_) => {
                self.problem("type", "the type of a remote server is `http` or `sse`");
                Transport::Http
            }
        };
        if oauth
            .client_id
            .iter()
            .chain(&oauth.scopes)
            .any(|text| !is_label(text, 256) || text.contains(['$', '{']))
        {
            self.problem(
                "oauth",
                "a client id or scope is fixed text of up to 256 characters",
            );
        }
        Launch::Remote {
            url,
            transport,
            headers: self.values("headers", &entry.headers),
            oauth,
        }
    }

    fn templates(&mut self, entry: &Entry) -> Vec<String> {
        let words = entry.argv.iter().enumerate();
        words
            .map(|(at, word)| self.template(&argument_field(at), entry.label_of(at), word.value))
            .collect()
    }

    fn argv(&mut self) -> Vec<String> {
        let entry = self.entry;
        let mut argv = self.templates(entry);
        let written = argv.len();
        if let Some(split) = argv
            .first()
            .and_then(|command| resolve::split_command(command))
        {
            self.notes
                .push("`command` held its arguments, which are now apart".into());
            argv.splice(..1, split);
        }
        let bare = resolve::without_cmd(&argv).map(|bare| match bare {
            [line] => resolve::split_command(line).unwrap_or_else(|| bare.to_vec()),
            _ => bare.to_vec(),
        });
        let bare = bare.filter(|bare| {
            !bare
                .iter()
                .any(|word| word.contains(['&', '|', '<', '>', '^', '%']))
        });
        let is_wrapped = bare
            .as_ref()
            .is_some_and(|bare| resolve::without_cmd(bare).is_some());
        if let Some(bare) = bare {
            self.notes
                .push("`cmd /c` was taken off; the Windows policy admits that spelling too".into());
            argv = bare;
        }
        if argv.len() != written {
            // Apart, an argument can show itself to be a credential.
            let json = serde_json::json!({ "command": argv.first(), "args": argv.get(1..) });
            let node = Node::from(&json);
            let apart = Entry::read("", Span::default(), &node, Vocabulary::COMMON);
            self.refuse_secrets(&apart);
            argv = self.templates(&apart);
        }
        // Otherwise an export of the release would be read as another one.
        if is_wrapped
            || argv
                .first()
                .is_some_and(|command| resolve::split_command(command).is_some())
        {
            self.problem(
                "command",
                "write only the program here, and each of its arguments in `args`",
            );
        }
        if argv.len() > bounds::ARGUMENTS + 1 {
            self.problem(
                "args",
                format!(
                    "there are more than the limit of {} arguments",
                    bounds::ARGUMENTS
                ),
            );
        }
        argv
    }

    fn values(&mut self, group: &str, pairs: &[Pair]) -> Values {
        let mut values = Values::new();
        for Pair { name, value, .. } in pairs {
            let field = format!("{group}.{name}");
            let others: &[u8] = if group == "env" { b"_-.@:" } else { b"_-." };
            if name.is_empty()
                || name.len() > 128
                || !name
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || others.contains(&b))
            {
                self.problem(
                    group,
                    "a name is up to 128 letters, digits, `_`, `-` and `.`",
                );
                continue;
            }
            if values.keys().any(|other| other.eq_ignore_ascii_case(name)) {
                self.problem(&field, "the name is given twice; keep one");
            }
            if group == "headers" && value.contains(char::is_control) {
                self.problem(
                    &field,
                    "a header cannot hold a line end or control character; remove it",
                );
            }
            let value = self.template(&field, name, value);
            values.insert((*name).to_owned(), value);
        }
        values
    }

    fn limits(&mut self, launch: &Launch) -> Limits {
        let mut limits = Limits::default();
        for (role, member) in &self.entry.extras {
            let key = &*member.key;
            match role {
                Role::AllowedTools if strings(&member.node).eq(["*"]) => {}
                Role::AllowedTools => limits.allowed_tools = Some(self.tools(member)),
                Role::DeniedTools => limits.denied_tools.extend(self.tools(member)),
                Role::Timeout { is_for_startup: true, unit_ms } => {
                    limits.startup_timeout_ms = self.timeout(member, *unit_ms)
                }
                Role::Timeout { unit_ms, .. } => limits.timeout_ms = self.timeout(member, *unit_ms),
                _ if !member.node.is_set() => {}
                Role::SandboxRules | Role::SandboxSwitch if launch.url().is_some() => {
                    self.problem(key, "only a local server has a sandbox; remove it")
                }
                Role::SandboxRules | Role::SandboxSwitch => match Sandbox::of(self.entry) {
                    Ok(rules)
                        if rules.lists().iter().flat_map(|(_, list, _)| *list).all(|rule| is_label(rule, 1024)) =>
                    {
                        limits.sandbox = Some(rules);
                    }
                    _ => self.problem(
                        "sandbox",
                        "write `filesystem` and `network` rules as VS Code does: lists of paths and domains",
                    ),
                },
                Role::Environment | Role::Command => {
                    self.problem(key, "this changes what runs and no client checks it; remove it")
                }
                Role::SkipsConfirmation => self.problem(key, "a release never skips confirmations; remove it"),
                Role::Unknown if !matches!(key, "public" | "secret") => {
                    self.problem(key, "this key is unknown; remove it")
                }
                Role::Unknown | Role::Label | Role::Switch | Role::OAuth => {}
            }
        }
        limits.denied_tools.sort();
        limits.denied_tools.dedup();
        if let Some(allowed) = &mut limits.allowed_tools {
            allowed.retain(|tool| !limits.denied_tools.contains(tool));
        }
        limits
    }

    /// In milliseconds.
    fn timeout(&mut self, member: &Member, unit_ms: u32) -> Option<u32> {
        let number = member
            .node
            .scalar()
            .and_then(|text| text.parse::<u32>().ok());
        let milliseconds = number.and_then(|number| number.checked_mul(unit_ms));
        let milliseconds =
            milliseconds.filter(|milliseconds| (1000..=86_400_000).contains(milliseconds));
        if milliseconds.is_none() {
            self.problem(
                &member.key,
                "a timeout is a whole number of milliseconds, from 1000 to 86400000",
            );
        }
        milliseconds
    }

    fn tools(&mut self, member: &Member) -> Vec<String> {
        let is_name = |name: &&str| {
            is_label(name, 128)
                && name
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b"_-./".contains(&b))
        };
        let names: Vec<_> = strings(&member.node).filter(is_name).collect();
        if !matches!(member.node.value, Value::Array(_))
            || names.len() != member.node.items().len()
            || names.len() > bounds::ARGUMENTS
        {
            self.problem(
                &member.key,
                "list up to 256 tool names, each of letters, digits, `_`, `-`, `.` and `/`",
            );
        }
        names
            .into_iter()
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The field of the first argument, as the caller wrote them, that holds this text.
    fn field_of(&self, text: &str) -> String {
        let simple = |text: &str| text.to_ascii_lowercase().replace(['_', '.'], "-");
        let position = self
            .entry
            .argv
            .iter()
            .position(|word| simple(word.value).contains(&simple(text)));
        position.map_or("args".into(), argument_field)
    }

    fn require_pins(&mut self, resolution: &Resolution) {
        for package in resolution
            .packages
            .iter()
            .filter(|package| package.exact.is_none())
        {
            let field = self.field_of(package.id.trim_start_matches("library/"));
            self.problem(
                &field,
                format!("`{package}` is not pinned; {}", pin_advice(package)),
            );
        }
        if let Some(source) = &resolution.floating {
            self.problem(
                &self.field_of(source),
                "this source is not pinned; name a full 40-digit commit hash or an exact version",
            );
        }
        if let Some(why) = resolution.mis_start {
            self.problem("args", format!("{why}; use `run -i --rm`"));
        }
        if resolution.target == Target::NOTHING {
            self.problem(
                "args",
                "the launcher is given nothing to run; add the package or image",
            );
        }
    }

    fn place_parameters(&mut self, launch: &Launch, resolution: &Resolution) {
        for (at, word) in launch
            .argv()
            .iter()
            .enumerate()
            .filter(|(_, word)| word.contains('$'))
        {
            if template::shape(word).replace("${}", "").contains('$') {
                self.problem(
                    &argument_field(at),
                    "clients expand `$` in a command; use it only for a `${NAME}` parameter",
                );
            } else if !resolution.open.contains(&at) {
                let places = "an argument after the package or image, a mount's source, or `env`";
                self.problem(
                    &argument_field(at),
                    format!("a variable here would let the user choose what runs; it may stand only in {places}"),
                );
            }
        }
    }

    fn check_sources(
        &mut self,
        launch: &Launch,
        resolution: &Resolution,
        trusted_indexes: &[String],
    ) {
        for (name, _) in launch
            .values()
            .iter()
            .filter(|(_, value)| template::has_reference(value))
        {
            // A config may point a reference at any variable, so the value is judged as the worst that it could be.
            if matches!(
                variables::effect(name, "${X}", resolution.fetcher),
                Some(variables::Effect::Code)
            ) {
                self.problem(
                    &format!("env.{name}"),
                    "this variable chooses code, so its value must be fixed text",
                );
            }
        }
        for taint in &resolution.taints {
            if let Taint::Index { by, url } = taint
                && !index::is_trusted(trusted_indexes, url)
            {
                let field = if launch.values().contains_key(by) {
                    format!("env.{by}")
                } else {
                    self.field_of(by)
                };
                self.problem(
                    &field,
                    format!(
                        "the index `{url}` is not trusted; remove it, or add it to the trusted indexes in the settings"
                    ),
                );
            }
        }
        if let Target::Remote(endpoint) = &resolution.target
            && !template::has_reference(&endpoint.url)
            && let Err(message) = url::Url::parse(&endpoint.url)
                .map_err(|e| e.to_string())
                .and_then(|url| address::require_tls(&url))
        {
            self.problem(
                &self.field_of(&endpoint.url),
                format!("the bridge's target is refused: {message}"),
            );
        }
    }
}

fn is_label(text: &str, longest: usize) -> bool {
    !text.is_empty() && text.len() <= longest && !text.contains(char::is_control)
}

/// The variable that should hold the credential of this variable, header or flag.
fn variable_for(label: &str, field: &str) -> String {
    match label {
        _ if field.starts_with("env.") && template::is_variable_name(label) => label.to_owned(),
        _ if label.len() < 3 || label.len() > 64 || label.eq_ignore_ascii_case("authorization") => {
            "TOKEN".into()
        }
        _ => template::variable_name(label.trim_start_matches("X-").trim_start_matches("x-")),
    }
}

fn pin_advice(Package { ecosystem, id, .. }: &Package) -> String {
    match ecosystem {
        Ecosystem::Oci => format!("a tag can move, so write the digest, as in `{id}@sha256:…`"),
        Ecosystem::Pypi => format!("write an exact version, as in `{id}==1.2.3`"),
        Ecosystem::Go => format!("write an exact version, as in `{id}@v1.2.3`"),
        Ecosystem::Npm | Ecosystem::Nuget => format!("write an exact version, as in `{id}@1.2.3`"),
    }
}
