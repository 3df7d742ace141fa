//! Knowing a call of Keepwell by its shape in any editor's JSON, and putting references into it.
//!
//! No parser is asked: editors repeat a call in records that none reads, such as progress events
//! and snapshots of the conversation.

use keepwell_model::CommandField;
use serde_json::{Map, Value};

use super::references::{self, BARE};
use super::shell::{self, Share};

/// The MCP tools that are given words to save.
const SAVING_TOOLS: &[&str] = &["remember", "task", "edit"];

/// The arguments that hold those words.
const SAVED_FIELDS: &[&str] = &["text", "rationale", "blocker", "key", "tags"];

/// How the names of fields end that hold a tool's input, in lower case like the others here.
const INPUTS: &[&str] = &[
    "input",
    "args",
    "arguments",
    "params",
    "parameters",
    "action",
    "function",
    "state",
    "commandline",
    "specificdata",
    "resultdetails",
];

/// Where VS Code has the command, within its field for one.
const NESTED_COMMAND: &str = "original";

/// Parts of the names of fields whose text is never only an id or the name of a type.
const CONTENTS: &[&str] = &["text", "content", "output", "stdout", "stderr", "result", "display"];

/// How the lines begin that a client puts before a command's output, and that a parser reads.
const PREAMBLE: &[&str] = &[
    "Chunk ID:",
    "Exit code",
    "Original token count:",
    "Output:",
    "Process exited with code ",
    "Script completed",
    "Script failed",
    "Wall time",
];

/// How much of its output is Keepwell's, if this object is a call that saves or that runs Keepwell.
pub(super) fn share(fields: &Map<String, Value>) -> Option<Share> {
    if saving_tool(fields).is_some() && has_words(fields) {
        return Some(Share::Whole);
    }
    fields
        .iter()
        .filter_map(|(key, value)| {
            let key = key.to_ascii_lowercase();
            if is_command(&key)
                && let Some(script) = script(value)
            {
                return shell::examine(&script).map(|(share, _)| share);
            }
            match value {
                Value::Array(commands) if is_command_list(&key) => {
                    let scripts: Vec<_> = commands.iter().filter_map(script).collect();
                    shell::examine(&scripts.join("\n")).map(|(share, _)| share)
                }
                _ if !is_input(&key) => None,
                Value::Object(inner) => share(inner),
                Value::String(text) if text.contains("keepwell") => match nested(text) {
                    Some(inner) => share(&inner),
                    None => in_code(text).map(|(share, _)| share),
                },
                _ => None,
            }
        })
        .max()
}

/// Whether an object is the call of any tool.
pub(super) fn is_call(fields: &Map<String, Value>) -> bool {
    inputs(fields).next().is_some()
}

/// What the tool is given, if an object is a call.
pub(super) fn inputs(fields: &Map<String, Value>) -> impl Iterator<Item = &Value> {
    fields.iter().filter(|(key, _)| is_input(&key.to_ascii_lowercase())).map(|(_, input)| input)
}

/// Whether this is what one of the saving tools is called by a client that leaves out the server.
pub(super) fn is_bare_name(name: &str) -> bool {
    SAVING_TOOLS.contains(&name)
}

/// Puts references into all that lies within a call of Keepwell, or within its result.
pub(super) fn rewrite(key: &str, value: &mut Value, share: Share) {
    let key = key.to_ascii_lowercase();
    if is_command(&key)
        && let Some(old) = script(value)
    {
        match (shell::examine(&old), &value) {
            (Some((_, new)), Value::Array(_)) if new != old => *value = shell::words(&new).into(),
            (Some((_, new)), Value::String(_)) => *value = new.into(),
            _ => {}
        }
        return;
    }
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, it)| rewrite(key, it, share)),
        Value::Array(items) => {
            let key = if is_command_list(&key) { NESTED_COMMAND } else { &key };
            items.iter_mut().for_each(|item| rewrite(key, item, share));
        }
        Value::String(text) if !text.trim().is_empty() => {
            if let Some(new) = rewritten(&key, text, share) {
                *text = new;
            }
        }
        _ => {}
    }
}

fn rewritten(key: &str, text: &str, share: Share) -> Option<String> {
    if let Some(inner) = nested(text).filter(|it| is_input(key) || is_envelope(it)) {
        let (old, mut new) = (Value::Object(inner.clone()), Value::Object(inner));
        rewrite(key, &mut new, share);
        return (new != old).then(|| new.to_string());
    } else if is_input(key)
        && let Some((_, code)) = in_code(text)
    {
        return Some(code);
    }
    let is_content = CONTENTS.iter().any(|it| key.contains(it)) && !key.ends_with("id");
    let is_place = ["cwd", "dir", "directory", "path", "files"].iter().any(|it| key.ends_with(it));
    if SAVED_FIELDS.contains(&key) && key != "text" || key == "description" {
        Some(BARE.into())
    } else if is_place || !(is_content || text.contains(' ') || !text.is_ascii()) {
        None
    } else {
        // A title or a summary may repeat the command.
        let command = (!is_content).then(|| shell::examine(text)).flatten();
        Some(command.map_or_else(|| output(text, share), |(_, command)| command))
    }
}

