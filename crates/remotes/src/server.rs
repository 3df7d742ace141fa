//! A Keepwell server as a remote, and the calls that pass between the two.
//!
//! Each method of [`Remote`] is one `POST /v1/remote` with a [`Call`] in JSON. The server finds
//! whose key came with it, and has its own database [answer](Call::answer) for that member.

use std::collections::HashSet;
use std::time::Duration;

use keepwell_providers::http;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::StatusCode;

use crate::remote::team_of as team;
use crate::rows::ShareRow;
use crate::{
    BATCH_BYTES, Digest, Entry, Error, Filter, Greeting, Member, MemberName, Owner, Remote,
    RemoteUrl, Result, Row, Search, Share, Table, Team, Total,
};

/// How long one call may take. Erasing is the slowest, as some databases rewrite files for it.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// What a client asks of a server. Each is the method of [`Remote`] or [`Team`] of its name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the methods that they stand for are documented")]
pub enum Call {
    Greet,
    Digests { tables: Vec<Table>, filter: Filter },
    List { table: Table, filter: Filter },
    Get { table: Table, filter: Filter },
    Put { table: Table, rows: Vec<Row> },
    Erase { table: Table, filter: Filter },
    Search { table: Table, filter: Filter, search: Search },
    Totals { table: Table, filter: Filter, by: Vec<String> },
    Members,
    Share(Share),
    Shares,
    Revoke(MemberName),
    Received,
    Prices,
}

/// The answer to [`Call::Greet`].
#[derive(Serialize, Deserialize)]
struct Welcome {
    greeting: Greeting,
    personal: bool,
    #[serde(default)]
    read_only: bool,
    /// A server that names none is older, and knows neither `Received` nor `Prices`.
    owner: Option<Owner>,
}

impl Call {
    /// The most that one takes as JSON, in which a byte of a full batch can become six.
    pub const BYTES: usize = 8 * BATCH_BYTES;

    /// Whether it changes anything.
    pub fn writes(&self) -> bool {
        matches!(self, Self::Put { .. } | Self::Erase { .. } | Self::Share(_) | Self::Revoke(_))
    }

    /// Checks it, makes it on `remote`, and gives the result as JSON.
    ///
    /// `personal` says that the caller's key is a member's, and so one person's.
    pub fn answer(&self, remote: &mut dyn Remote, personal: bool) -> Result<Vec<u8>> {
        self.check()?;
        match self {
            Self::Greet => {
                let (greeting, read_only) = (remote.greet()?, remote.is_read_only());
                json(&Welcome { greeting, personal, read_only, owner: remote.owner().cloned() })
            }
            Self::Digests { tables, filter } => json(&remote.digests(tables, filter)?),
            Self::List { table, filter } => json(&remote.list(*table, filter)?),
            Self::Get { table, filter } => json(&remote.get(*table, filter)?),
            Self::Put { table, rows } => json(&remote.put(*table, rows)?),
            Self::Erase { table, filter } => json(&remote.erase(*table, filter)?),
            Self::Search { table, filter, search } => json(&remote.search(*table, filter, search)?),
            Self::Totals { table, filter, by } => json(&remote.totals(*table, filter, by)?),
            Self::Members => json(&team(remote)?.members()?),
            Self::Share(share) => json(&team(remote)?.share(share)?),
            Self::Shares => json(&team(remote)?.shares()?),
            Self::Revoke(member) => json(&team(remote)?.revoke(member)?),
            Self::Received => json(&team(remote)?.received()?),
            Self::Prices => json(&team(remote)?.prices()?),
        }
    }

    /// Refuses what [`Remote`] trusts its callers never to ask.
    fn check(&self) -> Result<()> {
        let is_synced = |table| Table::COMPARED.contains(table) || Table::BODIES.contains(table);
        if let Some(table) = self.tables().iter().find(|table| !is_synced(table)) {
            return Err(Error::Denied(format!("the table {table} is the server's own")));
        }
        let demand = |holds: bool, what: &str| {
            if holds { Ok(()) } else { Err(Error::Malformed(what.into())) }
        };
        match self {
            Self::Digests { tables, .. } => demand(distinct(tables), "a table is named twice"),
            Self::Put { table, rows } => {
                rows.iter().try_for_each(|row| row.check(*table))?;
                demand(distinct(rows.iter().map(Row::id)), "a batch has an id twice")
            }
            Self::Search { search, .. } => {
                let is_word = |it: &String| !it.is_empty() && it.chars().all(char::is_alphanumeric);
                demand(search.words.iter().all(is_word), "a word is letters and digits")
            }
            Self::Totals { table, by, .. } => {
                table.column("root")?;
                demand(distinct(by), "a column is named twice")
            }
            _ => Ok(()),
        }
    }

