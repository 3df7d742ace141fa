//! Events, and the webhooks that they are sent to.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use keepwell_core::{Home, Keepwell, Machine};
use keepwell_providers::mock::{Mock, Reply};
use keepwell_providers::webhook::signature;
use serde_json::{Value, json};

use crate::history::{append, prompt, strings};
use crate::sandbox::Sandbox;

fn id(value: &Value) -> String {
    value["id"].as_str().unwrap().into()
}

fn types(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    strings(&sandbox.json(&[&["events"], args].concat())["results"], "type")
}

fn remember(sandbox: &Sandbox, text: &str) -> String {
    id(&sandbox.json(&["remember", text]))
}

fn texts(receiver: &Mock) -> Vec<Value> {
    receiver.requests().iter().map(|request| request.body["data"]["text"].clone()).collect()
}

/// Waits until the first webhook stands as `wanted` and the worker has ended, and gives it.
fn settled(sandbox: &Sandbox, wanted: impl Fn(&Value) -> bool) -> Value {
    let machine = Machine::at(&sandbox.home)
        .with_var("KEEPWELL_SYSTEM_CONFIG", sandbox.home.join("system.toml"));
    let (keepwell, began) = (Keepwell::open(Home::of(machine)).unwrap(), Instant::now());
    loop {
        let webhook = json!(keepwell.webhooks().list().unwrap()[0]);
        if wanted(&webhook) && !sandbox.is_working() {
            return webhook;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "{webhook}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn delivered(sandbox: &Sandbox) {
    settled(sandbox, |webhook| webhook["waiting"] == 0);
}

#[test]
fn every_change_is_an_event_and_the_log_is_read_in_stretches() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    let old = remember(&sandbox, "We use npm");
    let new = id(&sandbox.json(&["remember", "We use pnpm", "--replaces", &old]));
    sandbox.run(&["forget", &new]);
    let task = id(&sandbox.json(&["task", "add", "Upgrade Node"]));
    sandbox.run(&["task", "done", &task]);
    let transcript = sandbox.transcript("a", "");
    for text in ["one", "two", "three"] {
        append(&transcript, prompt(&shop, text));
        sandbox.run(&["ingest"]);
    }

    let all = types(&sandbox, &[]);
    assert_eq!(
        all.join(" "),
        "memory.created memory.replaced memory.created memory.forgotten \
         task.created task.completed session.created session.updated"
    );
    assert_eq!(types(&sandbox, &["-n", "2"]), all[6..]);
    assert_eq!(types(&sandbox, &["--project", "shop"]), all[6..]);
    assert_eq!(types(&sandbox, &["--type", "Task,memory.forgotten"]), all[3..6]);
    let position = sandbox.json(&["events", "--after", "0", "-n", "3"])["position"].to_string();
    assert_eq!(types(&sandbox, &["--after", &position]), all[3..]);
    assert!(sandbox.error(&["events", "--type", "memories"]).contains("memory.created"));

    sandbox.run_in("shop", &["exclude"]);
    assert_eq!(types(&sandbox, &[]), all[..6]);
}

#[test]
fn following_prints_each_event_as_it_happens() {
    let sandbox = Sandbox::new();
    remember(&sandbox, "Before");
    let mut follow = sandbox.command("", &["events", "--follow", "--json"]);
    let mut child = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let first = lines.next();
    remember(&sandbox, "After");
    let lines = [first, lines.next()];
    child.kill().unwrap();
    child.wait().unwrap();
    let text = |line: String| serde_json::from_str::<Value>(&line).unwrap()["data"]["text"].take();
    assert_eq!(lines.map(|line| text(line.unwrap().unwrap())), ["Before", "After"]);
}

#[test]
fn a_url_gets_signed_events_but_no_old_local_or_unwanted_ones() {
    let (sandbox, receiver) = (Sandbox::new(), Mock::answering([Reply::bytes("")]));
    remember(&sandbox, "Before the webhook");
    let url = format!("{}/hook/t0ken", receiver.url());
    let added = sandbox.json(&["webhooks", "add", &url, "--type", "memory"]);
    sandbox.run(&["remember", "Stays on this machine", "--audience", "local"]);
    sandbox.run(&["task", "add", "Not asked for"]);
    remember(&sandbox, "We use pnpm");
    delivered(&sandbox);
    assert_eq!(texts(&receiver), ["We use pnpm"]);

    let (request, secret) = (&receiver.requests()[0], added["secret"].as_str().unwrap());
    let header = |name| request.headers.iter().find_map(|line| line.strip_prefix(name)).unwrap();
    let seconds = header("webhook-timestamp: ").parse().unwrap();
    let expected = signature(secret, &id(&request.body), seconds, &request.body.to_string());
    assert_eq!(header("webhook-signature: "), expected.unwrap().to_lowercase());
    assert_eq!(header("webhook-id: "), id(&request.body));
    assert_eq!(sandbox.files_holding(secret), [sandbox.home.join(".keepwell/webhooks.json")]);
    let listed = sandbox.json(&["webhooks", "list"]).to_string();
    assert!(!listed.contains(secret) && !listed.contains("t0ken"), "{listed}");

    sandbox.run(&["webhooks", "test", &id(&added)[..4]]);
    assert_eq!(receiver.requests()[1].body["type"], "webhook.test");
    sandbox.run(&["webhooks", "remove", &id(&added)]);
    assert!(sandbox.run(&["webhooks"]).starts_with("No webhooks"));
    assert!(sandbox.files_holding(secret).is_empty());
}

#[test]
fn saves_end_while_the_receiver_hangs_and_a_failure_is_retried_in_order() {
    let (release, hold) = mpsc::channel();
    let receiver = Mock::new(move |_| Reply::bytes("").status(hold.recv().unwrap_or(200)));
    let sandbox = Sandbox::new();
    sandbox.run(&["webhooks", "add", receiver.url()]);
    remember(&sandbox, "First");
    remember(&sandbox, "Second");
    assert!(receiver.requests().is_empty());
    release.send(500).unwrap();
    drop(release);
    delivered(&sandbox);
    assert_eq!(texts(&receiver), ["First", "First", "Second"]);
    assert_eq!(receiver.requests()[0].body, receiver.requests()[1].body);
}

#[cfg(unix)]
#[test]
fn a_failing_command_keeps_its_events_unless_they_are_purged_or_skipped() {
    use keepwell_store::private::Lock;

    let sandbox = Sandbox::new();
    let command = "cat >> inbox/events || { cat >&2; exit 3; }";
    let webhook = id(&sandbox.json(&["webhooks", "add", "--command", command]));
    let kept = "Run $(touch ran); `touch ran`";
    let purged = remember(&sandbox, "The vault phrase is quokka");
    remember(&sandbox, "Skipped");
    remember(&sandbox, kept);
    assert_eq!(settled(&sandbox, |webhook| webhook["tries"].as_u64() >= Some(3))["waiting"], 3);
    let doctor = sandbox.run(&["doctor"]);
    assert!(doctor.contains("exit status: 3") && doctor.contains("webhooks retry"), "{doctor}");
    assert!(sandbox.error(&["webhooks", "test", &webhook]).contains("exit status: 3"));

    // Holding the worker's lock keeps a retry from falling between the steps below.
    let _worker = Lock::wait(&sandbox.home.join(".keepwell/worker.lock")).unwrap();
    sandbox.run(&["purge", &purged, "--yes"]);
    assert!(sandbox.files_holding("quokka").is_empty());
    let inbox = sandbox.write("inbox/events", "");
    sandbox.run(&["webhooks", "retry", &webhook, "--skip"]);
    let event: Value = serde_json::from_slice(&fs::read(inbox).unwrap()).unwrap();
    assert_eq!(event["data"]["text"], kept);
    assert!(!sandbox.home.join("ran").exists());
    assert!(!sandbox.run(&["doctor"]).contains("exit status"));
}

#[test]
fn bad_input_is_named_and_stops_no_save() {
    let sandbox = Sandbox::new();
    for url in ["localhost/hook", "ftp://localhost", "http://", "http://local host"] {
        assert!(sandbox.error(&["webhooks", "add", url]).contains("http:// or https://"), "{url}");
    }
    assert!(sandbox.error(&["webhooks", "add", "--command", " "]).contains("cannot be empty"));
    assert!(sandbox.error(&["webhooks", "remove", "abc"]).contains("no webhook"));

    let file = sandbox.write(".keepwell/webhooks.json", "[{");
    remember(&sandbox, "Saved all the same");
    assert!(sandbox.error(&["webhooks", "add", "--command", "cat"]).contains("webhooks.json"));
    assert_eq!(fs::read_to_string(file).unwrap(), "[{");
}
