//! References to variables inside a string, in every client's spelling.
//!
//! A release stores the canonical spelling: `${NAME}`, or `${NAME:-}` when the variable may be
//! unset.

use std::borrow::Cow;

/// How a reference is spelt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `${NAME}` or `${NAME:-default}`
    Braced,
    /// `$NAME`
    Bare,
    /// `${env:NAME}`
    Env,
    /// `${input:id}`
    Input,
    /// `{env:NAME}`
    OpenCode,
    /// `${{ secrets.NAME }}` or `${{ vars.NAME }}`
    Actions,
    /// `${user_config.id}`, a setting of a Claude Code plugin.
    PluginSetting,
    /// `${command:id}`, which runs an editor command.
    Command,
    /// Anything else that a client fills in, such as `${workspaceFolder}` or `{file:path}`.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reference<'a> {
    pub start: usize,
    pub end: usize,
    pub name: &'a str,
    pub default: Option<&'a str>,
    pub spelling: Spelling,
}

const EDITOR_VARIABLES: [&str; 6] = [
    "workspaceFolder",
    "workspaceRoot",
    "workspaceFolderBasename",
    "userHome",
    "pathSeparator",
    "cwd",
];

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name_length(name) == name.len()
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes()
        .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        .count()
}

/// A label such as `api-key` as a variable's name.
pub fn variable_name(label: &str) -> String {
    let label = label.trim_matches('-');
    let name = label.chars().map(|c| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_uppercase()
        } else {
            '_'
        }
    });
    let needs_prefix = !label.starts_with(|c: char| !c.is_ascii_digit());
    needs_prefix
        .then_some('_')
        .into_iter()
        .chain(name)
        .collect()
}

/// A label such as `api-key` as the reference `${API_KEY}`.
pub fn reference_to(label: &str) -> String {
    format!("${{{}}}", variable_name(label))
}

/// Every reference in a text, in order.
pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    let mut from = 0;
    let last_brace = text.rfind('}').unwrap_or(0);
    std::iter::from_fn(move || {
        loop {
            let start = from
                + text.as_bytes()[from..]
                    .iter()
                    .position(|byte| matches!(byte, b'$' | b'{'))?;
            let found = reference_at(text, start, start < last_brace);
            from = found.map_or(start + 1, |reference| reference.end);
            if found.is_some() {
                return found;
            }
        }
    })
}

pub fn has_reference(text: &str) -> bool {
    references(text).next().is_some()
}

/// The reference that makes up the whole text.
pub fn whole(text: &str) -> Option<Reference<'_>> {
    references(text)
        .next()
        .filter(|reference| reference.start == 0 && reference.end == text.len())
}

fn reference_at(text: &str, start: usize, closes: bool) -> Option<Reference<'_>> {
    let rest = &text[start..];
    let between = |open: &str, close: &str| {
        let (inner, _) = rest
            .strip_prefix(open)
            .filter(|_| closes)?
            .split_once(close)?;
        Some((inner, start + open.len() + inner.len() + close.len()))
    };
    let found = |name, end, spelling| {
        Some(Reference {
            start,
            end,
            name,
            default: None,
            spelling,
        })
    };
    if let Some((inner, end)) = between("${{", "}") {
        let end = end + usize::from(text[end..].starts_with('}'));
        return match inner.trim().split_once('.') {
            Some(("secrets" | "vars", name)) => found(name, end, Spelling::Actions),
            _ => found(inner, end, Spelling::Other),
        };
    }
    if let Some((inner, end)) = between("${", "}") {
        return match inner.split_once(':') {
            Some((name, default)) if default.starts_with('-') && is_variable_name(name) => {
                Some(Reference {
                    start,
                    end,
                    name,
                    default: Some(&default[1..]),
                    spelling: Spelling::Braced,
                })
            }
            Some(("env", name)) if is_variable_name(name) => found(name, end, Spelling::Env),
            Some(("input", name)) => found(name, end, Spelling::Input),
            Some(("command", name)) => found(name, end, Spelling::Command),
            None if is_variable_name(inner) && !EDITOR_VARIABLES.contains(&inner) => {
                found(inner, end, Spelling::Braced)
            }
            None if inner.starts_with("user_config.") => found(inner, end, Spelling::PluginSetting),
            _ => found(inner, end, Spelling::Other),
        };
    }
    if let Some((name, end)) = between("{env:", "}") {
        return found(
            name,
            end,
            if is_variable_name(name) {
                Spelling::OpenCode
            } else {
                Spelling::Other
            },
        );
    }
    if let Some((path, end)) = between("{file:", "}") {
        return found(path, end, Spelling::Other);
    }
    let name = rest
        .strip_prefix('$')
        .map(|after| &after[..name_length(after)])
        .filter(|name| !name.is_empty())?;
    found(name, start + 1 + name.len(), Spelling::Bare)
}

