//! The server of memhouse, another archive of sessions, read for an import. Nothing is written to it.

use serde_json::Value;

use crate::clickhouse::{Http, name, text};
use crate::{Error, RemoteUrl, Result};

/// How many sessions are fetched at once.
const PAGE: usize = 50;

/// One member's tables.
pub struct House {
    http: Http,
    /// What a table's own name follows: the database, and in newer layouts the member.
    place: (String, String),
    /// The condition on whose rows are meant.
    own: String,
}

impl House {
    /// Finds the login's tables in the database that the URL names, else in `mem`.
    pub fn open(url: &RemoteUrl) -> Result<Self> {
        if !url.scheme().starts_with("clickhouse") {
            return Err(Error::Url("a memhouse server's is clickhouse+http(s)://…".into()));
        }
        let http = Http::new(url)?;
        let database = if url.path().is_empty() { "mem".into() } else { url.database() };
        let found = http.select_json(&format!(
            "SELECT table FROM system.columns WHERE database = {} AND name = 'line_hash'",
            text(&database)
        ))?;
        let login = url.user().unwrap_or("default");
        let has =
            |prefix: &String| found.iter().any(|it| it["table"] == format!("{prefix}messages"));
        let prefix =
            [format!("{login}_"), String::new()].into_iter().find(has).ok_or_else(|| {
                Error::Unsupported(format!(
                    "the database {database} has no memhouse tables of {login}'s"
                ))
            })?;
        // In the older layout, all members write to the same tables.
        let own = if prefix.is_empty() { "user_id IN (currentUser(), '')" } else { "true" }.into();
        Ok(Self { http, place: (database, prefix), own })
    }

    /// The ids of the sessions, in pages of a size to ask for.
    pub fn pages(&self) -> Result<Vec<Vec<String>>> {
        let from = self.from("messages");
        let found =
            self.http.select_json(&format!("SELECT DISTINCT session_id {from} ORDER BY 1"))?;
        let id = |row: &Value| row["session_id"].as_str().map(String::from);
        Ok(found.chunks(PAGE).map(|page| page.iter().filter_map(id).collect()).collect())
    }

    /// The rows of `messages`, `tool_calls` and `sessions` for one page.
    pub fn rows(&self, page: &[String]) -> Result<Vec<Value>> {
        let ids = page.iter().map(|id| text(id)).collect::<Vec<_>>().join(", ");
        let mut rows = Vec::new();
        for table in ["messages", "tool_calls", "sessions"] {
            let sql =
                format!("SELECT * {} AND session_id IN ({ids}) ORDER BY epoch", self.from(table));
            rows.extend(self.http.select_json(&sql)?);
        }
        Ok(rows)
    }

    fn from(&self, table: &str) -> String {
        let (database, prefix) = &self.place;
        let table = name(&format!("{prefix}{table}"));
        format!("FROM {}.{table} FINAL WHERE {}", name(database), self.own)
    }
}
