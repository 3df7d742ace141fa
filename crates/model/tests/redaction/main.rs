//! Made-up secrets as people paste them, and text that only looks like one. All model-labelled.
//!
//! A case is one line. `«…»` is around what must go and `⏎` is a line break. Tokens are put
//! together at run time, so that no scanner takes these files for a leak: `§20;` is twenty random
//! letters and digits, `§h20;` hexadecimal ones, `§u20;` capitals and digits, and `§;` nothing.

use keepwell_model::Redactor;
use serde_json::json;

fn cases(file: &str) -> Vec<String> {
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with("## "));
    lines.map(|line| with_noise(line).replace('⏎', "\n")).collect()
}

fn with_noise(line: &str) -> String {
    let mut parts = line.split('§');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (order, rest) = part.split_once(';').unwrap();
        let alphabet: &[u8] = match order.as_bytes() {
            [b'h', ..] => b"0123456789abcdef",
            [b'u', ..] => b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
            _ => b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789",
        };
        for _ in 0..order.trim_start_matches(['h', 'u']).parse().unwrap_or(0) {
            let random = xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as usize;
            text.push(char::from(alphabet[random % alphabet.len()]));
        }
        text += rest;
    }
    text
}

/// `text` as the string of a record, `depth` times over, and with only ASCII if `escaped`.
fn record(text: &str, depth: usize, escaped: bool) -> String {
    let json = (0..depth).fold(text.to_owned(), |inner, _| json!({ "text": inner }).to_string());
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    if escaped { json.encode_utf16().map(spell).collect() } else { json }
}

/// The case redacted as plain text, once JSON of any depth has been seen to agree.
fn redacted(case: &str) -> String {
    let (redactor, text) = (Redactor::default(), case.replace(['«', '»'], ""));
    let result = redactor.text(&text).into_owned();
    assert_eq!(redactor.text(&result), result);
    for (depth, escaped) in [(1, false), (1, true), (2, false), (2, true)] {
        assert_eq!(redactor.json(&record(&text, depth, escaped)), record(&result, depth, escaped));
    }
    result
}

/// The results that differ from their case with a mark for each secret.
fn inexact(file: &str) -> Vec<String> {
    let expected = |case: &str| {
        let parts = case.split(['«', '»']).zip([true, false].into_iter().cycle());
        parts.map(|(part, stays)| if stays { part } else { Redactor::MARK }).collect::<String>()
    };
    let wrong = |case: &String| Some(redacted(case)).filter(|result| *result != expected(case));
    cases(file).iter().filter_map(wrong).collect()
}

#[test]
fn secrets_go_and_their_surroundings_stay() {
    let wrong = inexact(include_str!("secrets.txt"));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn harmless_text_stays() {
    let wrong = inexact(include_str!("harmless.txt"));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The cases that no rule covers yet; docs/redaction.md has them among its limits.
const MAX_KEPT: usize = 3;

/// A secret is removed if no four characters in a row are left of it.
#[test]
fn nearly_all_held_out_secrets_are_removed() {
    let cases = [include_str!("held_out.txt"), include_str!("held_out_2.txt")].map(cases).concat();
    let is_kept = |case: &&String| {
        let [before, secret, after] = case.split(['«', '»']).collect::<Vec<_>>()[..] else {
            panic!("not one secret: {case}");
        };
        let result = redacted(case);
        let mut pieces = secret.as_bytes().windows(4).filter_map(|it| str::from_utf8(it).ok());
        pieces.any(|it| result.contains(it) && !before.contains(it) && !after.contains(it))
    };
    let kept: Vec<_> = cases.iter().filter(is_kept).collect();
    assert!(kept.len() <= MAX_KEPT, "{} of {}: {kept:#?}", kept.len(), cases.len());
}
