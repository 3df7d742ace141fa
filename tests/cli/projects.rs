//! Which project a session or a memory belongs to, and revising that.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::history::strings;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

impl Sandbox {
    /// The ids that a search in a folder gives.
    pub(crate) fn found_in(&self, cwd: impl AsRef<Path>, query: &str) -> Vec<String> {
        strings(&self.json_in(cwd, &["search", query])["results"], "id")
    }

    /// The memories of a folder's project, in order.
    fn notes_in(&self, cwd: &str) -> Vec<String> {
        let mut texts = strings(&self.json_in(cwd, &["memory", "list"])["results"], "text");
        texts.sort();
        texts
    }

    fn set_remote(&self, cwd: &str, repository: &str) {
        self.git(cwd, &["remote", "set-url", "origin", &url(repository)]);
    }

    fn clone_as(&self, from: &str, path: &str, repository: &str) {
        self.git("", &["clone", "-q", from, path]);
        self.set_remote(path, repository);
    }

    /// The project that lists a folder, and what it says of it.
    fn checkout(&self, path: &str) -> (String, Value) {
        let (listed, path) = (self.json(&["projects"]), json!(self.home.join(path)));
        let mut all = listed["results"].as_array().unwrap().iter().flat_map(|project| {
            let checkouts = project["checkouts"].as_array().unwrap().iter();
            checkouts.map(|it| (project["id"].as_str().unwrap().to_owned(), it.clone()))
        });
        all.find(|(_, it)| it["path"] == path && it["current"] == true).unwrap()
    }
}

fn url(repository: &str) -> String {
    format!("https://example.com/{repository}.git")
}

/// A machine with the repository `shop`, in which there has been a session.
fn with_shop() -> Sandbox {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", Some(&url("acme/shop")));
    Transcript::new("footer", &shop, 1).prompt("Tidy the footer").write(&sandbox);
    sandbox
}

fn in_folder(sandbox: &Sandbox, path: &str) -> Transcript {
    Transcript::new("gone", &sandbox.home.join(path), 2).prompt("Fix the quokka rounding")
}

#[test]
fn two_apps_from_one_template_are_apart_and_so_are_their_purges() {
    for template in ["acme/starter", "me/starter"] {
        let sandbox = Sandbox::new();
        sandbox.repository("starter", None);
        for name in ["shop", "blog"] {
            sandbox.clone_as("starter", name, template);
            sandbox.run_in(name, &["remember", &format!("Began the {name}")]);
            sandbox.set_remote(name, &format!("me/{name}"));
            sandbox.run_in(name, &["remember", &format!("Deploy with {name}.sh")]);
        }
        assert_eq!(sandbox.notes_in("shop"), ["Began the shop", "Deploy with shop.sh"]);
        sandbox.run(&["purge", "--project", "example.com/me/shop", "--yes"]);
        assert_eq!(sandbox.notes_in("blog"), ["Began the blog", "Deploy with blog.sh"]);
    }
}

#[test]
fn a_renamed_remote_keeps_the_memory_of_every_clone_until_it_is_split() {
    let sandbox = with_shop();
    sandbox.clone_as("shop", "old", "acme/shop");
    sandbox.run_in("old", &["remember", "Prices are in cents"]);
    sandbox.run_in("shop", &["remember", "Deploy on Tuesday"]);
    fs::remove_dir_all(sandbox.home.join("old")).unwrap();
    sandbox.set_remote("shop", "acme/store");
    assert_eq!(sandbox.notes_in("shop"), ["Deploy on Tuesday", "Prices are in cents"]);

    sandbox.run_in("shop", &["remember", "Stock is counted nightly"]);
    sandbox.run(&["projects", "split", "example.com/acme/shop", "--yes"]);
    assert_eq!(sandbox.notes_in("shop"), ["Stock is counted nightly"]);
    sandbox.clone_as("shop", "old", "acme/shop");
    assert_eq!(sandbox.notes_in("old"), ["Deploy on Tuesday", "Prices are in cents"]);
}

#[test]
fn a_fork_starts_empty_and_leaves_its_origin_whole() {
    let sandbox = with_shop();
    sandbox.clone_as("shop", "fork", "acme/shop");
    sandbox.run_in("shop", &["remember", "Deploy on Tuesday"]);
    sandbox.run_in("fork", &["remember", "Prices are in cents"]);
    sandbox.set_remote("fork", "me/shop");
    assert!(sandbox.notes_in("fork").is_empty());
    assert_eq!(sandbox.notes_in("shop").len(), 2);
}

#[test]
fn a_merge_and_a_split_can_each_be_undone() {
    let sandbox = with_shop();
    sandbox.repository("blog", Some(&url("acme/blog")));
    sandbox.clone_as("shop", "next", "acme/shop");
    for name in ["shop", "blog", "next"] {
        sandbox.run_in(name, &["remember", &format!("The {name} has a {name}.toml")]);
    }
    sandbox.run(&["ingest"]);
    let counts = || ["shop", "blog", "next"].map(|it| sandbox.notes_in(it).len());
    assert_eq!(counts(), [2, 1, 2]);

    sandbox.run(&["projects", "merge", "shop", "blog", "--yes"]);
    assert_eq!((counts(), sandbox.found_in("blog", "footer").len()), ([3, 3, 3], 1));
    sandbox.run(&["projects", "merge", "--undo"]);
    assert_eq!((counts(), sandbox.found_in("blog", "footer").len()), ([2, 1, 2], 0));
    assert_eq!(sandbox.found_in("shop", "footer"), ["claude-code:footer"]);

    sandbox.run(&["projects", "split", "next", "--yes"]);
    assert_eq!(counts(), [1, 1, 1]);
    assert_eq!(sandbox.checkout("next").1["reason"], "user");
    sandbox.run(&["projects", "split", "--undo"]);
    assert_eq!(counts(), [2, 1, 2]);
    assert!(sandbox.error(&["projects", "split", "--undo"]).contains("split"));
}

