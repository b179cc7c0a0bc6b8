//! Users' text and commands, as people are shown them.

/// A user's text, safe to print: control and invisible characters are spelt out, so it cannot forge
/// other output or hide anything.
pub fn printable(text: &str) -> std::borrow::Cow<'_, str> {
    let is_unsafe = |c: char| {
        use unicode_general_category::GeneralCategory::*;
        let is_invisible = || {
            matches!(
                unicode_general_category::get_general_category(c),
                Format | PrivateUse | LineSeparator | ParagraphSeparator
            )
        };
        c.is_control() || (!c.is_ascii() && is_invisible())
    };
    if !text.contains(is_unsafe) && !text.contains("##[") {
        return text.into();
    }
    let text: String = text
        .chars()
        .map(|c| {
            if is_unsafe(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect();
    // CI runners take `##[…]` anywhere in a line for a command.
    text.replace("##[", r"##\[").into()
}

/// Arguments as one line that a POSIX shell would split back into them, for people to read.
pub fn command_line<S: AsRef<str>>(argv: &[S]) -> String {
    let mut line = String::new();
    for word in argv.iter().map(AsRef::as_ref) {
        if !line.is_empty() {
            line.push(' ');
        }
        if !word.is_empty()
            && word
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_./@:=,+%${}".contains(&b))
        {
            line.push_str(word);
        } else {
            line.extend(["'", &word.replace('\'', r"'\''"), "'"]);
        }
    }
    line
}

/// JSON text with some of its characters spelt as `\uXXXX`.
pub fn escape_json(text: &str, is_unsafe: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            let units = c.encode_utf16(&mut [0; 2]).to_vec();
            escaped.extend(units.iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
