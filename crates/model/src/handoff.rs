//! The sentence with which one agent is asked to go on with another's session.
//!
//! It is the new session's first prompt, and the only record of the link between the two. So the
//! link reaches every machine that the session does, and needs no hook to have run.

use crate::SessionId;

const LEAD: &str = "Continue the work of session ";

/// The sentence that asks for a session to be continued.
pub fn request(session: &SessionId) -> String {
    format!("{LEAD}{session}.")
}

/// The session that a prompt asks to have continued, if it begins with such a [`request`].
pub fn continued(prompt: &str) -> Option<SessionId> {
    prompt.strip_prefix(LEAD)?.split_whitespace().next()?.strip_suffix('.')?.parse().ok()
}
