//! Claude Code's own memory: for each project a folder of Markdown files, one fact in each.

use std::collections::HashMap;
use std::iter;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use keepwell_editors::{Machine, Result, file, json};
use keepwell_model::{Kind, Note};
use serde_json::Value;

use super::row::{claude_session, paragraphs};
use super::{Input, Owner, Peer, PeerData, entries, json_lines};

pub(super) const PEER: Peer =
    Peer { id: "claude-code", name: "Claude Code's memory", places, recognises, read };

const INDEX: &str = "MEMORY.md";

fn places(machine: &Machine) -> Vec<PathBuf> {
    let in_root = |root: PathBuf| {
        let settings = file::optional_json(&root.join("settings.json"));
        let moved = json::said(&settings["autoMemoryDirectory"]);
        let moved = moved.map(|folder| machine.expand(Path::new(folder)));
        memory_folders(&root).into_iter().chain(moved)
    };
    keepwell_editors::editor("claude-code")
        .into_iter()
        .flat_map(|editor| editor.roots(machine))
        .flat_map(in_root)
        .collect()
}

/// The memory folders below one project's folder, the `projects` folder or the one above that.
pub(super) fn memory_folders(folder: &Path) -> Vec<PathBuf> {
    let projects = iter::once(folder.to_owned())
        .chain(entries(folder))
        .chain(entries(&folder.join("projects")));
    projects.map(|project| project.join("memory")).filter(|memory| memory.is_dir()).collect()
}

/// The project's folder that a memory file lies in, unless the settings have moved it elsewhere.
pub(super) fn project_of(path: &Path) -> Option<&Path> {
    path.ancestors().nth(2).filter(|_| file::ancestor_name(path, 3) == "projects")
}

fn recognises(input: &Input<'_>) -> bool {
    let is_fact = |text: String| {
        let (fields, _) = front_matter(&text);
        let sorts = ["user", "feedback", "project", "reference"];
        fields.get("type").is_some_and(|sort| sorts.contains(&sort.as_str()))
    };
    let in_memory_folder = file::ancestor_name(input.path, 1) == "memory"
        && (file::ancestor_name(input.path, 3) == "projects"
            || input.path.with_file_name(INDEX).exists());
    input.path.extension().is_some_and(|extension| extension == "md")
        && (in_memory_folder
            || file::name(input.path) == INDEX
            || file::text(input.path).is_ok_and(is_fact))
}

fn read(input: &Input<'_>, machine: &Machine, data: &mut PeerData) -> Result<()> {
    let text = file::faultless_text(input.path)?.replace("\r\n", "\n").replace('\r', "\n");
    let (name, project) = (file::name(input.path), project_of(input.path));
    let owner = project.map_or(Owner::Unknown, |project| owner(project, machine));
    let id = format!("{}/{name}", project.map_or("", file::name));

    let (fields, body) = front_matter(&text);
    if fields.is_empty() {
        // Before there was a file for each fact, notes were kept under headings, in the index too.
        let mut seen = HashMap::<_, usize>::new();
        for (heading, text) in sections(body, name == INDEX) {
            let count = seen.entry(heading).and_modify(|count| *count += 1).or_default();
            let note = Note { text, ..Note::default() };
            data.note(&format!("{id} {heading} {count}"), owner.clone(), note, None);
        }
    } else {
        let field = |name| fields.get(name).map_or("", String::as_str);
        let (description, body) = (field("description"), body.trim());
        let parts = if body.contains(description) { ["", body] } else { [description, body] };
        let note = Note {
            text: paragraphs(parts.map(str::to_owned)),
            kind: match field("type") {
                "user" | "feedback" => Kind::Preference,
                "reference" => Kind::Resource,
                _ => Kind::Fact,
            },
            key: field("name").parse().ok(),
            session: claude_session(field("originSessionId")),
            ..Note::default()
        };
        data.note(&id, owner, note, field("modified").parse().ok());
    }
    for item in &mut data.items {
        item.by_content = project.is_none();
    }
    Ok(())
}

/// The fields between the `---` lines that open a file, at whatever depth, and the rest of it.
///
/// Only plain one-line values are wanted, and a model writes these files without always quoting
/// what YAML needs quoted, so a YAML parser would lose more than this does.
fn front_matter(text: &str) -> (HashMap<&str, String>, &str) {
    let opened = text.trim_start().strip_prefix("---");
    let Some((head, body)) = opened.and_then(|rest| rest.split_once("\n---")) else {
        return (HashMap::new(), text);
    };
    let fields = head.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| {
        let value = value.trim();
        let plain = || value.trim_matches(['\'', '>', '|']).to_owned();
        (name.trim(), json::parse(value).unwrap_or_else(|_| plain()))
    });
    (fields.collect(), body)
}

/// Each heading that has something under it, with its whole text. An index's links are left out.
fn sections(text: &str, is_index: bool) -> Vec<(&str, String)> {
    let mut sections = vec![("", String::new())];
    let mut in_code = false;
    for line in
        text.lines().filter(|line| !(is_index && line.starts_with("- [") && line.contains(".md)")))
    {
        in_code ^= line.starts_with("```");
        match sections.last_mut() {
            Some((_, under)) if in_code || !line.starts_with('#') => under.extend([line, "\n"]),
            _ => sections.push((line.trim_start_matches(['#', ' ']), String::new())),
        }
    }
    sections.retain(|(_, under)| !under.trim().is_empty());
    let whole = |heading, under: &str| format!("{heading}\n{}", under.trim()).trim().to_owned();
    sections.into_iter().map(|(heading, under)| (heading, whole(heading, &under))).collect()
}

/// The folder that a project's folder is named after.
///
/// The name is its path with dashes for all but letters and digits, which cannot be undone. So it
/// is looked for among the folders that are known, then in the transcripts, then on the disk.
fn owner(project: &Path, machine: &Machine) -> Owner {
    let name = file::name(project);
    let among =
        |folder: &Path| folder.ancestors().find(|it| dashed(it) == name).map(Path::to_owned);
    let in_transcript = |transcript: PathBuf| {
        let first = json_lines(&transcript, |record: Result<Value, _>| {
            match record.ok().and_then(|record| json::filled(&record["cwd"])) {
                Some(cwd) => ControlFlow::Break(cwd),
                None => ControlFlow::Continue(()),
            }
        });
        among(Path::new(&first.ok()?.break_value()?))
    };
    let known = machine.workdirs.iter().find_map(|folder| among(folder));
    known
        .or_else(|| entries(project).into_iter().find_map(in_transcript))
        .or_else(|| on_disk(machine.home.ancestors().last()?, name))
        .map_or_else(|| Owner::Named(name.to_owned()), |folder| Owner::Folder(folder, None))
}

fn on_disk(folder: &Path, name: &str) -> Option<PathBuf> {
    entries(folder).into_iter().find_map(|entry| match name.strip_prefix(&dashed(&entry))? {
        "" => entry.is_dir().then_some(entry),
        rest => rest.starts_with('-').then(|| on_disk(&entry, name))?,
    })
}

fn dashed(folder: &Path) -> String {
    folder.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}
