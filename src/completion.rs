//! Answering a shell that asks what could come next, with ids and projects from the store.

use std::ffi::OsStr;

use anyhow::{Context as _, Result};
use clap::{Arg, Command};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, Shell};
use keepwell_core::model::text::one_line;
use keepwell_core::{Keepwell, MemoryFilter, Paging, SessionFilter, Successor};

use crate::context::Context;
use crate::output::{Styled, short_id};

/// Set by a shell's script, to the name of the shell.
const VARIABLE: &str = "_KEEPWELL_COMPLETE";

/// Among how many of the latest sessions or memories candidates are looked for.
const LATEST: Paging = Paging { offset: 0, limit: 2_000 };

/// How many candidates of one kind are offered.
const MAX_OFFERED: usize = 50;

/// Lists words that could be meant, each with what it stands for, given what has been typed.
type Source = fn(&Keepwell, &str) -> Result<Vec<(String, String)>>;

/// Answers and exits, if it is a shell's script that runs this program.
pub(crate) fn answer(command: fn() -> Command) {
    CompleteEnv::with_factory(|| command().mut_subcommands(with_sources)).var(VARIABLE).complete();
}

/// The script that has a shell ask.
pub(crate) fn script(shell: Shell) -> Result<String> {
    let (shells, mut script) = (Shells::builtins(), Vec::new());
    let writer = shells.completer(&shell.to_string()).context("that shell is not known")?;
    writer.write_registration(VARIABLE, "keepwell", "keepwell", "keepwell", &mut script)?;
    let ending = if shell == Shell::Bash { include_str!("completion.bash") } else { "" };
    Ok(String::from_utf8(script)? + ending)
}

fn with_sources(command: Command) -> Command {
    fn add(command: Command, top: &str) -> Command {
        let complete = |arg: Arg| match sources(top, &arg) {
            [] => arg,
            sources => arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
                candidates(sources, &typed.to_string_lossy()).unwrap_or_default()
            })),
        };
        command.mut_args(complete).mut_subcommands(|action| add(action, top))
    }
    let name = command.get_name().to_owned();
    add(command, &name)
}

/// What an argument of a command, or of one of its actions, takes.
fn sources(command: &str, arg: &Arg) -> &'static [Source] {
    match (command, arg.get_id().as_str()) {
        ("resume", "id") => &[sessions],
        ("resume", "editor") => &[successors],
        ("show" | "purge", "id") => &[sessions, memories],
        ("forget" | "memory" | "task", "id") | (_, "replaces") => &[memories],
        // That one is a folder.
        ("clients", _) => &[],
        (_, "project") | ("projects", "from" | "into") => &[projects],
        (_, "editor") => &[editors],
        _ => &[],
    }
}

fn candidates(sources: &[Source], typed: &str) -> Result<Vec<CompletionCandidate>> {
    let context = Context::new(None, false)?;
    // Pressing Tab makes no store.
    if !context.home.store().exists() {
        return Ok(Vec::new());
    }
    let (keepwell, mut all) = (context.open()?, Vec::new());
    // Not every shell quotes what it inserts.
    let is_plain = |c: char| c.is_alphanumeric() || "-_.:/@+~".contains(c);
    for source in sources {
        let words = source(&keepwell, typed)?.into_iter();
        let fitting =
            words.filter(|(word, _)| word.starts_with(typed) && word.chars().all(is_plain));
        all.extend(fitting.take(MAX_OFFERED).map(|(word, meaning)| {
            CompletionCandidate::new(word).help(Some(one_line(&meaning.safe(), 60).into()))
        }));
    }
    Ok(all)
}

/// An id is taken with its editor or without.
fn sessions(keepwell: &Keepwell, typed: &str) -> Result<Vec<(String, String)>> {
    let filter = SessionFilter { top_level: true, elsewhere: true, ..SessionFilter::default() };
    let latest = keepwell.archive().sessions(&filter, LATEST)?.results.into_iter();
    let words = latest.filter_map(|session| {
        let (short, whole) = (short_id(&session.id), session.id.as_str());
        let bare = |id: &'_ str| id[session.id.editor().len() + 1..].to_owned();
        let forms = [short.to_owned(), whole.to_owned(), bare(short), bare(whole)];
        Some((forms.into_iter().find(|form| form.starts_with(typed))?, session.title))
    });
    Ok(words.collect())
}

fn memories(keepwell: &Keepwell, _: &str) -> Result<Vec<(String, String)>> {
    let latest = keepwell.memories().list(&MemoryFilter::default(), LATEST)?.results;
    Ok(latest.into_iter().map(|memory| (memory.id.short(), memory.note.text)).collect())
}

/// Namesakes can only be told apart by their ids.
fn projects(keepwell: &Keepwell, _: &str) -> Result<Vec<(String, String)>> {
    let all = keepwell.projects().names()?;
    let is_shared = |name: &str| all.iter().filter(|other| other.name == name).count() > 1;
    let words = all.iter().map(|it| match (it.name.clone(), it.id.to_string()) {
        (name, id) if is_shared(&name) => (id, name),
        named => named,
    });
    Ok(words.collect())
}

fn editors(keepwell: &Keepwell, _: &str) -> Result<Vec<(String, String)>> {
    let ids = keepwell.archive().editors()?;
    Ok(ids.iter().map(|id| (id.clone(), keepwell_core::editor_name(id).into())).collect())
}

fn successors(_: &Keepwell, _: &str) -> Result<Vec<(String, String)>> {
    Ok(Successor::ALL.iter().map(|it| (it.id.into(), it.name.into())).collect())
}
