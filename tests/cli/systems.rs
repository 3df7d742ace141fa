//! What Windows, macOS and containers ask of Keepwell, as far as each can be shown on any system.

#[cfg(target_os = "linux")]
mod open_files;
#[cfg(unix)]
mod signals;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use walkdir::WalkDir;

use crate::sandbox::Sandbox;

/// What only `keepwell_system` may write, and what other crates call instead.
const RESERVED: [(&str, &str); 7] = [
    ("Command::new(", "`command`, `shell` or `detached`"),
    (".persist(", "`persist`"),
    ("#[cfg(unix", "a new function"),
    ("#[cfg(windows", "a new function"),
    ("#[cfg(target_os", "a new function"),
    ("#[cfg(not(unix", "a new function"),
    ("#[cfg(not(windows", "a new function"),
];

#[test]
fn one_crate_starts_programs_replaces_files_and_differs_by_system() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let is_shipped = |entry: &walkdir::DirEntry| {
        let is_for_tests =
            entry.path().file_stem().is_some_and(|it| it == "tests" || it == "testing");
        !is_for_tests && entry.path() != root.join("crates/system")
    };
    let trees = ["src", "crates"].map(|top| WalkDir::new(root.join(top)).into_iter());
    let files = trees.into_iter().flat_map(|tree| tree.filter_entry(is_shipped));
    let files = files.map(|entry| entry.unwrap().into_path());
    let sources: Vec<_> = files.filter(|it| it.extension().is_some_and(|it| it == "rs")).collect();
    assert!(sources.contains(&root.join("crates/workspace/src/git.rs")));

    let mut faults = Vec::new();
    for path in sources {
        let text = fs::read_to_string(&path).unwrap();
        let shipped = text.split("\nmod tests {").next().unwrap();
        for (words, instead) in RESERVED.iter().filter(|(words, _)| shipped.contains(words)) {
            faults
                .push(format!("{} has {words}; use {instead} of keepwell_system", path.display()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn what_goes_on_in_the_background_holds_no_pipe_of_whoever_started_it() {
    let (sandbox, (closed, wait)) = (Sandbox::new(), mpsc::channel());
    let mut start = sandbox.command("", &["start"]);
    thread::spawn(move || closed.send(start.output().unwrap()));
    let output = wait.recv_timeout(Duration::from_secs(60));
    let was_running = sandbox.home.join(".keepwell/watcher.json").exists();
    sandbox.run(&["stop"]);
    assert!(output.expect("its pipes should have closed").status.success() && was_running);
}
