//! Where a remote is. The password is held apart, so that nothing prints it by accident.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{DEFAULT_DATABASE, Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The kinds of remote.
#[derive(Clone, Copy)]
pub(crate) enum Backend {
    Folder,
    Ssh,
    Sqlite,
    Postgres,
    Server,
    Mongo,
    ClickHouse,
}

/// Each backend, with the schemes of its URLs.
const BACKENDS: &[(&[&str], Backend)] = &[
    (&["folder"], Backend::Folder),
    (&["ssh"], Backend::Ssh),
    (&["sqlite"], Backend::Sqlite),
    (&["postgres", "postgresql"], Backend::Postgres),
    (&["http", "https"], Backend::Server),
    (&["mongodb", "mongodb+srv"], Backend::Mongo),
    (&["clickhouse+http", "clickhouse+https"], Backend::ClickHouse),
];

impl Backend {
    /// The backend whose URLs have this scheme.
    pub(crate) fn of(scheme: &str) -> Result<Self> {
        let found = BACKENDS.iter().find(|(schemes, _)| schemes.contains(&scheme));
        found.map(|(_, backend)| *backend).ok_or_else(|| {
            let known: Vec<_> =
                BACKENDS.iter().flat_map(|(schemes, _)| *schemes).copied().collect();
            Error::Url(format!("the scheme {scheme:?} is unknown; use one of {}", known.join(", ")))
        })
    }
}

/// The URL of a remote. `Display` and `Debug` leave out its password; [`Self::expose`] has it.
///
/// It is split by hand because MongoDB and PostgreSQL allow several hosts, which no URL does.
#[derive(Clone, PartialEq, Eq)]
pub struct RemoteUrl {
    scheme: String,
    user: String,
    password: Option<String>,
    /// The hosts, path and query; for a file or a folder, its path.
    rest: String,
}

impl RemoteUrl {
    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The login, decoded.
    pub fn user(&self) -> Option<&str> {
        Some(&*self.user).filter(|user| !user.is_empty())
    }

    /// The password or key, decoded.
    pub fn password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    /// The file, if the remote is one.
    pub fn file(&self) -> Option<&str> {
        (self.scheme == "sqlite").then_some(&self.rest)
    }

    /// The folder, if the remote is one. Its key is the URL's password.
    pub fn folder(&self) -> Option<&str> {
        (self.scheme == "folder").then_some(&self.rest)
    }

    /// The file or the folder.
    pub fn local_path(&self) -> Option<&str> {
        self.file().or(self.folder())
    }

    /// Whether it is a Keepwell server, which takes a key where a database takes a login.
    pub fn is_server(&self) -> bool {
        matches!(&*self.scheme, "http" | "https")
    }

    /// The host and port, or several with commas between.
    pub fn hosts(&self) -> &str {
        // An ssh URL has no query.
        let ends: &[char] = if self.scheme == "ssh" { &['/'] } else { &['/', '?'] };
        self.rest.split(ends).next().unwrap_or_default()
    }

    /// All that follows the hosts, decoded.
    pub(crate) fn whole_path(&self) -> String {
        decode(&self.rest[self.hosts().len()..])
    }

    /// What stands between the hosts and the query, without slashes at its ends.
    pub fn path(&self) -> &str {
        self.rest[self.hosts().len()..].split('?').next().unwrap_or_default().trim_matches('/')
    }

    /// What follows the `?`.
    pub fn query(&self) -> &str {
        self.rest.split_once('?').unwrap_or_default().1
    }

    /// The database that it names, else the default one.
    pub fn database(&self) -> String {
        if self.path().is_empty() { DEFAULT_DATABASE.into() } else { decode(self.path()) }
    }

    /// The same place with another password, or none.
    #[must_use]
    pub fn with_password(&self, password: Option<&str>) -> Self {
        Self { password: password.map(Into::into), ..self.clone() }
    }

    /// The same place with another login.
    #[must_use]
    pub fn with_login(&self, user: &str, password: &str) -> Self {
        Self { user: user.into(), ..self.with_password(Some(password)) }
    }

    /// The same place with the login of `member`, where the remote knows this URL's user as `me`.
    ///
    /// Supabase's pooler knows a role as `ROLE.PROJECT`, so what follows the name is kept.
    #[must_use]
    pub fn for_member(&self, me: &str, member: &str, password: &str) -> Self {
        let after = |name: &str| self.user.strip_prefix(name).filter(|rest| rest.starts_with('.'));
        let project = if self.user == me { None } else { after(me).or_else(|| after(member)) };
        self.with_login(&[member, project.unwrap_or_default()].concat(), password)
    }

    /// The whole URL, password included, for a driver or an invitation.
    pub fn expose(&self) -> String {
        let Self { scheme, rest, .. } = self;
        let user = utf8_percent_encode(&self.user, RESERVED);
        match &self.password {
            _ if self.local_path().is_some() => format!("{scheme}:{rest}"),
            Some(password) => {
                format!("{scheme}://{user}:{}@{rest}", utf8_percent_encode(password, RESERVED))
            }
            None if self.user.is_empty() => format!("{scheme}://{rest}"),
            None => format!("{scheme}://{user}@{rest}"),
        }
    }

    /// Takes a `password=` out of the query, where PostgreSQL and ClickHouse allow one.
    fn lift_password(&mut self) {
        let Some((place, query)) = self.rest.split_once('?') else { return };
        let (secret, others): (Vec<_>, Vec<_>) =
            query.split('&').partition(|pair| pair.starts_with("password="));
        if let Some((_, password)) = secret.last().and_then(|pair| pair.split_once('=')) {
            self.password = Some(decode(password));
            self.rest = format!("{place}?{}", others.join("&")).trim_end_matches('?').into();
        }
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// No error repeats the text, which may hold a password in some place that was not expected.
impl FromStr for RemoteUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |why: &str| Error::Url(why.into());
        let is_scheme =
            |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'+');
        let (scheme, rest) = (text.trim().split_once(':').filter(|(name, _)| is_scheme(name)))
            .ok_or_else(|| {
                invalid("it must open with a scheme, as in folder:PATH, ssh:// or postgres://")
            })?;
        let scheme = scheme.to_lowercase();
        Backend::of(&scheme)?;
        let mut url = Self { scheme, user: String::new(), password: None, rest: String::new() };
        if url.local_path().is_some() {
            url.rest = rest.strip_prefix("//").unwrap_or(rest).into();
            let missing =
                if url.file().is_some() { "it names no file" } else { "it names no folder" };
            return if url.rest.is_empty() { Err(invalid(missing)) } else { Ok(url) };
        }
        let rest = rest.strip_prefix("//").ok_or_else(|| invalid("the scheme must end in ://"))?;
        let is_ssh = url.scheme == "ssh";
        let with_login = rest.split(if is_ssh { '/' } else { '?' }).next().unwrap_or_default();
        let (login, rest) = match with_login.rfind('@') {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None if rest.contains('@') && !is_ssh => {
                return Err(invalid("write ? as %3F and @ as %40"));
            }
            None => ("", rest),
        };
        (url.user, url.password) = match login.split_once(':') {
            Some((user, password)) => (decode(user), Some(decode(password))),
            // A server takes a key and no name.
            None if url.is_server() && !login.is_empty() => (String::new(), Some(decode(login))),
            None => (decode(login), None),
        };
        url.rest = if url.is_server() { rest.trim_end_matches('/') } else { rest }.into();
        if !is_ssh {
            url.lift_password();
        }
        Ok(url)
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.with_password(None).expose())
    }
}

/// It is written without its password.
impl serde::Serialize for RemoteUrl {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for RemoteUrl {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Debug for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
