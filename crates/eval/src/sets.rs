//! The labelled sets, each read from the format that its authors publish.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use keepwell_core::model::{Role, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::haystack::{Conversation, Haystack, Note, Question, Utterance};

/// A set of labelled questions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Set {
    /// Notes on a made-up shop, asked for in other words; model-labelled
    BuiltIn,
    /// LongMemEval-S, with a store for each question
    Longmemeval,
    /// The same questions, with all their sessions in one store
    Pooled,
    /// LoCoMo, which asks for turns
    Locomo,
    /// Ghost's notes
    DevFacts,
    /// Ghost's facts that have changed
    Staleness,
    /// Ghost's facts that have not
    RecencyTrap,
    /// The notes of agent-memory-engine
    AgentMemoryEngine,
    /// agentmemory's coding sessions
    CodingAgentLife,
}

impl Set {
    /// The file by which the set is found in the folder of sets. The built-in one has none.
    pub(crate) fn file(self, folder: &Path) -> Option<PathBuf> {
        Some(folder.join(match self {
            Self::BuiltIn => return None,
            Self::Longmemeval | Self::Pooled => "longmemeval/longmemeval_s_cleaned.json.zst",
            Self::Locomo => "locomo/locomo.json",
            Self::DevFacts => "ghost/queries.jsonl",
            Self::Staleness => "ghost/staleness.jsonl",
            Self::RecencyTrap => "ghost/recency_trap.jsonl",
            Self::AgentMemoryEngine => "agent-memory-engine/queries.jsonl",
            Self::CodingAgentLife => "coding-agent-life/queries.json",
        }))
    }

