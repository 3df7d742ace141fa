//! Gemini CLI: a file for each session under `tmp/<project>/chats/`.

mod attachments;
mod chat;
mod restore;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::Message;
use serde::Deserialize;
use sha2::{Digest, Sha256};

pub(crate) use self::chat::function_response;
use self::chat::{Chat, Document};
use crate::support::{file, json};
use crate::{
    Attachment, Checked, Editor, Error, Format, IdScope, Machine, Part, Restore, Result, Resume,
    Scan, Sink, Source, open_log,
};

/// The header of a sound log lies within this many bytes of its start.
const HEADER_BYTES: u64 = 64 * 1024;

pub(crate) struct GeminiCli;

impl Editor for GeminiCli {
    fn id(&self) -> &'static str {
        "gemini-cli"
    }

    fn name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["GEMINI_CLI_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let home = machine.path_var("GEMINI_CLI_HOME").unwrap_or_else(|| machine.home.clone());
        vec![home.join(".gemini")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        // Files of one session share the end of their names. A project that has been given a short
        // name keeps its hashed folder too, with copies under the same names.
        let mut sessions: BTreeMap<String, BTreeMap<String, Vec<PathBuf>>> = BTreeMap::new();
        for project in scan.subfolders(&root.join("tmp")) {
            for path in scan.files(&project.join("chats"), 2) {
                let Some((stem, "json" | "jsonl")) = file::name(&path).split_once('.') else {
                    continue;
                };
                let end = stem.rsplit('-').next().unwrap_or(stem);
                sessions.entry(end.into()).or_default().entry(stem.into()).or_default().push(path);
            }
        }
        for copies in sessions.into_values() {
            let files: Vec<_> = copies.into_values().filter_map(fullest).collect();
            let mut paths = files.clone().into_iter();
            if let Some(first) = paths.next() {
                let source =
                    Source::new(first, move |_, machine, sink| read(&files, machine, sink));
                scan.add(source.watching(paths));
            }
        }
    }

    fn id_scope(&self, native: &str, _: &str) -> IdScope {
        IdScope::Parent.unless_random(native)
    }

    fn attachments(&self, turn: &Message, transcript: &Path) -> Vec<Attachment> {
        attachments::pointed_to(turn, transcript)
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Chat>(), Format::of::<Document>()]
    }

    fn resume(&self, native: &str, _format: &str) -> Resume {
        Resume::verified(&["gemini", "--resume", native])
    }

    fn retention(&self, root: &Path) -> Option<Duration> {
        let settings = file::optional_json(&root.join("settings.json"));
        let policy = &settings["general"]["sessionRetention"];
        let age = policy["maxAge"].as_str().unwrap_or("30d");
        let units = [('h', 1), ('d', 24), ('w', 7 * 24), ('m', 30 * 24)];
        let hours = |(unit, hours): (char, u64)| {
            Some(u64::from(age.strip_suffix(unit)?.parse::<u32>().ok()?) * hours)
        };
        let hours = units.into_iter().find_map(hours).filter(|_| policy["enabled"] != false)?;
        Some(Duration::from_secs(hours * 3_600))
    }

    fn restore(&self) -> Option<&dyn Restore> {
        Some(self)
    }
}

fn is_log(path: &Path) -> bool {
    file::name(path).ends_with(".jsonl")
}

/// Resuming a `.json` session carries it over into a `.jsonl` beside it.
fn fullest(copies: Vec<PathBuf>) -> Option<PathBuf> {
    let length = |path: &Path| path.metadata().map_or(0, |file| file.len());
    copies.into_iter().max_by_key(|path| (is_log(path), length(path)))
}

/// Reads files in the order of their times. A session's later ones are further strands of it.
fn read(files: &[PathBuf], machine: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let mut begun = Vec::new();
    for path in files {
        let native = match session_id(path) {
            Ok(Some(native)) => native,
            Ok(None) => continue,
            Err(error) => {
                sink.skip(error.kind(), &error.to_string());
                continue;
            }
        };
        let stem = file::name(path).split('.').next().unwrap_or_default();
        let strand = if begun.contains(&native) { stem } else { "" };
        let parent = Some(file::ancestor_name(path, 1)).filter(|folder| *folder != "chats");
        let project = path.ancestors().nth(if parent.is_some() { 3 } else { 2 });
        let chat =
            Chat::new(&native, parent, project.and_then(|project| workdir(project, machine)));
        if is_log(path) {
            sink.log(path, Part::strand(&native, strand, chat))?;
        } else {
            let part = Part::strand(&native, strand, Document(chat));
            sink.snapshot(part, None, &mut || file::text(path))?;
        }
        begun.push(native);
    }
    Ok(())
}

/// The id in a file's header, of which its name has only the start. None until that is written.
fn session_id(path: &Path) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Header {
        #[serde(rename = "sessionId")]
        id: Option<String>,
    }
    let id = |text: &str| json::parse::<Header>(text).map(|header| header.id);
    if !is_log(path) {
        let missing = || Error::SchemaChanged("a chat has no sessionId".into());
        return id(&file::text(path)?)?.map(Some).ok_or_else(missing);
    }
    let mut start = Vec::new();
    open_log(path)?.take(HEADER_BYTES).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    if let Some(Ok(Some(id))) = start.lines().next().map(id) {
        return Ok(Some(id));
    }
    // The first line is damaged, long or unfinished. It may show the id all the same, a resume
    // writes the header again, and failing both the file's name must do.
    let text = file::whole_lines(path)?;
    let Some(first) = text.trim_start().lines().next() else { return Ok(None) };
    let shown = first.split_once(r#""sessionId""#).and_then(|(_, rest)| {
        let (id, _) = rest.trim_start_matches([':', ' ']).strip_prefix('"')?.split_once('"')?;
        let is_whole = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (is_whole && !id.is_empty()).then(|| id.to_owned())
    });
    let stem = file::stem(path);
    let named = stem.strip_prefix("session-").and_then(|it| it.rsplit('-').next()).unwrap_or(stem);
    let repeated = || text.lines().find_map(|line| id(line).ok().flatten());
    Ok(Some(shown.or_else(repeated).unwrap_or_else(|| named.into())))
}

/// The working directory that a project's folder stands for, by its short name or its hash.
fn workdir(project: &Path, machine: &Machine) -> Option<String> {
    if let Ok(root) = file::text(&project.join(".project_root")) {
        return Some(root.trim().into());
    }
    let name = file::name(project);
    let hashes_to_name = |path: &str| {
        Sha256::digest(path).iter().map(|byte| format!("{byte:02x}")).collect::<String>() == name
    };
    let registry = file::optional_json(&project.parent()?.with_file_name("projects.json"));
    let mut registered = registry["projects"].as_object().into_iter().flatten();
    let mut known = machine.workdirs.iter().filter_map(|path| path.to_str());
    let found = registered.find(|(path, short)| *short == name || hashes_to_name(path));
    found
        .map(|(path, _)| path.as_str())
        .or_else(|| known.find(|path| hashes_to_name(path)))
        .map(Into::into)
}
