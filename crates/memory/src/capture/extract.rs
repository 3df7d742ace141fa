//! From one window to memories: the question, the check of each quote, and the save.

use std::sync::LazyLock;

use keepwell_model::text::one_line;
use keepwell_model::{Brief, Class, Coded, Kind, Memory, Note, Origin, ProjectId, Time};
use keepwell_providers::llm::Question;
use keepwell_store::{MemoryFilter, Session};
use keepwell_workspace::Place;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Captured;
use super::window::{Said, Window};
use crate::llm::{list, object};
use crate::{Caller, Capture, Draft, LanguageModel, Memories, Outcome, Result, Saved};

/// The kinds that a fact may have. Tasks and handoffs go stale too soon to be extracted.
const KINDS: [Kind; 10] = [
    Kind::Architecture,
    Kind::Decision,
    Kind::Pattern,
    Kind::Convention,
    Kind::Gotcha,
    Kind::Dependency,
    Kind::Preference,
    Kind::Procedure,
    Kind::DeadEnd,
    Kind::Fact,
];

/// The most facts taken from one window.
const FACTS: usize = 12;

/// The longest fact, and the longest name of an entity or a subsystem.
const FACT_BYTES: usize = 1_000;
const NAME_BYTES: usize = 60;

/// How many known entities, and how many subsystems, the model is told of.
const KNOWN: usize = 40;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = || json!({"type": "string"});
    let fact = object([
        ("text", text()),
        ("kind", json!({"type": "string", "enum": KINDS})),
        ("entity", text()),
        ("subsystem", text()),
        ("turn", json!({"type": "integer"})),
        ("quote", text()),
    ]);
    object([("facts", list(fact))])
});

#[derive(Deserialize)]
struct Answer {
    /// Each is read apart, so that one bad fact does not cost the others.
    facts: Vec<Value>,
}

#[derive(Deserialize)]
struct Fact {
    text: String,
    quote: String,
    kind: Option<String>,
    entity: Option<String>,
    subsystem: Option<String>,
    turn: Option<i64>,
}

/// A session that may be learned from, and where its facts belong.
pub(super) struct Source {
    pub(super) session: Session,
    pub(super) place: Place,
    pub(super) project: ProjectId,
}

pub(super) fn question(input: &str) -> Question<'_> {
    Question { instructions: include_str!("instructions.txt"), input, schema: &SCHEMA }
}

