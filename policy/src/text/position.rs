//! Places in a source text.

/// A range of bytes in the source text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl From<std::ops::Range<usize>> for Span {
    fn from(range: std::ops::Range<usize>) -> Self {
        Self {
            start: range.start,
            end: range.end,
        }
    }
}

/// Turns byte offsets into lines and columns.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self { text, starts }
    }

    /// The line of an offset, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    /// The line and the column in characters, both counted from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let line = self.line(offset);
        let before = &self.text[self.starts[line - 1]..self.text.floor_char_boundary(offset)];
        // Counting characters along a minified line for each of its findings would take quadratic
        // time.
        (
            line,
            if before.len() > 4096 {
                before.len()
            } else {
                before.chars().count()
            } + 1,
        )
    }

    /// The line that holds an offset, without its line end.
    pub fn span(&self, offset: usize) -> Span {
        let line = self.line(offset);
        let start = self.starts[line - 1];
        let end = self.starts.get(line).copied().unwrap_or(self.text.len());
        Span {
            start,
            end: start + self.text[start..end].trim_end_matches(['\r', '\n']).len(),
        }
    }
}
