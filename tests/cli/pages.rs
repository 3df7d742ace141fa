//! The dashboard's forms and downloads, over plain HTTP.

use serde_json::{Value, json};

use crate::memory::Shop;
use crate::served::{Client, Served};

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

    fn stored(&self, id: &str) -> Value {
        self.shop.json(&["show", id])
    }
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