#[test]
fn a_deleted_worktree_joins_its_repository_on_each_kind_of_evidence() {
    for (path, branch, reason) in [
        ("conductor/workspaces/shop/lisbon", "fix-rounding", "layout-and-branch"),
        (".cursor/worktrees/shop/abc", "main", "layout"),
        (".codex/worktrees/a1b2/shop", "main", "layout"),
        ("elsewhere/tree", "fix-rounding", "branch"),
        ("listed", "main", "git-record"),
        ("committed", "main", "commit"),
    ] {
        let sandbox = with_shop();
        sandbox.git("shop", &["branch", "fix-rounding"]);
        sandbox.git("shop", &["worktree", "add", "-q", "--detach", "../listed"]);
        fs::remove_dir_all(sandbox.home.join("listed")).unwrap();
        let mut session = in_folder(&sandbox, path).on_branch(branch).answer("Rounded.");
        if reason == "commit" {
            let said = sandbox.git("shop", &["commit", "--allow-empty", "-m", "Round"]);
            session = session.call("Bash", json!({"command": "git commit -m Round"}), Ok(&said));
        }
        session.ingest(&sandbox);

        assert_eq!(sandbox.found_in("shop", "quokka"), ["claude-code:gone"], "{path}");
        let (project, checkout) = sandbox.checkout(path);
        assert_eq!((&*project, &checkout["reason"]), ("example.com/acme/shop", &json!(reason)));
    }
    let sandbox = with_shop();
    in_folder(&sandbox, "shop/.claude/worktrees/brave-otter").ingest(&sandbox);
    assert_eq!(sandbox.found_in("shop", "quokka"), ["claude-code:gone"]);
}

#[test]
fn on_thin_evidence_a_folder_stays_apart_and_the_merge_is_suggested() {
    let sandbox = with_shop();
    in_folder(&sandbox, "shop-hotfix").on_branch("main").answer("Done.").ingest(&sandbox);
    assert!(sandbox.found_in("shop", "quokka").is_empty());
    assert_eq!(sandbox.checkout("shop-hotfix").1["suggested"], "example.com/acme/shop");
    assert!(sandbox.run(&["projects"]).contains("projects merge"));
}

#[test]
fn a_purge_does_not_follow_a_guess_unless_it_is_told_to() {
    let sandbox = with_shop();
    in_folder(&sandbox, ".cursor/worktrees/shop/abc").ingest(&sandbox);
    let said = sandbox.run(&["purge", "--project", "example.com/acme/shop", "--yes"]);
    assert!(said.contains("--guessed") && sandbox.found("footer").is_empty(), "{said}");
    assert_eq!(sandbox.found("quokka"), ["claude-code:gone"]);
    sandbox.run(&["purge", "--project", "example.com/acme/shop", "--guessed", "--yes"]);
    assert!(sandbox.files_holding("quokka").is_empty());
}

#[test]
fn a_session_above_several_repositories_is_found_from_those_that_it_changed() {
    let sandbox = Sandbox::new();
    let [shop, blog] = ["work/shop", "work/blog"].map(|it| sandbox.repository(it, None));
    let edit = json!({"file_path": shop.join("pay.ts"), "old_string": "a", "new_string": "b"});
    in_folder(&sandbox, "work")
        .call("Read", json!({"file_path": blog.join("post.md")}), Ok("A post"))
        .call("Edit", edit, Ok("ok"))
        .ingest(&sandbox);
    assert_eq!(sandbox.found_in(&shop, "quokka"), ["claude-code:gone"]);
    assert!(sandbox.found_in(&blog, "quokka").is_empty());
}

#[test]
fn an_agent_in_a_submodule_gets_the_outer_rules_too() {
    let sandbox = with_shop();
    let library = sandbox.repository("library", None);
    let add = ["-c", "protocol.file.allow=always", "submodule", "add", library.to_str().unwrap()];
    sandbox.git("shop", &add);
    sandbox.run_in("shop", &["remember", "Always sign commits", "--kind", "convention"]);
    sandbox.run_in("shop/library", &["remember", "Never allocate", "--kind", "convention"]);
    let inner = sandbox.run_in("shop/library", &["context"]);
    assert!(inner.contains("sign commits") && inner.contains("Never allocate"), "{inner}");
    assert!(!sandbox.run_in("shop", &["context"]).contains("Never allocate"));
}

#[test]
fn a_windows_folder_is_one_project_however_it_is_spelled() {
    let sandbox = Sandbox::new();
    let spellings = [r"C:\work\shop", r"c:\work\shop", "/c:/work/shop", "/mnt/c/work/shop"];
    for (id, cwd) in spellings.into_iter().enumerate() {
        Transcript::new(&format!("s{id}"), Path::new(cwd), 1).prompt("Round it").write(&sandbox);
    }
    sandbox.run(&["ingest"]);
    let counts = sandbox.json(&["sql", "SELECT count(*), count(DISTINCT project) FROM sessions"]);
    assert_eq!(counts["rows"], json!([[4, 1]]));
}

#[test]
fn an_ssh_alias_is_its_real_host() {
    let sandbox = with_shop();
    sandbox.write(".ssh/config", "Host work\n  HostName example.com\n");
    sandbox.repository("over-ssh", Some("git@work:acme/shop.git"));
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.found_in("over-ssh", "footer"), ["claude-code:footer"]);
}
