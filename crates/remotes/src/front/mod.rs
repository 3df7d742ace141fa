//! A database as the server in front of it shows it to one member.
//!
//! A server's login can act for everyone. With that it offers what no database's own rules could,
//! and the tables stay as they are, on every backend.

mod earlier;
mod later;
mod purges;
mod spend;

use crate::remote::team_of;
use crate::rows::{Head, KeyRow, ShareRow};
use crate::{
    Digest, Entry, Filter, Greeting, Member, MemberName, Owner, Remote, Result, Row, Search, Share,
    Table, Team, Total, Typed,
};

/// What all the servers of one database agree on. Each is a row beside their keys.
#[derive(Debug, Clone, Copy)]
pub enum Setting {
    /// The owner's name.
    Owner,
    /// The team's prices.
    Prices,
}

impl Setting {
    /// What such a row has for a reader. A key has none.
    const READER: &str = "setting";

    fn id(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Prices => "prices",
        }
    }

    /// Its value, asked as the server's login.
    pub fn get(self, database: &mut dyn Remote) -> Result<Option<String>> {
        let row = database.get(Table::Keys, &Filter::all().is("id", self.id()))?.pop();
        row.map(|row| Ok(KeyRow::from_row(row)?.name)).transpose()
    }

    /// Changes it, as the server's login.
    pub fn set(self, database: &mut dyn Remote, value: &str) -> Result<()> {
        let head = Head { id: self.id().into(), reader: Self::READER.into(), ..Head::default() };
        let row = KeyRow { head, name: value.into(), member: None, read_only: true };
        database.put(Table::Keys, &[row.into_row()])
    }
}

/// A connection to a server's database, for one member or for the owner.
pub struct Front<'a> {
    database: &'a mut dyn Remote,
    login: &'a str,
    member: Option<&'a MemberName>,
    read_only: bool,
    /// Looked up when it is first needed.
    owner: Option<Owner>,
}

impl<'a> Front<'a> {
    /// Has `database`, whose login is `login`, act for `member` or else for the owner.
    pub fn new(
        database: &'a mut dyn Remote,
        login: &'a str,
        member: Option<&'a MemberName>,
    ) -> Result<Self> {
        database.act_as(member)?;
        Ok(Self { database, login, member, read_only: false, owner: None })
    }

    /// Has a greeting say whether the caller's key may only read.
    pub fn set_read_only(&mut self, read_only: bool) {
        self.read_only = read_only;
    }

    /// The author of the caller's rows.
    fn author(&self) -> &'a str {
        self.member.map_or(self.login, MemberName::as_str)
    }

    /// Runs `work` with the rights of another author.
    fn as_author<T>(
        &mut self,
        author: &str,
        work: impl FnOnce(&mut dyn Remote) -> Result<T>,
    ) -> Result<Option<T>> {
        // A login of the database's own may have a name that no server can act under.
        let Ok(member) = (author != self.login).then(|| author.parse()).transpose() else {
            return Ok(None);
        };
        let outcome = self.database.act_as(member.as_ref()).and_then(|()| work(self.database));
        self.database.act_as(self.member)?;
        outcome.map(Some)
    }

    fn setting(&mut self, setting: Setting) -> Result<Option<String>> {
        Ok(self.as_author(self.login, |database| setting.get(database))?.flatten())
    }

    fn owners_name(&mut self) -> Result<MemberName> {
        if let Some(owner) = &self.owner {
            return Ok(owner.name.clone());
        }
        let name = self.setting(Setting::Owner)?.and_then(|name| name.parse().ok());
        let name = name.unwrap_or_else(|| MemberName::like("", &[]));
        self.owner = Some(Owner { login: self.login.into(), name: name.clone() });
        Ok(name)
    }

    /// Turns an author into what the team calls them.
    fn name(&mut self, author: &mut String) -> Result<()> {
        if author == self.login {
            *author = self.owners_name()?.to_string();
        }
        Ok(())
    }

    fn is_owner(&mut self, member: &MemberName) -> Result<bool> {
        Ok(self.owners_name()? == *member)
    }

    fn shares_received(&mut self) -> Result<Vec<ShareRow>> {
        team_of(self.database)?.received()
    }
}

