//! One turn of a session: speech as Markdown, and everything else folded.

use keepwell_core::model::text::{clip, one_line};
use keepwell_core::model::{Message, Role};
use keepwell_core::{Excerpt, Outline, Turn, printable};
use maud::{Markup, html};
use serde_json::{Map, Value};

use crate::pages::kit::facts;
use crate::pages::link::Link;
use crate::pages::text::{changed_lines, highlighted, markdown, patch};
use crate::pages::visit::Visit;

/// How much of a folded turn shows beside its name, in bytes.
const GLIMPSE_BYTES: usize = 160;

/// How much of a tool's output is shown unless it is cited, in bytes.
const OUTPUT_BYTES: usize = 4_000;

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

/// The fields in which they take a command for a shell.
const COMMANDS: [&str; 3] = ["command", "cmd", "CommandLine"];

/// A page of a session.
pub(super) struct Reader<'a> {
    pub(super) visit: &'a Visit<'a>,
    pub(super) excerpt: &'a Excerpt,
    pub(super) outline: &'a Outline,
    /// The session, in the epoch that is being read.
    pub(super) link: &'a Link,
    pub(super) cited: Option<u32>,
}

impl Reader<'_> {
    /// A turn and, if it is a tool's input, its `result`.
    pub(super) fn turn(&self, turn: &Turn, result: Option<&Turn>) -> Markup {
        let message = &turn.message;
        let both = || std::iter::once(turn).chain(result);
        let is_cited = both().any(|it| self.cited == Some(it.turn));
        let failed = both().any(|it| it.message.tool.as_ref().is_some_and(|tool| tool.failed));
        let name = match message.role {
            Role::User => self.excerpt.session.teammate.as_deref().unwrap_or("You"),
            Role::Assistant => message.model.as_deref().unwrap_or("Assistant"),
            Role::Thinking => "Thinking",
            Role::Summary => "Summary of earlier turns",
            Role::Injected => "Added by the editor",
            Role::ToolCall => message.tool_name().unwrap_or("Tool"),
            Role::ToolResult => "Output",
        };
        html! {
            article.turn.(message.role).cited[is_cited] id={ "t" (turn.turn) } {
                @if matches!(message.role, Role::User | Role::Assistant) {
                    header { strong { (name) } (self.stamp(turn)) }
                    (self.body(turn))
                } @else {
                    details open[is_cited] {
                        summary {
                            strong { (name) }
                            @if failed { span.badge.bad { "failed" } }
                            span.glimpse { (preview(message)) }
                            (self.stamp(turn))
                        }
                        (self.body(turn))
                        @if let Some(result) = result { div.output id={ "t" (result.turn) } { (self.body(result)) } }
                    }
                }
            }
        }
    }

    /// What a turn cost, and its time, which is the link that cites it.
    fn stamp(&self, turn: &Turn) -> Markup {
        let at = turn.message.at.map(|at| at.local(&self.visit.zone));
        html! {
            span.stamp {
                @if let Some(spend) = self.outline.costs.get(&turn.turn) { span { (spend.price_tag()) } }
                a href=(self.cite(turn)) title=[at.map(|at| at.strftime("%F %T"))] {
                    @if let Some(at) = at { (at.strftime("%R")) " " } "#" (turn.turn)
                }
            }
        }
    }

    fn cite(&self, turn: &Turn) -> Link {
        self.link.clone().with("turn", turn.turn).at(turn.turn)
    }

    fn body(&self, turn: &Turn) -> Markup {
        let (message, is_cited) = (&turn.message, self.cited == Some(turn.turn));
        let is_bulk = matches!(message.role, Role::ToolResult | Role::Injected) && !is_cited;
        let text = clip(&message.text, if is_bulk { OUTPUT_BYTES } else { usize::MAX });
        html! {
            @match message.role {
                Role::ToolCall => { (input(message)) }
                Role::ToolResult | Role::Injected => { (highlighted(&text, "")) }
                _ => { (markdown(&text)) }
            }
            @if text.len() < message.text.len() || self.excerpt.clipped.contains(&turn.turn) {
                p.rest {
                    @if is_cited { a href=(self.link.clone().join("download")) { "Download the session for the rest" } }
                    @else { a href=(self.cite(turn)) { "Show all of it" } }
                }
            }
        }
    }
}

/// What a folded turn is about: a tool's file or command, else its first words.
fn preview(message: &Message) -> String {
    let files: Vec<_> = message.touches().into_iter().map(|touch| touch.path).collect();
    let about = if files.is_empty() { message.readable() } else { files.join(", ").into() };
    printable(&one_line(&about, GLIMPSE_BYTES)).into_owned()
}

fn input(message: &Message) -> Markup {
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
        match value {
            Value::String(text) if COMMANDS.contains(&&**name) => blocks.push(code(text, "sh")),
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
    let is_patch = text.contains("*** Begin Patch\n") || text.contains("\n@@ -");
    if is_patch { patch(text) } else { highlighted(text, language) }
}
