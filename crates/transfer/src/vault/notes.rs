//! The notes of a vault: a folder for each project, and in it a note for each memory and entity.
//!
//! A note's name ends in part of an id, so a wikilink needs no path and works wherever the folder
//! lies in the user's own vault.

use std::collections::{BTreeMap, HashMap};

use keepwell_model::{Entity, Memory, Name, Node, Note, ProjectId, RecordId, Relation};
use keepwell_workspace::printable;
use serde_json::{Value, json};

/// The longest title, in bytes, which leaves room in a file's name and in a Windows path.
const TITLE_BYTES: usize = 72;

/// What a vault is made from.
pub(super) struct VaultContents {
    /// The names of projects.
    pub(super) names: HashMap<ProjectId, String>,
    pub(super) memories: Vec<Memory>,
    pub(super) entities: Vec<Entity>,
    pub(super) relations: Vec<Relation>,
}

/// A note that is being put together.
struct Page<'a> {
    project: Option<&'a ProjectId>,
    /// The name of its file, by which it is linked to.
    title: String,
    /// The heading that it is listed under in its project's note.
    group: &'static str,
    properties: Vec<(&'static str, Value)>,
    body: String,
    links: Vec<String>,
}

/// The pages by their node's address, with the project where that alone is not unique.
type Pages<'a> = BTreeMap<(String, Option<&'a ProjectId>), Page<'a>>;

impl VaultContents {
    /// Each note by its path in the vault, with its text from the second line of its front matter.
    pub(super) fn notes(&self) -> BTreeMap<String, String> {
        let mut projects = BTreeMap::<_, Vec<_>>::new();
        for page in self.pages().into_values() {
            projects.entry(page.project).or_default().push(page);
        }
        let mut notes = BTreeMap::new();
        for (project, mut pages) in projects {
            let folder = project.map_or_else(
                || "Global".to_owned(),
                |id| {
                    let name = self.names.get(id).map_or(id.last_part(), String::as_str);
                    title(name, RecordId::derived(id.as_str()))
                },
            );
            pages.sort_by(|a, b| (a.group, &a.title).cmp(&(b.group, &b.title)));
            let mut index = format!("project: {}\n---\n", json!(project));
            for group in pages.chunk_by(|a, b| a.group == b.group) {
                index += &format!("\n## {}\n\n", group[0].group);
                index.extend(group.iter().map(|page| format!("- [[{}]]\n", page.title)));
            }
            notes.insert(format!("{folder}/{folder}.md"), index);
            notes.extend(pages.iter().map(|it| (format!("{folder}/{}.md", it.title), it.text())));
        }
        notes
    }

    fn pages(&self) -> Pages<'_> {
        let mut pages = Pages::new();
        for Entity { name, kind, description, project, .. } in &self.entities {
            let mut page = Page::of_entity(name, project.as_ref());
            page.properties.push(("type", json!(kind)));
            page.body = prose(description.as_deref().unwrap_or_default());
            pages.insert((Node::Entity(name.clone()).address(), project.as_ref()), page);
        }
        for memory in &self.memories {
            pages.insert((Node::Memory(memory.id).address(), None), Page::of_memory(memory));
        }
        for Memory { id, note, .. } in &self.memories {
            if let Some(name) = note.entity.clone() {
                let ends = [&Node::Memory(*id), &Node::Entity(name)];
                link(&mut pages, ends, "about", note.project.as_ref());
            }
            if let Some(Ok(blocker)) = blocker(note).map(str::parse) {
                link(&mut pages, [&Node::Memory(*id), &Node::Memory(blocker)], "waits for", None);
            }
        }
        for Relation { from, label, to, project, .. } in &self.relations {
            link(&mut pages, [from, to], label.as_str(), project.as_ref());
        }
        pages
    }
}

/// Puts an arrow on the pages at both its ends, unless one is a memory that no longer holds.
fn link<'a>(pages: &mut Pages<'a>, ends: [&Node; 2], label: &str, project: Option<&'a ProjectId>) {
    let [from, to] = ends.map(|node| {
        let (own, global) = ((node.address(), project), (node.address(), None));
        match node {
            Node::Entity(name) if pages.contains_key(&own) || !pages.contains_key(&global) => {
                // An entity that is only ever named has no record, and still gets a page.
                let page = pages.entry(own.clone());
                Some((page.or_insert_with(|| Page::of_entity(name, project)).title.clone(), own))
            }
            _ => Some((pages.get(&global)?.title.clone(), global)),
        }
    });
    let (Some((from_title, from)), Some((to_title, to))) = (from, to) else { return };
    let label = prose(label);
    pages.entry(from).and_modify(|page| page.links.push(format!("{label} → [[{to_title}]]")));
    pages.entry(to).and_modify(|page| page.links.push(format!("{label} ← [[{from_title}]]")));
}

