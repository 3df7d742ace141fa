//! Restoring a chat. Gemini CLI's clean-up goes by the `lastUpdated` inside it, which is renewed.

use std::path::{Path, PathBuf};

use keepwell_model::Time;
use serde_json::{Value, json};

use super::GeminiCli;
use super::attachments::in_project;
use super::chat::{Chat, Document};
use crate::parser::Parser;
use crate::support::json;
use crate::{Attachment, Original, Restore, Rewritten};

impl Restore for GeminiCli {
    fn place(&self, original: &Original<'_>) -> Option<PathBuf> {
        if Attachment::name_in(original.strand).is_some() {
            let (_, project, below) = in_project(original.path)?;
            return Some(Path::new("tmp").join(project).join(below));
        }
        let below = match (original.last_names()?, original.last_names()) {
            (names @ [_, "chats", _], _) => names.to_vec(),
            (_, Some(names @ [_, "chats", _, _])) => names.to_vec(),
            _ => return None,
        };
        let is_chat = [Chat::FORMAT, Document::FORMAT].contains(&original.format);
        is_chat.then(|| ["tmp"].into_iter().chain(below).collect())
    }

    fn rewrite(&self, original: &Original<'_>, text: &str, now: Time) -> Rewritten {
        let text = if original.format == Chat::FORMAT {
            format!("{}\n{}\n", text.trim_end(), json!({"$set": {"lastUpdated": now}}))
        } else if let Ok(Value::Object(mut document)) = json::parse(text) {
            document.insert("lastUpdated".into(), json!(now));
            format!("{:#}", Value::Object(document))
        } else {
            text.into()
        };
        let of_session = original.last_names().filter(|[_, folder, _]| *folder == "chats");
        let marker = of_session.zip(original.cwd).map(|([project, _, _], cwd)| {
            (Path::new("tmp").join(project).join(".project_root"), cwd.to_owned())
        });
        Rewritten { text, beside: marker.into_iter().collect(), ..Rewritten::default() }
    }
}
