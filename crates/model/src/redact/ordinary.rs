//! What no rule of the user's should match.

/// Text such as any archive is full of. What would cut some of it is a mistake, not a secret.
pub(super) const ORDINARY: &str = concat!(
    r#"{"type":"assistant","uuid":"7d1c0b52-93ae-4f68-a2c4-5e8f6b03d917","parentUuid":null,"#,
    r#""sessionId":"s","session_id":"s","timestamp":"2026-03-01T09:30:00.000Z","cwd":"/","#,
    r#""gitBranch":"main","payload":{"type":"response_item","arguments":"function_call_output"},"#,
    r#""message":{"role":"user","model":"claude","content":[{"type":"tool_use_id","text":"system"},"#,
    r#"{"type":"tool_result","thinking":"","command":"","file_path":""}],"#,
    r#""usage":{"input_tokens":1024,"output_tokens":96}}}"#,
    "\nPlease fix the failing test, and tell me what was wrong with it. [REDACTED]\n",
    "import os; function main() { return password; }\n",
);
