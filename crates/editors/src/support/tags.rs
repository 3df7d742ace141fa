//! The XML-like wrappers that editors put around prompts and the text they inject beside them.

use std::ops::Range;

use keepwell_model::{Message, Role};

/// What stands inside the first `<tag>`, up to its closing tag or the end of the text.
pub(crate) fn inside<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    element(text, tag).map(|found| text[found.content].trim())
}

/// Parts what the user typed from what the editor wrapped in any of `wrappers`.
///
/// The first is a user's message and the second an injected one. Either may be blank. What Keepwell
/// itself gave the agent is injected in every editor.
pub(crate) fn split_prompt(text: &str, wrappers: &[&str]) -> [Message; 2] {
    let (mut typed, mut injected) = (text.to_owned(), String::new());
    for tag in wrappers.iter().copied().chain(own_tags(text)) {
        let (mut kept, mut rest) = (String::new(), typed.as_str());
        while let Some(found) = element(rest, tag).filter(|found| found.closed) {
            kept.push_str(&rest[..found.whole.start]);
            injected.extend([&rest[found.whole.clone()], "\n"]);
            rest = &rest[found.whole.end..];
        }
        typed = kept + rest;
    }
    [Message::new(Role::User, typed.trim()), Message::new(Role::Injected, injected.trim())]
}

/// The names of the first few kinds of tag in `text` that begin with `keepwell`.
fn own_tags(text: &str) -> Vec<&str> {
    const MAX_TAGS: usize = 8;
    let mut names = Vec::new();
    for (at, _) in text.match_indices("<keepwell") {
        let name = text[at + 1..].split(['>', '<', ' ', '\n']).next().unwrap_or_default();
        if names.len() < MAX_TAGS && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

struct Element {
    whole: Range<usize>,
    content: Range<usize>,
    closed: bool,
}

fn element(text: &str, tag: &str) -> Option<Element> {
    let (open, close) = (format!("<{tag}"), format!("</{tag}>"));
    let ends_name = |&at: &usize| text[at + open.len()..].starts_with(['>', ' ', '\n']);
    let start = text.match_indices(&open).map(|(at, _)| at).find(ends_name)?;
    let content = start + text[start..].find('>')? + 1;
    Some(match text[content..].find(&close).map(|length| content + length) {
        Some(end) => {
            Element { whole: start..end + close.len(), content: content..end, closed: true }
        }
        None => Element { whole: start..text.len(), content: content..text.len(), closed: false },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_parted_from_its_wrappers() {
        let text = "<ide file=\"a\">open</ide>Why does <idea> fail?\n<note>hush</note>";
        let [typed, injected] = split_prompt(text, &["ide", "note"]);
        assert_eq!(typed.text, "Why does <idea> fail?");
        assert_eq!(injected.text, "<ide file=\"a\">open</ide>\n<note>hush</note>");
    }

    #[test]
    fn what_keepwell_injected_is_never_a_prompt() {
        let text = "<keepwell-notes n=\"1\">use cents</keepwell-notes>Go<keepwell>on</keepwell>";
        assert_eq!(split_prompt(text, &[])[0].text, "Go");
    }

    #[test]
    fn a_tag_that_is_only_mentioned_stays_in_the_prompt() {
        assert_eq!(split_prompt("what is <note> for?", &["note"])[0].text, "what is <note> for?");
    }
}
