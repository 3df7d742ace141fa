use keepwell_model::Kind;

use super::*;
use crate::Highlight;

impl Session {
    fn highlighted(mut self, words: &str, kind: Kind) -> Self {
        self.0.last_mut().unwrap().highlights.push(Highlight::new(words, kind));
        self
    }
}

#[test]
fn a_reason_that_was_given_on_the_way_joins_the_outcome_as_a_whole_sentence() {
    let finding = |words| {
        asked("Speed up the importer")
            .agent("I see. **Threads** would deadlock on the ledger's lock, so I batch.")
            .highlighted(words, Kind::DeadEnd)
            .edited("import.rs", "")
            .agent("Rows are written in batches.")
            .findings()
            .remove(0)
    };
    let sharpened = finding("**Threads** would  deadlock");
    let text = sharpened.body.describe(2_000);
    assert!(
        text.contains(
            "\nThe agent also said: Threads would deadlock on the ledger's lock, so I batch.\n"
        ),
        "{text}"
    );
    assert!(sharpened.keys.traits.is_decision);

    let invented = finding("Threads are forbidden by law");
    assert!(!invented.body.describe(2_000).contains("also said"));
    assert!(!invented.keys.traits.is_decision);
}

#[test]
fn what_was_turned_down_is_not_brought_back() {
    let session = asked("Pick a queue for the mailer")
        .agent("Kafka is the queue for the mailer.")
        .highlighted("Kafka is the queue", Kind::Decision)
        .user("No, not Kafka.")
        .agent("Then it is Redis.");
    assert_eq!(session.outcomes()[0].remarks, []);
}

#[test]
fn a_rule_needs_no_cue_once_a_model_has_read_it() {
    let rule = "Summat tallennetaan sentteinä kokonaislukuina.";
    let said = asked(&format!("Lisää alennuskenttä. {rule}"));
    assert_eq!(said.corrections(), []);
    assert_eq!(said.clone().highlighted(rule, Kind::Fact).corrections(), []);
    let [correction] = &said.highlighted(rule, Kind::Convention).corrections()[..] else {
        panic!()
    };
    assert_eq!((&*correction.said.text, correction.lasting), (rule, true));
}
