//! A few bytes that tell, later, how much of a file is left.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::xxh3_64;

use crate::{ParseError, stored_as_text};

/// How many lines are sampled, which puts the estimate within about a tenth.
const SAMPLE: usize = 24;

/// A sample of a file's lines, as hashes too short to give the lines away.
///
/// A commit would not do: notes are mostly about work that is not committed yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sketch(Vec<u16>);

impl Sketch {
    /// The sketch of a file.
    pub fn of(content: &[u8]) -> Self {
        Self(lines(content).into_iter().take(SAMPLE).collect())
    }

    /// The share of the sketched lines that `content` still has, from 0 to 1.
    pub fn left_in(&self, content: &[u8]) -> f64 {
        let now = lines(content);
        let left = self.0.iter().filter(|line| now.contains(line)).count();
        if self.0.is_empty() { 1.0 } else { left as f64 / self.0.len() as f64 }
    }
}

/// Indentation, line endings and lines of mere punctuation say nothing of what a file does.
fn lines(content: &[u8]) -> BTreeSet<u16> {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    content
        .split(|&byte| byte == b'\n')
        .filter(|line| line.iter().any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()))
        .map(|line| xxh3_64(line.trim_ascii()) as u16)
        .collect()
}

impl fmt::Display for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| write!(f, "{line:04x}"))
    }
}

impl FromStr for Sketch {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let line = |start: usize| u16::from_str_radix(text.get(start..start + 4)?, 16).ok();
        let lines: Option<_> = (0..text.len()).step_by(4).map(line).collect();
        lines
            .map(Self)
            .ok_or_else(|| ParseError::new("sketch", text, "groups of 4 hexadecimal digits"))
    }
}

stored_as_text!(Sketch);

#[cfg(test)]
mod tests {
    use super::*;

    fn file(lines: std::ops::Range<u32>, end: &str) -> Vec<u8> {
        lines.map(|line| format!("let value = {line};{end}")).collect::<String>().into_bytes()
    }

    #[test]
    fn only_lines_that_went_count_as_change() {
        let sketch: Sketch = Sketch::of(&file(0..200, "\n")).to_string().parse().unwrap();
        assert_eq!(sketch.left_in(&file(0..400, "\r\n    ")), 1.0);
        assert!(sketch.left_in(&file(20..220, "\n")) > 0.7);
        assert!(sketch.left_in(&file(180..380, "\n")) < 0.3);
    }
}
