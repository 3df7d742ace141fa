//! Each way in which a client records Keepwell's text. "quokka" is the word that must not stay.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::OwnText;

const BRIEFING: &str = "<keepwell-briefing>\nMemory of shop.\n- [3f2a91c07e fact, user, 2026-03-01] The \"quokka\" is at C:\\\n  5551234567 quokka\n- [codex:ab-1#4, undated] quokka\n</keepwell-briefing>";
const SAVED: &str = "Saved 3f2a91c07e the quokka\n";

/// What is kept of some records, whether they come together or one by one.
#[track_caller]
fn kept(records: &[Value]) -> String {
    let lines: Vec<_> = records.iter().map(|it| format!("{it}\n")).collect();
    let whole = OwnText::default().source(&lines.concat(), true).unwrap_or_else(|| lines.concat());
    let mut own = OwnText::default();
    let apart: String = lines.iter().map(|it| own.source(it, true).unwrap_or(it.clone())).collect();
    assert_eq!(whole, apart);
    assert_eq!(OwnText::default().source(&whole, true), None, "{whole}");
    whole.lines().for_each(|line| drop(serde_json::from_str::<Value>(line).unwrap()));
    whole
}

#[track_caller]
fn assert_referenced(records: &[Value]) -> String {
    let kept = kept(records);
    assert!(!kept.contains("quokka") && kept.contains("3f2a91c07e"), "{kept}");
    kept
}

fn bash(command: &str, output: &str) -> [Value; 2] {
    let call =
        json!({"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": command}});
    let result = json!({"type": "tool_result", "tool_use_id": "t1", "content": output});
    [
        json!({"message": {"content": [{"type": "text", "text": "I will."}, call]}}),
        json!({"message": {"content": [result]}, "toolUseResult": {"stdout": output}}),
    ]
}

#[test]
fn a_wrapper_keeps_only_its_sources_however_it_is_escaped_or_cut() {
    let cut = &BRIEFING[..BRIEFING.len() - 24];
    let nested = |text: &str| json!({ "context": text }).to_string();
    for text in [
        BRIEFING.to_owned(),
        nested(BRIEFING),
        nested(&nested(BRIEFING)),
        nested(BRIEFING).replace('<', "\\u003c").replace('>', "\\u003e"),
        BRIEFING.replace('<', "&lt;").replace('>', "&gt;"),
        nested(cut),
        format!("{cut}\n</persisted-output>"),
    ] {
        let kept = assert_referenced(&[json!({"a": text, "b": "wombat"}), json!({"c": BRIEFING})]);
        assert_eq!(kept.matches("[see keepwell: 3f2a91c07e codex:ab-1#4]").count(), 2, "{kept}");
        assert!(kept.contains("wombat"));
    }
}

#[test]
fn a_save_through_mcp_keeps_no_words_in_any_client() {
    let (input, said) =
        (json!({"text": "quokka", "kind": "fact"}), "Keepwell created fact 3f2a91c07e: quokka");
    let content = json!({"content": [{"type": "text", "text": said}]});
    let code = "text(await tools.mcp__keepwell__remember({\"text\": \"quokka\", key: 'quokka'}))";
    let response = json!({"functionResponse": {"id": "c", "response": {"output": said}}});
    for records in [
        vec![
            json!({"id": "c", "name": "mcp__plugin_keepwell_keepwell__remember", "input": input}),
            json!({"message": {"tool_use_id": "c", "content": said}, "toolUseResult": content["content"]}),
        ],
        vec![
            json!({"call_id": "c", "name": "remember", "namespace": "mcp__keepwell", "arguments": input.to_string()}),
            json!({"call_id": "c", "output": said}),
        ],
        vec![
            json!({"call_id": "c", "name": "exec", "input": code}),
            json!({"item": {"id": "x", "server": "keepwell", "tool": "remember", "arguments": input, "result": content}}),
            json!({"call_id": "c", "output": [{"text": "Script completed\n"}, {"text": content.to_string()}]}),
        ],
        vec![
            json!({"toolCalls": [{"id": "c", "name": "mcp_keepwell_remember", "args": input, "resultDisplay": said}]}),
            json!({"content": [response]}),
        ],
        vec![
            json!({"tool": "keepwell_task", "callID": "c", "state": {"input": input, "output": said}}),
        ],
        vec![json!({"messages": [
            {"tool_calls": [{"id": "c", "function": {"name": "keepwell-remember", "arguments": input.to_string()}}]},
            {"role": "tool", "tool_call_id": "c", "content": said},
        ]})],
    ] {
        assert_referenced(&records);
    }
}

