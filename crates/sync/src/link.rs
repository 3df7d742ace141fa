//! A connection to a remote during one sync, and who the user is there.

use keepwell_model::text::one_line;
use keepwell_model::{SessionId, Time};
use keepwell_remotes::rows::Head;
use keepwell_remotes::{Entry, Filter, Owner, Remote, Row, Table};
use keepwell_store::{Access, Heading, Ledger, Line};
use keepwell_workspace::{Progress, Stage, Workspace};
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, Result, Synced};

/// About how many turns the sessions have that are dealt with together.
pub(crate) const TURNS_AT_ONCE: usize = 10_000;

/// How many chunks are asked for at once. They are far larger than other rows.
pub(crate) const CHUNKS_AT_ONCE: usize = 64;

/// The most values that one filter lists.
pub(crate) const PAGE: usize = 500;

/// Who the user is on a remote.
#[derive(Debug, Clone)]
pub(crate) struct Identity {
    /// The login, which the remote vouches for.
    pub(crate) member: String,
    /// The first git email, which tells apart those who share the login; or the login, if none can.
    pub(crate) person: String,
    /// The owner, if the remote is a server.
    pub(crate) owner: Option<Owner>,
}

impl Identity {
    pub(crate) fn new(
        workspace: &Workspace,
        remote: &dyn Remote,
        name: &str,
        member: String,
    ) -> Result<Self> {
        let person = match remote.is_personal() {
            true => fold(&member),
            false => person(workspace, name)?,
        };
        Ok(Self { person, member, owner: remote.owner().cloned() })
    }

    /// What a ledger knows its user by.
    pub(crate) fn key(&self) -> String {
        format!("{}\n{}", self.member, self.person)
    }

    /// The rows that are the user's own.
    pub(crate) fn own(&self) -> Filter {
        Filter::all().is("author", &*self.member).is("person", &*self.person)
    }

    /// The rows that are meant for the user.
    pub(crate) fn addressed(&self) -> Filter {
        Filter::all().any("reader", ["", &self.person])
    }

    /// What to call whoever wrote a row, unless that is the user. It opens with the login, which
    /// is the part that cannot be forged.
    pub(crate) fn teammate(&self, Head { author, person, .. }: &Head) -> Option<String> {
        let owner = self.owner.as_ref().filter(|owner| owner.login == *author);
        let name = match (*author == self.member, *person == self.person) {
            (true, true) => return None,
            (true, false) => person.clone(),
            (false, _) if owner.is_some() => owner?.name.to_string(),
            (false, _) if author == person => author.clone(),
            (false, _) => format!("{author} <{person}>"),
        };
        Some(one_line(&name, 120))
    }

    /// Whether a session is that of another person who shares the login, and so was never shared.
    pub(crate) fn overlooks(&self, head: &Head) -> bool {
        head.author == self.member && head.person != self.person
    }
}

/// Whose the user's rows are on the remote called `name`, where people may share a login.
///
/// Unless the setting `author` says, that is who they have been there or on any remote before, so
/// that a changed git email neither orphans their rows nor parts them from their other machines.
pub(crate) fn person(workspace: &Workspace, name: &str) -> Result<String> {
    let store = workspace.store();
    if let Some(author) = &workspace.config().author {
        return Ok(fold(author));
    }
    let (there, anywhere) = (store.ledger(name)?.identity()?, store.identities()?);
    let there = there.as_deref().and_then(|key| key.split_once('\n'));
    let mut anywhere = anywhere.iter().filter_map(|key| key.split_once('\n'));
    // Where a login stood for the person, it says nothing of who they are elsewhere.
    let before = there.or_else(|| anywhere.find(|(member, person)| fold(member) != *person));
    Ok(before.map_or_else(|| fold(workspace.author()), |(_, person)| person.into()))
}

/// A login or an email as it stands for a person.
fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}

/// The id of a person's row about something. Those who share a login never overwrite each other.
pub(crate) fn row_id(person: &str, subject: &str) -> String {
    format!("{:032x}", xxh3_128(format!("{person}\n{subject}").as_bytes()))
}

/// What opens the ids of the rows of a session's body, given that of its header.
pub(crate) fn body_prefix(header: &str) -> &str {
    header.get(..20).unwrap_or(header)
}

/// What the steps of a sync share.
pub(crate) struct Link<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) remote: &'a mut dyn Remote,
    pub(crate) ledger: Ledger<'a>,
    pub(crate) me: Identity,
    /// Whether the remote can search by vector.
    pub(crate) vectors: bool,
    /// What may go there.
    pub(crate) access: Access,
    pub(crate) report: Synced,
    progress: &'a dyn Fn(Progress),
}

