//! Damages every text that a test gives to a parser, to show that no parser panics on the result.
//!
//! Random text would stop at the first missing key. A test's own input, with one value changed,
//! reaches all that the test reaches.

use fastrand::Rng;
use keepwell_model::Transcript;
use serde_json::{Value, json};

use crate::Reader;

const TRIES: usize = 150;

/// Parses damaged copies of `text`, each from the state that `reader` is in.
pub(crate) fn survive(reader: &Reader, text: &str) {
    let (state, mut random) = (reader.state().unwrap(), Rng::with_seed(text.len() as u64));
    for _ in 0..TRIES.min(2_000_000 / (text.len() + 1)) {
        let damaged = damage(text, &mut random);
        let (mut reader, mut transcript) =
            (reader.format().reader(&state).unwrap(), Transcript::default());
        reader.parse(&damaged, &mut transcript);
        // A log goes on from what was saved.
        reader.format().reader(&reader.state().unwrap()).unwrap();
    }
}

fn damage(text: &str, random: &mut Rng) -> String {
    let mut lines: Vec<String> = match serde_json::from_str::<Value>(text) {
        Ok(_) => vec![text.into()],
        Err(_) => text.lines().map(Into::into).collect(),
    };
    let Some(at) = random.choice(0..lines.len()) else { return String::new() };
    match (random.u8(..10), serde_json::from_str(&lines[at])) {
        (0, _) => drop(lines.remove(at)),
        (1, _) => lines.insert(random.usize(..lines.len()), lines[at].clone()),
        (2, _) | (_, Err(_)) => lines[at] = cut(&lines[at], random),
        (_, Ok(mut record)) => {
            change(&mut record, random);
            lines[at] = record.to_string();
        }
    }
    lines.join("\n") + "\n"
}

/// Changes one value, at any depth.
fn change(value: &mut Value, random: &mut Rng) {
    let goes_on = random.u8(..8) > 0;
    let inner = match value {
        Value::Array(items) => random.choice(items.iter_mut()),
        Value::Object(fields) => random.choice(fields.values_mut()),
        Value::String(text) if goes_on && random.bool() => return *text = cut(text, random),
        _ => None,
    };
    match inner.filter(|_| goes_on) {
        Some(inner) => change(inner, random),
        None => {
            let odd = json!([
                null,
                true,
                -1,
                0,
                1e300,
                u64::MAX,
                i64::MAX,
                i64::MIN,
                "",
                "é\u{0}🙂",
                [],
                [null],
                {}
            ]);
            *value = random.choice(odd.as_array().unwrap()).unwrap().clone();
        }
    }
}

/// Puts a wide character in the place of some stretch of a text.
fn cut(text: &str, random: &mut Rng) -> String {
    let mut ends = [(); 2].map(|()| text.floor_char_boundary(random.usize(..=text.len())));
    ends.sort_unstable();
    format!("{}🙂{}", &text[..ends[0]], &text[ends[1]..])
}