    fn tables(&self) -> &[Table] {
        match self {
            Self::Digests { tables, .. } => tables,
            Self::List { table, .. }
            | Self::Get { table, .. }
            | Self::Put { table, .. }
            | Self::Erase { table, .. }
            | Self::Search { table, .. }
            | Self::Totals { table, .. } => std::slice::from_ref(table),
            Self::Greet | Self::Members | Self::Share(_) | Self::Shares | Self::Revoke(_) => &[],
            Self::Received | Self::Prices => &[],
        }
    }
}

fn distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> bool {
    let mut seen = HashSet::new();
    items.into_iter().all(|item| seen.insert(item))
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|why| Error::Malformed(why.to_string()))
}

struct Server {
    agent: ureq::Agent,
    url: RemoteUrl,
    authorization: String,
    personal: bool,
    read_only: bool,
    owner: Option<Owner>,
}

pub(crate) fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    let key = url.password().ok_or_else(|| Error::Login("a server needs a key".into()))?.trim();
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Login("the key has characters that no key has".into()));
    }
    let config = http::config(url.hosts()).timeout_global(Some(CALL_TIMEOUT));
    let agent = config.max_redirects(0).build().into();
    let authorization = format!("Bearer {key}");
    let (personal, read_only, owner) = Default::default();
    Ok(Box::new(Server { agent, url: url.clone(), authorization, personal, read_only, owner }))
}

impl Server {
    fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        let (scheme, host) = (self.url.scheme(), self.url.hosts());
        let base = format!("{scheme}://{host}/{}", self.url.path());
        let cut = |why: ureq::Error| Error::Unreachable(format!("{host}: {why}"));
        let request = (self.agent.post(format!("{}/v1/remote", base.trim_end_matches('/'))))
            .header("authorization", &self.authorization)
            .content_type("application/json");
        let mut response = request.send(json(call)?).map_err(cut)?;
        let body = response.body_mut().with_config().read_to_vec().map_err(cut)?;
        match response.status() {
            StatusCode::OK => serde_json::from_slice(&body)
                .map_err(|why| Error::Failed(format!("{host} is no Keepwell server: {why}"))),
            status => Err(refusal(host, status, &body)),
        }
    }
}

fn refusal(host: &str, status: StatusCode, body: &[u8]) -> Error {
    let body = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
    let Some(message) = body["error"]["message"].as_str().map(str::to_owned) else {
        // A proxy says so when the server behind it is down.
        return if status.is_server_error() {
            Error::Unreachable(format!("{host} answered {status}"))
        } else {
            Error::Failed(format!("{host} answered {status}, as no Keepwell server does"))
        };
    };
    match status {
        StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => Error::Malformed(message),
        StatusCode::UNAUTHORIZED => Error::Login(message),
        StatusCode::FORBIDDEN => Error::Denied(message),
        StatusCode::CONFLICT => Error::Unsupported(message),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            Error::Unreachable(message)
        }
        _ => Error::Failed(format!("{host} answered {status}: {message}")),
    }
}

impl Remote for Server {
    fn greet(&mut self) -> Result<Greeting> {
        let Welcome { greeting, personal, read_only, owner } = self.call(&Call::Greet)?;
        (self.personal, self.read_only, self.owner) = (personal, read_only, owner);
        Ok(greeting)
    }

    fn is_personal(&self) -> bool {
        self.personal
    }

    fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// A server has made its tables before it has any key.
    fn migrate(&mut self, _dry_run: bool) -> Result<Vec<String>> {
        if self.greet()?.schema.needs_migration()? {
            return Err(Error::Unsupported("the server is older, and must be upgraded".into()));
        }
        Ok(Vec::new())
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        self.call(&Call::Digests { tables: tables.into(), filter: filter.clone() })
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        self.call(&Call::List { table, filter: filter.clone() })
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        self.call(&Call::Get { table, filter: filter.clone() })
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        self.call(&Call::Put { table, rows: rows.into() })
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        self.call(&Call::Erase { table, filter: filter.clone() })
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        self.call(&Call::Search { table, filter: filter.clone(), search: search.clone() })
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        self.call(&Call::Totals { table, filter: filter.clone(), by: by.into() })
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}

impl Team for Server {
    fn invite(&mut self, name: &MemberName, _password: &str) -> Result<()> {
        Err(Error::Unsupported(format!(
            "a server has keys, not logins: there, run `keepwell keys create NAME --member {name}`"
        )))
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        self.call(&Call::Members)
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        self.call(&Call::Share(share.clone()))
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        self.call(&Call::Shares)
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        self.call(&Call::Revoke(member.clone()))
    }

    fn received(&mut self) -> Result<Vec<ShareRow>> {
        if self.owner.is_some() { self.call(&Call::Received) } else { Ok(Vec::new()) }
    }

    fn prices(&mut self) -> Result<Option<String>> {
        if self.owner.is_some() { self.call(&Call::Prices) } else { Ok(None) }
    }
}