impl Remote for Front<'_> {
    fn greet(&mut self) -> Result<Greeting> {
        self.owners_name()?;
        self.database.greet()
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        self.database.migrate(dry_run)
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        let guarded = match tables.contains(&Table::Sessions) {
            true => self.guarded(Table::Sessions, filter, &[])?,
            false => filter.clone(),
        };
        let mut digests = self.database.digests(tables, &guarded)?;
        for &table in tables {
            for Entry { bucket, hash, .. } in self.stand_ins(table, filter)?.iter().map(Row::entry)
            {
                match digests.iter_mut().find(|it| (it.table, it.bucket) == (table, bucket)) {
                    Some(digest) => {
                        (digest.rows, digest.sum) = (digest.rows + 1, digest.sum + hash)
                    }
                    None => digests.push(Digest { table, bucket, rows: 1, sum: hash }),
                }
            }
        }
        Ok(digests)
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let filter = &self.guarded(table, filter, &[])?;
        let mut entries = self.database.list(table, filter)?;
        entries.extend(self.stand_ins(table, filter)?.iter().map(Row::entry));
        Ok(entries)
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let filter = &self.guarded(table, filter, &[])?;
        let mut rows = self.database.get(table, filter)?;
        self.mask(table, &mut rows)?;
        rows.extend(self.stand_ins(table, filter)?);
        Ok(rows)
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        // First, so that a failure has the client send the tombstones again.
        if table == Table::Tombstones {
            self.erase_borrowed(rows)?;
        }
        self.database.put(table, rows)
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        self.database.erase(table, filter)
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        self.database.search(table, filter, search)
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        let filter = &self.guarded(table, filter, by)?;
        let mut totals = self.with_shared_totals(table, filter, by)?;
        if let Some(place) = by.iter().position(|column| column == "author") {
            for key in totals.iter_mut().filter_map(|total| total.keys.get_mut(place)) {
                if let crate::Value::Text(author) = key {
                    self.name(author)?;
                }
            }
        }
        Ok(totals)
    }

    fn owner(&self) -> Option<&Owner> {
        self.owner.as_ref()
    }

    fn is_read_only(&self) -> bool {
        self.read_only
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}

/// Here the owner goes by their name, and in the database by the login.
impl Team for Front<'_> {
    fn members(&mut self) -> Result<Vec<Member>> {
        let mut members = team_of(self.database)?.members()?;
        members.retain(|member| member.name != self.login);
        members.push(Member { name: self.owners_name()?.to_string(), admin: true });
        members.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(members)
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        if !self.is_owner(&share.member)? {
            return team_of(self.database)?.share(share);
        }
        let row = ShareRow { member: self.login.into(), ..share.clone().into() };
        self.database.put(Table::Shares, &[row.into_row()])
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        let rows = self.database.get(Table::Shares, &Filter::all())?;
        let named = |row| {
            let mut row = ShareRow::from_row(row)?;
            self.name(&mut row.member)?;
            row.try_into()
        };
        rows.into_iter().map(named).collect()
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        if !self.is_owner(member)? {
            return team_of(self.database)?.revoke(member);
        }
        self.database.erase(Table::Shares, &Filter::all().is("member", self.login))
    }

    fn received(&mut self) -> Result<Vec<ShareRow>> {
        let mut rows = self.shares_received()?;
        rows.iter_mut().try_for_each(|row| self.name(&mut row.member))?;
        Ok(rows)
    }

    fn prices(&mut self) -> Result<Option<String>> {
        Ok(Some(self.setting(Setting::Prices)?.unwrap_or_default()))
    }
}
