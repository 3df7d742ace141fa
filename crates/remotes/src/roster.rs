//! Who has tables, on the backends that give each author a set of their own.
//!
//! Neither MongoDB nor ClickHouse can limit a login to deleting some rows of a table. So an author's
//! rows lie in tables named `AUTHOR_TABLE`, and one more table, `keepwell`, lists the authors.

use std::collections::BTreeMap;

use keepwell_model::named_enum;

use crate::{Error, Member, MemberName, Result, Row, Table};

/// The table that lists the authors, and marks the database as Keepwell's.
pub(crate) const ROSTER: &str = "keepwell";

named_enum! {
    /// How an author came to be listed.
    pub(crate) enum Standing as "standing" {
        /// By writing, with a login that Keepwell did not make or through a server.
        Writer = "writer",
        /// By readying the database for a team.
        Admin = "admin",
        /// By invitation, with a login that reaches only what is theirs to reach.
        Invited = "invited",
        /// By invitation, but their login was taken away.
        Removed = "removed",
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Roster(BTreeMap<String, Standing>);

impl Roster {
    /// Lists an author, as the database does. A standing that is unknown gives no rights.
    pub(crate) fn note(&mut self, name: &str, standing: &str) {
        self.0.insert(name.into(), standing.parse().unwrap_or(Standing::Writer));
    }

    pub(crate) fn standing(&self, name: &str) -> Option<Standing> {
        self.0.get(name).copied()
    }

    /// Everyone who has tables, removed members included.
    pub(crate) fn authors(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether the database was readied for members, so that new tables need guarding.
    pub(crate) fn is_team(&self) -> bool {
        self.0.values().any(|standing| *standing == Standing::Admin)
    }

    pub(crate) fn is_invited(&self, name: &str) -> bool {
        self.standing(name) == Some(Standing::Invited)
    }

    pub(crate) fn members(&self) -> Vec<Member> {
        let present = self.0.iter().filter(|(_, standing)| **standing != Standing::Removed);
        present
            .map(|(name, &it)| Member { name: name.clone(), admin: it == Standing::Admin })
            .collect()
    }

    pub(crate) fn has_others(&self, than: &str) -> bool {
        self.members().iter().any(|member| member.name != than)
    }

    /// Refuses a name that is not a member's.
    pub(crate) fn expect_member(&self, name: &MemberName) -> Result<()> {
        match self.standing(name.as_str()) {
            None | Some(Standing::Removed) => Err(Error::Failed(format!("{name} is not a member"))),
            Some(_) => Ok(()),
        }
    }

    /// Refuses a login that Keepwell did not make: the server's other logins are not its to touch.
    pub(crate) fn expect_invited(&self, name: &MemberName) -> Result<()> {
        self.expect_member(name)?;
        let why = || Error::Unsupported(format!("{name} has no login that `team invite` made"));
        self.is_invited(name.as_str()).then_some(()).ok_or_else(why)
    }
}

/// The members whom these rows give keys. They are listed at once, as they can already read.
pub(crate) fn key_holders(table: Table, rows: &[Row]) -> impl Iterator<Item = &str> {
    let keys = if table == Table::Keys { rows } else { &[] };
    keys.iter().filter_map(|row| row.get(Table::Keys, "member").as_str())
}

/// What the names of an author's tables begin with. No author's begins another's.
///
/// A member's name stands as it is. Other logins may have any characters, which become `X` and hex.
pub(crate) fn prefix(author: &str) -> String {
    let spell = |byte: u8| match byte {
        b'a'..=b'z' | b'0'..=b'9' => char::from(byte).to_string(),
        _ => format!("X{byte:02x}"),
    };
    author.bytes().map(spell).collect::<String>() + "_"
}

/// The name of an author's table.
pub(crate) fn table_of(author: &str, table: Table) -> String {
    prefix(author) + table.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_author_s_prefix_never_opens_another_s_tables() {
        assert_eq!(table_of("al", Table::ToolCalls), "al_tool_calls");
        assert_eq!(prefix("al_tool"), "alX5ftool_");
        assert_eq!(prefix("alX5ftool"), "alX585ftool_");
    }
}
