//! Comma-separated values, in which text stays text when a spreadsheet opens it.

use std::io::{self, Write};

use serde_json::Value;

use crate::text::printable;

/// Writes one row. Numbers are written as they are, and `null` as nothing.
pub fn row(
    out: &mut dyn Write,
    cells: impl IntoIterator<Item = impl Into<Value>>,
) -> io::Result<()> {
    let cells: Vec<_> = cells.into_iter().map(|value| cell(&value.into())).collect();
    match &cells[..] {
        // Readers pass over an empty line.
        [only] if only.is_empty() => writeln!(out, "\"\""),
        _ => writeln!(out, "{}", cells.join(",")),
    }
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::Bool(_) | Value::Number(_) => return value.to_string(),
        Value::String(text) => printable(text),
        Value::Array(_) | Value::Object(_) => value.to_string().into(),
    };
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if is_formula || text.starts_with('\t') { "'" } else { "" };
    // In some countries a spreadsheet parts cells at semicolons.
    if text.contains([',', ';', '"', '\n', '\t']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_quoted_and_never_a_formula() {
        for (value, written) in [
            (json!(-1.5), "-1.5"),
            (json!(null), ""),
            (json!("café"), "café"),
            (json!("say \"a,b\"\nthen"), "\"say \"\"a,b\"\"\nthen\""),
            (json!("=1+1"), "'=1+1"),
            (json!(" @SUM(A1)"), "' @SUM(A1)"),
            (json!("\r\x1b[0m-2"), "'-2"),
            (json!("a;=1"), "\"a;=1\""),
        ] {
            assert_eq!(cell(&value), written);
        }
    }
}
