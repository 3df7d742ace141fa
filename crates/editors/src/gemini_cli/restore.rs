//! Restoring a chat. Gemini CLI's clean-up goes by the `lastUpdated` inside it, which is renewed.

use std::path::{Path, PathBuf};

use keepwell_model::Time;
use serde_json::{Value, json};

use super::GeminiCli;
use super::attachments::in_project;
use super::chat::{Chat, Document};
use crate::attachment::last_names;
use crate::parser::Parser;
use crate::support::{file, json};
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

    /// The registered folder, else the first that is free or marked as that directory's already.
    fn folder_of(&self, root: &Path, cwd: &str) -> Option<PathBuf> {
        let registry = file::optional_json(&root.join("projects.json"));
        let projects = || registry["projects"].as_object().into_iter().flatten();
        // On Windows it registers a path in lower case.
        let is_cwd = |path: &str| path == cwd || path == cwd.to_lowercase();
        let registered = projects().find(|(path, _)| is_cwd(path)).and_then(|(_, it)| it.as_str());
        let is_free = |name: &String| {
            let marker = file::text(&root.join("tmp").join(name).join(".project_root"));
            let is_unknown = || projects().all(|(_, taken)| taken.as_str() != Some(name));
            marker.map_or_else(|_| is_unknown(), |owner| is_cwd(owner.trim()))
        };
        let base = file::name(Path::new(cwd)).to_lowercase();
        let base = base.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut names = [base.clone()].into_iter().chain((1..100).map(|it| format!("{base}-{it}")));
        let name = registered.map(Into::into).or_else(|| names.find(is_free))?;
        (last_names(&name) == Some([&*name])).then(|| Path::new("tmp").join(&name))
    }

    fn looks_everywhere(&self) -> bool {
        false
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
