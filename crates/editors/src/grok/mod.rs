//! xAI's Grok CLI, Grok Build: a folder for each session and subagent, in `sessions/FOLDER/`.

mod log;
#[cfg(test)]
mod tests;
mod updates;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use keepwell_model::{Header, Time};
use percent_encoding::percent_decode_str;

use self::updates::{Counted, Updates};
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Part, Result, Resume, Scan, Sink, Source};

const SUMMARY: &str = "summary.json";

pub(crate) struct Grok;

impl Editor for Grok {
    fn id(&self) -> &'static str {
        "grok"
    }

    fn name(&self) -> &'static str {
        "Grok CLI"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["GROK_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.dir("GROK_HOME", ".grok").join("sessions")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        let files = scan.files(root, 5);
        // A subagent does not name its parent, which has a `subagents/ID/meta.json` for it.
        let parents: HashMap<_, _> = files
            .iter()
            .filter(|path| file::ancestor_name(path, 2) == "subagents")
            .filter_map(|path| Some((file::ancestor_name(path, 1), path.ancestors().nth(3)?)))
            .collect();
        for path in files.iter().filter(|path| file::name(path) == "updates.jsonl") {
            let parent = parents.get(file::ancestor_name(path, 1)).map(|it| it.to_path_buf());
            let source =
                Source::new(path.clone(), move |path, _, sink| read(path, parent.as_deref(), sink));
            scan.add(source.watching([path.with_file_name(SUMMARY)]));
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Updates>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::verified(&["grok", "--resume", native])
    }
}

/// Reads the log at `path`, given the folder of the session that started it if one did.
fn read(path: &Path, parent: Option<&Path>, sink: &mut dyn Sink) -> Result<()> {
    let summary = file::optional_json(&path.with_file_name(SUMMARY));
    let field = |name: &str| json::filled(&summary[name]);
    let started = json::time(&summary["created_at"]);
    let is_subagent =
        parent.is_some() || json::string(&summary["session_kind"]).starts_with("subagent");
    let mut header = Header {
        cwd: json::filled(&summary["info"]["cwd"]).or_else(|| folder_of(path)),
        title: field("generated_title").or_else(|| field("session_summary")),
        parent: parent.map(|folder| file::name(folder).into()),
        forked_from: field("parent_session_id").filter(|_| !is_subagent),
        agent: field("agent_name").filter(|_| is_subagent),
        started,
        scripted: summary["session_kind"] == "headless",
        ..Header::default()
    };
    header.saw_branch(json::string(&summary["head_branch"]));
    // Several remotes come without their names, and so without a way to choose.
    if let [only] = json::items(&summary["git_remotes"]) {
        header.remote = json::filled(only);
    }
    let counted = match parent.and_then(|parent| first_turn_end(parent, started?)) {
        _ if !is_subagent => Counted::All,
        Some(end) => Counted::After(end),
        None => Counted::Nothing,
    };
    let part = Part::main(file::ancestor_name(path, 1), Updates { header, is_subagent, counted });
    sink.snapshot(part, None, &mut || log::kept(path))
}

/// The folder that the sessions beside this log's are about.
fn folder_of(log: &Path) -> Option<String> {
    let group = log.ancestors().nth(2)?;
    // A path too long for a name is in a file.
    let noted = file::text(&group.join(".cwd")).ok().map(|text| text.trim().to_owned());
    let name = file::name(group);
    noted
        .or_else(|| name.contains('%').then(|| percent_decode_str(name).decode_utf8_lossy().into()))
}

/// When the turn ended that the session in `folder` was in at a time, if it has ended.
fn first_turn_end(folder: &Path, after: Time) -> Option<Time> {
    let usage = file::optional_json(&folder.join("usage.json"));
    let ends = json::items(&usage["turns"]).iter().filter_map(|turn| json::time(&turn["endedAt"]));
    ends.filter(|end| *end > after).min()
}
