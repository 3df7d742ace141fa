//! The front page of `--help`, which lists the commands in groups.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::commands::{Cli, GROUPS};

/// The command line with its front page. That takes time to lay out, so it waits until it is wanted.
pub(crate) fn command() -> Command {
    let root = Cli::command();
    let (header, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut page = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (position, (heading, commands)) in groups(&root).enumerate() {
        let _ = writeln!(page, "\n{header}{heading}:{header:#}");
        for command in commands {
            let (name, about) = (command.get_name(), command.get_about().unwrap_or_default());
            let _ = writeln!(page, "  {literal}{name:12}{literal:#} {about}");
            if let Some(example) = examples(command).first().filter(|_| position == 0) {
                let _ = writeln!(page, "{:17}$ {example}", "");
            }
        }
    }
    let _ = write!(page, "\n{header}Options:{header:#}\n{{options}}\n\n");
    page += "`keepwell help COMMAND` says more.";
    root.help_template(page)
}

/// Each heading, with the commands that it shows.
fn groups(root: &Command) -> impl Iterator<Item = (&'static str, Vec<&Command>)> {
    let mut commands = root.get_subcommands();
    GROUPS.iter().map(move |&(heading, names)| {
        (heading, commands.by_ref().take(names.len()).filter(|it| !it.is_hide_set()).collect())
    })
}

/// The command lines that a command's help ends with.
fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().unwrap_or_default().to_string();
    let lines = text.lines().map(|line| line.trim_start_matches("Example:").trim_start());
    lines.filter(|line| line.starts_with("keepwell ")).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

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
