//! The files beside a project's `chats/`: large results of tools, and plans.

use std::path::{Path, PathBuf};

use keepwell_model::Message;

use crate::Attachment;
use crate::attachment::{Kind, last_names, named_files, saved_output};

/// The files that a turn points to. They are sought from the chat, whose root may have moved.
pub(super) fn pointed_to(turn: &Message, chat: &Path) -> Vec<Attachment> {
    let place = |pointer: &str, wanted: Kind| {
        let project = chat.ancestors().find(|it| it.ends_with("chats"))?.parent()?;
        let (kind, _, below) = in_project(pointer)?;
        (kind == wanted).then(|| Attachment { kind, path: project.join(below) })
    };
    let output = saved_output(turn, "For full output see:").and_then(|it| place(it, Kind::Output));
    let named = named_files(turn);
    output.into_iter().chain(named.iter().filter_map(|it| place(it, Kind::Plan))).collect()
}

/// What kind of attachment a path is that of, the name of its project's folder, and the rest of it.
pub(super) fn in_project(path: &str) -> Option<(Kind, &str, PathBuf)> {
    let (kind, project, below) = match last_names(path)? {
        [project, folder @ "tool-outputs", session, name] => {
            (Kind::Output, project, vec![folder, session, name])
        }
        [_, project, folder @ ("tool-outputs" | "tool_output"), name] => {
            (Kind::Output, project, vec![folder, name])
        }
        ["tmp", project, folder @ "plans", name] => (Kind::Plan, project, vec![folder, name]),
        [project, session, folder @ "plans", name] => {
            (Kind::Plan, project, vec![session, folder, name])
        }
        _ => return None,
    };
    Some((kind, project, below.iter().collect()))
}
