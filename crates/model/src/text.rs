//! Small operations on text that several layers need.

use std::borrow::Cow;

/// At most `limit` bytes of `text`, ending in `…` if any was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let kept = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", text[..kept].trim_end()).into()
}

/// The start of `text` as one line of at most `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(&word[..word.ceil_char_boundary(limit.saturating_add(1))]);
        if line.len() > limit {
            break;
        }
    }
    clip(&line, limit).into_owned()
}

/// The words of a claim, without what two sayings of one thing differ in: spacing, quotes, the
/// punctuation after a word and the capital that opens a sentence. Any other capital may be meant.
pub fn wording(text: &str) -> Vec<String> {
    const QUOTES: [char; 7] = ['`', '"', '\'', '“', '”', '‘', '’'];
    let (mut words, mut opens) = (Vec::new(), true);
    for chunk in text.split_whitespace() {
        let quoted = chunk.trim_end_matches(['.', ',', '!', ';', ':', '。']);
        let word = if quoted.is_empty() { chunk } else { quoted.trim_matches(QUOTES) };
        let is_plain = word.chars().skip(1).all(|c| c.is_lowercase() || QUOTES.contains(&c));
        let folds = opens && is_plain && chunk.starts_with(char::is_alphabetic);
        words.push(if folds { word.to_lowercase() } else { word.to_owned() });
        opens = chunk.ends_with(['.', '!', '?']);
    }
    words
}

/// `text` with each NUL shown as `␀`.
///
/// PostgreSQL refuses NUL and `sqlite3` stops printing at it, so no stored text holds one.
pub fn without_nul(text: String) -> String {
    match memchr::memchr(0, text.as_bytes()) {
        Some(_) => text.replace('\0', "␀"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_respects_characters_and_the_limit() {
        assert_eq!(clip("café", 5), "café");
        assert_eq!(clip("バックアップ", 10), "バッ…");
    }

    #[test]
    fn one_line_folds_white_space() {
        assert_eq!(one_line(" fix\r\n  the\tbuild ", 80), "fix the build");
        assert_eq!(one_line("fix the build", 10), "fix the…");
    }
}
