//! The one shape in which memories, entities and relations are stored, exported and synced.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{
    Audience, Entity, Node, Note, ParseError, ProjectId, RecordId, Redactor, Relation, Revision,
    State, limits, text,
};

/// One revision of one record, with all that it says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// The record.
    pub record: RecordId,
    /// Who wrote this version, and where it stands among the others.
    pub revision: Revision,
    /// What it says.
    #[serde(flatten)]
    pub body: Body,
}

impl Version {
    /// The version that counts among those of one record; see [`Revision::current`].
    ///
    /// One of the user's standing rules holds against teammates' revisions, until one of the
    /// user's own follows them.
    pub fn current(history: &[Self]) -> Option<&Self> {
        let among = |revisions: &[Revision]| {
            let current = Revision::current(revisions)?.id;
            history.iter().find(|version| version.revision.id == current)
        };
        let revisions = Self::revisions(history);
        let is_rule =
            |own: &&Self| own.gist().0 == State::Current && own.note().is_some_and(Note::is_rule);
        among(&Revision::acknowledged(&revisions)).filter(is_rule).or_else(|| among(&revisions))
    }

    /// Whether this, the current version, has a rival: a concurrent one, or a teammate's that
    /// says otherwise and has not been accepted.
    pub fn is_contested(&self, history: &[Self]) -> bool {
        let revisions = Self::revisions(history);
        let latest = Revision::latest(&revisions);
        let mut rivals = history.iter().filter(|it| it != &self && latest.contains(&&it.revision));
        // Several members may each accept one rule, unknown to each other.
        rivals.any(|it| match it.revision.teammate || self.revision.teammate {
            true => it.revision.state != self.revision.state || !it.says_as(self),
            false => true,
        })
    }

    /// The versions that have the words of one that is `gone`, and took them from its author.
    ///
    /// So it is where another member has pinned, confirmed or repeated a memory.
    pub fn borrowed(history: &[Self], gone: impl Fn(&Self) -> bool) -> Vec<&Self> {
        let is_borrowed = |version: &&Self| {
            let source = version.first_with_text(history);
            version.writer() != source.writer()
                && history
                    .iter()
                    .filter(|it| gone(it))
                    .any(|it| it.writer() == source.writer() && it.gist().1 == version.gist().1)
        };
        history.iter().filter(|it| it.note().is_some()).filter(is_borrowed).collect()
    }

    /// The earliest version with this one's text, among itself and all that it follows.
    fn first_with_text<'a>(&'a self, history: &'a [Self]) -> &'a Self {
        let (mut line, mut next) = (vec![self], 0);
        let mut others: Vec<_> = history.iter().collect();
        while let Some(Self { revision, .. }) = line.get(next).copied() {
            line.extend(others.extract_if(.., |it| revision.parents.contains(&it.revision.id)));
            next += 1;
        }
        line.retain(|it| it.gist().1 == self.gist().1);
        let order = |it: &&Self| (it.revision.counter, it.revision.teammate, it.revision.id);
        line.into_iter().min_by_key(order).unwrap_or(self)
    }

    /// The teammate who wrote it, unless the user did.
    fn writer(&self) -> Option<&str> {
        self.revision.teammate.then_some(&self.revision.author)
    }

    fn says_as(&self, other: &Self) -> bool {
        match self.note().zip(other.note()) {
            Some((ours, theirs)) => ours.substance() == theirs.substance(),
            None => self.body == other.body,
        }
    }

    fn revisions(history: &[Self]) -> Vec<Revision> {
        history.iter().map(|version| version.revision.clone()).collect()
    }

    fn note(&self) -> Option<&Note> {
        if let Body::Memory(note) = &self.body { Some(note) } else { None }
    }

    fn gist(&self) -> (State, Option<&str>) {
        (self.revision.state, self.note().map(|note| &*note.text))
    }
}

/// What a revision says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "body", rename_all = "lowercase")]
#[expect(clippy::large_enum_variant, reason = "nearly every body is the large one")]
pub enum Body {
    /// A memory, a decision or a task.
    Memory(Note),
    /// An entity.
    Entity(Entity),
    /// A relation.
    Relation(Relation),
}

/// Why a record cannot be stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Invalid {
    /// There is no text.
    #[error("a memory cannot be empty")]
    Empty,
    /// The text is past its limit.
    #[error("a memory is at most {limit} bytes long, and this one is {0}", limit = limits::MEMORY_BYTES)]
    TooLong(usize),
    /// The whole is past its limit.
    #[error("a record is at most {limit} bytes with all its fields, and this one is {0}", limit = limits::REVISION_BYTES)]
    TooLarge(usize),
    /// Its id is that of a record of another type.
    #[error("{0} is already the id of another type of record")]
    OtherType(RecordId),
    /// Redaction left nothing of a name, or made it too long.
    #[error(transparent)]
    Name(#[from] ParseError),
}

