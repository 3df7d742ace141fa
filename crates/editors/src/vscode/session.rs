//! A VS Code chat session: a list of requests, each a prompt with its whole answer.

use keepwell_model::{Header, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{answer, patch};
use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::json;

/// A session written out whole.
#[derive(Serialize, Deserialize)]
pub(super) struct Document {
    pub(super) cwd: Option<String>,
}

impl Parser for Document {
    const FORMAT: &'static str = "vscode/session";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        if let Some(session) = json::document(text, out) {
            read(&session, self.cwd.clone(), out);
        }
    }
}

/// A session written as patches.
#[derive(Serialize, Deserialize)]
pub(super) struct PatchLog {
    pub(super) cwd: Option<String>,
}

impl Parser for PatchLog {
    const FORMAT: &'static str = "vscode/patches";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let session = patch::replay(text, out);
        if !session.is_null() {
            read(&session, self.cwd.clone(), out);
        }
    }
}

fn read(session: &Value, cwd: Option<String>, out: &mut Transcript) {
    // An unused session of a known version may have no list yet.
    if !session["requests"].is_array() && session["version"] != 3 {
        return out.skip(SkipKind::SchemaChanged, "a session has no list of requests");
    }
    let title = json::said(&session["customTitle"]).or(json::said(&session["computedTitle"]));
    out.header = Header {
        cwd,
        title: title.map(Into::into),
        started: json::time(&session["creationDate"]),
        updated: json::time(&session["lastMessageDate"]),
        ..Header::default()
    };
    let mut dialogue = Dialogue::default();
    let selected = &session["inputState"]["selectedModel"]["identifier"];
    for request in json::items(&session["requests"]).iter().filter(|request| !request.is_null()) {
        let message = &request["message"];
        let Some(prompt) = message.as_str().or(message["text"].as_str()) else {
            out.skip(SkipKind::SchemaChanged, "a request has no text");
            continue;
        };
        let at = json::time(&request["timestamp"]);
        let named =
            [&request["result"]["metadata"]["resolvedModel"], &request["modelId"], selected];
        let model = named.into_iter().find_map(json::said);
        let model = model.map(|model| model.strip_prefix("copilot/").unwrap_or(model));

        let asker = if request["isSystemInitiated"] == true { Role::Injected } else { Role::User };
        dialogue.add(Message::new(asker, prompt).at(at), out);
        for turn in answer::turns(request) {
            dialogue.add(turn.at(at).by(model), out);
        }
        out.charge(usage(request, at, model, out.header.started));
    }
}

/// What a request used. One figure covers many calls of the model, so each is a lower bound.
fn usage(
    request: &Value,
    at: Option<Time>,
    model: Option<&str>,
    session_started: Option<Time>,
) -> Option<Request> {
    let (usage, metadata) = (&request["result"]["usage"], &request["result"]["metadata"]);
    let most = |counts: [&Value; 3]| counts.into_iter().map(json::count).max().unwrap_or(0);
    let tokens = Tokens {
        input: most([&usage["promptTokens"], &metadata["promptTokens"], &request["promptTokens"]]),
        output: most([
            &usage["completionTokens"],
            &metadata["outputTokens"],
            &request["completionTokens"],
        ]),
        ..Tokens::default()
    };
    let key = format!("{}/{}", request["requestId"], request["timestamp"]);
    let mut request = Request::new(key, at.or(session_started), model, tokens);
    request.claim = at.max(session_started).map_or(0, Time::millis);
    request.billing.summed = true;
    (tokens.total() > 0).then_some(request)
}
