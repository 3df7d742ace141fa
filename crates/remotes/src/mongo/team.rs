//! Members of a MongoDB, from version 7.0: a role for each, and one for all, which reads the views.

use mongodb::bson::{Document, doc};

use super::{Mongo, Step, schema};
use crate::roster::{ROSTER, Standing, table_of};
use crate::rows::ShareRow;
use crate::{Filter, Member, MemberName, Remote, Result, Share, Table, Team, Typed};

impl Mongo {
    /// Makes the views of an author's collections, and lets every member read them.
    pub(super) fn guard(&self, author: &str) -> Result<Vec<Step>> {
        let roles = format!("{}.{}", self.login()?.source, self.role(""));
        let mut steps: Vec<_> =
            schema::viewed().map(|table| Step::Here(schema::view(author, table, &roles))).collect();
        let views = schema::viewed().map(|table| schema::view_of(author, table));
        let privileges: Vec<_> = views.map(|view| self.privilege(&view, &["find"])).collect();
        let grant = doc! { "grantPrivilegesToRole": self.common_role(), "privileges": privileges };
        steps.push(Step::Access(grant));
        Ok(steps)
    }

    fn role(&self, member: &str) -> String {
        format!("{}.{member}", self.driver.database)
    }

    /// No member can have this name.
    fn common_role(&self) -> String {
        self.role("_members")
    }

    fn privilege(&self, collection: &str, actions: &[&str]) -> Document {
        let resource = doc! { "db": &self.driver.database, "collection": collection };
        doc! { "resource": resource, "actions": actions.to_vec() }
    }

    /// Makes a role, unless it is there.
    fn new_role(
        &self,
        name: &str,
        privileges: Vec<Document>,
        roles: &[String],
    ) -> Result<Option<Step>> {
        let found = self.driver.command_on(&self.login()?.source, doc! { "rolesInfo": name });
        // A login that may not ask can still print the commands for one that may.
        let exists = found.is_ok_and(|it| it.get_array("roles").is_ok_and(|it| !it.is_empty()));
        let create = doc! { "createRole": name, "privileges": privileges, "roles": roles.to_vec() };
        Ok((!exists).then_some(Step::Access(create)))
    }

    fn access(&mut self, command: Document) -> Result<()> {
        self.take(&[Step::Access(command)], false).map(drop)
    }

    /// Gives a new login its collections, and the role that reaches them.
    fn provision(&mut self, member: &str) -> Result<()> {
        // Without `collMod` and `bypassDocumentValidation`, the validators bind the member.
        let actions = ["find", "insert", "update", "remove", "listSearchIndexes"];
        let own =
            Table::ALL.iter().map(|&table| self.privilege(&table_of(member, table), &actions));
        let role = self.role(member);
        let create = self.new_role(&role, own.collect(), &[self.common_role()])?;
        self.take(create.as_slice(), false)?;
        self.enrol(member, Standing::Invited)?;
        self.access(doc! { "grantRolesToUser": member, "roles": [role] })
    }
}

impl Team for Mongo {
    fn init(&mut self, dry_run: bool) -> Result<Vec<String>> {
        let logins = doc! { "db": &self.login()?.source, "collection": "" };
        let mut said = self.migrate(dry_run)?;
        let (login, mut roster) = (self.login_name().to_owned(), self.fresh_roster()?);
        let privileges = vec![
            self.privilege(ROSTER, &["find"]),
            doc! { "resource": logins, "actions": ["changeOwnPassword"] },
        ];
        let mut steps = Vec::from_iter(self.new_role(&self.common_role(), privileges, &[])?);
        if said.is_empty() && roster.standing(&login).is_none() {
            steps.extend(schema::define(&login).into_iter().map(Step::Here));
        }
        roster.note(&login, Standing::Admin.as_str());
        for author in roster.authors() {
            steps.extend(self.guard(author)?);
        }
        steps.push(Step::Here(schema::list(&login, Standing::Admin)));
        said.extend(self.take(&steps, dry_run)?);
        Ok(said)
    }

    fn invite(&mut self, name: &MemberName, password: &str) -> Result<()> {
        if !self.fresh_roster()?.is_team() {
            self.init(false)?;
        }
        let name = name.as_str();
        // First, so that nothing is granted to a login of that name which is someone else's.
        self.access(doc! { "createUser": name, "pwd": password, "roles": [] })?;
        self.provision(name).inspect_err(|_| {
            // So that the invitation can be tried again. The first error is the one to tell.
            self.access(doc! { "dropUser": name }).ok();
        })
    }

    fn remove(&mut self, name: &MemberName) -> Result<()> {
        self.fresh_roster()?.expect_invited(name)?;
        let steps = [
            Step::Access(doc! { "dropUser": name.as_str() }),
            Step::Here(schema::list(name.as_str(), Standing::Removed)),
        ];
        self.take(&steps, false).map(drop)
    }

    fn set_password(&mut self, name: &MemberName, password: &str) -> Result<()> {
        if name.as_str() != self.login_name() {
            self.fresh_roster()?.expect_invited(name)?;
        }
        self.access(doc! { "updateUser": name.as_str(), "pwd": password })
    }

    fn members(&mut self) -> Result<Vec<Member>> {
        Ok(self.fresh_roster()?.members())
    }

    fn share(&mut self, share: &Share) -> Result<()> {
        if self.acting.is_none() {
            self.login()?;
            self.fresh_roster()?.expect_member(&share.member)?;
        }
        self.put(Table::Shares, &[ShareRow::from(share.clone()).into_row()])
    }

    fn shares(&mut self) -> Result<Vec<Share>> {
        let rows = self.get(Table::Shares, &Filter::all())?;
        rows.into_iter().map(|row| ShareRow::from_row(row)?.try_into()).collect()
    }

    fn received(&mut self) -> Result<Vec<ShareRow>> {
        let shares = self.shares_received()?;
        let rows = shares.iter().map(|it| super::documents::row(Table::Shares.columns(), it));
        Ok(rows.flat_map(ShareRow::from_row).collect())
    }

    fn revoke(&mut self, member: &MemberName) -> Result<()> {
        self.erase(Table::Shares, &Filter::all().is("member", member.as_str()))
    }
}
