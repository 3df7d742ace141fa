//! A tool's input: edits as diffs, commands as code, and the rest as a list.

use keepwell_core::model::{CommandField, Message};
use keepwell_core::printable;
use maud::{Markup, html};
use serde_json::{Map, Value};

use crate::pages::kit::facts;
use crate::pages::text::{changed_lines, highlighted, patch};

/// The fields in which editors' tools take what to replace, and with what.
const REPLACEMENTS: [(&str, &str); 7] = [
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_str", "new_str"),
    ("oldStr", "newStr"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("TargetContent", "ReplacementContent"),
];

pub(super) fn show(message: &Message) -> Markup {
    let patches = message.patches();
    if !patches.is_empty() {
        let is_bare = message.readable().starts_with("*** ");
        return html! {
            @for text in &patches { (patch(text)) }
            @if !is_bare { details.rest { summary { "The whole call" } (highlighted(&message.readable(), "")) } }
        };
    }
    let file = message.touches().pop().map(|touch| touch.path).unwrap_or_default();
    let language = file.rsplit('.').next().unwrap_or_default();
    match message.arguments() {
        Some(Value::Object(fields)) => arguments(fields, language),
        _ => code(&message.text, language),
    }
}

/// A tool's arguments: the short ones in a list, then edits as diffs and the rest as code.
fn arguments(mut fields: Map<String, Value>, language: &str) -> Markup {
    let (mut short, mut blocks) = (Vec::new(), Vec::new());
    for (old, new) in REPLACEMENTS {
        let text = |name| fields.get(name).and_then(Value::as_str);
        if let Some((before, after)) = text(old).zip(text(new)) {
            blocks.push(changed_lines(before, after));
            fields.retain(|name, _| name != old && name != new);
        }
    }
    for (name, value) in &fields {
        if let Some(script) = CommandField::named(name).and_then(|field| field.script(value)) {
            blocks.push(highlighted(&script, "sh"));
            continue;
        }
        match value {
            Value::String(text) if text.contains('\n') => blocks.push(code(text, language)),
            Value::Array(items) if items.first().is_some_and(Value::is_object) => {
                let objects = items.iter().filter_map(Value::as_object);
                blocks.extend(objects.map(|fields| arguments(fields.clone(), language)));
            }
            Value::String(text) => short.push((&**name, Some(html! { (printable(text)) }))),
            other => short.push((&**name, Some(html! { (other) }))),
        }
    }
    html! { @if !short.is_empty() { (facts(short)) } @for block in blocks { (block) } }
}

fn code(text: &str, language: &str) -> Markup {
    if text.starts_with("@@ -") || text.contains("\n@@ -") {
        patch(text)
    } else {
        highlighted(text, language)
    }
}
