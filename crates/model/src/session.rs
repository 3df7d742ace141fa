//! What a reader finds in an editor's files: a session's header, its messages and its requests.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::{Request, Time, named_enum};

named_enum! {
    /// Who or what wrote a message.
    pub enum Role as "role" {
        /// Typed by the person.
        User = "user",
        /// The model's answer.
        Assistant = "assistant",
        /// The model's reasoning.
        Thinking = "thinking",
        /// The input of a tool.
        ToolCall = "tool-call",
        /// The output of a tool.
        ToolResult = "tool-result",
        /// What a compaction put in place of the earlier turns.
        Summary = "summary",
        /// Put into the conversation by a program: rules files, reminders, hooks, notices.
        Injected = "injected",
    }
}

named_enum! {
    /// How much of a session a source holds. Where several hold one session, the fullest leads.
    #[derive(Default)]
    pub enum Fidelity as "fidelity" {
        /// Facts about a session, such as its title, which count only once the session is known.
        Annotation = "annotation",
        /// The prompts alone.
        Partial = "partial",
        /// Another tool's copy.
        Imported = "imported",
        /// An older or thinner copy that the editor keeps beside its main one.
        Secondary = "secondary",
        /// The editor's main record.
        #[default]
        Full = "full",
    }
}

/// One turn: a prompt, an answer, a thought, a tool's input or its output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Who wrote it.
    pub role: Role,
    /// What it says. A tool's input is compact JSON where the editor has it as such.
    pub text: String,
    /// When, if the editor records it.
    pub at: Option<Time>,
    /// The model that wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The call that a tool's input or output belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolUse>,
}

/// What joins a tool's input to its output.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolUse {
    /// The tool's name. An output may leave it to its input.
    pub name: Option<String>,
    /// The editor's id of the call. An output without one answers the oldest unanswered call.
    pub call_id: Option<String>,
    /// Whether the output reports a failure.
    pub failed: bool,
}

impl Message {
    /// A message with no time, model or tool.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: crate::text::without_nul(text.into()),
            at: None,
            model: None,
            tool: None,
        }
    }

    /// The input of the tool `name`.
    pub fn tool_call(name: &str, call_id: Option<&str>, input: impl Into<String>) -> Self {
        let tool =
            ToolUse { name: Some(name.into()), call_id: call_id.map(Into::into), failed: false };
        Self { tool: Some(tool), ..Self::new(Role::ToolCall, input) }
    }

    /// The output of a tool.
    pub fn tool_result(call_id: Option<&str>, output: impl Into<String>, failed: bool) -> Self {
        let tool = ToolUse { name: None, call_id: call_id.map(Into::into), failed };
        Self { tool: Some(tool), ..Self::new(Role::ToolResult, output) }
    }

    /// This message, written at `time`.
    #[must_use]
    pub fn at(self, time: Option<Time>) -> Self {
        Self { at: time, ..self }
    }

    /// This message, written by `model`.
    #[must_use]
    pub fn by(self, model: Option<&str>) -> Self {
        Self { model: model.map(Into::into), ..self }
    }

    /// Tells whether a later reading of the session still has this message.
    ///
    /// Only the role and the text count: some editors give no time but their file's, which moves.
    pub fn digest(&self) -> i64 {
        let mut hash = Xxh3::new();
        hash.update(self.role.as_str().as_bytes());
        hash.update(self.text.as_bytes());
        hash.digest().cast_signed()
    }
}

/// What a stretch of a source says about its session. What is absent leaves the archive as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The working directory. The first one archived stays: it is the one to resume in.
    pub cwd: Option<String>,
    /// The repository's remote, for a working directory that is no longer there to ask.
    pub remote: Option<String>,
    /// The branches worked on, latest last.
    pub branches: Vec<String>,
    /// The editor's title. The last one wins; without any, the first prompt serves.
    pub title: Option<String>,
    /// For a subagent, the native id of the session that started it.
    pub parent: Option<String>,
    /// For a fork, the native id of the session it came from.
    pub forked_from: Option<String>,
    /// For a subagent, its type or name.
    pub agent: Option<String>,
    /// When the session began, for editors whose messages may have no time.
    pub started: Option<Time>,
    /// When the session last changed, likewise.
    pub updated: Option<Time>,
    /// Whether a program started it, as with `claude -p` or `codex exec`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scripted: bool,
}