    /// The set's haystacks, with one in `every` of its answerable questions.
    pub(crate) fn load(self, folder: &Path, every: usize) -> Result<Vec<Haystack>> {
        let file = self.file(folder).unwrap_or_default();
        let beside = |name| file.with_file_name(name);
        let mut haystacks = match self {
            Self::BuiltIn => vec![notes(
                parse(include_bytes!("notes.jsonl"))?,
                parse(include_bytes!("questions.jsonl"))?,
            )],
            Self::Longmemeval => longmemeval(read(&file)?)?,
            Self::Pooled => vec![pooled(longmemeval(read(&file)?)?)],
            Self::Locomo => read(&file)?.into_iter().map(locomo).collect::<Result<_>>()?,
            Self::DevFacts | Self::AgentMemoryEngine => {
                vec![notes(read(&beside("memories.jsonl"))?, read(&file)?)]
            }
            Self::Staleness | Self::RecencyTrap => vec![scenarios(read(&file)?)],
            Self::CodingAgentLife => vec![coding(read(&beside("sessions.json"))?, read(&file)?)],
        };
        let mut wanted = (0..every).map(|position| position == 0).cycle();
        for Haystack { questions, .. } in &mut haystacks {
            questions.retain(|it| !it.evidence.is_empty() && wanted.next() == Some(true));
        }
        haystacks.retain(|haystack| !haystack.questions.is_empty());
        ensure!(!haystacks.is_empty(), "{} has no question with an answer", file.display());
        Ok(haystacks)
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<Vec<T>> {
    let read = || {
        let bytes = fs::read(file)?;
        let packed = file.extension().is_some_and(|extension| extension == "zst");
        parse(&if packed { zstd::decode_all(&bytes[..])? } else { bytes })
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// The items of a JSON array, or of JSON Lines.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    Ok(if text.trim_start().starts_with('[') {
        serde_json::from_str(&text)?
    } else {
        serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?
    })
}

fn time(format: &str, text: &str) -> Result<Time> {
    let time = DateTime::strptime(format, text).and_then(|time| TimeZone::UTC.to_timestamp(time));
    Ok(time.with_context(|| format!("{text:?} is no time"))?.into())
}

fn equal_gains(labels: impl IntoIterator<Item = String>) -> BTreeMap<String, f64> {
    labels.into_iter().map(|label| (label, 1.0)).collect()
}

#[derive(Deserialize)]
struct LongMemEval {
    question_id: String,
    question: String,
    question_date: String,
    answer_session_ids: Vec<String>,
    haystack_session_ids: Vec<String>,
    haystack_dates: Vec<String>,
    haystack_sessions: Vec<Vec<ChatTurn>>,
}

#[derive(Deserialize)]
struct ChatTurn {
    role: Role,
    content: String,
}

fn longmemeval(cases: Vec<LongMemEval>) -> Result<Vec<Haystack>> {
    const FORMAT: &str = "%Y/%m/%d (%a) %H:%M";
    let haystack = |case: LongMemEval| {
        let (mut sessions, mut seen) = (Vec::new(), HashSet::new());
        let dated = case.haystack_session_ids.into_iter().zip(&case.haystack_dates);
        for ((label, date), turns) in dated.zip(case.haystack_sessions) {
            let turn = |ChatTurn { role, content }| Utterance { label: None, role, text: content };
            if seen.insert(label.clone()) {
                let turns = turns.into_iter().map(turn).collect();
                sessions.push(Conversation { label, at: time(FORMAT, date)?, turns });
            }
        }
        let question = Question {
            id: case.question_id,
            text: case.question,
            at: Some(time(FORMAT, &case.question_date)?),
            evidence: equal_gains(case.answer_session_ids),
            rivals: Vec::new(),
        };
        Ok(Haystack { sessions, notes: Vec::new(), questions: vec![question] })
    };
    cases.into_iter().filter(|case| !case.question_id.ends_with("_abs")).map(haystack).collect()
}

/// All haystacks as one. A session that is in several keeps the date that it has in the first.
fn pooled(haystacks: Vec<Haystack>) -> Haystack {
    let (mut pool, mut seen) = (Haystack::default(), HashSet::new());
    for Haystack { sessions, questions, .. } in haystacks {
        pool.sessions.extend(sessions.into_iter().filter(|it| seen.insert(it.label.clone())));
        pool.questions.extend(questions);
    }
    pool.sessions.sort_by_key(|session| session.at);
    pool
}

#[derive(Deserialize)]
struct Locomo {
    sample_id: String,
    conversation: BTreeMap<String, Value>,
    qa: Vec<LocomoQuestion>,
}

#[derive(Deserialize)]
struct LocomoTurn {
    speaker: String,
    dia_id: String,
    text: String,
}

#[derive(Deserialize)]
struct LocomoQuestion {
    question: String,
    evidence: Vec<String>,
    category: u8,
}

/// Both speakers are people, so both are the user, and each turn opens with its speaker's name.
fn locomo(Locomo { sample_id, conversation, qa }: Locomo) -> Result<Haystack> {
    const UNANSWERABLE: u8 = 5;
    let mut sessions = Vec::new();
    for label in (1..).map(|number| format!("session_{number}")) {
        let Some(turns) = conversation.get(&label) else { break };
        let date = conversation.get(&format!("{label}_date_time")).and_then(Value::as_str);
        let turn = |LocomoTurn { speaker, dia_id, text }| Utterance {
            label: Some(dia_id),
            role: Role::User,
            text: format!("{speaker}: {text}"),
        };
        let turns = Vec::deserialize(turns)?.into_iter().map(turn).collect();
        let at = time("%I:%M %P on %d %B, %Y", date.unwrap_or_default())?;
        sessions.push(Conversation { label, at, turns });
    }
    let turns = sessions.iter().flat_map(|session| &session.turns);
    let known: HashSet<_> = turns.filter_map(|turn| turn.label.as_ref()).collect();
    let answerable = qa.into_iter().enumerate().filter(|(_, it)| it.category != UNANSWERABLE);
    let questions = answerable.map(|(number, it)| Question {
        id: format!("{sample_id}/{number}"),
        text: it.question,
        at: sessions.last().map(|last| last.at),
        evidence: equal_gains(it.evidence.into_iter().filter(|label| known.contains(label))),
        rivals: Vec::new(),
    });
    Ok(Haystack { questions: questions.collect(), sessions, notes: Vec::new() })
}

#[derive(Deserialize)]
struct KeyedNote {
    key: String,
    content: String,
}

#[derive(Deserialize)]
struct NoteQuestion {
    name: String,
    text: String,
    rel: BTreeMap<String, f64>,
}

fn notes(notes: Vec<KeyedNote>, questions: Vec<NoteQuestion>) -> Haystack {
    let questions = questions.into_iter().map(|NoteQuestion { name, text, mut rel }| {
        rel.retain(|_, gain| *gain > 0.0);
        Question { id: name, text, evidence: rel, ..Question::default() }
    });
    let notes = notes.into_iter().map(|note| Note { label: note.key, text: note.content });
    Haystack { notes: notes.collect(), questions: questions.collect(), sessions: Vec::new() }
}

/// A true note, which is `correct` or else the last of the versions, and its rivals.
#[derive(Deserialize)]
struct Scenario {
    name: String,
    correct: Option<AgedNote>,
    #[serde(alias = "traps")]
    versions: Vec<AgedNote>,
    probes: Vec<Probe>,
}

#[derive(Deserialize)]
struct AgedNote {
    content: String,
    age_days: u32,
}

#[derive(Deserialize)]
struct Probe {
    text: String,
}

fn scenarios(scenarios: Vec<Scenario>) -> Haystack {
    let (mut aged, mut questions) = (Vec::new(), Vec::new());
    for Scenario { name, correct, versions, probes } in scenarios {
        let mut rivals = Vec::new();
        for (number, note) in versions.into_iter().chain(correct).enumerate() {
            let label = format!("{name}/{number}");
            rivals.push(label.clone());
            aged.push((note.age_days, Note { label, text: note.content }));
        }
        let evidence = equal_gains(rivals.pop());
        questions.extend(probes.into_iter().enumerate().map(|(number, Probe { text })| {
            let (evidence, rivals) = (evidence.clone(), rivals.clone());
            Question { id: format!("{name}/{number}"), text, at: None, evidence, rivals }
        }));
    }
    aged.sort_by_key(|(age, _)| std::cmp::Reverse(*age));
    let notes = aged.into_iter().map(|(_, note)| note).collect();
    Haystack { notes, questions, sessions: Vec::new() }
}

#[derive(Deserialize)]
struct CodingSession {
    id: String,
    timestamp: Time,
    content: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CodingQuestion {
    id: String,
    question: String,
    gold_session_ids: Vec<String>,
}

/// Each line of a session is a turn, and most open with their role in brackets.
fn coding(sessions: Vec<CodingSession>, questions: Vec<CodingQuestion>) -> Haystack {
    let turn = |line: &str| {
        let (role, text) = match line.strip_prefix("[assistant] ") {
            Some(text) => (Role::Assistant, text),
            None => (Role::User, line.trim_start_matches("[user] ")),
        };
        Utterance { label: None, role, text: text.into() }
    };
    let sessions = sessions.into_iter().map(|CodingSession { id, timestamp, content }| {
        Conversation { label: id, at: timestamp, turns: content.lines().map(turn).collect() }
    });
    let questions = questions.into_iter().map(|it| Question {
        id: it.id,
        text: it.question,
        evidence: equal_gains(it.gold_session_ids),
        ..Question::default()
    });
    Haystack { sessions: sessions.collect(), questions: questions.collect(), notes: Vec::new() }
}