impl Capture<'_> {
    /// What the model is sent for a window.
    pub(super) fn input(&self, source: &Source, window: &Window) -> Result<String> {
        let filter =
            MemoryFilter { project: Some(source.project.clone()), ..MemoryFilter::default() };
        let memories = self.store.memories(self.access);
        let shown = |name: &str| one_line(&self.redactor.text(name), NAME_BYTES);
        let entities = memories
            .entities(&filter)?
            .into_iter()
            .filter_map(|(key, _)| Some(shown(key?.as_str())));
        let subsystems =
            memories.subsystems(&filter)?.into_iter().filter_map(|(name, _)| Some(shown(&name?)));
        let input = json!({
            "known_entities": entities.take(KNOWN).collect::<Value>(),
            "known_subsystems": subsystems.take(KNOWN).collect::<Value>(),
            "turns": window.shown(),
        });
        Ok(input.to_string())
    }

    /// Saves the facts that the model finds in a window and that the window bears out.
    pub(super) fn learn(
        &self,
        source: &Source,
        window: &Window,
        captured: &mut Captured,
    ) -> Result<()> {
        let Answer { facts } =
            LanguageModel::new(self.workspace).ask(&question(&self.input(source, window)?))?;
        captured.dropped += facts.len().saturating_sub(FACTS);
        for fact in facts.into_iter().take(FACTS) {
            let fact = Fact::deserialize(fact).ok();
            let fact = fact.filter(|fact| (1..=FACT_BYTES).contains(&fact.text.trim().len()));
            let borne_out = fact.and_then(|fact| {
                let claimed = fact.turn.and_then(|turn| turn.try_into().ok()).unwrap_or(0);
                Some((window.source_of(&fact.quote, claimed)?, fact))
            });
            match borne_out {
                Some((said, fact)) => self.save_fact(source, fact, said, captured)?,
                None => captured.dropped += 1,
            }
        }
        Ok(())
    }

    fn save_fact(
        &self,
        source: &Source,
        fact: Fact,
        said: &Said,
        captured: &mut Captured,
    ) -> Result<()> {
        let Source { session, place, project } = source;
        let note = Note {
            text: fact.text.trim().into(),
            project: Some(project.clone()),
            ..Note::default()
        };
        if self.store.captures().was_retired(project, &note.text, said.at)? {
            captured.dropped += 1;
            return Ok(());
        }
        let mut draft = Draft { project: note.project.clone(), ..Draft::saying(&note.text) };
        // A repeat strengthens a memory, but does not refile it or change what it cites.
        if self.store.memories(self.access).repeated_by(&note)?.is_empty() {
            let name = |name: Option<String>| name.map(|name| one_line(&name, NAME_BYTES));
            draft.kind =
                fact.kind.and_then(|kind| kind.parse().ok()).filter(|kind| KINDS.contains(kind));
            draft.entity = name(fact.entity).and_then(|name| name.parse().ok());
            draft.subsystem = name(fact.subsystem);
            draft.branch.clone_from(&session.branch);
            (draft.evidence, draft.quote) = (Some(session.id.cite(said.turn)), Some(fact.quote));
        }
        let caller =
            Caller { origin: Origin::Captured, agent: None, session: Some(session.id.clone()) };
        match Memories::new(self.workspace).remember(place, &caller, draft) {
            Ok(Saved { outcome: Outcome::Strengthened, .. }) => captured.repeated += 1,
            Ok(saved) => {
                captured.replaced += self.resolve_conflicts(&saved, said.at)?;
                captured.learned.push(Brief::from(&saved.memory));
            }
            Err(error) if error.class() == Class::Invalid => captured.dropped += 1,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Replaces what a new fact contradicts, if the model agrees, and says how many memories that was.
    ///
    /// What was said later wins, not what was captured later. The user's own words are never
    /// replaced: that conflict, like any that the model could not be asked about, waits for review.
    fn resolve_conflicts(&self, saved: &Saved, said_at: Option<Time>) -> Result<usize> {
        let others = saved
            .conflicts
            .iter()
            .map(|other| Memories::new(self.workspace).find(&other.id.to_string()));
        let others = others.collect::<Result<Vec<_>>>()?;
        let mut pairs = Vec::new();
        for other in &others {
            if said_at.is_some() && Some(self.said_at(other)?) > said_at {
                pairs.push((&saved.memory, other));
            } else if other.note.origin != Origin::User {
                pairs.push((other, &saved.memory));
            }
        }
        let texts: Vec<_> =
            pairs.iter().map(|(older, newer)| (&*older.note.text, &*newer.note.text)).collect();
        let confirmed =
            LanguageModel::new(self.workspace).confirm_replacements(&texts).unwrap_or_default();
        let mut replaced = 0;
        for ((older, newer), _) in
            pairs.into_iter().zip(confirmed).filter(|(_, confirmed)| *confirmed)
        {
            Memories::new(self.workspace).replace(
                &Caller::upkeep(),
                &older.id.to_string(),
                &newer.id.to_string(),
            )?;
            replaced += 1;
            if older.id == saved.id {
                break;
            }
        }
        Ok(replaced)
    }

    /// When a memory's words were said: in the turn that it cites, or else when it was saved.
    fn said_at(&self, memory: &Memory) -> Result<Time> {
        let mut turn = None;
        if let Some(cited) = &memory.note.evidence
            && let Some(session) = self.store.sessions(self.access).get(&cited.session)?
        {
            turn = self.store.messages(self.access).get(session.num, cited.turn)?;
        }
        Ok(turn.and_then(|turn| turn.message.at).unwrap_or(memory.created))
    }
}
