//! The files beside a transcript: `<session>/tool-results/`, `plans/` and `paste-cache/`.

use std::path::Path;

use keepwell_model::Message;
use serde_json::Value;

use crate::attachment::{Kind, last_names, named_files, saved_output};
use crate::support::{file, json};
use crate::{Attachment, Result, Sink, Source};

pub(super) const RESULTS: &str = "tool-results";
pub(super) const PLANS: &str = "plans";
pub(super) const PASTES: &str = "paste-cache";

/// The files that a turn points to. They are sought from the transcript, whose root may have moved.
pub(super) fn pointed_to(turn: &Message, transcript: &Path) -> Vec<Attachment> {
    let place = |pointer: &str| {
        let project =
            transcript.ancestors().skip(1).find(|it| file::ancestor_name(it, 1) == "projects")?;
        let root = project.ancestors().nth(2)?;
        let (kind, path) = match last_names(pointer)? {
            // A fork's lines point into the folder of the session that they were copied from.
            [session, RESULTS, name] => {
                (Kind::Output, project.join(session).join(RESULTS).join(name))
            }
            [top, PLANS, name] if top == file::name(root) => {
                (Kind::Plan, root.join(PLANS).join(name))
            }
            _ => return None,
        };
        Some(Attachment { kind, path })
    };
    let named = named_files(turn);
    let plans = named.iter().filter_map(|path| place(path)).filter(|it| it.kind == Kind::Plan);
    saved_output(turn, "saved to").and_then(place).into_iter().chain(plans).collect()
}

/// The history of prompts, followed by the long pastes that it names only by their hashes.
pub(super) fn with_pastes(history: Source) -> Source {
    Source::new(history.path().to_owned(), move |path, machine, sink| {
        history.read(machine, sink)?;
        let text = file::text(path)?;
        let entries = text.lines().filter(|line| line.contains("contentHash"));
        entries.filter_map(|line| json::parse(line).ok()).try_for_each(|it| pastes(&it, path, sink))
    })
}

fn pastes(entry: &Value, history: &Path, sink: &mut dyn Sink) -> Result<()> {
    // The tag is in the prompt, so redaction could not tell that it encloses a paste.
    let is_private = json::string(&entry["display"]).to_lowercase().contains("<private");
    let Some(native) = entry["sessionId"].as_str().filter(|_| !is_private) else { return Ok(()) };
    for paste in entry["pastedContents"].as_object().into_iter().flat_map(|all| all.values()) {
        let hash = json::string(&paste["contentHash"]);
        let path = history.with_file_name(PASTES).join(format!("{hash}.txt"));
        let paste = Attachment { kind: Kind::Paste, path };
        if hash.bytes().all(|byte| byte.is_ascii_alphanumeric()) && paste.exists() {
            // A file that is named by its hash never changes, so any stamp does.
            sink.snapshot(paste.part(native), Some(0), &mut || paste.text())?;
        }
    }
    Ok(())
}
