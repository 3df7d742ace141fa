//! Editing the list of MCP servers in Codex's `config.toml`.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::{Fault, SERVER};

const SERVERS: &str = "mcp_servers";

/// `text` with a server that runs `command`. Its other fields and further arguments stay, and
/// one that the user has pointed at a URL is theirs.
pub(super) fn add(text: &str, command: &[String]) -> Result<String, Fault> {
    let mut document = parse(text)?;
    let server = table(table(document.as_table_mut(), SERVERS)?, SERVER)?;
    let args = server.get("args").and_then(Item::as_array).into_iter().flatten();
    let present = [server.get("command").and_then(Item::as_str)].into_iter();
    let present = present.chain(args.map(|arg| arg.as_str())).take(command.len());
    if present.eq(command.iter().map(|word| Some(&**word))) || server.contains_key("url") {
        return Ok(text.into());
    }
    server.insert("command", value(&command[0]));
    server.insert("args", value(Array::from_iter(&command[1..])));
    Ok(render(&document, text))
}

/// `text` without the server. It is `original` to the byte if nothing else has changed.
pub(super) fn remove(text: &str, original: &str) -> Result<String, Fault> {
    let mut document = parse(text)?;
    let servers = document.get_mut(SERVERS).and_then(Item::as_table_like_mut);
    let servers = servers.filter(|it| it.get(SERVER).is_some_and(|own| own.get("url").is_none()));
    if servers.and_then(|servers| servers.remove(SERVER)).is_none() {
        return Ok(text.into());
    }
    let rest = render(&document, text);
    let is_restored = rest.trim().lines().eq(original.trim().lines());
    Ok(if is_restored { original.into() } else { rest })
}

fn parse(text: &str) -> Result<DocumentMut, Fault> {
    // The error's own display quotes the line, which may hold a secret.
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Fault::Syntax(format!("{} on line {}", error.message(), before.split('\n').count()))
    })
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, Fault> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    let found = parent.get_mut(key).and_then(Item::as_table_like_mut);
    found.ok_or_else(|| Fault::Shape { place: format!("`{key}`"), expected: "a table" })
}

/// The document with the line ends of the text that it came from, which `toml_edit` forgets.
fn render(document: &DocumentMut, source: &str) -> String {
    let text = document.to_string();
    if source.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}
