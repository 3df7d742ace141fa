//! The parts of a memory that a person sets, and their changes in words.

use keepwell_model::text::one_line;
use keepwell_model::{Note, Origin, Scope, State, named_enum};
use keepwell_workspace::Projects;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Memories, Result};

named_enum! {
    /// A part of a memory that a person sets.
    pub enum Aspect as "aspect" {
        /// The claim.
        Text = "text",
        /// Its kind.
        Kind = "kind",
        /// Its project.
        Project = "project",
        /// Its scope.
        Scope = "scope",
        /// Who gets it.
        Audience = "audience",
        /// How much it matters.
        Importance = "importance",
        /// Whether it is pinned.
        Pinned = "pinned",
        /// Its tags.
        Tags = "tags",
        /// Its key.
        Key = "key",
        /// The entity that it is about.
        Entity = "entity",
        /// The part of the project.
        Subsystem = "subsystem",
        /// Its files.
        Files = "files",
        /// When it stops being true.
        Expires = "expiry",
        /// The status of a task or a decision.
        Status = "status",
        /// A task's priority.
        Priority = "priority",
        /// What a task waits for.
        Blocker = "blocker",
        /// Why a decision was made.
        Rationale = "rationale",
        /// What a decision turned down.
        Alternatives = "alternatives",
    }
}

impl Aspect {
    /// What a note has for it, as someone would type that. It is empty for nothing.
    pub fn of(self, note: &Note) -> String {
        fn text(value: Option<impl ToString>) -> String {
            value.map(|it| it.to_string()).unwrap_or_default()
        }
        let (task, decision) = (note.task.as_ref(), note.decision.as_ref());
        match self {
            Self::Text => note.text.clone(),
            Self::Kind => note.kind.to_string(),
            Self::Project => text(note.project.as_ref()),
            Self::Scope => note.scope.to_string(),
            Self::Audience => note.audience.to_string(),
            Self::Importance => note.importance.to_string(),
            Self::Pinned => text(note.pinned.then_some("yes")),
            Self::Tags => note.tags.join(", "),
            Self::Key => text(note.key.as_ref()),
            Self::Entity => text(note.entity.as_ref()),
            Self::Subsystem => text(note.subsystem.as_ref()),
            Self::Files => note.files.join(", "),
            Self::Expires => text(note.expires),
            Self::Status => text(note.status()),
            Self::Priority => text(task.map(|it| it.priority)),
            Self::Blocker => text(task.and_then(|it| it.blocker.as_ref())),
            Self::Rationale => text(decision.and_then(|it| it.rationale.as_ref())),
            Self::Alternatives => text(decision.map(|it| it.alternatives.join("\n"))),
        }
    }

    /// Whether two notes differ in it, other than as follows from a difference in another.
    pub(crate) fn differs(self, a: &Note, b: &Note) -> bool {
        let follows = match self {
            Self::Scope => a.scope == Scope::Global || b.scope == Scope::Global,
            Self::Files => a.text != b.text || a.project != b.project,
            Self::Status | Self::Priority => a.kind != b.kind || a.replaced_by != b.replaced_by,
            _ => false,
        };
        !follows && self.of(a) != self.of(b)
    }
}

/// One thing that a change did. It holds stored text, and is no safer than that is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Phrase {
    /// What would follow the name of whoever did it, such as `pinned it`.
    pub did: String,
    /// The words before and after, where it changed some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewording: Option<[String; 2]>,
}

impl From<&str> for Phrase {
    fn from(did: &str) -> Self {
        did.to_owned().into()
    }
}

impl From<String> for Phrase {
    fn from(did: String) -> Self {
        Self { did, rewording: None }
    }
}

impl Memories<'_> {
    /// What it takes to make a memory `after` of what it was `before`, if it was anything.
    pub fn describe(
        &self,
        before: Option<(&Note, State)>,
        (new, state): (&Note, State),
    ) -> Result<Vec<Phrase>> {
        let Some((old, was)) = before else {
            return Ok(vec![match &new.source {
                Some(source) => format!("imported it from {source}").into(),
                None => "saved it".into(),
            }]);
        };
        let memories = self.store.memories(self.access);
        let successor = new.replaced_by.map(|id| memories.get(id)).transpose()?.flatten();
        let mut phrases = Vec::from_iter((state != was).then(|| match (state, successor) {
            (State::Current, _) => Phrase::from("brought it back"),
            (State::Forgotten, _) => "forgot it".into(),
            (State::Replaced, Some(by)) => {
                format!("replaced it by “{}”", one_line(&by.note.text, 80)).into()
            }
            (State::Replaced, None) => "made it history".into(),
        }));
        for &aspect in Aspect::ALL.iter().filter(|it| it.differs(old, new)) {
            phrases.extend(self.phrases(aspect, old, new)?);
        }
        if new.proposed && !old.proposed {
            phrases.push("proposed it to the team".into());
        }
        if new.repeats > old.repeats {
            phrases.push("said it again".into());
        }
        if phrases.is_empty() {
            let is_taken_back = old.origin == Origin::User && new.origin != Origin::User;
            phrases.push(match is_taken_back || new.repeats < old.repeats {
                true => "put it back as it was".into(),
                false => "confirmed it".into(),
            });
        }
        Ok(phrases)
    }

    /// What a note has for an aspect, as people call it.
    pub(crate) fn shown(&self, aspect: Aspect, note: &Note) -> Result<String> {
        Ok(match (aspect, &note.project) {
            (Aspect::Project, Some(id)) => Projects::new(self.workspace).name(id)?,
            (Aspect::Project, None) => "every project".into(),
            (Aspect::Pinned, _) if !note.pinned => "no".into(),
            _ => aspect.of(note),
        })
    }

    fn phrases(&self, aspect: Aspect, old: &Note, new: &Note) -> Result<Vec<Phrase>> {
        let (from, to) = (self.shown(aspect, old)?, self.shown(aspect, new)?);
        let did = match aspect {
            Aspect::Text | Aspect::Rationale | Aspect::Alternatives => {
                let did = match aspect {
                    Aspect::Text => "reworded it",
                    Aspect::Rationale => "changed the reason",
                    _ => "changed what was turned down",
                };
                return Ok(vec![Phrase { did: did.into(), rewording: Some([from, to]) }]);
            }
            Aspect::Tags => {
                let only = |a: &Note, b: &Note, did: &str| -> Vec<Phrase> {
                    let tags = a.tags.iter().filter(|tag| !b.tags.contains(tag));
                    tags.map(|tag| format!("{did} #{tag}").into()).collect()
                };
                return Ok([only(new, old, "tagged it"), only(old, new, "removed")].concat());
            }
            Aspect::Pinned => if new.pinned { "pinned it" } else { "unpinned it" }.to_owned(),
            Aspect::Project => format!("moved it from {from} to {to}"),
            Aspect::Audience => format!("changed who gets it from {from} to {to}"),
            _ if from.is_empty() => format!("set the {aspect} to “{to}”"),
            _ if to.is_empty() => format!("removed the {aspect} “{from}”"),
            _ => format!("changed the {aspect} from {from} to {to}"),
        };
        Ok(vec![did.into()])
    }
}
