//! Splits a shell line into simple commands, far enough to see what they start.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    Posix,
    Cmd,
    PowerShell,
}

impl Shell {
    fn escape(self) -> char {
        match self {
            Self::Posix => '\\',
            Self::Cmd => '^',
            Self::PowerShell => '`',
        }
    }

    fn separates(self, c: char) -> bool {
        matches!(c, '|' | '&' | '\n' | '(' | ')') || (c == ';' && self != Self::Cmd)
    }
}

/// The simple commands of a line, as words. A substitution counts as a command of its own, and
/// redirections are dropped.
pub fn split_line(line: &str, shell: Shell) -> Vec<Vec<String>> {
    let mut splitter = Splitter::default();
    let mut quote = None;
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        let substitutes = (c == '$' && chars.peek() == Some(&'(') && shell != Shell::Cmd)
            || (c == '`' && shell == Shell::Posix);
        match quote {
            Some(open) if c == open => quote = None,
            Some('\'') => splitter.push(c),
            _ if substitutes => {
                splitter.end_command();
                splitter.substitutes = true;
                quote = None;
            }
            Some(_)
                if c == shell.escape()
                    && shell != Shell::Cmd
                    && chars.peek().is_some_and(|next| "\"\\$`".contains(*next)) =>
            {
                splitter.word.get_or_insert_default().extend(chars.next());
            }
            Some(_) => splitter.push(c),
            None if c == shell.escape() => {
                chars.next_if_eq(&'\r');
                chars
                    .next()
                    .filter(|next| *next != '\n')
                    .into_iter()
                    .for_each(|next| splitter.push(next));
            }
            None if c == '"' || (c == '\'' && shell != Shell::Cmd) => {
                quote = Some(c);
                splitter.word.get_or_insert_default();
            }
            None if c == '#' && shell != Shell::Cmd && splitter.word.is_none() => {
                while chars.next_if(|next| *next != '\n').is_some() {}
            }
            None if matches!(c, '<' | '>') && chars.peek() != Some(&'(') => {
                splitter
                    .word
                    .take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                splitter.end_word();
                while chars.next_if(|next| matches!(next, '>' | '&')).is_some() {}
                splitter.redirected = true;
            }
            None if shell.separates(c) => splitter.end_command(),
            None if c.is_whitespace() => splitter.end_word(),
            None => splitter.push(c),
        }
    }
    splitter.end_command();
    if splitter.substitutes {
        splitter.commands.push(Vec::new());
    }
    splitter.commands
}

/// The line with a plain word for each `$(…)`, which would otherwise cut its command in two.
pub fn without_substitutions(line: &str) -> String {
    let mut parts = line.split("$(");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        text + "." + part.split_once(')').map_or(part, |(_, rest)| rest)
    })
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: Option<String>,
    redirected: bool,
    substitutes: bool,
}

impl Splitter {
    fn push(&mut self, c: char) {
        self.word.get_or_insert_default().push(c);
    }

    fn end_word(&mut self) {
        let word = self.word.take();
        if word.is_some() && !std::mem::take(&mut self.redirected) {
            self.words.extend(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.redirected = false;
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_operators_and_redirections_leave_one_command() {
        assert_eq!(
            split_line(r#"npx x 'a|b' "c;d" e\&f 2>/dev/null"#, Shell::Posix),
            [["npx", "x", "a|b", "c;d", "e&f"]]
        );
        assert_eq!(
            split_line(r"& npx C:\x ^y", Shell::PowerShell),
            [["npx", r"C:\x", "^y"]]
        );
        assert_eq!(split_line("n^px a;b 2>&1", Shell::Cmd), [["npx", "a;b"]]);
    }

    #[test]
    fn operators_and_substitutions_make_several() {
        for line in [
            "a && b",
            "a; b",
            "a | b",
            "a\nb",
            "a $(b)",
            "a \"$(b)\"",
            "a `b`",
            "$(a)",
            "a <(b)",
        ] {
            assert!(split_line(line, Shell::Posix).len() > 1, "{line}");
        }
    }
}
