//! The IDE's list of conversations, which has their titles and folders but none of their turns.
//!
//! It is one key in a database of settings that also holds credentials.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use keepwell_model::{Fidelity, Header, SkipKind};

use super::database::seconds;
use crate::support::protobuf::Proto;
use crate::support::sqlite::{self, Database};
use crate::support::{facts, file, json};
use crate::{Machine, Result, Scan, Sink};

const KEY: &str = "antigravityUnifiedStateSync.trajectorySummaries";

pub(super) fn scan(root: &Path, scan: &mut Scan<'_>) {
    if let Some(path) = scan.file(root, "state.vscdb") {
        scan.add(sqlite::source(path, read).holding(Fidelity::Annotation));
    }
}

fn read(database: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    database.require("ItemTable", &["key", "value"])?;
    for row in database.rows("SELECT value FROM ItemTable WHERE key = ?", [KEY])? {
        let Ok(list) = BASE64_STANDARD.decode(json::string(&row["value"])) else {
            sink.skip(SkipKind::SchemaChanged, "the list of conversations is not base64");
            continue;
        };
        for entry in Proto(&list).repeated(1) {
            let summary = entry.text(&[2, 1]).and_then(|text| BASE64_STANDARD.decode(text).ok());
            let (Some(id), Some(summary)) = (entry.text(&[1]), summary) else {
                sink.skip(SkipKind::Malformed, "a conversation in the list has no summary");
                continue;
            };
            let summary = Proto(&summary);
            let times = || [3, 7, 10].into_iter().filter_map(|field| seconds(summary, &[field, 1]));
            let header = Header {
                title: summary.text(&[1]).map(Into::into),
                cwd: summary.text(&[9, 1]).filter(|uri| uri.contains("://")).map(file::from_uri),
                started: times().min(),
                ..Header::default()
            };
            facts::send(sink, id, "summary", header, Vec::new())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;
    use crate::antigravity::Antigravity;
    use crate::support::protobuf::write::delimited;
    use crate::testing::Home;

    #[test]
    fn the_list_gives_titles_and_folders_but_no_sessions() {
        let home = Home::new();
        let summary =
            [delimited(1, "A look"), delimited(9, delimited(1, "file:///my%20shop"))].concat();
        let entry =
            [delimited(1, "a"), delimited(2, delimited(1, BASE64_STANDARD.encode(summary)))];
        let list = BASE64_STANDARD.encode(delimited(1, entry.concat()));
        let database =
            Connection::open(home.path(".config/Antigravity/User/globalStorage/state.vscdb"))
                .unwrap();
        database.execute_batch("CREATE TABLE ItemTable (key, value)").unwrap();
        database.execute("INSERT INTO ItemTable VALUES (?, ?)", [KEY, &list]).unwrap();
        let found = home.read(&Antigravity);
        let header = &found.strands[&("a".into(), "summary".into())].header;
        assert_eq!(
            (header.title.as_deref(), header.cwd.as_deref()),
            (Some("A look"), Some("/my shop"))
        );
        assert!(found.ids().is_empty());
    }
}
