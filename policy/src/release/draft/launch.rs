//! Reads an entry's command or URL, with its variables or headers.

use super::{Reader, argument_field};
use crate::read::Vocabulary;
use crate::read::document::Node;
use crate::read::entry::{Entry, Pair, Text};
use crate::release::{Launch, OAuth, Values};
use crate::resolve::{self};
use crate::text::template;
use crate::text::{Span, bounds};

impl Reader<'_, '_> {
    pub(super) fn launch(&mut self) -> Launch {
        let entry = self.entry;
        if entry.urls.len() + usize::from(!entry.argv.is_empty()) != 1 && entry.flaws.is_empty() {
            self.problem("command", "give either `command` or `url`");
        }
        let kind = entry.kind.map(|kind| kind.value);
        let (oauth, other_oauth) = OAuth::of(entry);
        for member in other_oauth {
            self.problem(
                &format!("oauth.{}", member.key),
                "a release holds only an OAuth client id and secret, scopes and a callback port; remove this key",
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
            let (mut argv, mut env) = (self.argv(), self.values("env", &entry.env));
            self.declare_container_variables(&mut argv, &mut env);
            return Launch::Stdio { argv, env };
        };
        self.remote(url.value, oauth)
    }

    fn templates(&mut self, entry: &Entry) -> Vec<String> {
        let mut words = entry.argv.iter();
        let shell_lines = match words.any(|word| word.value.contains('$')) {
            true => resolve::entry(entry).shell_lines,
            false => Vec::new(),
        };
        let word =
            |(at, word): (usize, &Text)| match shell_lines.iter().any(|line| line == word.value) {
                true => self.shell_line(&argument_field(at), word.value),
                false => self.template(&argument_field(at), entry.label_of(at), word.value),
            };
        entry.argv.iter().enumerate().map(word).collect()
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
            self.learn_secrets(&apart);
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

    /// `docker run -e NAME` passes on a variable of the client's, so users must be asked for it.
    /// `-e NAME=${X}` is respelt that way, since a reference may not stand among the flags.
    fn declare_container_variables(&mut self, argv: &mut [String], env: &mut Values) {
        let launch = resolve::command(argv.iter().map(String::as_str), []);
        for (at, written) in launch.container_variables {
            match (written.split_once('='), at) {
                (None, _)
                    if template::is_variable_name(&written) && !env.contains_key(&written) =>
                {
                    let reference = self.template(
                        &format!("env.{written}"),
                        &written,
                        &format!("${{{written}}}"),
                    );
                    self.notes.push(format!("`-e {written}` passes on a variable that users supply, so `env` now names it"));
                    env.insert(written, reference);
                }
                (Some((name, value)), Some(at))
                    if template::is_variable_name(name)
                        && template::has_reference(value)
                        && !env.contains_key(name) =>
                {
                    let value = self.template(&format!("env.{name}"), name, value);
                    argv[at].truncate(argv[at].len() - written.len() + name.len());
                    self.notes.push(format!(
                        "the value of `-e {name}` was moved to `env`, where clients can fill it in"
                    ));
                    env.insert(name.into(), value);
                }
                _ => {}
            }
        }
    }

    pub(super) fn values(&mut self, group: &str, pairs: &[Pair]) -> Values {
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
}
