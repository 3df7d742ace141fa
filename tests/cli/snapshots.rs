//! What each command prints, as text and with `--json`, kept in `tests/snapshots`.
//!
//! A script has a command line on each line. One that opens with `given` only prepares, and is not
//! recorded. `< FILE` gives it input, and `=> <name>` names the first id that it prints, for later
//! lines to use. `UPDATE_EXPECT=1` rewrites the snapshots.

mod terminal;

use expect_test::expect_file;

use self::terminal::Terminal;
use crate::sandbox::Sandbox;

/// The commands that have no snapshot, and why.
const EXEMPT: &[(&str, &str)] = &[
    ("serve", "it runs until it is stopped"),
    ("start", "it leaves a process running"),
    ("service", "it depends on the system's service manager"),
    ("update", "it needs a server of releases"),
];

fn check(name: &str, script: &str) {
    for (json, ending) in [(false, "txt"), (true, "json.txt")] {
        let path = format!("{}/tests/snapshots/{name}.{ending}", env!("CARGO_MANIFEST_DIR"));
        expect_file![path].assert_eq(&Terminal::new(json).play(script));
    }
}

macro_rules! snapshots {
    ($($name:ident: $script:literal)+) => {
        const SCRIPTS: &[&str] = &[$($script),+];
        $(#[test]
        fn $name() {
            check(stringify!($name), $script);
        })+
    };
}

#[test]
fn every_command_has_a_snapshot_or_a_reason() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["help", "--all"]);
    expect_file!["../snapshots/help.txt"]
        .assert_eq(&format!("{}\n{help}", sandbox.run(&["--help"])));
    let listed = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = listed.filter(|word| word.starts_with(char::is_alphabetic)).collect();
    let lines = || SCRIPTS.iter().flat_map(|script| script.lines());
    let is_recorded = |name| lines().any(|line| line.split_whitespace().next() == Some(name));
    let mut missing: Vec<_> = commands.into_iter().filter(|name| !is_recorded(*name)).collect();
    let mut exempt: Vec<_> = EXEMPT.iter().map(|(name, _)| *name).collect();
    missing.sort_unstable();
    exempt.sort_unstable();
    assert_eq!(missing, exempt, "the commands with no snapshot must be those in EXEMPT");
}

snapshots! {
    init: "
        init --dry-run --no-models
        init --yes --no-models
        uninstall --dry-run
        uninstall --yes
    "
    ingest: "
        discover
        ingest
        ingest
        stop
    "
    search: "
        given ingest
        given remember 'Every charge carries an idempotency key' => <rule>
        search idempotency key
        search charged --turns --explain
        search zeppelin
        search card --since someday
        demo stats
        demo purge
    "
    sessions: "
        given ingest
        sessions
        show claude-code:retry
        show 'claude-code:retry#2' --context 1
        show claude-code:missing
        blame cart.py
        blame cart.py:1
        blame --commit nothing
        resume claude-code:retry
        resume --in codex
        resume --in vim
        sessions --format tsv
        timeline
    "
    findings: "
        findings
        given ingest
        findings
        findings --kind correction
        findings --dismiss nothing
    "
    sql: "
        given ingest
        sql 'SELECT editor, count(*) AS sessions FROM sessions GROUP BY 1'
        sql 'SELECT tool, failed FROM tool_calls ORDER BY 1' --csv
        sql 'DELETE FROM sessions'
    "
    stats: "
        given ingest
        stats
        stats --by day
        stats --by branch
        stats --by window
        stats --session retry
        stats memory
        prices set house-model --input 1 --output 2
        prices house-model
        prices unset house-model
        prices merge prices.json
    "
    remember: "
        remember 'Use npm' --kind convention --key tooling => <tooling>
        remember 'Use pnpm, never npm' --kind convention --key tooling
        remember 'Too important' --importance 11
        memory list
        memory show <tooling>
        forget <tooling>
        forget nothing
    "
    memory: "
        given remember 'Deploys go out on Tuesday' => <deploys>
        memory edit <deploys> 'Deploys go out on Thursday'
        memory pin <deploys>
        memory unpin <deploys>
        memory audience <deploys> personal
        memory confirm <deploys>
        memory undo <deploys>
        memory history <deploys>
        memory feedback <deploys> not-useful
        given remember 'Releases are continuous' => <releases>
        memory replace <deploys> <releases>
        memory promote <releases>
        memory review --list
        memory publish <releases>
    "
    tidying: "
        given remember 'The staging database is reset every night'
        reflect
        prune
        prune --older-than 26w --apply
    "
    task: "
        task add 'Rotate the signing key' => <rotate>
        task update <rotate> --priority high
        task start <rotate>
        task list
        task done <rotate>
        task
    "
    graph: "
        graph add checkout --kind service --description 'Takes orders'
        graph link checkout depends-on payments
        graph
        graph show checkout
        graph relations
        graph unlink checkout depends-on payments
        graph forget checkout
    "
    projects: "
        given ingest
        projects list
        projects register --name store
        projects rename store market
        projects merge market nowhere --yes
        agents register reviewer --role 'Reads every pull request'
        agents rename reviewer critic
        given agents register tester
        agents merge tester critic --yes
        agents list
    "
    clients: "
        clients install claude-code --dry-run
        clients install claude-code --yes
        clients list
        clients remove claude-code --yes
        clients snippet
        clients install emacs
    "
    context: "
        given remember 'Use pnpm, never npm' --kind convention => <pnpm>
        context
        context --explain
        prompt
        statusline < start.json
        hook session-start --client claude-code < start.json
        mcp --profile nonsense
    "
    moving: "
        import memory.jsonl --dry-run
        import memory.jsonl --yes
        import missing.jsonl
        export --output export.jsonl
        vault ../notes
    "
    sync: "
        given ingest
        hosts rename laptop
        sync
        use ftp://example.com
        given remote migrate sqlite:../remote.db
        remote migrate sqlite:../remote.db
        use sqlite:../remote.db --all-projects --with-sessions --yes
        sync --archive
        hosts list
        whoami
        remote move --to sqlite:../other.db --yes
        remote key
        remote vector-index
        use --none
    "
    team: "
        given hosts rename laptop
        given use sqlite:../remote.db --all-projects --yes
        team init
        team members
        team invite ann --out ann.json
        team passwd ann --yes
        share ann --only since=2026-03-01
        share ann --totals
        team send .
        share --list
        share ann --revoke
        team remove ann --yes
        team join missing.json
    "
    keys: "
        keys create ci --read-only
        keys owner lead
        keys list
        keys revoke ci
    "
    upkeep: "
        given hosts rename laptop
        given ingest
        status
        doctor
        backup
        restore --yes
        redact --again --dry-run
    "
    purge: "
        given ingest
        purge claude-code:build --dry-run
        purge claude-code:build
        purge claude-code:build --yes
        exclude shop
        exclude --list
        exclude shop --remove
    "
    models: "
        models status
        models fetch --from missing
        models use off
        assist status
        assist configure --model judge
        assist evaluate 'We use npm' 'We use pnpm'
        assist enable
        assist disable
        capture status
        capture --backfill --dry-run
        capture enable claude
        capture disable
    "
    events: "
        given remember 'Use pnpm, never npm' => <pnpm>
        events
        webhooks add --command true --type task => <hook>
        webhooks list
        webhooks test <hook>
        webhooks retry <hook>
        webhooks remove <hook>
    "
    config: "
        config set timezone Europe/Paris
        config get timezone
        config unset timezone
        config set colour blue
        config path
        man ../man
        completions teletype
        serach
    "
}
