//! Windows' rules for open files, held against what Keepwell is seen to do on Linux.
//!
//! There, a file cannot be cut short through a handle for appending or while it is mapped, a mapped
//! file may not be deletable, and SQLite lets nobody rename or delete what it has open.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use keepwell_inference::{Models, Table};
use regex::Regex;

use crate::history::{answer, append, prompt};
use crate::sandbox::{Sandbox, succeeds};

const CALLS: &str = "trace=/^(open|openat|close|mmap|munmap|ftruncate|unlink.*|rename.*)$";

/// The calls in a log of `strace` that Windows could refuse.
fn refused(log: &str) -> Vec<&str> {
    let call = Regex::new(r"^\d+ +(\w+)\((.*)\) += (.*)$").unwrap();
    let handle = Regex::new(r"\d+<(/[^>]*)>").unwrap();
    let name = Regex::new(r#"(?:<([^>]*)>, )?"([^"]*)""#).unwrap();
    // How each handle was opened, and the file at each address.
    let (mut open, mut mapped) = (HashMap::<&str, &str>::new(), HashMap::<&str, &str>::new());
    let mut refused = Vec::new();
    for found in log.lines().filter_map(|line| call.captures(line)) {
        let (line, [function, arguments, result]) = found.extract();
        let (used, [file]) = handle.captures(arguments).map_or(("", [""]), |it| it.extract());
        let is_mapped = |path: &Path| mapped.values().any(|it| path == Path::new(it));
        let is_in_use = |path: &Path| {
            let is_open = open.keys().any(|it| it.ends_with(&format!("<{}>", path.display())));
            is_mapped(path) || (is_open && path.extension().is_some_and(|it| it == "db"))
        };
        let is_refused = match function {
            "ftruncate" => {
                is_mapped(file.as_ref()) || open.get(used).is_some_and(|it| it.contains("O_APPEND"))
            }
            _ if function.starts_with("unlink") || function.starts_with("rename") => {
                name.captures_iter(arguments).any(|it| {
                    is_in_use(&Path::new(it.get(1).map_or("", |it| it.as_str())).join(&it[2]))
                })
            }
            _ => false,
        };
        // SQLite has other code for its shared memory on Windows.
        refused.extend((is_refused && !arguments.contains("-shm")).then_some(line));
        match function {
            "open" | "openat" => _ = open.insert(result, arguments),
            "close" => _ = open.remove(used),
            "mmap" => _ = mapped.insert(result, file),
            "munmap" => _ = mapped.remove(arguments.split(',').next().unwrap()),
            _ => {}
        }
    }
    refused
}

#[test]
fn the_rules_catch_what_they_are_for() {
    let log = r#"7 openat(AT_FDCWD</h>, "/h/a.rows", O_RDWR|O_APPEND) = 3</h/a.rows>
7 ftruncate(3</h/a.rows>, 0) = 0
7 mmap(NULL, 9, PROT_READ, MAP_SHARED, 3</h/a.rows>, 0) = 0x10
7 unlinkat(4</h>, "a.rows", 0) = 0
7 munmap(0x10, 9) = 0
7 unlink("/h/a.rows") = 0
8 openat(AT_FDCWD</h>, "/h/a.db", O_RDWR) = 5</h/a.db>
8 rename("/h/new", "/h/a.db") = 0
8 close(5</h/a.db>) = 0
8 unlink("/h/a.db") = 0"#;
    let lines: Vec<_> = log.lines().collect();
    assert_eq!(refused(log), [lines[1], lines[3], lines[7]]);
}

#[test]
#[ignore = "needs strace"]
fn from_init_to_uninstall_nothing_is_done_to_an_open_file_that_windows_would_refuse() {
    let sandbox = Sandbox::new();
    let run = |args: &[&str]| {
        let mut traced = sandbox.program("strace", "");
        traced.args(["-f", "-y", "-z", "-s", "999", "-e", CALLS, "-o", "calls"]);
        let said = succeeds(traced.arg(env!("CARGO_BIN_EXE_keepwell")).args(args));
        let log = fs::read_to_string(sandbox.home.join("calls")).unwrap();
        assert!(log.contains("keepwell.db>"), "{args:?} should have been seen to open the store");
        assert_eq!(refused(&log), [""; 0], "{args:?}");
        said
    };
    let table = Models::new(sandbox.home.join(".keepwell/models")).table_path();
    Table::create(&table, "tiny", &["quokka", "wombat"], &[1.0, 0.0, 0.0, 1.0]).unwrap();
    let turn = |text: &str| prompt("/work/shop", text) + &answer("/work/shop", text, "Done.", 1);
    let session = sandbox.transcript("one", turn("Feed the quokka"));
    sandbox.transcript("two", turn("Feed the wombat"));

    run(&["init", "--yes", "--no-models", "--client", "claude-code"]);
    assert!(sandbox.home.join(".keepwell/index/vectors/manifest.json").exists());
    append(&session, turn("Wash the quokka"));
    run(&["ingest"]);
    run(&["remember", "The quokka bites"]);
    assert!(run(&["search", "quokka"]).contains("bites"));
    sandbox.write(".keepwell/worker.wanted", "");
    run(&["worker"]);
    run(&["backup"]);
    run(&["purge", "claude-code:two", "--yes"]);
    run(&["ingest", "--full"]);
    let backup = sandbox.backups().pop().unwrap();
    run(&["restore", backup.to_str().unwrap(), "--yes"]);
    run(&["restore", backup.to_str().unwrap(), "--yes", "--rewind"]);
    sandbox.damage(|bytes| bytes[..100].fill(0));
    run(&["restore", backup.to_str().unwrap(), "--yes"]);
    run(&["uninstall", "--everything", "--yes"]);
    run(&["demo"]);
}
