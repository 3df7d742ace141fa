//! ClickHouse's HTTP interface: one statement a request.

use std::io::Read;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::binary;
use crate::{Column, Error, RemoteUrl, Result, Row};

/// Long enough for an erasure, which rewrites parts of a table.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// What every request asks for, whatever the server's defaults are.
const SETTINGS: [(&str, &str); 4] = [
    // So that a failure has its own status, and does not follow a 200 and some rows.
    ("wait_end_of_query", "1"),
    ("async_insert", "0"),
    // Rows that were erased must be accepted again. Keys see to duplicates.
    ("insert_deduplicate", "0"),
    ("max_query_size", "16777216"),
];

pub(crate) struct Http {
    agent: ureq::Agent,
    address: String,
    authorization: String,
}

impl Http {
    pub(crate) fn new(url: &RemoteUrl) -> Result<Self> {
        let (scheme, port) =
            if url.scheme().ends_with("https") { ("https", 8443) } else { ("http", 8123) };
        let authority = url.hosts().parse::<ureq::http::uri::Authority>();
        let authority = authority.map_err(|_| Error::Url("it must name one host".into()))?;
        let port = if authority.port().is_some() { String::new() } else { format!(":{port}") };
        let query = if url.query().is_empty() { "" } else { "?" };
        let login = format!("{}:{}", url.user().unwrap_or("default"), url.password().unwrap_or(""));
        let config =
            keepwell_providers::http::config(url.hosts()).timeout_global(Some(CALL_TIMEOUT));
        Ok(Self {
            agent: config.max_redirects(0).build().into(),
            address: format!("{scheme}://{authority}{port}/{query}{}", url.query()),
            authorization: format!("Basic {}", BASE64_STANDARD.encode(login)),
        })
    }

    /// Runs a statement that has no result, with any data that follows it.
    pub(crate) fn execute(&self, statement: impl AsRef<[u8]>) -> Result<()> {
        let answer = self.post(statement.as_ref(), &SETTINGS)?;
        if answer.is_empty() { Ok(()) } else { Err(failure(&answer)) }
    }

    /// Selects `what`, which has the types of `columns`, with the clauses in `rest`.
    pub(super) fn select(&self, columns: &[Column], what: &str, rest: &str) -> Result<Vec<Row>> {
        let sql = format!("SELECT {}, {what} {rest} FORMAT RowBinary", binary::ROW_MARK);
        let answer = self.post(sql.as_bytes(), &SETTINGS)?;
        binary::decode(columns, &answer).ok_or_else(|| failure(&answer))
    }

    /// Selects from tables whose columns are not known, as an object a row.
    pub(crate) fn select_json(&self, sql: &str) -> Result<Vec<serde_json::Value>> {
        // Another program's login may be read-only, and then cannot change a setting.
        let answer = self.post(format!("{sql} FORMAT JSONEachRow").as_bytes(), &SETTINGS[..1])?;
        let text = String::from_utf8_lossy(&answer);
        let row = |line| {
            let row = serde_json::from_str::<serde_json::Value>(line).ok();
            row.filter(|row| row.is_object() && row.get("exception").is_none())
        };
        text.lines().map(row).collect::<Option<_>>().ok_or_else(|| failure(&answer))
    }

    fn post(&self, body: &[u8], settings: &[(&str, &str)]) -> Result<Vec<u8>> {
        let request = self.agent.post(&self.address).query_pairs(settings.iter().copied());
        let response = request.header("Authorization", &self.authorization).send(body);
        let response = response.map_err(|cause| Error::Unreachable(cause.to_string()))?;
        let (head, body) = response.into_parts();
        let mut answer = Vec::new();
        let read = body.into_reader().read_to_end(&mut answer);
        let status = head.status;
        match (read, exception(&answer)) {
            (Ok(_), _) if status.is_success() && !answer.ends_with(b"__exception__\r\n") => {
                Ok(answer)
            }
            (Ok(_), Some(error)) => Err(error),
            // A server breaks the connection on purpose when it has told of a failure.
            (Err(_), Some(error)) if answer.ends_with(b"__exception__\r\n") => Err(error),
            (Err(cause), _) => Err(Error::Unreachable(format!("its answer was cut off: {cause}"))),
            (Ok(_), None) => Err(match status.as_u16() {
                401 | 403 => Error::Login(status.to_string()),
                502..=504 => Error::Unreachable(status.to_string()),
                _ => Error::Failed(format!("it answered {status}, and not as ClickHouse does")),
            }),
        }
    }
}

/// Why an answer under a 200 is not what was asked for.
fn failure(answer: &[u8]) -> Error {
    let otherwise = || Error::Failed("its answer is cut short, or is not ClickHouse's".into());
    exception(answer).unwrap_or_else(otherwise)
}

/// The error that an answer ends in, written as `Code: 60. DB::Exception: …`.
fn exception(answer: &[u8]) -> Option<Error> {
    let end = String::from_utf8_lossy(&answer[answer.len().saturating_sub(16 * 1024)..]);
    let (code, message) = end.match_indices("Code: ").find_map(|(at, label)| {
        let (code, rest) = end[at + label.len()..].split_once(['.', ','])?;
        Some((code.parse::<u32>().ok()?, rest.split_once("Exception: ")?.1))
    })?;
    let message: String = message.lines().next().unwrap_or_default().chars().take(400).collect();
    Some(match code {
        192..=195 | 516 => Error::Login(message),
        164 | 291 | 497 => Error::Denied(message),
        _ => Error::Failed(message),
    })
}
