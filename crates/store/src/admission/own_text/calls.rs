//! Knowing a call of Keepwell by its shape in any editor's JSON, and putting references into it.
//!
//! No parser is asked: editors repeat a call in records that none reads, such as progress events
//! and snapshots of the conversation.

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

/// The fields that hold a shell command.
const COMMANDS: &[&str] = &["command", "cmd", "commandline", "original"];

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
            if COMMANDS.contains(&&*key)
                && let Some(script) = script(value)
            {
                return shell::examine(&script).map(|(share, _)| share);
            }
            match value {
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
    fields.keys().any(|key| is_input(&key.to_ascii_lowercase()))
}

/// Whether this is what one of the saving tools is called by a client that leaves out the server.
pub(super) fn is_bare_name(name: &str) -> bool {
    SAVING_TOOLS.contains(&name)
}

/// Puts references into all that lies within a call of Keepwell, or within its result.
pub(super) fn rewrite(key: &str, value: &mut Value, share: Share) {
    let key = key.to_ascii_lowercase();
    if COMMANDS.contains(&&*key)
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
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(&key, item, share)),
        Value::String(text) if !text.trim().is_empty() => {
            if let Some(new) = rewritten(&key, text, share) {
                *text = new;
            }
        }
        _ => {}
    }
}

fn rewritten(key: &str, text: &str, share: Share) -> Option<String> {
    let is_envelope = |it: &Map<_, _>| it.contains_key("output") || it.contains_key("content");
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
        return references::in_mixed_output(text);
    }
    let is_preamble = |line: &&str| PREAMBLE.iter().any(|it| line.starts_with(it));
    let start = text.split_inclusive('\n').take_while(is_preamble).map(str::len).sum();
    match text.split_at(start) {
        (_, rest) if rest.trim().is_empty() => text.into(),
        (preamble, rest) => format!("{preamble}{}", references::to_sources(rest.lines())),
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
    let (mut rest, mut rewritten, mut shares) = (code, String::new(), Vec::new());
    let (mut calls, mut is_saving) = (0, false);
    while let Some(start) = rest.find(['"', '\'', '`']) {
        let (before, literal) = rest.split_at(start);
        is_saving &= !before.contains(')');
        for call in before.split("tools.").skip(1) {
            let tool = call.split('(').next().and_then(|it| it.strip_prefix("mcp__keepwell__"));
            is_saving = tool.is_some_and(is_bare_name);
            shares.extend(is_saving.then_some(Share::Whole));
            calls += 1;
        }
        let (length, text) = string_literal(literal);
        rest = &literal[length..];
        let field = before.trim_end_matches([':', ' ']);
        let is_saved = SAVED_FIELDS.iter().any(|it| {
            field.ends_with(it) || field.is_empty() && rewritten.ends_with(&format!("{it}\""))
        });
        let new = if is_saving {
            (is_saved || text.contains(' ')).then(|| BARE.to_owned())
        } else {
            shell::examine(&text).and_then(|(share, new)| {
                shares.push(share);
                (new != text).then_some(new)
            })
        };
        rewritten += before;
        rewritten +=
            &new.map_or_else(|| literal[..length].into(), |it| Value::from(it).to_string());
    }
    // Beside other calls, a save's confirmation can be told by its line.
    let is_alone = shares.len() >= calls;
    let only_saves = !code.contains("keepwell ");
    let share = if is_alone || !only_saves {
        shares.into_iter().max()?
    } else {
        shares.first().map(|_| Share::Lines)?
    };
    (calls > 0).then(|| (share, rewritten + rest))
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

fn is_input(key: &str) -> bool {
    INPUTS.iter().any(|end| key.ends_with(end))
}

/// The object that a string holds as JSON.
fn nested(text: &str) -> Option<Map<String, Value>> {
    text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten()
}
