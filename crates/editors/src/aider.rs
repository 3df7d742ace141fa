//! Aider: one Markdown file in each project, to which every session is appended.
//!
//! Aider writes the user's lines after `#### ` and its own notices after `> `, and ends both with
//! two spaces. That ending tells them from the headings and quotations in an answer.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use keepwell_model::{Message, Request, Role, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::parser::Parser;
use crate::support::file;
use crate::{
    Checked, Editor, Error, Format, IdScope, Machine, Part, Result, Scan, Sink, Source, Syntax,
};

const HISTORY: &str = ".aider.chat.history.md";
const OVERRIDE: &str = "AIDER_CHAT_HISTORY_FILE";
const START: &str = "# aider chat started at ";

pub(crate) struct Aider;

impl Editor for Aider {
    fn id(&self) -> &'static str {
        "aider"
    }

    fn name(&self) -> &'static str {
        "Aider"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &[OVERRIDE]
    }

    /// The folders that are worked in and the tops of their repositories, as far as they have a
    /// history. One history may serve all projects instead.
    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let name = history_name(machine);
        if name.is_absolute() {
            return name.parent().into_iter().map(Into::into).collect();
        }
        let worked_in = machine.workdirs.iter().map(PathBuf::as_path);
        let tops =
            worked_in.clone().filter_map(|dir| dir.ancestors().find(|dir| is_repository(dir)));
        let projects: BTreeSet<_> = worked_in.chain(tops).collect();
        projects.into_iter().filter(|dir| dir.join(&name).is_file()).map(Into::into).collect()
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        let name = history_name(scan.machine);
        let shared = name.is_absolute();
        let history = root.join(if shared { Path::new(file::name(&name)) } else { &name });
        let own = scan.file(history.parent().unwrap_or(root), file::name(&history));
        // A root that the user chose may be a folder of projects.
        let below = if own.is_none() && !shared { scan.subfolders(root) } else { Vec::new() };
        let below = below.into_iter().map(|project| (project.join(&name), project));
        for (path, project) in own.map(|path| (path, root.to_owned())).into_iter().chain(below) {
            if path.is_file() {
                let project = (!shared).then_some(project);
                scan.add(Source::new(path, move |path, _, sink| {
                    read(path, project.as_deref(), sink)
                }));
            }
        }
    }

    fn id_scope(&self, _: &str, _: &str) -> IdScope {
        IdScope::Mostly
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Chat>()]
    }
}