#[test]
fn a_save_from_a_shell_keeps_no_words_however_they_are_passed() {
    for command in [
        "keepwell remember 'the quokka' --kind fact --key=quokka 2>&1",
        "cd shop && A=1 /usr/bin/keepwell --home /h remember the quokka --rationale \"a \\\"quokka\\\"\"",
        "echo quokka | keepwell remember -",
        "keepwell remember - <<'EOF'\nit's a quokka\nEOF",
        "cat <<EOF | keepwell task add -\nquokka\nEOF\n",
        "keepwell remember \"$(cat <<'EOF'\na \" (quokka\nEOF\n)\"",
        "note='a quokka'; id=$(keepwell memory edit 3f2a91c07e \"$note\")",
        "bash -lc \"keepwell remember 'a quokka'\"",
        "keepwell remember - <<< quokka",
    ] {
        assert!(assert_referenced(&bash(command, SAVED)).contains("I will."));
    }
    assert_referenced(&[
        json!({"call_id": "c", "arguments": json!({"command": ["keepwell", "remember", "quokka"]}).to_string()}),
        json!({"item": {"command": ["bash", "-lc", "keepwell remember quokka"], "aggregated_output": SAVED}}),
        json!({"call_id": "d", "input": "await tools.exec_command({cmd: \"keepwell remember 'quokka'\"})"}),
        json!({"call_id": "d", "output": json!({"exit_code": 0, "output": SAVED}).to_string()}),
        json!({"content": "<bash-input>keepwell remember quokka</bash-input>"}),
        json!({"content": format!("<bash-stdout>{SAVED}</bash-stdout><bash-stderr></bash-stderr>")}),
    ]);
}

#[test]
fn other_programs_keep_their_part_of_a_command_and_its_output() {
    let output = format!("3 passed\n{SAVED}3f2a91c07e  today\n    quokka\n\n0123456789 a commit\n");
    let kept = assert_referenced(&bash(
        "npm test; keepwell remember quokka && keepwell search x; git log",
        &output,
    ));
    for words in ["npm test; keepwell remember '[see keepwell]' &&", "3 passed", "a commit"] {
        assert!(kept.contains(words), "{words}: {kept}");
    }
}

#[test]
fn what_only_mentions_keepwell_stays_to_the_byte() {
    let reused = json!({"id": "t1", "name": "Bash", "input": {"command": "ls"}});
    for records in [
        bash("grep -r 'keepwell remember' docs", SAVED).to_vec(),
        bash("cat > a.sh <<EOF\nkeepwell remember quokka\nEOF", SAVED).to_vec(),
        bash("keepwell doctor && keepwell remember --help", "quokka").to_vec(),
        bash("cat quote.rs", "<keepwell-x>\nsome code\n</keepwell-x> and <keepwell-rows>").to_vec(),
        vec![json!({"name": "mcp__other__remember", "input": {"text": "keepwell is good"}})],
        vec![
            json!({"name": "keepwell_remember", "description": "Saves it", "parameters": {"type": "object"}}),
        ],
    ] {
        assert_eq!(kept(&records), records.iter().map(|it| format!("{it}\n")).collect::<String>());
    }
    let [call, result] = bash("keepwell search x", "a quokka");
    assert!(kept(&[call, reused, result]).contains("a quokka"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_stays_valid_json(
        text in "(keepwell remember |<keepwell-rows>\n|\n</keepwell-rows>|tools\\.x\\(|<<E|\\$\\(|\"?-+é=|A=|\\$A|[ \n'\"`\\\\|;&()#]|\\PC){0,24}",
    ) {
        let nested = json!({"command": text}).to_string();
        let line = json!({"a": {"command": text, "stdout": text}, "input": text, "b": {"args": nested}});
        if let Some(kept) = OwnText::default().source(&line.to_string(), true) {
            prop_assert!(serde_json::from_str::<Value>(&kept).is_ok(), "{kept}");
        }
    }
}

#[test]
fn a_list_of_commands_is_read_as_one_script() {
    let command = "keepwell remember 'the quokka'";
    let input = json!({"commands": ["cd shop", command]});
    let output = json!([{"query": command, "result": SAVED, "success": true}]);
    let kept = assert_referenced(&[
        json!({"type": "tool_use", "id": "t1", "name": "run_commands", "input": input}),
        json!({"type": "tool_result", "tool_use_id": "t1", "content": output}),
    ]);
    assert!(kept.contains("cd shop"), "{kept}");
}
