//! Editing JSON settings in place, so that comments, order and layout survive.

use std::collections::BTreeMap;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::{Fault, SERVER, Setup};

/// The settings that Keepwell overrode, with what they were. `null` stands for none.
pub(crate) type Switched = BTreeMap<String, Value>;

/// Comments and trailing commas, which some clients allow, but nothing that none of them does.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Something that Keepwell needs in a JSON file.
#[derive(Debug, Clone)]
pub(crate) enum Entry {
    /// One element in the list of each of these events, under `hooks`.
    Hooks(Vec<(&'static str, Value)>),
    /// The same, in a file that has the events at its top.
    TopHooks(Vec<(&'static str, Value)>),
    /// The same, in a group of Keepwell's own at the top.
    NamedHooks(Vec<(&'static str, Value)>),
    /// The MCP server, in the object at the key `table`.
    Server { table: &'static str, fields: Value },
    /// A string in a list.
    Member { list: &'static [&'static str; 2], value: &'static str },
    /// One of the client's own settings, which removal puts back as it was.
    Switch { key: &'static str, value: Value },
    /// `"version": 1`, unless the file has a version.
    Version,
}

impl Entry {
    pub(crate) fn server(table: &'static str, fields: Value) -> Self {
        Self::Server { table, fields }
    }

    pub(super) fn summary(&self) -> Option<String> {
        Some(match self {
            Self::Hooks(hooks) | Self::TopHooks(hooks) | Self::NamedHooks(hooks) => {
                let events: Vec<_> = hooks.iter().map(|(event, _)| *event).collect();
                (!events.is_empty()).then(|| format!("hooks on {}", events.join(", ")))?
            }
            Self::Server { fields, .. } if fields["trust"] == true => {
                format!("the MCP server {SERVER}, trusted")
            }
            Self::Server { .. } => format!("the MCP server {SERVER}"),
            Self::Member { list, value } => format!("{value} in {}", list.join(".")),
            Self::Switch { key, value } => format!("{key} = {value}"),
            Self::Version => return None,
        })
    }
}

/// `text` with the entries. What is already as it should be is not touched.
pub(super) fn add(
    text: &str,
    entries: &[Entry],
    setup: &Setup,
    switched: &mut Switched,
) -> Result<String, Fault> {
    let root = parse(text)?;
    let top = root.object_value_or_create().ok_or_else(|| wrong("its content", "an object"))?;
    for entry in entries {
        match entry {
            Entry::Hooks(hooks) if hooks.is_empty() && property(&top, "hooks").is_none() => {}
            Entry::Hooks(hooks) => add_hooks(&object(&top, "hooks")?, hooks, setup)?,
            Entry::TopHooks(hooks) => add_hooks(&top, hooks, setup)?,
            Entry::NamedHooks(hooks) => add_hooks(&object(&top, SERVER)?, hooks, setup)?,
            Entry::Server { table, fields } => {
                add_server(&object(&object(&top, table)?, SERVER)?, fields);
            }
            Entry::Member { list: [table, key], value } => {
                let list = array(&object(&top, table)?, key)?;
                if !list.elements().iter().any(|member| value_of(member) == *value) {
                    list.append((*value).into());
                }
            }
            Entry::Switch { key, value } => {
                let was = get(&top, key);
                if was != *value {
                    switched.insert((*key).into(), was);
                    set(&top, key, value);
                }
            }
            Entry::Version if top.get("version").is_none() => set(&top, "version", &1.into()),
            Entry::Version => {}
        }
    }
    let ending = if text.is_empty() { "\n" } else { "" };
    let added = root.to_string();
    Ok(if added.ends_with('\n') { added } else { added + ending })
}

/// Sets what starts the server. The user's own fields, choices and further arguments stay.
fn add_server(server: &CstObject, fields: &Value) {
    for (key, wanted) in fields.as_object().into_iter().flatten().filter(|_| !is_remote(server)) {
        let is_fine = match (&**key, get(server, key), wanted) {
            (_, Value::Null, _) => false,
            ("command" | "args", Value::Array(had), Value::Array(ours)) => had.starts_with(ours),
            (key, ..) => !matches!(key, "command" | "args"),
        };
        if !is_fine {
            set(server, key, wanted);
        }
    }
}

/// Whether the user has pointed the entry at a server elsewhere. It is then theirs.
fn is_remote(server: &CstObject) -> bool {
    ["url", "httpUrl", "serverUrl"].iter().any(|key| server.get(key).is_some())
}

fn add_hooks(table: &CstObject, hooks: &[(&str, Value)], setup: &Setup) -> Result<(), Fault> {
    for (event, list) in lists(table) {
        if hooks.iter().all(|(wanted, _)| *wanted != event) && remove_hooks(&list, setup).is_some()
        {
            prune(table, &event, &Value::Null);
        }
    }
    for (event, element) in hooks {
        let list = array(table, event)?;
        if !list.elements().iter().any(|present| includes(&value_of(present), element)) {
            // Codex trusts a hook by its position, so the user's own must keep theirs.
            let place = remove_hooks(&list, setup).unwrap_or(usize::MAX);
            list.insert(place.min(list.elements().len()), input(element));
        }
    }
    Ok(())
}

/// `text` without the entries. It is `original` to the byte if nothing else has changed.
pub(super) fn remove(
    text: &str,
    entries: &[Entry],
    setup: &Setup,
    original: &str,
    switched: &Switched,
) -> Result<String, Fault> {
    let root = parse(text)?;
    let Some(top) = root.object_value() else { return Ok(text.into()) };
    let was = parse(original).ok().and_then(|root| root.to_serde_value()).unwrap_or_default();
    for entry in entries {
        remove_entry(&top, entry, setup, &was);
    }
    for (key, value) in switched {
        match property(&top, key) {
            Some(setting) if value.is_null() => setting.remove(),
            Some(setting) => setting.set_value(input(value)),
            None => {}
        }
    }
    if root.to_string() == text {
        return Ok(text.into());
    }
    let is_ours =
        entries.iter().any(|entry| matches!(entry, Entry::Version)) && was["version"].is_null();
    // Hooks that the user has added since still need it.
    let is_spent = is_ours && get(&top, "hooks") == was["hooks"];
    if let Some(version) = top.get("version").filter(|_| is_spent) {
        version.remove();
    }

    // Adding to `{"a":1}` spreads it over several lines, and taking away does not close them up.
    let rest = root.to_string();
    let is_restored = match was {
        Value::Null => squeezed(&rest).replacen("{}", "", 1) == squeezed(original),
        _ => squeezed(&rest) == squeezed(original) && root.to_serde_value() == Some(was),
    };
    Ok(if is_restored { original.into() } else { rest })
}

fn remove_entry(top: &CstObject, entry: &Entry, setup: &Setup, was: &Value) -> Option<()> {
    let emptied = match entry {
        Entry::TopHooks(_) => return remove_events(top, setup, was),
        Entry::Hooks(_) | Entry::NamedHooks(_) => {
            let key = if matches!(entry, Entry::Hooks(_)) { "hooks" } else { SERVER };
            remove_events(&property(top, key)?.object_value()?, setup, &was[key])?;
            key
        }
        Entry::Server { table, .. } => {
            let server = property(&property(top, table)?.object_value()?, SERVER)?;
            if server.object_value().is_some_and(|server| is_remote(&server)) {
                return None;
            }
            server.remove();
            table
        }
        Entry::Member { list: [name, key], value } => {
            if was[name][key].as_array().is_some_and(|list| list.iter().any(|old| old == value)) {
                return None;
            }
            let table = property(top, name)?.object_value()?;
            let members = property(&table, key)?.array_value()?.elements();
            members.into_iter().find(|member| value_of(member) == *value)?.remove();
            prune(&table, key, &was[name]);
            name
        }
        Entry::Switch { .. } | Entry::Version => return None,
    };
    prune(top, emptied, was);
    Some(())
}

/// Takes Keepwell's hooks out of a table of events, if it has any.
fn remove_events(table: &CstObject, setup: &Setup, was: &Value) -> Option<()> {
    let mut events = lists(table);
    events.retain(|(_, list)| remove_hooks(list, setup).is_some());
    events.iter().for_each(|(event, _)| prune(table, event, was));
    events.first().map(drop)
}

/// Takes Keepwell's hooks out of an event's list, and says where the first of them stood.
fn remove_hooks(list: &CstArray, setup: &Setup) -> Option<usize> {
    let mut first = None;
    for (place, element) in list.elements().into_iter().enumerate() {
        let Some(fields) = element.as_object() else { continue };
        let (is_touched, is_spent) = match fields.array_value("hooks") {
            Some(group) => (remove_hooks(&group, setup).is_some(), group.elements().is_empty()),
            None => {
                let commands = ["command", "bash", "powershell"].map(|key| get(&fields, key));
                (commands.iter().filter_map(Value::as_str).any(|line| setup.wrote(line)), true)
            }
        };
        if is_touched {
            first = first.or(Some(place + usize::from(!is_spent)));
            if is_spent {
                element.remove();
            }
        }
    }
    first
}

/// Removes an empty list or object, unless it `was` there before Keepwell.
fn prune(parent: &CstObject, key: &str, was: &Value) {
    let Some(property) = property(parent, key).filter(|_| was.get(key).is_none()) else { return };
    if property.value().is_some_and(|value| matches!(&*squeezed(&value.to_string()), "[]" | "{}")) {
        property.remove();
    }
}

/// Whether `present` has all that `wanted` has. The user may have added to it.
fn includes(present: &Value, wanted: &Value) -> bool {
    match (present, wanted) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, field)| includes(&present[key], field))
        }
        (Value::Array(present), Value::Array(wanted)) => {
            wanted.iter().all(|item| present.iter().any(|other| includes(other, item)))
        }
        _ => present == wanted,
    }
}

/// What a file of settings says, if it is there and parses.
pub(crate) fn read_settings(path: &std::path::Path) -> Option<Value> {
    Some(value_of(&parse(&super::file::text(path)?).ok()?.value()?))
}

fn parse(text: &str) -> Result<CstRootNode, Fault> {
    CstRootNode::parse(text, &SYNTAX).map_err(|error| Fault::Syntax(error.to_string()))
}

fn squeezed(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c == ',', "")
}

fn lists(table: &CstObject) -> Vec<(String, CstArray)> {
    let properties = table.properties().into_iter();
    properties.filter_map(|event| event.decoded_name().zip(event.array_value())).collect()
}

/// The property with this name. Of two, which pasting leaves, a client reads the last.
fn property(parent: &CstObject, key: &str) -> Option<CstObjectProp> {
    parent.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(key))
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject, Fault> {
    property(parent, key)
        .map_or_else(|| parent.object_value_or_create(key), |found| found.object_value())
        .ok_or_else(|| wrong(&format!("`{key}`"), "an object"))
}

fn array(parent: &CstObject, key: &str) -> Result<CstArray, Fault> {
    property(parent, key)
        .map_or_else(|| parent.array_value_or_create(key), |found| found.array_value())
        .ok_or_else(|| wrong(&format!("`{key}`"), "a list"))
}

fn wrong(place: &str, expected: &'static str) -> Fault {
    Fault::Shape { place: place.into(), expected }
}

fn value_of(node: &CstNode) -> Value {
    node.to_serde_value().unwrap_or_default()
}

fn get(parent: &CstObject, key: &str) -> Value {
    property(parent, key).and_then(|found| found.value()?.to_serde_value()).unwrap_or_default()
}

fn set(parent: &CstObject, key: &str, value: &Value) {
    match property(parent, key) {
        Some(_) if get(parent, key) == *value => {}
        Some(property) => property.set_value(input(value)),
        None => drop(parent.append(key, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, field)| (key.clone(), input(field))).collect(),
        ),
    }
}
