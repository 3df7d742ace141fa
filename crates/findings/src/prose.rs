//! Telling what someone wrote from what they pasted, and shortening it without rewording it.

use keepwell_model::text::{clip, one_line};
use serde::{Deserialize, Serialize};

use crate::cues::Plain;
use crate::words::specific;

/// How much of an answer is looked through for the sentences to keep.
const MAX_READ_BYTES: usize = 6_000;

/// Words from a turn. `…` marks what was left out, and Markdown's marks are dropped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    /// The turn's number.
    pub turn: u32,
    /// The words, on one line.
    pub text: String,
}

/// The sentences of a prompt that the user typed, rather than pasted.
///
/// People put their own words first or last, so in a long prompt, or one that is laid out as a
/// document, only a short first and last paragraph count.
pub(crate) fn typed(prompt: &str) -> Vec<&str> {
    const MAX_TYPED_BYTES: usize = 1_500;
    const MAX_REMARK_BYTES: usize = 300;
    let prompt = prompt.trim();
    let is_document = prompt.len() > MAX_TYPED_BYTES
        || prompt.lines().any(|line| line.starts_with("# ") || line.starts_with("## "));
    let parts = if is_document {
        let first = prompt.split("\n\n").next().and_then(|it| it.split("```").next());
        let is_remark = |part: &&str| part.len() <= MAX_REMARK_BYTES;
        let last = prompt.rsplit_once("```").map(|(_, after)| after);
        first.into_iter().chain(last).filter(is_remark).collect()
    } else {
        vec![prompt]
    };
    let lines = parts.into_iter().flat_map(outside_code).filter(|line| !is_pasted(line));
    lines.flat_map(sentences).collect()
}

/// The start of a prompt's prose, or of the prompt itself if it has none.
pub(crate) fn opening(prompt: &str, max_bytes: usize) -> String {
    let start = &prompt[..prompt.floor_char_boundary(MAX_READ_BYTES)];
    let mut text = String::new();
    for line in outside_code(start).map(unmarked).filter(|it| !it.is_empty()) {
        let gap =
            if text.is_empty() || text.ends_with(['.', ':', '?', '!', ',']) { " " } else { "; " };
        text.extend([gap, &line]);
        if text.len() > max_bytes {
            break;
        }
    }
    one_line(if text.is_empty() { start } else { &text }, max_bytes)
}

/// The sentences of an answer that say most about `question`, in their order, in `max_bytes`.
pub(crate) fn condense(answer: &str, question: &str, max_bytes: usize) -> String {
    let answer = &answer[..answer.floor_char_boundary(MAX_READ_BYTES)];
    let lines: Vec<_> = outside_code(answer)
        .filter(|line| !line.trim_start().starts_with(['|', '#']))
        .map(unmarked)
        .collect();
    let mut all: Vec<_> = lines.iter().flat_map(|line| sentences(line)).collect();
    // An answer often closes with an offer, which says nothing of what was done.
    while all.len() > 1 && all.last().is_some_and(|last| last.ends_with('?')) {
        all.pop();
    }
    let mut kept = vec![true; all.len()];
    if all.iter().map(|sentence| sentence.len() + 2).sum::<usize>() > max_bytes {
        let asked = specific(question, MAX_READ_BYTES);
        let worth = |(at, sentence): (usize, &&str)| {
            let words = specific(sentence, usize::MAX);
            let shared = words.intersection(&asked).count().min(3) as f32;
            let reason = f32::from(Plain::of(sentence).gives_reason());
            let worth = 0.3 * shared + reason + 2.0 / (1.0 + at as f32 / 3.0);
            (if words.len() < 2 { 0.0 } else { worth }, at)
        };
        let mut best: Vec<_> = all.iter().enumerate().map(worth).collect();
        best.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut left = max_bytes;
        for (_, at) in best {
            let cost = all[at].len() + " … ".len();
            kept[at] = cost <= left || left == max_bytes;
            left = left.saturating_sub(if kept[at] { cost } else { 0 });
        }
    }
    let mut text = String::new();
    for at in (0..all.len()).filter(|&at| kept[at]) {
        text += match at {
            _ if text.is_empty() => "",
            _ if !kept[at - 1] => " … ",
            _ if text.ends_with(['.', ':', '?', '!']) => " ",
            _ => "; ",
        };
        text += all[at];
    }
    if text.is_empty() { one_line(answer, max_bytes) } else { clip(&text, max_bytes).into_owned() }
}

/// The sentence of an answer that an objection is most likely about. Of equals it is the last,
/// since an answer says what is wrong before it says what to do.
pub(crate) fn closest(answer: &str, objection: &str, max_bytes: usize) -> Option<String> {
    let objected = specific(objection, MAX_READ_BYTES);
    let lines: Vec<_> =
        outside_code(&answer[..answer.floor_char_boundary(MAX_READ_BYTES)]).map(unmarked).collect();
    let shared = |sentence: &&str| specific(sentence, usize::MAX).intersection(&objected).count();
    lines
        .iter()
        .flat_map(|line| sentences(line))
        .max_by_key(shared)
        .map(|it| one_line(it, max_bytes))
}

/// The sentences of one line.
pub(crate) fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    let ends = move |c: char| {
        let before = std::mem::replace(&mut previous, c);
        matches!((before, c), ('.' | '!' | '?', ' ') | (_, '。' | '！' | '？'))
    };
    let trimmed = line.split_inclusive(ends).map(|it| it.trim().trim_start_matches("- "));
    trimmed.filter(|sentence| sentence.chars().any(char::is_alphabetic))
}

fn outside_code(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(str::lines)
}

pub(crate) fn unmarked(line: &str) -> String {
    let line = line.trim().trim_start_matches('#').trim_start();
    let line = line.strip_prefix("- ").or(line.strip_prefix("* ")).unwrap_or(line);
    let mut parts = line.split("](");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match (text.rfind('['), part.split_once(')')) {
            (Some(open), Some((target, rest))) if target.contains('/') => {
                text.remove(open);
                text += rest;
            }
            _ => text.extend(["](", part]),
        }
    }
    text.replace("**", "")
}

/// Whether a line is a quotation, a log, a terminal's or code, by its first mark or its many symbols.
fn is_pasted(line: &str) -> bool {
    if line.starts_with("    ") || line.starts_with('\t') {
        return true;
    }
    let line = line.trim();
    let outside_names = || line.split('`').step_by(2).flat_map(str::split_whitespace);
    let is_word = |word: &&str| {
        let word = word.trim_matches(|c: char| ",.;:!?()'\"".contains(c));
        !word.is_ascii() || word.chars().all(|c| c.is_alphanumeric() || "'-".contains(c))
    };
    let label = line.split_once(':').map_or("", |(label, _)| label).to_ascii_lowercase();
    line.starts_with(['>', '#', '$', '❯', '[', '{', '<', '|', '•', '/'])
        || ["error", "warning", "fatal"].iter().any(|it| label.ends_with(it) && label.len() < 24)
        || outside_names().filter(is_word).count() * 2 < outside_names().count()
}