impl Header {
    /// Notes a working directory, unless it is empty or an earlier one is known.
    pub fn saw_cwd(&mut self, cwd: &str) {
        if self.cwd.is_none() && !cwd.is_empty() {
            self.cwd = Some(cwd.to_owned());
        }
    }

    /// Notes the present branch. A detached `HEAD` is none.
    pub fn saw_branch(&mut self, branch: &str) {
        if !matches!(branch, "" | "HEAD") && self.branches.last().is_none_or(|last| last != branch)
        {
            self.branches.retain(|earlier| earlier != branch);
            self.branches.push(branch.to_owned());
        }
    }
}

named_enum! {
    /// Why something in an editor's store was not archived as messages.
    pub enum SkipKind as "kind of problem" {
        /// A record that does not parse.
        Malformed = "malformed",
        /// A record of a type that the reader does not know.
        Unknown = "unknown",
        /// A record past the size limit.
        Oversized = "oversized",
        /// A file or folder that cannot be read.
        Unreadable = "unreadable",
        /// A store whose tables or fields are not those that the reader knows.
        SchemaChanged = "schema-changed",
        /// A store that is known, but encrypted or in a form that cannot be read.
        Unsupported = "unsupported",
    }
}

/// One record that was passed over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    /// Why.
    pub kind: SkipKind,
    /// The unknown type, or what was wrong. Equal details are counted together.
    pub detail: String,
    /// Its line, counted from 1.
    pub line: Option<u64>,
}

/// The user went back in the conversation. What was left behind is history, and no longer current.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewind {
    /// How many of its transcript's messages came before it.
    pub after: usize,
    /// What was left behind.
    pub what: Rewound,
}

impl Rewind {
    /// Whether it leaves behind the message at `index` of its own transcript.
    pub fn covers(&self, index: usize) -> bool {
        let back = self.after.checked_sub(index + 1).and_then(|back| u32::try_from(back).ok());
        matches!((&self.what, back), (Rewound::Turns(turns), Some(back)) if turns.contains(&back))
    }
}

/// The turns that a [`Rewind`] leaves behind.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rewound {
    /// Those so far back among all that the source has given, in this stretch or before it.
    /// The last before the rewind is 0 back, and turns that are rewound already count too.
    Turns(Range<u32>),
    /// Those that the session's other strands have between two times.
    OtherStrands {
        /// The time of the last turn that stays.
        kept_until: Time,
        /// When the user went back.
        at: Time,
    },
}

/// Everything that a reader found in one stretch of a source.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    /// Facts about the session.
    pub header: Header,
    /// Its turns, in order.
    pub messages: Vec<Message>,
    /// Where the user went back, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewinds: Vec<Rewind>,
    /// The model requests that it records.
    pub requests: Vec<Request>,
    /// What could not be read.
    pub skipped: Vec<Skip>,
}

impl Transcript {
    /// Adds a turn, unless it is blank. A tool's turn counts even then.
    pub fn push(&mut self, message: Message) {
        if message.tool.is_some() || !message.text.trim().is_empty() {
            self.messages.push(message);
        }
    }

    /// Adds requests that were made on the present branch, and wrote the latest turn.
    pub fn charge(&mut self, requests: impl IntoIterator<Item = Request>) {
        self.charge_after(Some(self.messages.len()), requests);
    }

    /// The same for a record that may only repeat them. They wrote the latest turn if there are
    /// now more than the `known` ones.
    pub fn charge_since(&mut self, known: usize, requests: impl IntoIterator<Item = Request>) {
        self.charge_after(Some(self.messages.len()).filter(|now| *now > known), requests);
    }

    fn charge_after(&mut self, after: Option<usize>, requests: impl IntoIterator<Item = Request>) {
        let branch = self.header.branches.last();
        let placed = |request: Request| Request { after, branch: branch.cloned(), ..request };
        self.requests.extend(requests.into_iter().map(placed));
    }

    /// Notes a record that was passed over.
    pub fn skip(&mut self, kind: SkipKind, detail: impl Into<String>) {
        self.skipped.push(Skip { kind, detail: detail.into(), line: None });
    }

    /// Whether there is no turn, request or skipped record: at most a header.
    pub fn is_blank(&self) -> bool {
        self.messages.is_empty() && self.requests.is_empty() && self.skipped.is_empty()
    }
}
