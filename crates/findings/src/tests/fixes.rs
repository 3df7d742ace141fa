use super::*;
use crate::Failure;

const HEAD: &str = "Exit code 1\nerror: script \"test\" exited with code 1\n";
const MISSING: &str = "Cannot find module 'left-pad' from src/format.ts";

fn broken() -> Session {
    asked("Run the tests").failed("bun run test", &format!("{HEAD}{MISSING}"))
}

fn failure(output: &str) -> Failure {
    Failure::of("bun run test", &format!("{HEAD}{output}")).unwrap()
}

#[test]
fn a_fix_is_known_by_its_telling_lines() {
    let session = broken()
        .ran("cat package.json", "")
        .ran("bun add left-pad", "")
        .ran("bun test 2>&1 | tail", "12 pass");
    let [fix] = &session.fixes()[..] else { panic!() };
    assert_eq!(
        fix.describe(),
        format!(
            "`bun run test` failed with: {MISSING}\nIt passed after the agent ran `bun add left-pad`."
        )
    );
    assert!(fix.cures(&failure("Cannot find module 'left-pad' from src/other.ts")));
    assert!(!fix.cures(&failure("Cannot find module 'zod' from src/format.ts")));
    assert!(!fix.cures(&failure("expect(basket.discount).toBe(30): received 31 in cart.test.ts")));
    assert_eq!(Failure::of("bun run test", HEAD), None);
}

#[test]
fn with_no_pass_there_is_no_fix() {
    let tried = || broken().ran("bun add left-pad", "");
    for session in [
        tried(),
        tried().ran("bun run lint", "ok"),
        tried().failed("bun run test", MISSING),
        tried().ran("bun run test | tail", "11 pass\n1 fail"),
        tried().refused("bun run test"),
        tried().ran("bun run test", &format!("{MISSING}\n12 pass")),
        broken().ran("git stash", "").ran("bun run test", "12 pass"),
        broken().ran("bun run test", "12 pass"),
    ] {
        assert_eq!(session.fixes(), []);
    }
}

#[test]
fn what_was_tried_in_vain_is_no_part_of_the_fix() {
    let session = broken().ran("bun install", "").failed("bun run test", MISSING);
    let fixes = session.ran("bun add left-pad", "").ran("bun run test", "").fixes();
    assert_eq!(Vec::from_iter(fixes.into_iter().map(|fix| fix.ran)), [["bun add left-pad"]]);
}

#[test]
fn results_belong_to_their_calls_in_whatever_order_they_come() {
    let session = broken()
        .ran("bun add left-pad", "")
        .call("Bash", &json!({"command": "bun run test"}), 3)
        .call("Bash", &json!({"command": "bun run lint"}), 1)
        .result("clean", false)
        .result(MISSING, true);
    assert_eq!(session.fixes(), []);
}

#[test]
fn a_command_that_is_polled_passes_only_when_it_ends() {
    let started = broken()
        .ran("bun add left-pad", "")
        .ran("bun run test", "Process running with session ID 7\n");
    assert_eq!(started.fixes(), []);
    let ended = started.call("write_stdin", &json!({"session_id": 7}), 1).result("12 pass", false);
    assert_eq!(ended.fixes().len(), 1);
}

#[test]
fn running_it_in_another_way_is_a_fix() {
    let session =
        asked("Test it").failed("go test ./...", "open /cache/go-build: operation not permitted");
    let fixes = session.ran("GOCACHE=/tmp/go go test ./...", "ok").fixes();
    assert_eq!(fixes[0].passed_as.as_deref(), Some("GOCACHE=/tmp/go go test ./..."));
}

#[test]
fn an_edit_fixes_a_failure_only_in_the_same_file() {
    let output = |file| format!("at src/{file}:3:1\n× Formatter would have printed other content");
    let session = asked("Lint").failed("biome check", &output("cart.ts")).edited("src/cart.ts", "");
    let fix = &session.ran("biome check", "").fixes()[0];
    assert!(fix.cures(&failure(&output("cart.ts"))) && !fix.cures(&failure(&output("pay.ts"))));
}

#[test]
fn errors_that_tests_log_are_not_the_failure() {
    let output =
        |test| format!("error: queue is at capacity\nerror: socket hung up\n(fail) {test} [3ms]");
    assert!(
        !failure(&output("cart > rounds totals"))
            .is_like(&failure(&output("login > locks out")), true)
    );
}
