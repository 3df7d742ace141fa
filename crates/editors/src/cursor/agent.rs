//! Where Cursor's agent keeps its chats: in a database each, and as transcripts by project.
//!
//! The IDE writes transcripts too. Where it or a database has the same chat, that is the fuller copy.

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, Header};

use super::ide;
use super::store::{self, Store};
use super::transcript::{Lines, Prose};
use crate::parser::Parser;
use crate::support::{file, json, sqlite};
use crate::{
    Checked, Editor, Format, IdScope, Machine, Os, Part, Result, Resume, Scan, Sink, Source,
};

const TRANSCRIPTS: &str = "agent-transcripts";

pub(crate) struct CursorAgent;

impl Editor for CursorAgent {
    fn id(&self) -> &'static str {
        "cursor-agent"
    }

    fn name(&self) -> &'static str {
        "Cursor Agent"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["CURSOR_CONFIG_DIR"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        match (machine.path_var("CURSOR_CONFIG_DIR"), machine.os) {
            (Some(root), _) => vec![root],
            (None, Os::Linux) => {
                vec![machine.home.join(".cursor"), machine.app_dir().join("cursor")]
            }
            (None, Os::Mac | Os::Windows) => vec![machine.home.join(".cursor")],
        }
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(&root.join("chats"), 3, |name| name == "store.db") {
            scan.add(sqlite::source(path, store::read));
        }
        let is_transcript = |name: &str| name.ends_with(".jsonl") || name.ends_with(".txt");
        for project in scan.subfolders(&root.join("projects")) {
            for path in scan.expect(&project.join(TRANSCRIPTS), 3, is_transcript) {
                if file::name(&path).ends_with(".jsonl") || !path.with_extension("jsonl").exists() {
                    let project = project.clone();
                    let source = Source::new(path, move |path, machine, sink| {
                        read_transcript(path, &project, machine, sink)
                    });
                    scan.add(source.holding(Fidelity::Secondary));
                }
            }
        }
    }

    fn id_scope(&self, native: &str, _: &str) -> IdScope {
        IdScope::Parent.unless_random(native)
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Store>(), Format::of::<Lines>(), Format::of::<Prose>()]
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        // The command reopens only chats that have a database.
        if format == Store::FORMAT {
            Resume::unverified(&["cursor-agent", "--resume", native])
        } else {
            Resume::Unknown
        }
    }
}

fn read_transcript(
    path: &Path,
    project: &Path,
    machine: &Machine,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (id, extension) = file::name(path).rsplit_once('.').unwrap_or_default();
    if ide::holds(machine, id) {
        return Ok(());
    }
    let of_subagent = file::ancestor_name(path, 1) == "subagents";
    let header = Header {
        cwd: folder(project, machine),
        parent: of_subagent.then(|| file::ancestor_name(path, 2).into()),
        updated: file::modified(path),
        ..Header::default()
    };
    match extension {
        "txt" => sink.snapshot(Part::main(id, Prose { header }), None, &mut || file::text(path)),
        _ => sink.snapshot(Part::main(id, Lines { header }), None, &mut || file::whole_lines(path)),
    }
}

/// The working directory of a project, whose name is that directory with its punctuation lost.
fn folder(project: &Path, machine: &Machine) -> Option<String> {
    let trusted = file::optional_json(&project.join(".workspace-trusted"));
    if let Some(folder) = json::said(&trusted["workspacePath"]) {
        return Some(folder.into());
    }
    let name = slug(file::name(project));
    let known = machine.workdirs.iter().find(|folder| slug(&folder.to_string_lossy()) == name);
    let on_disk = || match name.split_once('-') {
        Some((drive, rest)) if machine.os == Os::Windows => {
            find(format!("{drive}:\\").as_ref(), rest)
        }
        _ => find(Path::new("/"), &name),
    };
    Some(known.cloned().or_else(on_disk)?.to_string_lossy().into_owned())
}

/// The folder below `within` whose path from there has the slug `rest`.
fn find(within: &Path, rest: &str) -> Option<PathBuf> {
    fs::read_dir(within).ok()?.flatten().map(|entry| entry.path()).find_map(|path| {
        let name = slug(file::name(&path));
        match rest.strip_prefix(&name).filter(|_| !name.is_empty())? {
            "" => path.is_dir().then_some(path),
            rest => find(&path, rest.strip_prefix('-')?),
        }
    })
}

/// The runs of letters and digits in a path, in lower case and joined by dashes.
fn slug(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
