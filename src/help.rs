//! The front page of `--help`, and the page behind it that lists every command.

use std::fmt::Write;
use std::{env, process};

use clap::{Command, CommandFactory};
use keepwell_core::model::text::one_line;

use crate::commands::{Cli, GROUPS};
use crate::context::is_watched;
use crate::output::{json_error, pager};

/// The commands of the front page, each in few enough words for 80 columns.
const EVERYDAY: [(&str, &str); 12] = [
    ("init", "Archive your history, and wire Keepwell into your agents"),
    ("search", "Search sessions and memories"),
    ("sessions", "List sessions, newest first"),
    ("show", "Read a session, a cited turn or a memory"),
    ("resume", "Reopen a session, or continue its work in another agent"),
    ("blame", "Find the conversation behind a line, a file or a commit"),
    ("stats", "Add up tokens and their cost"),
    ("remember", "Save a memory"),
    ("memory", "List, change and review memories"),
    ("forget", "Stop serving a memory; this can be undone"),
    ("serve", "Open the dashboard"),
    ("doctor", "Check that everything works"),
];

/// Ends the program for a line that did not parse, which may be a call for help.
///
/// The pages take time to lay out, so only now is the line parsed with them.
pub(crate) fn exit(error: clap::Error) -> ! {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let has = |some: &[&str]| words.iter().any(|word| some.iter().any(|it| word == it));
    if words.len() == 2 && has(&["help", "--help", "-h"]) && has(&["--all", "all"]) {
        // A reader who has left is no failure.
        let _ = show(with_page(all_commands));
        process::exit(0);
    }
    let error = with_page(front_page).try_get_matches().err().unwrap_or(error);
    if error.use_stderr() && has(&["--json"]) {
        let _ = json_error(
            "bad_usage",
            &cause(&error),
            Some("`keepwell help COMMAND` says what it takes"),
        );
    }
    error.exit()
}

/// What is wrong with a line, without the help that follows.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.strip_prefix("error: ").and_then(|rest| rest.split("\n\n").next());
    one_line(first.unwrap_or("a command or an action is missing"), usize::MAX)
}

fn show(mut command: Command) -> anyhow::Result<()> {
    if is_watched() {
        pager::print(|out| Ok(write!(out, "{}", command.render_help().ansi())?))
    } else {
        Ok(command.print_help()?)
    }
}

fn with_page(page: fn(&Command) -> String) -> Command {
    let root = Cli::command();
    let page = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{}", page(&root));
    root.help_template(page)
}

fn front_page(root: &Command) -> String {
    let (literal, mut page) = (root.get_styles().get_literal(), String::from("\n"));
    for (name, about) in EVERYDAY {
        let _ = writeln!(page, "  {literal}{name:9}{literal:#} {about}");
    }
    page + "\nExample: keepwell search why was the card charged twice\n\n\
            `keepwell help COMMAND` says more, and every command takes --json.\n\
            `keepwell help --all` lists the rest: sync, teams, backups, imports and more."
}

fn all_commands(root: &Command) -> String {
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut page = String::new();
    for (heading, commands) in groups(root) {
        let _ = writeln!(page, "\n{header}{heading}:{header:#}");
        for command in commands {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(page, "  {literal}{name:12}{literal:#} {about}");
        }
    }
    page + &format!(
        "\n{header}Options:{header:#}\n{{options}}\n\n`keepwell help COMMAND` says more."
    )
}

/// Each heading, with the commands that it shows.
fn groups(root: &Command) -> impl Iterator<Item = (&'static str, Vec<&Command>)> {
    let mut commands = root.get_subcommands();
    GROUPS.iter().map(move |&(heading, names)| {
        (heading, commands.by_ref().take(names.len()).filter(|it| !it.is_hide_set()).collect())
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    /// The command lines that a command's help ends with.
    fn examples(command: &Command) -> Vec<String> {
        let text = command.get_after_help().unwrap_or_default().to_string();
        let lines = text.lines().map(|line| line.trim_start_matches("Example:").trim_start());
        lines.filter(|line| line.starts_with("keepwell ")).map(Into::into).collect()
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let root = Cli::command();
        root.clone().debug_assert();
        let commands = groups(&root).flat_map(|(_, commands)| commands);
        let bare: Vec<_> =
            commands.filter(|it| examples(it).is_empty()).map(Command::get_name).collect();
        assert_eq!(bare, [""; 0]);
        for example in root.get_subcommands().flat_map(examples) {
            let words = shlex::split(&example).unwrap();
            let words = words.iter().take_while(|word| !["<", ">", "|"].contains(&word.as_str()));
            Cli::try_parse_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }

    fn describe(command: &Command, level: &str, page: &mut String) {
        let help = command.clone().term_width(96).render_long_help().to_string();
        let help: Vec<_> = help.lines().map(str::trim_end).collect();
        let name = command.get_bin_name().unwrap();
        writeln!(page, "\n{level} {name}\n\n```text\n{}\n```", help.join("\n")).unwrap();
        for action in command.get_subcommands().filter(|it| !it.is_hide_set()) {
            describe(action, "####", page);
        }
    }

    /// Leaves out the flags that every command has.
    fn plain(command: Command) -> Command {
        let command = command.disable_help_flag(true).disable_help_subcommand(true);
        command.mut_args(|arg| {
            if arg.get_help_heading() == Some("Global options") {
                arg.hide(true)
            } else {
                arg.hide_env_values(true)
            }
        })
    }

    #[test]
    fn the_reference_is_up_to_date() {
        let mut root = plain(Cli::command()).mut_subcommands(plain);
        root.build();
        let mut page = String::from(
            "# Commands\n\n\
             This page is generated from `--help`. Every command also takes `--json`, which makes stdout one\n\
             JSON value, and `--home DIR`.\n",
        );
        for (heading, commands) in groups(&root) {
            writeln!(page, "\n## {heading}").unwrap();
            commands.into_iter().for_each(|command| describe(command, "###", &mut page));
        }
        expect_test::expect_file!["../docs/commands.md"].assert_eq(&page);
    }
}
