//! Members as logins in one role, and shares as rows that the policies read.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use postgres_protocol::password::scram_sha_256;
use tokio_postgres::types::Type as Sql;

use super::Postgres;
use super::statement::Statement;
use crate::rows::ShareRow;
use crate::{Error, Filter, Member, MemberName, Remote, Result, Share, Table, Team, Typed};

/// The comment on a login that an invitation made. No other is ever dropped.
const INVITED: &str = "Invited by Keepwell";

/// What the server knows of a role.
struct Role {
    in_team: bool,
    invited: bool,
}

impl Postgres {
    /// The role that holds the members' grants. A server's databases share its roles.
    fn group(&self) -> String {
        format!("keepwell_team_{}", self.connection.database())
    }

    /// A query for each member's `name` and whether they are an `admin`: the owner of the tables,
    /// the logins in the group, and those who hold a key to the owner's server.
    pub(super) fn members_query(&self, statement: &mut Statement<'_>) -> String {
        let group = statement.bind(self.group(), Sql::TEXT);
        format!(
            "WITH own AS (SELECT nspowner AS id FROM pg_namespace WHERE nspname = 'keepwell')
             SELECT name, bool_or(admin) AS admin FROM (
                SELECT r.rolname::text AS name, pg_has_role(r.oid, own.id, 'USAGE') AS admin
                FROM pg_roles r, own WHERE r.oid = own.id OR r.oid IN (
                    SELECT member FROM pg_auth_members
                    WHERE roleid = (SELECT oid FROM pg_roles WHERE rolname = {group}::name))
                UNION ALL
                SELECT k.member, false FROM keepwell.access_keys k, own, pg_roles r
                WHERE k.member IS NOT NULL AND r.rolname = k.author
                AND pg_has_role(r.oid, own.id, 'USAGE')
             ) every GROUP BY name"
        )
    }

    fn role(&mut self, name: &str) -> Result<Option<Role>> {
        let mut statement = self.statement();
        let sql = format!(
            "SELECT EXISTS (SELECT FROM pg_auth_members m JOIN pg_roles g ON g.oid = m.roleid
                            WHERE m.member = r.oid AND g.rolname = {}::name),
                    shobj_description(r.oid, 'pg_authid') IS NOT DISTINCT FROM '{INVITED}'
             FROM pg_roles r WHERE rolname = {}::name",
            statement.bind(self.group(), Sql::TEXT),
            statement.bind(name, Sql::TEXT),
        );
        let role = |row: &tokio_postgres::Row| {
            Ok(Role { in_team: row.try_get(0)?, invited: row.try_get(1)? })
        };
        self.query(&statement, &sql)?.first().map(role).transpose()
    }

    fn login_of_member(&mut self, name: &MemberName) -> Result<Role> {
        let role = self.role(name.as_str())?.filter(|role| role.in_team);
        role.ok_or_else(|| Error::Unsupported(format!("{name} has no member's login here")))
    }

    /// A password in SQL: as the verifier that the server stores, which keeps it out of the logs.
    /// Neon refuses a verifier, and must be sent the password itself.
    fn password_literal(&mut self, password: &str) -> Result<String> {
        let sent = if self.survey()?.neon { password } else { &scram_sha_256(password.as_bytes()) };
        Ok(escape_literal(sent))
    }

    /// A member who is acted for must not borrow the rights of the login that does so.
    fn as_administrator(&mut self) -> Result<()> {
        if self.acting.is_none() && self.survey()?.owner {
            return Ok(());
        }
        Err(Error::Denied("logins are managed by the owner of the tables".into()))
    }
}