fn history_name(machine: &Machine) -> PathBuf {
    machine.path_var(OVERRIDE).unwrap_or_else(|| HISTORY.into())
}

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn read(path: &Path, project: Option<&Path>, sink: &mut dyn Sink) -> Result<()> {
    let text = file::text(path)?;
    let begins_line = |&at: &usize| at == 0 || text[..at].ends_with('\n');
    let starts: Vec<_> = text.match_indices(START).map(|(at, _)| at).filter(begins_line).collect();
    if starts.is_empty() && !text.trim().is_empty() {
        return Err(Error::SchemaChanged(format!("no line begins with {:?}", START.trim_end())));
    }
    // The folder's name rather than its path, so that a project that is moved keeps its sessions.
    let folder = xxh3_64(file::ancestor_name(path, 1).as_bytes()) >> 40;
    let mut seen = HashMap::new();
    for (&start, &end) in starts.iter().zip(starts.iter().skip(1).chain([&text.len()])) {
        let session = &text[start..end];
        let clock =
            session[START.len().min(session.len())..].lines().next().unwrap_or_default().trim();
        let digits: String = clock.chars().filter(char::is_ascii_digit).collect();
        let native = match *seen.entry(digits.clone()).and_modify(|count| *count += 1).or_insert(1)
        {
            1 => format!("{digits}-{folder:06x}"),
            count => format!("{digits}-{folder:06x}-{count}"),
        };
        let started =
            clock.parse::<DateTime>().and_then(|time| TimeZone::system().to_timestamp(time));
        let chat = Chat {
            native: native.clone(),
            cwd: project.map(|folder| folder.to_string_lossy().into_owned()),
            started: started.ok().map(Into::into),
        };
        let stamp = xxh3_64(session.as_bytes());
        sink.snapshot(Part::main(native, chat), Some(stamp), &mut || Ok(session.into()))?;
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Chat {
    native: String,
    cwd: Option<String>,
    started: Option<Time>,
}

impl Parser for Chat {
    const FORMAT: &'static str = "aider/chat";
    const SYNTAX: Syntax = Syntax::Text;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header.cwd.clone_from(&self.cwd);
        out.header.started = self.started;
        let mut model = None;
        let blocks = blocks(text);
        for (role, text) in blocks.iter().map(|(role, text)| (*role, text.trim())) {
            if role != Role::Injected {
                out.push(Message::new(role, text).by(model.filter(|_| role == Role::Assistant)));
            } else if let Some(path) = text.strip_prefix("Applied edit to ") {
                out.push(Message::tool_call("edit", None, json!({"path": path}).to_string()));
            } else {
                let named = text.strip_prefix("Model: ").or(text.strip_prefix("Main model: "));
                model = named.and_then(|rest| rest.split(' ').next()).or(model);
                // The counts beside the cost are rounded, as in `2.5k`, and so are not taken.
                if let reported_usd @ Some(_) = cost(text) {
                    let key = format!("{}/{}", self.native, out.requests.len());
                    let request = Request::new(key, self.started, model, Tokens::default());
                    out.charge([Request { reported_usd, ..request }]);
                }
                out.push(Message::new(role, text));
            }
        }
    }
}

/// The prompts, answers and notices of a session, without its first line.
fn blocks(session: &str) -> Vec<(Role, String)> {
    // An editor that trims lines takes the endings away, and leaves only the fences to go by.
    let intact = session.lines().any(|line| line.starts_with("> ") && line.ends_with("  "));
    let mut blocks: Vec<(Role, String)> = Vec::new();
    // Aider ends a prompt or notice with two spaces, and an answer with a blank line. What lacks
    // that is not all there yet.
    let unfinished = intact && !session.ends_with("  ");
    let whole = session.rfind('\n').filter(|_| unfinished).map_or(session, |end| &session[..=end]);
    let mut fenced = false;
    for line in whole.lines().skip(1) {
        let marked = if intact { line.ends_with("  ") } else { !fenced };
        let after_notice = matches!(blocks.last(), Some((Role::Injected, _)));
        let (role, text) = if let Some(typed) = line.strip_prefix("#### ").filter(|_| marked) {
            (Role::User, typed.trim_end())
        } else if let Some(notice) = line.strip_prefix("> ")
            && (marked || notice.starts_with("Tokens: ") || (after_notice && !fenced))
        {
            (Role::Injected, notice)
        } else if after_notice && line.starts_with("Cost: $") {
            (Role::Injected, line)
        } else {
            fenced ^= line.trim_start().starts_with("```");
            (Role::Assistant, line)
        };
        match blocks.last_mut() {
            // Notices stay apart, so that one more never changes a turn that is already archived.
            Some((last, block)) if *last == role && role != Role::Injected => {
                block.extend(["\n", text])
            }
            _ => blocks.push((role, text.into())),
        }
    }
    if intact && !whole.ends_with("\n\n") && !whole.ends_with("\n\r\n") {
        blocks.pop_if(|(role, _)| *role == Role::Assistant);
    }
    blocks
}

/// The dollars in a notice such as `Tokens: 2k sent, 9 received. Cost: $0.01 message, $0.05 session.`
fn cost(notice: &str) -> Option<f64> {
    notice.split_once("Cost: $")?.1.split_once(" message")?.0.parse().ok()
}

#[cfg(test)]
mod tests {
    use keepwell_model::SkipKind;

    use super::*;
    use crate::testing::{Found, Home};

    const TWO_SESSIONS: &str = "\n# aider chat started at 2026-03-01 09:30:00\n\n\
        > Main model: gpt-5 with diff edit format  \n\n\
        #### add a test  \n#### for a.py  \n\n\
        #### Plan\n```\n> not a notice\n```\n\n\
        > Tokens: 2.5k sent, 26 received. Cost: $0.02 message, $0.02 session.  \n\
        > Applied edit to a.py  \n\
        \n# aider chat started at 2026-03-01 09:30:00\n\n#### again\n\n```\n#### code\n```\n";

    #[test]
    fn the_last_line_needs_no_line_end() {
        let session = "start\n#### add a test  \n\nDone.\n\n> Applied edit to a.py  \n";
        assert_eq!(blocks(session.trim_end_matches('\n')), blocks(session));
    }

    fn read_from_subfolder(history: &str) -> Found {
        let mut home = Home::new();
        home.write("shop/.git/HEAD", "");
        home.write("shop/.aider.chat.history.md", history);
        home.machine.workdirs = vec![home.path("shop/src")];
        home.read(&Aider)
    }

    #[test]
    fn the_history_at_the_top_of_the_repository_is_split_into_sessions() {
        for history in
            [TWO_SESSIONS.into(), format!("\u{feff}{}", TWO_SESSIONS.replace('\n', "\r\n"))]
        {
            let found = read_from_subfolder(&history);
            let [first, second] = found.ids()[..] else { panic!("{found:#?}") };
            let mut turns = found.turns(first);
            turns.retain(|(role, _)| *role != Role::Injected);
            assert_eq!(
                turns,
                [
                    (Role::User, "add a test\nfor a.py"),
                    (Role::Assistant, "#### Plan\n```\n> not a notice\n```"),
                    (Role::ToolCall, r#"{"path":"a.py"}"#),
                ]
            );
            let request = &found.session(first).requests[0];
            assert_eq!(
                (request.model.as_deref(), request.reported_usd),
                (Some("gpt-5"), Some(0.02))
            );
            assert_eq!(
                found.turns(second),
                [(Role::User, "again"), (Role::Assistant, "```\n#### code\n```")]
            );
        }
    }

    #[test]
    fn an_answer_that_is_cut_off_is_left_for_later() {
        let answers = |history: &str| {
            let found = read_from_subfolder(history);
            let turns = found.turns(found.ids()[0]);
            turns.iter().filter(|(role, _)| *role == Role::Assistant).count()
        };
        let up_to = |end: &str| &TWO_SESSIONS[..TWO_SESSIONS.find(end).unwrap()];
        assert_eq!([up_to("notice"), up_to("> not"), up_to("> Tokens")].map(answers), [0, 0, 1]);
    }

    #[test]
    fn a_history_for_all_projects_belongs_to_none() {
        let mut home = Home::new();
        home.machine = home.machine.clone().with_var(OVERRIDE, "~/logs/all.md");
        home.write("logs/all.md", TWO_SESSIONS);
        let found = home.read(&Aider);
        assert_eq!(found.session(found.ids()[0]).header.cwd, None);
    }

    #[test]
    fn a_history_without_sessions_is_reported() {
        assert_eq!(read_from_subfolder("## Session 1\n").problems[0].0, SkipKind::SchemaChanged);
    }
}
