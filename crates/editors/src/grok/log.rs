//! What is kept of `updates.jsonl`.
//!
//! It cannot be kept as it is. A command's output is also in it as a list of bytes, in which
//! redaction would see no secret, and all the output so far is repeated while the command runs.

use std::io::{BufRead, Read};
use std::path::Path;

use keepwell_model::limits;
use serde_json::Value;

use crate::support::json;
use crate::{Error, Result, open_log};

/// The log without reports of progress, with bytes as text, and with each record's kind as its `type`.
pub(super) fn kept(path: &Path) -> Result<String> {
    let (mut log, mut kept, mut line) = (open_log(path)?, String::new(), Vec::new());
    while log.by_ref().take(limits::RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        let text = String::from_utf8_lossy(&line);
        match json::parse::<Value>(&text) {
            Ok(record) if is_progress(&record["params"]["update"]) => {}
            Ok(record) => kept.extend([tidied(record).to_string().as_str(), "\n"]),
            // A damaged line is kept and counted, but not what of it redaction could not read.
            Err(_) if text.ends_with(['\n', '\r']) => {
                let readable = text.split("\"rawOutput\"").next().unwrap_or_default();
                kept.extend([readable.trim_end(), "\n"]);
            }
            Err(_) => {}
        }
        let bytes = kept.len().max(line.len());
        if bytes > limits::RECORD_BYTES {
            return Err(Error::Oversized { bytes: bytes as u64 });
        }
        line.clear();
    }
    Ok(kept)
}

fn is_progress(update: &Value) -> bool {
    update["sessionUpdate"] == "tool_call_update"
        && !matches!(json::string(&update["status"]), "completed" | "failed")
}

fn tidied(mut record: Value) -> Value {
    let Some(update) = record.pointer_mut("/params/update") else { return record };
    if let Some(output) = update.get_mut("rawOutput") {
        decode_bytes(output);
    }
    // Admission tells a tool's words from the user's by a `type`, and spares it in an excluded call.
    let kind = update["sessionUpdate"].clone();
    record["type"] = kind;
    record
}

/// Turns the lists of bytes within a tool's output into text.
fn decode_bytes(output: &mut Value) {
    for (name, value) in output.as_object_mut().into_iter().flatten() {
        if matches!(name.as_str(), "output" | "output_delta" | "stdout" | "stderr")
            && let Some(numbers) = value.as_array()
            && let Some(bytes) =
                numbers.iter().map(|it| it.as_u64()?.try_into().ok()).collect::<Option<Vec<u8>>>()
        {
            *value = String::from_utf8_lossy(&bytes).into();
        } else {
            decode_bytes(value);
        }
    }
}
