//! Two changes to one note, made without knowledge of each other, as one.

use keepwell_model::Note;
use serde_json::{Map, Value, json};

/// The fields that follow from use, and that nobody sets. They never clash.
const BOOKKEEPING: [&str; 2] = ["repeats", "sketches"];

/// `theirs` with each field as in `mine`, where that differs from `base`.
///
/// It also says whether the two clash: whether they gave one field different values.
pub(crate) fn notes(base: &Note, mine: &Note, theirs: &Note) -> (Note, bool) {
    let mut clashes = false;
    let merged = values(&json!(base), &json!(mine), &json!(theirs), &mut clashes);
    let Ok(mut note) = serde_json::from_value::<Note>(merged) else { return (mine.clone(), true) };
    if base.tags != mine.tags {
        let is_removed = |tag: &String| base.tags.contains(tag) && !mine.tags.contains(tag);
        let is_added = |tag: &&String| !base.tags.contains(tag) && !theirs.tags.contains(tag);
        let kept = theirs.tags.iter().filter(|tag| !is_removed(tag));
        note.tags = kept.chain(mine.tags.iter().filter(is_added)).cloned().collect();
    }
    (note, clashes)
}

fn values(base: &Value, mine: &Value, theirs: &Value, clashes: &mut bool) -> Value {
    match (mine, theirs) {
        _ if mine == base || mine == theirs => theirs.clone(),
        _ if theirs == base => mine.clone(),
        (Value::Object(a), Value::Object(b)) => {
            let mut merged = Map::new();
            for name in a.keys().chain(b.keys()) {
                let mut clash = false;
                let value = values(&base[name], &mine[name], &theirs[name], &mut clash);
                *clashes |= clash && name != "tags" && !BOOKKEEPING.contains(&name.as_str());
                merged.extend((!value.is_null()).then(|| (name.clone(), value)));
            }
            merged.into()
        }
        _ => {
            *clashes = true;
            mine.clone()
        }
    }
}