/// What stands for a call's output.
pub(super) fn output(text: &str, share: Share) -> String {
    if share == Share::Lines {
        let line = |line: &str| match nested(line).filter(is_envelope) {
            Some(_) => rewritten("", line.trim_end(), share)
                .map(|new| new + &line[line.trim_end().len()..]),
            None => None,
        };
        let lines = text.split_inclusive('\n').map(|it| line(it).unwrap_or_else(|| it.into()));
        return references::in_mixed_output(&lines.collect::<String>());
    }
    let is_figure = |word: &str| {
        word == "seconds" || word.chars().all(|c| c.is_ascii_hexdigit() || ".:-".contains(c))
    };
    let is_preamble = |line: &&str| {
        let rest = PREAMBLE.iter().find_map(|it| line.strip_prefix(it));
        rest.is_some_and(|rest| rest.split_whitespace().all(is_figure))
    };
    let start = text.split_inclusive('\n').take_while(is_preamble).map(str::len).sum();
    match text.split_at(start) {
        (_, rest) if rest.trim().is_empty() => text.into(),
        (preamble, rest) => {
            let end = &rest[rest.trim_end().len()..];
            format!("{preamble}{}{end}", references::to_sources(rest.lines()))
        }
    }
}

/// The saving tool that an object names, along with Keepwell as its server.
fn saving_tool(fields: &Map<String, Value>) -> Option<&str> {
    let named = |parts: &'static [&str]| {
        let is_wanted =
            move |key: &str| parts.iter().any(|it| key.to_ascii_lowercase().contains(it));
        fields.iter().filter(move |(key, _)| is_wanted(key)).filter_map(|(_, it)| it.as_str())
    };
    let is_server = named(&["server", "namespace"]).any(|it| it.contains("keepwell"));
    named(&["name", "tool"]).find_map(|name| {
        let (server, tool) = name.rsplit_once(['_', '-', '.', '/', ':']).unwrap_or(("", name));
        let is_own = is_server || server.trim_end_matches('_').ends_with("keepwell");
        (is_own && SAVING_TOOLS.contains(&tool)).then_some(tool)
    })
}

/// Whether a call's input has words to save. A tool's definition has none, nor has a listing.
fn has_words(fields: &Map<String, Value>) -> bool {
    fields.iter().any(|(key, value)| match value {
        Value::String(_) if SAVED_FIELDS.contains(&key.as_str()) => true,
        _ if !is_input(&key.to_ascii_lowercase()) => false,
        Value::Object(inner) => has_words(inner),
        Value::String(text) => nested(text).is_some_and(|inner| has_words(&inner)),
        _ => false,
    })
}

/// The same as [`shell::examine`] for JavaScript that calls tools, as Codex writes it.
fn in_code(code: &str) -> Option<(Share, String)> {
    if code.starts_with("*** Begin Patch") {
        return None;
    }
    let (mut rest, mut rewritten) = (code, String::new());
    // Each of Keepwell's calls has one share if it is alone, and another beside other calls.
    let (mut shares, mut calls, mut tool) = (Vec::new(), 0, "");
    let saves = |tool: &str| tool.strip_prefix("mcp__keepwell__").is_some_and(is_bare_name);
    while let Some(start) = rest.find(['"', '\'', '`']) {
        let (before, literal) = rest.split_at(start);
        if before.contains(')') {
            tool = "";
        }
        for (name, _) in before.split("tools.").skip(1).filter_map(|it| it.split_once('(')) {
            (tool, calls) = (name, calls + 1);
            shares.extend(saves(tool).then_some((Share::Whole, Share::Lines)));
        }
        let (length, text) = string_literal(literal);
        rest = &literal[length..];
        rewritten += before;
        let field = rewritten.trim_end_matches([':', ' ', '"', '\'']);
        let mut new = None;
        if saves(tool) {
            let is_saved = SAVED_FIELDS.iter().any(|it| field.ends_with(it));
            new = (is_saved || text.contains(' ')).then(|| BARE.to_owned());
        } else if tool.ends_with("_command")
            && let Some((alone, command)) = shell::examine(&text)
        {
            let beside = shell::examine(&format!("other\n{text}")).map_or(alone, |(it, _)| it);
            shares.push((alone, beside));
            new = Some(command).filter(|command| *command != text);
        }
        rewritten +=
            &new.map_or_else(|| literal[..length].into(), |it| Value::from(it).to_string());
    }
    let is_alone = shares.len() >= calls;
    let share =
        shares.iter().map(|&(alone, beside)| if is_alone { alone } else { beside }).max()?;
    Some((share, rewritten + rest))
}

/// The length and the text of the JavaScript string that `code` begins with.
fn string_literal(code: &str) -> (usize, String) {
    let (mut chars, mut text) = (code.char_indices(), String::new());
    let quote = chars.next().map(|(_, quote)| quote);
    while let Some((at, c)) = chars.next() {
        match c {
            _ if Some(c) == quote => return (at + 1, text),
            '\\' => text.extend(chars.next().map(|(_, c)| match c {
                'n' => '\n',
                't' => '\t',
                c => c,
            })),
            c => text.push(c),
        }
    }
    (code.len(), text)
}

/// A command as one script, whether it was given so or as a list of words.
fn script(value: &Value) -> Option<String> {
    match value {
        Value::String(script) => Some(script.clone()),
        Value::Array(words) => {
            let words = words.iter().map(|word| word.as_str().map(shell::quoted));
            words.collect::<Option<Vec<_>>>().map(|words| words.join(" "))
        }
        _ => None,
    }
}

/// Whether an object is what a client packs a tool's output in.
fn is_envelope(fields: &Map<String, Value>) -> bool {
    fields.contains_key("output") || fields.contains_key("content")
}

fn is_command(key: &str) -> bool {
    key == NESTED_COMMAND || CommandField::named(key) == Some(CommandField::One)
}

fn is_command_list(key: &str) -> bool {
    CommandField::named(key) == Some(CommandField::List)
}

fn is_input(key: &str) -> bool {
    INPUTS.iter().any(|end| key.ends_with(end))
}

/// The object that a string holds as JSON.
fn nested(text: &str) -> Option<Map<String, Value>> {
    text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}