impl Body {
    /// The name of its type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Memory(_) => "memory",
            Self::Entity(_) => "entity",
            Self::Relation(_) => "relation",
        }
    }

    /// Its project, unless it is global.
    pub fn project(&self) -> Option<&ProjectId> {
        match self {
            Self::Memory(Note { project, .. })
            | Self::Entity(Entity { project, .. })
            | Self::Relation(Relation { project, .. }) => project.as_ref(),
        }
    }

    /// Files it under another project.
    pub fn move_to(&mut self, other: ProjectId) {
        match self {
            Self::Memory(Note { project, .. })
            | Self::Entity(Entity { project, .. })
            | Self::Relation(Relation { project, .. }) => *project = Some(other),
        }
    }

    /// Who gets it.
    pub fn audience(&self) -> Audience {
        match self {
            Self::Memory(Note { audience, .. })
            | Self::Entity(Entity { audience, .. })
            | Self::Relation(Relation { audience, .. }) => *audience,
        }
    }

    /// Its fields as JSON, if it is within the limits.
    pub fn checked_json(&self) -> Result<String, Invalid> {
        let json = match self {
            Self::Memory(note) => note.check().map(|()| serde_json::json!(note))?,
            Self::Entity(entity) => serde_json::json!(entity),
            Self::Relation(relation) => serde_json::json!(relation),
        };
        let json = json.to_string();
        if json.len() > limits::REVISION_BYTES {
            Err(Invalid::TooLarge(json.len()))
        } else {
            Ok(json)
        }
    }

    /// The body of this type that has these fields.
    pub fn from_json(type_name: &str, json: &str) -> serde_json::Result<Self> {
        match type_name {
            "memory" => serde_json::from_str(json).map(Self::Memory),
            "entity" => serde_json::from_str(json).map(Self::Entity),
            "relation" => serde_json::from_str(json).map(Self::Relation),
            other => {
                Err(serde::de::Error::unknown_variant(other, &["memory", "entity", "relation"]))
            }
        }
    }

    /// Removes secrets from every field that holds someone's words.
    pub fn redact(&mut self, redactor: &Redactor) -> Result<(), Invalid> {
        match self {
            Self::Memory(note) => note.redact(redactor),
            Self::Entity(entity) => {
                for words in entity.kind.iter_mut().chain(&mut entity.description) {
                    *words = redacted(words, redactor);
                }
                redact_name(&mut entity.name, redactor)
            }
            Self::Relation(relation) => {
                for end in [&mut relation.from, &mut relation.to] {
                    if let Node::Entity(name) = end {
                        redact_name(name, redactor)?;
                    }
                }
                redact_name(&mut relation.label, redactor)
            }
        }
    }
}

impl Note {
    /// What it says and where it applies, without how much anyone makes of it, or how it came to be.
    #[must_use]
    pub fn substance(&self) -> Self {
        let Self { text, kind, scope, key, tags, expires, subsystem, entity, files, .. } =
            self.clone();
        let Self { project, decision, task, replaced_by, .. } = self.clone();
        let said = Self { text, kind, key, tags, decision, task, replaced_by, ..Self::default() };
        Self { scope, project, expires, subsystem, entity, files, ..said }
    }

    /// Refuses a text that is empty or too long.
    pub fn check(&self) -> Result<(), Invalid> {
        match self.text.len() {
            bytes if bytes > limits::MEMORY_BYTES => Err(Invalid::TooLong(bytes)),
            _ if self.text.trim().is_empty() => Err(Invalid::Empty),
            _ => Ok(()),
        }
    }

    /// Removes secrets from every field that holds someone's words.
    pub fn redact(&mut self, redactor: &Redactor) -> Result<(), Invalid> {
        let reasons = self
            .decision
            .iter_mut()
            .flat_map(|decision| decision.rationale.iter_mut().chain(&mut decision.alternatives));
        let blocker = self.task.iter_mut().flat_map(|task| &mut task.blocker);
        let single = [
            &mut self.subsystem,
            &mut self.agent,
            &mut self.branch,
            &mut self.quote,
            &mut self.source,
        ];
        let lists = self.tags.iter_mut().chain(&mut self.files);
        for words in reasons
            .chain(blocker)
            .chain(single.into_iter().flatten())
            .chain(lists)
            .chain([&mut self.text])
        {
            *words = redacted(words, redactor);
        }
        self.sketches.retain(|file, _| self.files.contains(file));
        self.key.iter_mut().try_for_each(|key| redact_name(key, redactor))?;
        self.entity.iter_mut().try_for_each(|name| redact_name(name, redactor))
    }
}

fn redacted(words: &str, redactor: &Redactor) -> String {
    text::without_nul(redactor.text(words).into_owned())
}

fn redact_name<T: ToString + FromStr<Err = ParseError>>(
    name: &mut T,
    redactor: &Redactor,
) -> Result<(), Invalid> {
    *name = redactor.text(&name.to_string()).parse()?;
    Ok(())
}