impl Team for Postgres {
    fn init(&mut self, dry_run: bool) -> Result<Vec<String>> {
        let tables = self.migrate(dry_run)?;
        let group = escape_identifier(&self.group());
        let database = escape_identifier(self.connection.database());
        let create = format!(
            "BEGIN CREATE ROLE {group} NOLOGIN; EXCEPTION WHEN duplicate_object THEN NULL; END"
        );
        let grants = vec![
            format!("DO {}", escape_literal(&create).trim_start()),
            format!("GRANT CONNECT ON DATABASE {database} TO {group}"),
            format!("GRANT USAGE ON SCHEMA keepwell TO {group}"),
            format!(
                "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA keepwell TO {group}"
            ),
        ];
        if !dry_run {
            self.as_administrator()?;
            self.connection.execute(&grants)?;
        }
        Ok([tables, grants].concat())
    }

    fn invite(&mut self, name: &MemberName, password: &str) -> Result<()> {
        self.as_administrator()?;
        let (group, login) = (escape_identifier(&self.group()), escape_identifier(name.as_str()));
        if self.role(&self.group())?.is_none() {
            return Err(Error::Unsupported(
                "there is no team yet; run `keepwell team init`".into(),
            ));
        }
        if self.role(name.as_str())?.is_some() {
            return Err(Error::Unsupported(format!(
                "the server already has a role {login}; choose another name, or let that one in \
                 with: GRANT {group} TO {login}"
            )));
        }
        let password = self.password_literal(password)?;
        self.connection.execute(&[
            format!("CREATE ROLE {login} LOGIN PASSWORD {password} IN ROLE {group}"),
            format!("COMMENT ON ROLE {login} IS '{INVITED}'"),
        ])
    }

    /// Leaving the group takes effect at once, on open connections too. A login that has other
    /// uses on the server is not dropped.
    fn remove(&mut self, name: &MemberName) -> Result<()> {
        self.as_administrator()?;
        let role = self.login_of_member(name)?;
        let (group, login) = (escape_identifier(&self.group()), escape_identifier(name.as_str()));
        let mut steps = vec![
            format!("REVOKE {group} FROM {login}"),
            // Whoever is next given the name must not inherit these.
            format!("DELETE FROM keepwell.shares WHERE member = '{name}'"),
        ];
        steps.extend(role.invited.then(|| {
            format!(
                "DO $$ BEGIN
                    IF NOT EXISTS (SELECT FROM pg_auth_members WHERE member = '{login}'::regrole)
                    THEN DROP ROLE {login}; END IF;
                 EXCEPTION WHEN dependent_objects_still_exist THEN NULL; END $$"
            )
        }));
        self.connection.execute(&steps)
    }

    fn set_password(&mut self, name: &MemberName, password: &str) -> Result<()> {
        if self.acting.is_some() || self.survey()?.login != name.as_str() {
            self.as_administrator()?;
            self.login_of_member(name)?;
        }
        let (login, password) =
            (escape_identifier(name.as_str()), self.password_literal(password)?);
        self.connection.execute(&[format!("ALTER ROLE {login} PASSWORD {password}")])
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        let mut statement = self.statement();
        let sql = self.members_query(&mut statement) + " ORDER BY name";
        let member = |row: &tokio_postgres::Row| {
            Ok(Member { name: row.try_get(0)?, admin: row.try_get(1)? })
        };
        self.query(&statement, &sql)?.iter().map(member).collect()
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        self.put(Table::Shares, &[ShareRow::from(share.clone()).into_row()])
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        let rows = self.get(Table::Shares, &Filter::all())?;
        rows.into_iter().map(|row| ShareRow::from_row(row)?.try_into()).collect()
    }

    fn received(&mut self) -> Result<Vec<ShareRow>> {
        let statement = self.statement();
        let (names, me) = (super::names(Table::Shares, ""), &statement.me);
        let sql = format!("SELECT {names} FROM keepwell.shares WHERE member = {me}");
        Ok(self.rows(&statement, &sql)?.into_iter().flat_map(ShareRow::from_row).collect())
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        self.erase(Table::Shares, &Filter::all().is("member", member.as_str()))
    }
}
