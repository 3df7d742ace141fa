//! The dashboard's forms and downloads, over plain HTTP.

use serde_json::{Value, json};

use crate::memory::Shop;
use crate::served::{Client, Served};
use crate::transcript::Transcript;

struct Dashboard {
    client: Client,
    _server: Served,
    shop: Shop,
}

impl Dashboard {
    fn new() -> Self {
        let shop = Shop::new();
        let key = shop.0.key(&["test"]);
        let server = shop.0.serve();
        Self { client: server.client(&key), _server: server, shop }
    }

    /// Sends the form of a decision for the team. `fields` are encoded, and go before the defaults.
    fn post(&self, path: &str, fields: &str) -> (u16, String) {
        let usual = "kind=decision&project=shop&audience=team&importance=5&standing=active";
        let kind = [("content-type", "application/x-www-form-urlencoded")];
        self.client.send(&format!("POST {path}"), &kind, &format!("{fields}&{usual}"))
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let (status, page) = self.client.send(&format!("GET {path}"), &[], "");
        assert_eq!(status, 200, "{page}");
        page
    }

    fn stored(&self, id: &str) -> Value {
        self.shop.json(&["show", id])
    }
}

/// What the input `name` of a page holds.
fn input<'a>(page: &'a str, name: &str) -> Option<&'a str> {
    page.split_once(&format!("name=\"{name}\" value=\""))?.1.split('"').next()
}

#[test]
fn a_save_for_more_people_carries_over_nothing_that_it_did_not_give() {
    let it = Dashboard::new();
    let private = |text, key| {
        let hidden = ["--rationale", "hush why", "--tag", "hush", "--entity", "hush"];
        it.shop.save(&[&[text, "--key", key, "--audience", "local"][..], &hidden].concat())
    };
    let by_key = private("The vendor is Acme", "vendor");
    assert_eq!(it.post("/memories/new", "text=The+vendor+is+Gamma&key=vendor").0, 303);
    let by_words = private("Invoices go out monthly", "invoices");
    assert_eq!(it.post("/memories/new", "text=Invoices+go+out+monthly").0, 303);
    let old = private("Queue with Kafka", "hush");
    let successor = it.shop.save(&["Queue with NATS", "--replaces", &old, "--audience", "team"]);
    for id in [&by_key, &by_words, &successor] {
        let mut memory = it.stored(id);
        assert_eq!(memory["audience"], "team");
        let parts = ["decision", "tags", "entity", "key"].map(|name| memory[name].take());
        assert!(!json!(parts).to_string().contains("hush"), "{parts:?}");
    }

    let kept = private("Logs stay a week", "logs");
    it.post("/memories/new", "text=Logs+stay+a+month&key=logs&audience=local");
    assert_eq!(it.stored(&kept)["decision"]["rationale"], "hush why");
}

#[test]
fn a_stale_tab_is_not_saved_over_the_successor() {
    let it = Dashboard::new();
    let old = it.shop.save(&["Keep orders in Postgres", "--rationale", "joins", "--key", "db"]);
    let [edit, supersede] = ["edit", "supersede"].map(|form| format!("/memories/{old}/{form}"));
    let opened = it.page(&supersede);
    let sent = format!("revision={}&key=db&rationale=small", input(&opened, "revision").unwrap());
    assert_eq!(it.post(&supersede, &format!("{sent}&text=Keep+orders+in+SQLite")).0, 303);
    assert_eq!(it.stored(&old)["decision"]["status"], "superseded");
    for form in [&supersede, &edit] {
        let (status, page) = it.post(form, &format!("{sent}&text=Keep+orders+in+DuckDB"));
        assert_eq!((status, input(&page, "key")), (400, None), "{page}");
        assert!(page.contains("Save as a new memory") && page.contains("DuckDB"), "{page}");
    }
}

#[test]
fn a_decision_that_was_narrowed_meanwhile_is_not_superseded_unseen() {
    let it = Dashboard::new();
    let old = it.shop.save(&["Queue with Kafka", "--rationale", "known", "--key", "queue"]);
    let form = format!("/memories/{old}/supersede");
    let send = |page: &str| {
        let revision = input(page, "revision").unwrap();
        it.post(&form, &format!("revision={revision}&key=queue&text=Use+NATS&rationale=light"))
    };
    let opened = it.page(&form);
    it.shop.run(&["memory", "audience", &old, "local"]);
    let (status, page) = send(&opened);
    assert_eq!((status, &it.stored(&old)["decision"]["status"]), (400, &json!("active")));
    for part in ["from team to local", "value=\"local\" required checked", ">Use NATS<"] {
        assert!(page.contains(part), "{part}: {page}");
    }

    // Warned, the user chooses the team all the same, and the key that the form showed goes along.
    assert_eq!(send(&page).0, 303);
    let successor = it.stored(it.stored(&old)["replaced_by"].as_str().unwrap());
    assert_eq!([&successor["audience"], &successor["key"]], ["team", "queue"]);
}

#[test]
fn a_decision_is_not_superseded_by_its_own_words() {
    let it = Dashboard::new();
    let old = it.shop.save(&["Keep logs thirty days", "--rationale", "cost"]);
    let form = format!("/memories/{old}/supersede");
    let revision = input(&it.page(&form), "revision").unwrap().to_owned();
    let (status, page) =
        it.post(&form, &format!("revision={revision}&text=Keep+logs+thirty+days&rationale=audits"));
    assert_eq!(status, 400);
    for part in ["says that already", ">audits<", "/edit\">edit it<"] {
        assert!(page.contains(part), "{part}: {page}");
    }
    let again = json!({"text": "Keep logs thirty days", "rationale": "audits", "replaces": old});
    assert!(it.client.fails("POST /v1/memories", &again.to_string(), 400).contains("already"));
    assert_eq!(it.stored(&old)["decision"]["rationale"], "cost");
}

#[test]
fn a_query_and_the_sessions_download_as_csv_with_their_filters() {
    let it = Dashboard::new();
    let sandbox = &it.shop.0;
    for (id, day) in [("early", 1), ("late", 9)] {
        let session = Transcript::new(id, &sandbox.home.join("shop"), day);
        session.prompt(&format!("The {id} bird")).answer("Done.").ingest(sandbox);
    }
    let download = |path: &str| {
        let page = it.page(path);
        let before = page.split_once("\" download").unwrap().0;
        it.page(&before.rsplit_once('"').unwrap().1.replace("&amp;", "&"))
    };
    let query = "/sql?q=SELECT+count(*)+AS+n,+'%3D1,2'+AS+Said+FROM+sessions";
    assert_eq!(download(query), "n,Said\n2,\"'=1,2\"\n");
    let file = download("/sessions?since=2026-03-05");
    assert!(file.contains("late bird") && !file.contains("early"), "{file}");
}
