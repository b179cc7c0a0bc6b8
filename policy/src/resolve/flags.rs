//! Reads a launcher's flags, given which of them take a value.

/// An argument, and its position in the entry's argv unless it came out of a shell line.
#[derive(Debug, Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub at: Option<usize>,
}

pub(super) fn unplaced(words: &[String]) -> Vec<Word<'_>> {
    words.iter().map(|text| Word { text, at: None }).collect()
}

#[derive(Debug, Clone)]
pub(super) struct Flag<'a> {
    /// With its dashes.
    pub name: std::borrow::Cow<'a, str>,
    /// Empty for a switch.
    pub value: &'a str,
    /// The position of the argument that holds the value.
    pub at: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Grammar {
    pub takes_value: fn(&str) -> bool,
    /// Whether `-ie X` means `-i -e X`, and `-eX` means `-e X`.
    pub clusters: bool,
}

impl Grammar {
    /// The flags before the first other word, and the words from there on. A `--` ends the flags
    /// and is dropped.
    pub fn leading<'w, 'a>(self, mut words: &'w [Word<'a>]) -> (Vec<Flag<'a>>, &'w [Word<'a>]) {
        let mut flags = Vec::new();
        while let Some((first, rest)) = words.split_first() {
            if first.text == "--" {
                return (flags, rest);
            }
            if !is_flag(first.text) {
                break;
            }
            words = self.take(*first, rest, &mut flags);
        }
        (flags, words)
    }

    /// The flags anywhere before a `--`, and all other words.
    pub fn scattered<'a>(self, mut words: &[Word<'a>]) -> (Vec<Flag<'a>>, Vec<Word<'a>>) {
        let (mut flags, mut others) = (Vec::new(), Vec::new());
        while let Some((first, rest)) = words.split_first() {
            words = match first.text {
                "--" => {
                    others.extend(rest);
                    break;
                }
                text if is_flag(text) => self.take(*first, rest, &mut flags),
                _ => {
                    others.push(*first);
                    rest
                }
            };
        }
        (flags, others)
    }

    fn take<'w, 'a>(
        self,
        word: Word<'a>,
        rest: &'w [Word<'a>],
        flags: &mut Vec<Flag<'a>>,
    ) -> &'w [Word<'a>] {
        let (mut name, mut attached) = match word.text.split_once('=') {
            Some((name, value)) => (name.into(), Some(value)),
            None => (std::borrow::Cow::from(word.text), None),
        };
        if self.clusters && !word.text.starts_with("--") {
            for (index, letter) in word.text.char_indices().skip(1).take(32) {
                let after = &word.text[index + letter.len_utf8()..];
                name = format!("-{letter}").into();
                attached = (!after.is_empty()).then(|| after.strip_prefix('=').unwrap_or(after));
                if after.is_empty() || after.starts_with('=') || (self.takes_value)(&name) {
                    break;
                }
                flags.push(Flag {
                    name: name.clone(),
                    value: "",
                    at: word.at,
                });
            }
        }
        let (value, at, rest) = match (attached, rest.split_first()) {
            (None, Some((next, rest))) if (self.takes_value)(&name) => (next.text, next.at, rest),
            _ => (attached.unwrap_or_default(), word.at, rest),
        };
        flags.push(Flag { name, value, at });
        rest
    }
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// Whether a list of names, separated by spaces, has this one.
pub(super) fn among(names: &str, name: &str) -> bool {
    names
        .split_ascii_whitespace()
        .any(|candidate| candidate == name)
}

/// The words after a subcommand of one of these names.
pub(super) fn after<'w, 'a>(words: &'w [Word<'a>], subcommands: &str) -> Option<&'w [Word<'a>]> {
    words
        .split_first()
        .filter(|(first, _)| among(subcommands, first.text))
        .map(|(_, rest)| rest)
}
