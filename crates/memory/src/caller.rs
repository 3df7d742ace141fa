//! Who is saving: a person or an agent, and in which session.

use keepwell_editors::Machine;
use keepwell_model::{Origin, SessionId};

/// The variables in which clients tell the programs that they start which session this is.
const SESSION_VARIABLES: &[(&str, &str)] = &[
    ("claude-code", "CLAUDE_CODE_SESSION_ID"),
    ("codex", "CODEX_THREAD_ID"),
    ("copilot-cli", "COPILOT_AGENT_SESSION_ID"),
    ("qwen", "QWEN_CODE_SESSION_ID"),
];

/// The variables that clients set in their agents' shells, and not in the user's own.
const AGENT_VARIABLES: &[&str] = &[
    "AI_AGENT",
    "ANTIGRAVITY_AGENT",
    "CLAUDECODE",
    "CLINE_ACTIVE",
    "CLINE_CONNECTOR_CLI_LAUNCH",
    "CODEX_SANDBOX",
    "COPILOT_AGENT",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "FACTORY_EXEC_TARGET_AUTONOMY",
    "GEMINI_CLI",
    "OPENCODE",
    "QWEN_CODE",
];

/// Who is saving. The default is the user, in no session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Caller {
    /// Whose words are being saved.
    pub origin: Origin,
    /// The agent's name.
    pub agent: Option<String>,
    /// The session, which becomes the evidence.
    pub session: Option<SessionId>,
}

impl Caller {
    /// Whoever runs a command on `machine`: the user, unless it has an agent's name, session or shell.
    ///
    /// `agent` goes before `KEEPWELL_AGENT`.
    pub fn of(machine: &Machine, agent: Option<&str>) -> Self {
        let agent =
            agent.or(machine.var("KEEPWELL_AGENT")).map(str::trim).filter(|name| !name.is_empty());
        let session = SESSION_VARIABLES
            .iter()
            .find_map(|(editor, variable)| Some(SessionId::new(editor, machine.var(variable)?)));
        let is_agent = agent.is_some()
            || session.is_some()
            || AGENT_VARIABLES.iter().any(|name| machine.var(name).is_some());
        let origin = if is_agent { Origin::Agent } else { Origin::User };
        Self { origin, agent: agent.map(str::to_owned), session }
    }

    /// Keepwell's own tidying, which has no more say over a standing rule than an agent.
    pub(crate) fn upkeep() -> Self {
        Self { origin: Origin::Agent, ..Self::default() }
    }

    pub(crate) fn is_user(&self) -> bool {
        self.origin == Origin::User
    }
}