impl<'a> Link<'a> {
    /// Greets the remote, and refuses it unless it has the tables of this release.
    pub(crate) fn open(
        workspace: &'a Workspace,
        remote: &'a mut dyn Remote,
        name: &str,
        progress: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let greeting = remote.greet()?;
        greeting.schema.check()?;
        let me = Identity::new(workspace, remote, name, greeting.member)?;
        // Under a new name the user would send everything again, and could purge none of the old.
        if let Some(before) = workspace.store().ledger(name)?.identity()?
            && let Some((member, person)) = before.split_once('\n')
            && member == me.member
            && person != me.person
        {
            return Err(Error::AuthorChanged {
                person: person.to_string(),
                now: me.person.to_string(),
            });
        }
        let access = workspace.users_access().off_machine();
        let settings = serde_json::json!([access.hidden_projects()]).to_string()
            + &workspace.config().exclude.join("\n");
        let ledger = workspace.store().open_ledger(name, &me.key(), &settings)?;
        ledger.set_others(greeting.others)?;
        follow_owners_name(workspace, ledger, name, &me)?;
        let (vectors, report) = (greeting.vectors, Synced::default());
        Ok(Self { workspace, remote, ledger, me, vectors, access, report, progress })
    }

    /// This link, going on with the report of an earlier one.
    pub(crate) fn reporting(self, report: Synced) -> Self {
        Self { report, ..self }
    }

    pub(crate) fn advance(&self, stage: Stage, done: usize, total: usize) {
        (self.progress)(Progress { stage, done: done as u64, total: total as u64 });
    }

    /// Keeps any ingest from running, which would not expect its sessions to change under it.
    pub(crate) fn pause_ingest(&self) -> Result<keepwell_store::private::Lock> {
        Ok(self.workspace.lock_ingest(self.progress)?)
    }

    /// The ids that the remote knows some sessions by.
    pub(crate) fn on_remote<'s>(
        &self,
        ids: impl IntoIterator<Item = &'s SessionId>,
    ) -> Result<Vec<String>> {
        let aliases = self.workspace.store().aliases();
        ids.into_iter().map(|id| Ok(aliases.on_remotes(id)?.to_string())).collect()
    }

    /// A heading from the remote, with the id that its session has here.
    pub(crate) fn renamed(&self, mut heading: Heading) -> Result<Heading> {
        if heading.teammate.is_none() {
            heading.id = self.workspace.store().aliases().here(heading.id)?;
        }
        Ok(heading)
    }

    /// The head of the user's row about `subject`, made on this machine for the whole team.
    pub(crate) fn head(&self, subject: &str, at: Option<Time>) -> Head {
        Head {
            author: self.me.member.clone(),
            id: row_id(&self.me.person, subject),
            person: self.me.person.clone(),
            host: self.workspace.store().host().to_string(),
            at,
            ..Head::default()
        }
    }

    /// Stores rows of the user's, then notes them. Each comes with its line, as far as that
    /// cannot be read from the row.
    pub(crate) fn send(&mut self, table: Table, rows: Vec<(Row, Line)>) -> Result<Vec<Line>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let (rows, lines): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        self.remote.put(table, &rows)?;
        let whole = |(row, line): (&Row, Line)| listed(row.entry(), Line { mine: true, ..line });
        let lines: Vec<_> = rows.iter().zip(lines).map(whole).collect();
        let note = |line| self.ledger.note(table.as_str(), line);
        self.workspace.store().write(|| lines.iter().try_for_each(note))?;
        Ok(lines)
    }
}

/// Has what is here of a server's owner bear the name that they now go by.
fn follow_owners_name(
    workspace: &Workspace,
    ledger: Ledger<'_>,
    remote: &str,
    me: &Identity,
) -> Result<()> {
    let Some(Owner { login, name }) = me.owner.as_ref().filter(|it| it.login != me.member) else {
        return Ok(());
    };
    let (store, key) = (workspace.store(), format!("owner {remote}"));
    let before: Option<String> = store.meta(&key)?;
    if before.as_deref() == Some(name.as_str()) {
        return Ok(());
    }
    Ok(store.write(|| {
        ledger.rename_teammate(before.as_deref().unwrap_or(login), name.as_str())?;
        store.set_meta(&key, &name.as_str())
    })?)
}

/// A line that says only what its row is about.
pub(crate) fn about(subject: impl ToString) -> Line {
    Line { subject: subject.to_string(), ..Line::default() }
}

/// A line, completed with what a listing says of its row.
pub(crate) fn listed(Entry { author, id, bucket, hash }: Entry, line: Line) -> Line {
    Line { author, id, bucket, hash, ..line }
}

/// Cuts a list into runs of at most `PAGE` items that weigh about `most` at most.
pub(crate) fn runs<T>(
    mut items: &[T],
    most: usize,
    weight: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut sum = 0;
        let has_room = |item: &&T| {
            let before = sum;
            sum += weight(item);
            before < most
        };
        let (run, rest) = items.split_at(items.iter().take(PAGE).take_while(has_room).count());
        items = rest;
        (!run.is_empty()).then_some(run)
    })
}
