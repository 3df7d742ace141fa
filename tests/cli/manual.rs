//! The manual is true: its first pages are run, its other commands parse, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::sandbox::{Sandbox, needs, succeeds};
use crate::served::Served;

/// What can be checked of a Markdown file.
#[derive(Default)]
struct Page {
    steps: Vec<Step>,
    links: Vec<String>,
    anchors: Vec<String>,
}

/// A run of Keepwell in a shell block, and what a `console` block shows it to print.
struct Step {
    args: Vec<String>,
    shown: String,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let text = fs::read_to_string(repository().join(path)).unwrap();
        let (mut page, mut language, mut inside) = (Self::default(), String::new(), String::new());
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => inside.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => {
                    language = name.to_string();
                    inside.clear();
                }
                Event::Text(text) | Event::Code(text) => inside.push_str(&text),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&inside)),
                Event::End(TagEnd::CodeBlock) if language == "sh" => {
                    page.steps.extend(inside.lines().flat_map(|line| steps(line, "")));
                }
                Event::End(TagEnd::CodeBlock) if language == "console" => {
                    let (line, shown) = inside.split_once('\n').unwrap();
                    page.steps.extend(steps(line.strip_prefix("$ ").unwrap(), shown));
                }
                _ => {}
            }
        }
        page
    }
}

fn repository() -> PathBuf {
    needs("CARGO_MANIFEST_DIR")
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|file| file.unwrap().path());
    let others = ["README.md", "CHANGELOG.md", "plugin/README.md", "clients/typescript/README.md"];
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain(others.map(|path| repository().join(path)))
        .collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = |letter: char| letter.is_alphanumeric() || " -_".contains(letter);
    heading.to_lowercase().replace(|letter| !kept(letter), "").replace(' ', "-")
}

/// The runs of Keepwell in a line of shell, be they in a pipe or a substitution.
fn steps(line: &str, shown: &str) -> Vec<Step> {
    let line = line.replace("cargo run --release -- ", "keepwell ");
    let line = line
        .split_once("(keepwell ")
        .map_or(line.clone(), |(_, rest)| format!("keepwell {}", rest.split_once(')').unwrap().0));
    let words = shlex::split(line.trim_end_matches('\\')).unwrap_or_else(|| panic!("{line}"));
    let commands = words.split(|word| ["|", "&&", "<", ">", "xargs"].contains(&word.as_str()));
    commands
        .filter(|words| words.first().is_some_and(|program| program == "keepwell"))
        .map(|words| Step { args: words[1..].to_vec(), shown: shown.into() })
        .collect()
}

/// Whether `printed` is what the manual shows, which wraps lines and puts `…` for what it leaves out.
fn matches(shown: &str, printed: &str) -> bool {
    let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let pieces: Vec<_> = shown.split('…').map(|piece| regex::escape(&unwrapped(piece))).collect();
    regex::Regex::new(&format!("^{}$", pieces.join(".*"))).unwrap().is_match(&unwrapped(printed))
}

/// A newcomer's machine: the repository `shop`, and the example's Claude Code session in it.
fn newcomer() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.repository("shop", None);
    let home = sandbox.home.to_str().unwrap().replace('\\', "/");
    sandbox.write(
        ".claude/projects/shop/5f2c91ab-7d04-4e6b-9a31-0c8be2f41d77.jsonl",
        include_str!("../../example/double-charge.jsonl").replace("/home/dev", &home),
    );
    sandbox
}

/// Runs a page from top to bottom, and says how many outputs it could compare.
fn follow(page: &str) -> usize {
    let (sandbox, steps) = (newcomer(), Page::read(page).steps);
    for Step { args, shown } in &steps {
        let mut command = sandbox.command("shop", &[]);
        command.args(args);
        match args[0].as_str() {
            "serve" => {
                command.args(["--port", "0", "--json"]);
                assert_eq!(Served::by(command).client("").send("GET /ready", &[], "").0, 200);
            }
            // There is nobody to press Enter, and no network for the models.
            "init" => _ = succeeds(command.args(["--yes", "--no-models"])),
            _ => {
                let printed = succeeds(&mut command);
                assert!(shown.is_empty() || matches(shown, &printed), "{args:?} prints\n{printed}");
            }
        }
    }
    steps.iter().filter(|step| !step.shown.is_empty()).count()
}

#[test]
fn the_readme_runs_and_prints_what_it_shows() {
    assert!(follow("README.md") > 0);
}

#[test]
fn getting_started_runs_and_prints_what_it_shows() {
    assert!(follow("docs/getting-started.md") > 0);
}

#[test]
fn every_command_of_the_manual_parses() {
    let sandbox = Sandbox::new();
    let steps: Vec<_> = pages().iter().flat_map(|page| Page::read(page).steps).collect();
    assert!(steps.len() > 50, "only {} commands were found", steps.len());
    // These two take the rest of the line as it is, `--help` included.
    for step in steps.iter().filter(|step| !["demo", "help"].contains(&step.args[0].as_str())) {
        let help = succeeds(sandbox.command("", &[]).args(&step.args).arg("--help"));
        assert!(help.contains("Usage:"), "{:?} prints\n{help}", step.args);
    }
}

#[test]
fn every_link_of_the_manual_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in Page::read(&page).links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || Page::read(&file).anchors.iter().any(|it| it == anchor);
            if !(file.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
