//! Addresses of pages. All that a page shows is in its address, so that any can be shared.

use std::fmt::{self, Display};

use axum::http::Uri;
use keepwell_core::model::{Citation, MemoryId, ProjectId, SessionId};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

/// What is escaped in one segment of a path.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

/// The names and values of a query or a form. One that was left blank is absent.
#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        form_urlencoded::parse(encoded).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|field| field.0 == name).map(|field| field.1)
    }

    /// Each value of a field that may be given many times.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |field| field.0 == name).map(|field| field.1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Sets a field or, without a value, removes it.
    pub(super) fn set(&mut self, name: &str, value: Option<impl Display>) {
        self.0.retain(|field| field.0 != name);
        self.0.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }
}

impl<N: Into<String>, V: AsRef<str>> FromIterator<(N, V)> for Fields {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        let tidy = |value: &str| value.trim().replace("\r\n", "\n");
        let fields = fields.into_iter().map(|(name, it)| (name.into(), tidy(it.as_ref())));
        Self(fields.filter(|(_, value)| !value.is_empty()).collect())
    }
}

#[derive(Clone)]
pub(super) struct Link {
    pub(super) path: String,
    pub(super) query: Fields,
    turn: Option<u32>,
}

impl Link {
    pub(super) fn to(path: impl Into<String>) -> Self {
        Self { path: path.into(), query: Fields::default(), turn: None }
    }

    pub(super) fn session(id: &SessionId) -> Self {
        Self::to("/sessions").join(id.as_str())
    }

    pub(super) fn cite(cite: &Citation) -> Self {
        Self::session(&cite.session).with("turn", cite.turn).at(cite.turn)
    }

    pub(super) fn memory(id: MemoryId) -> Self {
        Self::to(format!("/memories/{id}"))
    }

    pub(super) fn project(id: &ProjectId) -> Self {
        Self::to("/projects").join(id.as_str())
    }

    pub(super) fn join(self, segment: &str) -> Self {
        Self { path: format!("{}/{}", self.path, utf8_percent_encode(segment, SEGMENT)), ..self }
    }

    pub(super) fn with(self, name: &str, value: impl Display) -> Self {
        self.with_any(name, Some(value))
    }

    /// Sets a field or, without a value, removes it.
    pub(super) fn with_any(mut self, name: &str, value: Option<impl Display>) -> Self {
        self.query.set(name, value);
        self
    }

    pub(super) fn without(self, name: &str) -> Self {
        self.with_any(name, None::<&str>)
    }

    /// Scrolled to a turn.
    pub(super) fn at(self, turn: u32) -> Self {
        Self { turn: Some(turn), ..self }
    }
}

impl From<&Uri> for Link {
    fn from(uri: &Uri) -> Self {
        let query = Fields::parse(uri.query().unwrap_or_default().as_bytes());
        Self { query, ..Self::to(uri.path()) }
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        if !self.query.0.is_empty() {
            let mut query = form_urlencoded::Serializer::new(String::new());
            write!(f, "?{}", query.extend_pairs(&self.query.0).finish())?;
        }
        self.turn.map_or(Ok(()), |turn| write!(f, "#t{turn}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_leave_its_segment() {
        let cite = SessionId::new("aider", "../c#/a b?").cite(7);
        assert_eq!(Link::cite(&cite).to_string(), "/sessions/aider:..%2Fc%23%2Fa%20b%3F?turn=7#t7");
    }
}
