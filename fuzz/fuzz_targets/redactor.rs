//! Redaction never panics, and JSON stays JSON.
#![no_main]

use std::sync::LazyLock;

use keepwell_model::Redactor;
use serde_json::Value;

static REDACTORS: LazyLock<[Redactor; 2]> =
    LazyLock::new(|| [&[][..], &["acme-[0-9]+".into()]].map(|own| Redactor::new(own).unwrap()));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let quoted = Value::from(text).to_string();
    for redactor in &*REDACTORS {
        redactor.text(text);
        redactor.text_in_session(text, &mut Default::default());
        for json in [text, &quoted] {
            let redacted = redactor.json(json);
            if !json.contains('\n') && serde_json::from_str::<Value>(json).is_ok() {
                serde_json::from_str::<Value>(&redacted).expect("it is still JSON");
            }
        }
    }
});