/// Replaces each reference for which `rewrite` gives a text.
pub fn replace<'a>(
    text: &'a str,
    mut rewrite: impl FnMut(&Reference<'a>) -> Option<String>,
) -> Cow<'a, str> {
    let (mut result, mut copied) = (String::new(), 0);
    for reference in references(text) {
        if let Some(replacement) = rewrite(&reference) {
            result.extend([&text[copied..reference.start], &replacement]);
            copied = reference.end;
        }
    }
    if copied == 0 {
        text.into()
    } else {
        (result + &text[copied..]).into()
    }
}

/// The text as it is where no variable is set. A reference with no default, or an empty one, stays.
pub fn with_defaults(text: &str) -> Cow<'_, str> {
    replace(text, |reference| {
        reference
            .default
            .filter(|default| !default.is_empty())
            .map(str::to_owned)
    })
}

/// The text with each reference to a variable reduced to `${}`: two texts of one shape differ only
/// in which variables they read. A default is fixed text, so it stays.
pub fn shape(text: &str) -> Cow<'_, str> {
    replace(text, |reference| {
        let is_variable = !matches!(reference.spelling, Spelling::Command | Spelling::Other);
        (is_variable && reference.default.is_none_or(str::is_empty)).then(|| "${}".into())
    })
}

/// Which references a client expands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `${NAME}` and `${NAME:-default}`
    Portable,
    /// `${NAME}`, empty when unset.
    NoDefault,
    /// `${env:NAME}`, and `${input:id}` in VS Code.
    Editor,
    /// `{env:NAME}`
    OpenCode,
    /// None: `${NAME}` reaches the server as text.
    Literal,
}

impl Dialect {
    pub fn expands(self, reference: &Reference) -> bool {
        match self {
            Self::Portable => matches!(
                reference.spelling,
                Spelling::Braced | Spelling::PluginSetting
            ),
            Self::NoDefault => {
                reference.spelling == Spelling::Braced && reference.default.is_none()
            }
            Self::Editor => matches!(reference.spelling, Spelling::Env | Spelling::Input),
            Self::OpenCode => reference.spelling == Spelling::OpenCode,
            Self::Literal => false,
        }
    }

    /// A canonical template as this client spells it.
    pub fn write(self, template: &str) -> Cow<'_, str> {
        replace(template, |Reference { name, spelling, .. }| match self {
            _ if *spelling != Spelling::Braced => None,
            Self::Portable | Self::Literal => None,
            Self::NoDefault => Some(format!("${{{name}}}")),
            Self::Editor => Some(format!("${{env:{name}}}")),
            Self::OpenCode => Some(format!("{{env:{name}}}")),
        })
    }

    /// An argument or URL in canonical spelling. A `${NAME}` that this client leaves alone comes
    /// out as something that no release holds, because the client would compare it, unexpanded,
    /// with an expanded policy.
    pub fn read(self, text: &str) -> Cow<'_, str> {
        replace(text, |reference| {
            match (reference.spelling, self.expands(reference)) {
                (Spelling::Env | Spelling::OpenCode, true) => {
                    Some(format!("${{{}}}", reference.name))
                }
                (Spelling::Input | Spelling::PluginSetting, true) => {
                    Some(reference_to(reference.name))
                }
                (Spelling::Other, _) if self == Self::Editor && reference.name == "userHome" => {
                    Some("${HOME}".into())
                }
                (Spelling::Braced, false) => Some(format!("${{unexpanded:{}}}", reference.name)),
                _ => None,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_spelling() {
        let text = "${A} ${B:-x} $C ${env:D} ${input:e-f} {env:G} ${{ secrets.H }} ${command:i} ${userHome} 5$ {j}";
        let found: Vec<_> = references(text)
            .map(|reference| (reference.name, reference.spelling))
            .collect();
        use Spelling::*;
        let spellings = [
            Braced, Braced, Bare, Env, Input, OpenCode, Actions, Command, Other,
        ];
        let names = ["A", "B", "C", "D", "e-f", "G", "H", "i", "userHome"];
        assert_eq!(found, names.into_iter().zip(spellings).collect::<Vec<_>>());
    }

    #[test]
    fn a_default_is_part_of_the_shape() {
        assert_eq!(shape("Bearer ${A:-}"), shape("Bearer ${input:b}"));
        assert_ne!(shape("${A:-https://other.example}"), shape("${A}"));
    }

    #[test]
    fn a_dialect_reads_only_its_own_spelling() {
        assert_eq!(Dialect::Editor.read("${env:DIR}/x"), "${DIR}/x");
        assert_ne!(Dialect::Editor.read("${DIR}"), "${DIR}");
        assert_ne!(Dialect::Portable.read("${env:DIR}"), "${DIR}");
    }
}
