//! What the repository's own rules files, which agents read by themselves, already say.

use std::fs::File;
use std::io::Read;

use keepwell_findings::Statements;
use keepwell_workspace::Place;

const NAMES: &[&str] = &[
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
];

/// How much of each is read.
const MAX_BYTES: u64 = 64_000;

/// The statements of the rules files in a folder, and in those above it up to the repository's top.
pub(super) fn read(place: &Place) -> Statements {
    let mut statements = Statements::default();
    for folder in place.folder.ancestors().take_while(|folder| folder.starts_with(&place.top)) {
        for name in NAMES.iter().filter(|name| folder.join(name).is_file()) {
            let mut bytes = Vec::new();
            // One that cannot be read says nothing to an agent either.
            if File::open(folder.join(name))
                .and_then(|it| it.take(MAX_BYTES).read_to_end(&mut bytes))
                .is_ok()
            {
                statements.add(name, &String::from_utf8_lossy(&bytes));
            }
        }
    }
    statements
}