impl<'a> Page<'a> {
    fn of_entity(name: &Name, project: Option<&'a ProjectId>) -> Self {
        let id = RecordId::derived(&json!([name.key(), project]).to_string());
        Self {
            project,
            title: title(name.as_str(), id),
            group: "entity",
            properties: vec![("kind", json!("entity")), ("name", json!(name))],
            body: String::new(),
            links: Vec::new(),
        }
    }

    fn of_memory(Memory { id, note, created, revision, .. }: &'a Memory) -> Self {
        let mut body = prose(&note.text);
        if let Some(decision) = &note.decision {
            let why = decision.rationale.iter().map(|why| ("Why", why));
            let others = decision.alternatives.iter().map(|other| ("Turned down", other));
            body.extend(why.chain(others).map(|(as_, it)| format!("\n\n**{as_}:** {}", prose(it))));
        }
        body.extend(blocker(note).map(|it| format!("\n\n**Waits for:** {}", prose(it))));
        let quote = note.quote.as_deref().map(|quote| prose(quote).replace('\n', "\n> "));
        body.extend(quote.map(|quote| format!("\n\n> {quote}")));
        let tags: Vec<_> = note.tags.iter().map(|tag| tag.replace(' ', "-")).collect();
        let properties = vec![
            ("id", json!(id)),
            ("kind", json!(note.kind)),
            ("status", json!(note.status())),
            ("priority", json!(note.task.as_ref().map(|task| task.priority))),
            ("project", json!(note.project)),
            ("scope", json!(note.scope)),
            ("audience", json!(note.audience)),
            ("key", json!(note.key)),
            ("tags", json!(tags)),
            ("importance", json!(note.importance)),
            ("pinned", json!(note.pinned)),
            ("subsystem", json!(note.subsystem)),
            ("agent", json!(note.agent)),
            ("branch", json!(note.branch)),
            ("files", json!(note.files)),
            ("evidence", json!(note.evidence)),
            ("source", json!(note.source)),
            ("author", json!(revision.author)),
            ("created", json!(created)),
            ("updated", json!(revision.at)),
            ("expires", json!(note.expires)),
        ];
        Self {
            project: note.project.as_ref(),
            title: title(note.text.trim().lines().next().unwrap_or_default(), *id),
            group: note.kind.as_str(),
            properties,
            body,
            links: Vec::new(),
        }
    }

    fn text(&self) -> String {
        // JSON is YAML, and no value in it can end the front matter or begin another property.
        let set = self.properties.iter().filter(|(_, it)| !it.is_null() && *it != json!([]));
        let mut text: String = set.map(|(name, value)| format!("{name}: {value}\n")).collect();
        text = format!("{}---\n{}\n", printable(&text), self.body);
        if !self.links.is_empty() {
            text += "\n## Links\n\n";
            text.extend(self.links.iter().map(|link| format!("- {link}\n")));
        }
        text
    }
}

fn blocker(note: &Note) -> Option<&str> {
    note.task.as_ref()?.blocker.as_deref()
}

/// A name that is one harmless part of a path on any system, and may stand in a wikilink.
///
/// It has no dots, so it is neither `..` nor hidden, and the id keeps it from Windows' `CON`.
fn title(text: &str, id: RecordId) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"-_',+".contains(c));
    let words = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let words = &words[..words.floor_char_boundary(TITLE_BYTES)];
    format!("{} ({})", words.trim_end(), id.short()).trim_start().to_owned()
}

/// Someone's words, in which nothing is a link, an embed, a tag, HTML or code for a plugin to run.
///
/// Emphasis is let be, since a search for `snake_case` would miss it with a backslash inside.
fn prose(text: &str) -> String {
    let mut prose = String::new();
    for c in printable(text).chars() {
        if r"\`[<#$%~".contains(c) {
            prose.push('\\');
        }
        prose.push(c);
    }
    prose
}
