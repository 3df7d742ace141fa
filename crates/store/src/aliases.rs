//! The other names of sessions: their editors' ids where those need a tag, the ids that they had
//! without one, and the ids that continuations are sent under.
//!
//! A tag is a hash of how its session began. Editors rewrite even that, so the tag that an id first
//! got in a file is remembered.

use keepwell_editors::{Beginning, IdScope};
use keepwell_model::{HostId, Redactor, SessionId, Transcript};
use xxhash_rust::xxh3::xxh3_64;

use crate::macros::view;
use crate::{Access, Error, Heading, Result, StoredSource};

/// Set while the store has sessions from before there were tags.
const UNTAGGED: &str = "tag-ids";

view! {
    /// The other names of sessions.
    Aliases, aliases
}

impl Aliases<'_> {
    /// The id of the session that began so, and that the file at `path` calls `id`.
    ///
    /// Nothing if that is new here and may be one that was purged before it had a tag.
    pub fn identify(
        &self,
        id: &SessionId,
        path: &str,
        began: &Beginning,
    ) -> Result<Option<SessionId>> {
        let sql = "SELECT session FROM local_ids WHERE id = ? AND place = ?";
        if let Some(known) = self.0.value(sql, (id, place(path, began)))? {
            return Ok(Some(known));
        }
        let tagged = id.tagged(&began.content);
        if self.0.tombstones().has(id.as_str())? && !self.exists(&tagged)? {
            return Ok(None);
        }
        self.bind(&tagged, path, began).map(|()| Some(tagged))
    }

    /// The session that this machine's files last meant by an id.
    pub fn latest(&self, id: SessionId) -> Result<SessionId> {
        let sql = "SELECT session FROM local_ids WHERE id = ? ORDER BY rowid DESC LIMIT 1";
        Ok(self.0.value(sql, [&id])?.unwrap_or(id))
    }

    /// Gives subagents the tags of their parents, which their own files know nothing of.
    pub fn link_subagents(&self) -> Result<()> {
        let parent = "(
            SELECT p.id FROM sessions p
            WHERE p.id > child.parent || '@' AND p.id < child.parent || 'A' AND p.copy = 'original'
              AND coalesce(p.started <= child.started, 1)
              AND EXISTS (SELECT 1 FROM sources a JOIN sources b USING (path)
                          WHERE a.session = p.num AND b.session = child.num)
            ORDER BY p.started DESC LIMIT 1)";
        let sql = format!(
            "UPDATE sessions AS child SET parent = {parent}
             WHERE parent IS NOT NULL AND copy = 'original' AND {parent} IS NOT NULL"
        );
        self.0.execute(&sql, []).map(drop)
    }

    /// What some sessions were called before they had tags, which memories may cite them by.
    pub fn former(&self, sessions: &[String]) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM former_ids WHERE session IN (SELECT value FROM json_each(?))";
        self.0.column(sql, [serde_json::json!(sessions).to_string()])
    }

    /// The id that remotes know one of the user's sessions by.
    pub fn on_remotes(&self, id: &SessionId) -> Result<SessionId> {
        if *id == id.first_continuation() {
            return Ok(id.origin());
        }
        let sent_as = self.0.value("SELECT sent_as FROM continuations WHERE session = ?", [id])?;
        Ok(sent_as.unwrap_or_else(|| id.clone()))
    }

    /// The id here of a session of the user's that remotes know by `id`.
    ///
    /// A session that was archived here keeps its id, and so its citations, whatever it is sent as.
    pub fn here(&self, id: SessionId) -> Result<SessionId> {
        let sql = "SELECT session FROM continuations WHERE session = ?1 OR sent_as = ?1";
        Ok(match self.0.value::<SessionId>(sql, [&id])? {
            Some(own) if own == id => id.first_continuation(),
            Some(own) => own,
            None => id,
        })
    }

    /// Has a session sent under an id of its own from now on.
    pub fn branch_off(&self, id: &SessionId) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO continuations VALUES (?, ?)";
        self.0.execute(sql, (id, id.new_continuation())).map(drop)
    }

    /// Whether a session here was once called so.
    pub(crate) fn is_former(&self, id: &SessionId) -> Result<bool> {
        Ok(self.0.value::<bool>("SELECT 1 FROM former_ids WHERE id = ?", [id])?.is_some())
    }

    /// Renames the copy of a session that came from elsewhere before it had the tag in `heading`.
    pub(crate) fn follow_rename(&self, heading: &Heading) -> Result<()> {
        let (new, old) = (&heading.id, heading.id.untagged());
        if *new == old || *new != new.origin() || self.exists(new)? {
            return Ok(());
        }
        let sql = "SELECT h.id FROM sessions s JOIN hosts h ON h.num = s.host
                   WHERE s.id = ? AND h.id = ? AND copy != 'original' AND s.teammate IS ? AND started IS ?";
        let same = (&old, heading.host, &heading.teammate, heading.started);
        self.0.value(sql, same)?.map_or(Ok(()), |host| self.rename(&old, new, host))
    }

    /// Tags the sessions that were archived here without one. Fetched ones follow their own machine.
    pub(crate) fn tag_old_sessions(&self) -> Result<()> {
        if self.0.meta::<String>(UNTAGGED)?.is_none() {
            return Ok(());
        }
        self.0.write(|| {
            let sql = "SELECT s.id, h.id FROM sessions s JOIN hosts h ON h.num = s.host WHERE copy = 'original'";
            for (id, host) in self.0.rows(sql, [], |row| Ok(<(SessionId, HostId)>::try_from(row)?))? {
                if id == id.untagged() {
                    self.tag_old_session(&id, host)?;
                }
            }
            self.link_subagents()?;
            self.0.execute("DELETE FROM meta WHERE key = ?", [UNTAGGED]).map(drop)
        })
    }

    fn tag_old_session(&self, id: &SessionId, host: HostId) -> Result<()> {
        let Some(editor) = keepwell_editors::editor(id.editor()) else { return Ok(()) };
        let mut tagged = None;
        for source in self.0.sources(Access::ALL).of(id)? {
            let (path, scope) =
                (&source.provenance.path, editor.id_scope(id.native(), &source.provenance.format));
            let Some(began) = self.beginning(&source, scope) else { continue };
            let session = tagged.get_or_insert_with(|| id.tagged(&began.content));
            if scope == IdScope::Parent {
                // Another parent's subagent may have been taken for this one, and is read again.
                self.0.execute("DELETE FROM stamps WHERE path = ?", [path])?;
            } else {
                self.bind(session, path, &began)?;
                // Reading it again gives its requests keys that no namesake has.
                self.0.sources(Access::ALL).upgraded(source.num, 0)?;
            }
        }
        match tagged {
            Some(tagged) if !self.exists(&tagged)? => self.rename(id, &tagged, host),
            _ => Ok(()),
        }
    }

    /// How a kept source begins. One that cannot be read must not keep the store from opening.
    fn beginning(&self, source: &StoredSource, scope: IdScope) -> Option<Beginning> {
        let mut reader =
            (scope != IdScope::Everywhere).then(|| source.provenance.reader().ok())??;
        let mut start = Transcript::default();
        let read = self.0.sources(Access::ALL).text(source.num, |text| {
            reader.parse(text.as_str(), &mut start);
            Ok::<_, Error>(())
        });
        read.ok().and_then(|()| scope.beginning(&start, &Redactor::default()))
    }

    fn rename(&self, old: &SessionId, new: &SessionId, host: HostId) -> Result<()> {
        self.0.execute("UPDATE sessions SET id = ?2 WHERE id = ?1", (old, new))?;
        self.0
            .execute("UPDATE OR IGNORE captures SET session = ?2 WHERE session = ?1", (old, new))?;
        self.0.execute(
            "UPDATE sessions SET parent = ?2 WHERE parent = ?1 AND host = (SELECT host FROM sessions WHERE id = ?2)",
            (old, new),
        )?;
        self.0
            .execute("INSERT OR IGNORE INTO former_ids VALUES (?, ?, ?)", (old, new, host))
            .map(drop)
    }

    fn bind(&self, session: &SessionId, path: &str, began: &Beginning) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO local_ids VALUES (?, ?, ?)";
        self.0.execute(sql, (session.untagged(), place(path, began), session)).map(drop)
    }

    fn exists(&self, id: &SessionId) -> Result<bool> {
        Ok(self.0.value::<bool>("SELECT 1 FROM sessions WHERE id = ?", [id])?.is_some())
    }
}

fn place(path: &str, began: &Beginning) -> i64 {
    xxh3_64(format!("{path}\n{}", began.anchor).as_bytes()).cast_signed()
}
