//! Replaying VS Code's log of patches into the object that it describes.

use keepwell_model::{SkipKind, Transcript};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::json;

/// No real path comes near this. It bounds how deeply a log can nest its values.
const LONGEST_PATH: usize = 64;

#[derive(Deserialize)]
struct Patch {
    kind: u64,
    #[serde(default, rename = "k")]
    path: Vec<Value>,
    #[serde(default, rename = "v")]
    value: Value,
    /// The length that a list is cut to before it is added to.
    #[serde(rename = "i")]
    keep: Option<usize>,
}

/// The object that a log leaves behind. A patch that does not fit is counted and passed over.
pub(super) fn replay(log: &str, out: &mut Transcript) -> Value {
    let mut state = Value::Null;
    json::lines(log, out, |patch: Patch, out| {
        if patch.kind > 3 {
            return out.skip(SkipKind::Unknown, format!("patch of kind {}", patch.kind));
        }
        let Some(target) = reach(&mut state, &patch.path) else {
            return out.skip(SkipKind::Malformed, "a patch of something that is not there");
        };
        *target = match patch.kind {
            0 | 1 => patch.value,
            2 => {
                let mut items = into_items(target.take());
                items.truncate(patch.keep.unwrap_or(usize::MAX));
                items.extend(into_items(patch.value));
                items.into()
            }
            _ => Value::Null,
        };
    });
    state
}

/// The place at the end of a path. Missing fields are made, and so is a list's next item.
fn reach<'a>(state: &'a mut Value, path: &[Value]) -> Option<&'a mut Value> {
    if path.len() > LONGEST_PATH {
        return None;
    }
    path.iter().try_fold(state, |value, step| {
        if value.is_null() {
            *value = if step.is_string() { Map::new().into() } else { Value::Array(Vec::new()) };
        }
        match value {
            Value::Object(fields) => Some(fields.entry(step.as_str()?).or_insert(Value::Null)),
            Value::Array(items) => {
                let index = usize::try_from(step.as_u64()?).ok()?;
                if index == items.len() {
                    items.push(Value::Null);
                }
                items.get_mut(index)
            }
            _ => None,
        }
    })
}

fn into_items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patches_set_cut_append_and_remove() {
        let log = r#"{"kind":0,"v":{"title":"a","draft":"b","list":[1,2,3]}}
            {"kind":1,"k":["title"],"v":"c"}
            {"kind":2,"k":["list"],"i":1,"v":[4,5]}
            {"kind":2,"k":["list"],"i":2}
            {"kind":2,"k":["new"],"v":[6]}
            {"kind":3,"k":["draft"]}
            {"kind":1,"k":["list",4000000000],"v":7}
            {"kind":9}"#;
        let mut out = Transcript::default();
        let state = replay(log, &mut out);
        assert_eq!(state, json!({"title": "c", "draft": null, "list": [1, 4], "new": [6]}));
        assert_eq!(
            out.skipped.iter().map(|skip| skip.line).collect::<Vec<_>>(),
            [Some(7), Some(8)]
        );
    }
}
