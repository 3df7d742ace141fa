//! Members of a ClickHouse: each has grants on their own tables, and passes on those to read.

use super::ClickHouse;
use super::sql::{name, text};
use crate::roster::Standing;
use crate::rows::ShareRow;
use crate::{Error, Filter, Member, MemberName, Remote, Result, Share, Table, Team, Typed};

impl ClickHouse {
    /// Runs a statement that ends by giving a password, which an error could quote.
    fn identify(&self, statement: &str, password: &str) -> Result<()> {
        let sql = format!("{statement} IDENTIFIED WITH sha256_password BY {}", text(password));
        self.http.execute(sql).map_err(|error| match error {
            Error::Failed(why) if why.contains("Syntax error") => {
                Error::Failed(format!("it does not understand `{statement}`"))
            }
            other => other,
        })
    }
}

impl Team for ClickHouse {
    fn init(&mut self, dry_run: bool) -> Result<Vec<String>> {
        let mut steps = self.migrate(dry_run)?;
        if steps.is_empty() || !dry_run {
            self.read_roster()?;
        }
        let mut roster = self.roster.clone();
        roster.note(&self.login, Standing::Admin.as_str());
        let (database, role) = (&self.database, self.database.role());
        let migration = steps.len();
        steps.push(format!("CREATE ROLE IF NOT EXISTS {role}"));
        steps.push(format!("GRANT SELECT ON {} TO {role}", database.roster()));
        if migration == 0 && self.roster.standing(&self.login).is_none() {
            steps.extend(database.define(&self.login));
        }
        steps.extend(roster.authors().map(|author| database.publish(author)));
        steps.push(database.list(&self.login, Standing::Admin));
        if !dry_run {
            self.execute_all(&steps[migration..])?;
            self.roster = roster;
        }
        Ok(steps)
    }

    fn invite(&mut self, member: &MemberName, password: &str) -> Result<()> {
        if !self.read_roster()?.is_team() {
            self.init(false)?;
        }
        let login = name(member.as_str());
        // First, so that nothing is granted to a login of that name which is someone else's.
        self.identify(&format!("CREATE USER {login}"), password)?;
        let mut steps = self.database.provision(member.as_str()).to_vec();
        steps.extend(self.enrolment(member.as_str(), Standing::Invited));
        self.execute_all(&steps).inspect_err(|_| {
            // So that the invitation can be tried again. The first error is the one to tell.
            self.http.execute(format!("DROP USER {login}")).ok();
        })
    }

    fn remove(&mut self, member: &MemberName) -> Result<()> {
        self.read_roster()?.expect_invited(member)?;
        self.execute_all(&[
            format!("DROP USER IF EXISTS {}", name(member.as_str())),
            self.database.list(member.as_str(), Standing::Removed),
        ])
    }

    fn set_password(&mut self, member: &MemberName, password: &str) -> Result<()> {
        self.read_roster()?;
        if self.roster.is_invited(&self.login) {
            return Err(Error::Unsupported(format!(
                "ClickHouse cannot let a login change its password and nothing else of itself; \
                 ask an administrator to run `keepwell team passwd {member}`"
            )));
        }
        if member.as_str() != self.login {
            self.roster.expect_invited(member)?;
        }
        self.identify(&format!("ALTER USER {}", name(member.as_str())), password)
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        Ok(self.read_roster()?.members())
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        let reader = share.member.as_str();
        self.read_roster()?;
        if self.acting.is_none() {
            self.roster.expect_member(&share.member)?;
        }
        let has_login = self.roster.is_invited(reader);
        if has_login && share.is_limited() {
            return Err(Error::Unsupported(format!(
                "ClickHouse cannot hold {reader}'s login to part of a table, whose indexes tell \
                 what the rest holds; share the whole archive, or have {reader} use a Keepwell \
                 server in place of a login"
            )));
        }
        // The row first, so that no share is in force and not listed.
        self.put(Table::Shares, &[ShareRow::from(share.clone()).into_row()])?;
        if has_login {
            let archive = self.database.archive(self.member());
            self.http.execute(format!("GRANT {archive} TO {}", name(reader)))?;
        }
        Ok(())
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        let rows = self.get(Table::Shares, &Filter::all())?;
        rows.into_iter().map(|row| ShareRow::from_row(row)?.try_into()).collect()
    }

    /// An invited login cannot read these rows, and is given only whole archives.
    fn received(&mut self) -> Result<Vec<ShareRow>> {
        let to_me = Filter::all().is("member", self.member());
        let from = self.database.granted(Table::Shares, &to_me)?;
        Ok(self.rows(Table::Shares, &from)?.into_iter().flat_map(ShareRow::from_row).collect())
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        let reader = member.as_str();
        // From oneself, this would take one's own tables away.
        if reader != self.member() && self.read_roster()?.is_invited(reader) {
            let archive = self.database.archive(self.member());
            self.http.execute(format!("REVOKE {archive} FROM {}", name(reader)))?;
        }
        self.erase(Table::Shares, &Filter::all().is("member", reader))
    }
}
