//! What a hook answers, in the words of each client.

use serde_json::{Map, Value, json};

use super::Input;
use crate::protocol::{Dialect, Event};

/// What Keepwell has to say. The default is nothing.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Reply {
    /// For the model. At a stop it is a request, which makes the agent go on for a turn.
    pub(super) context: Option<String>,
    /// For the user.
    pub(super) banner: Option<String>,
}

impl Dialect {
    /// Whether the user sees a banner.
    pub(super) fn shows_banner(self) -> bool {
        matches!(self, Self::Claude | Self::VsCode)
    }

    /// What a hook prints when it has nothing to say.
    pub(super) fn silence(self, event: Event) -> Option<Value> {
        match (self, event) {
            (Self::Cursor, Event::Prompt) => Some(json!({"continue": true})),
            (Self::Cursor | Self::Antigravity, _) => Some(json!({})),
            _ => None,
        }
    }
}

impl Reply {
    /// What to print, if anything.
    pub(super) fn render(self, event: Event, input: &Input) -> Option<String> {
        let dialect = input.client.dialect();
        let mut answer = dialect.silence(event);
        let mut say = |key: &str, value: Value| {
            answer.get_or_insert_with(|| Map::new().into())[key] = value;
        };
        if let Some(banner) = self.banner.filter(|_| dialect.shows_banner()) {
            say("systemMessage", banner.into());
        }
        if let Some(text) = self.context {
            let name = event_name(event, input);
            match (dialect, event) {
                (Dialect::Claude | Dialect::Flat | Dialect::Text, Event::Stop) => {
                    say("decision", "block".into());
                    say("reason", text.into());
                }
                (Dialect::VsCode, Event::Stop) => {
                    let request =
                        json!({"hookEventName": name, "decision": "block", "reason": text});
                    say("hookSpecificOutput", request);
                }
                (Dialect::Cursor, Event::Stop) => say("followup_message", text.into()),
                (Dialect::Antigravity, Event::Stop) => {
                    say("decision", "continue".into());
                    say("reason", text.into());
                }
                (Dialect::Claude | Dialect::VsCode, _) => {
                    say(
                        "hookSpecificOutput",
                        json!({"hookEventName": name, "additionalContext": text}),
                    );
                }
                (Dialect::Flat, _) => say("additionalContext", text.into()),
                (Dialect::Cursor, _) => say("additional_context", text.into()),
                (Dialect::Antigravity, _) => {
                    say("injectSteps", json!([{"systemMessage": {"systemMessage": text}}]));
                }
                (Dialect::Text, _) => return Some(text),
            }
        }
        answer.as_ref().map(Value::to_string)
    }
}

/// A client refuses an answer that names another event than the one it sent.
fn event_name(event: Event, input: &Input) -> Option<&str> {
    let wired = input.client.hooks().iter().find(|hook| hook.event == event);
    input.event_name.as_deref().or(wired.map(|hook| hook.name))
}

#[cfg(test)]
mod tests {
    use keepwell_core::Machine;

    use super::*;
    use crate::clients::client;

    fn render(id: &str, event: Event, context: Option<&str>, banner: Option<&str>) -> Value {
        let input = Input::read(client(id).unwrap(), &Machine::at("/home/dev"), &b""[..]).unwrap();
        let reply = Reply { context: context.map(Into::into), banner: banner.map(Into::into) };
        let printed = reply.render(event, &input);
        printed.map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text))).into()
    }

    #[test]
    fn each_client_is_answered_in_its_own_words() {
        let said = |id| render(id, Event::Prompt, Some("note"), Some("hello"));
        let specific = json!({"hookEventName": "BeforeAgent", "additionalContext": "note"});
        assert_eq!(
            said("gemini"),
            json!({"systemMessage": "hello", "hookSpecificOutput": specific})
        );
        assert_eq!(said("copilot"), json!({"additionalContext": "note"}));
        assert_eq!(said("cursor"), json!({"continue": true, "additional_context": "note"}));
        assert_eq!(
            said("agy"),
            json!({"injectSteps": [{"systemMessage": {"systemMessage": "note"}}]})
        );
        assert_eq!(said("kiro"), "note");
    }

    #[test]
    fn silence_is_no_output_unless_a_client_wants_json() {
        assert_eq!(render("claude", Event::Stop, None, None), Value::Null);
        assert_eq!(render("cursor", Event::Stop, None, None), json!({}));
    }
}
