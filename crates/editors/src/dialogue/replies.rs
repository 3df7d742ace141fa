//! The user's words inside tool results: answers to questions, and reasons for refusing.
//!
//! Any file or web page can end up in a result, and must not pass for the user. So an answer counts
//! only from a tool that asks, and a reason only where it opens the result of a call that failed.

use keepwell_model::Message;
use serde_json::Value;

/// The tools that put questions to the user.
const ASKING: &[&str] = &[
    "AskQuestion",
    "AskUserQuestion",
    "ask_question",
    "ask_questions",
    "ask_user",
    "ask_user_question",
    "copilot_askQuestions",
    "question",
    "request_user_input",
    "vscode_askQuestions",
];

/// The tools that submit a plan, and do not fail when it is turned down.
const PLANNING: &[&str] = &["exit_plan_mode"];

/// How a refusal opens, and what stands before its reason: in Claude Code, opencode, Copilot and Kimi.
const REFUSALS: &[(&str, &str)] = &[
    ("The user doesn't want to proceed with this tool use.", "the user said:"),
    ("Permission for this tool use was denied.", "The user said:"),
    ("The user rejected permission to use this specific tool call", "the following feedback:"),
    ("The user rejected this tool call.", "User feedback:"),
    ("Tool \"", "\" was not run because the user rejected the approval request. Reason:"),
];

/// How Gemini CLI reports that a plan was turned down.
const PLAN_REFUSAL: &str = "Plan rejected. User feedback:";

/// How the text begins that an editor adds after a reason.
const AFTER_REASON: &[&str] =
    &["\n\nNote: The user's next message", "\n\nThe plan is stored at:", "<system-reminder>"];

/// What Claude Code puts in the place of a reason when the user would rather talk.
const NO_REASON: &str = "The user wants to clarify these questions";

/// What stands before answers that are listed as `"question"="answer"`.
const PAIRS: &[&str] = &["User has answered your questions:", "Your questions have been answered:"];

/// Whether this call waits for the user to answer or to judge a plan.
pub(super) fn asks_user(call: &Message) -> bool {
    call.tool_name().is_some_and(|name| ASKING.contains(&name) || PLANNING.contains(&name))
}

/// The questions of such a call, one on each line.
pub(super) fn questions(call: &Message) -> String {
    let arguments = call.arguments().unwrap_or_default();
    let asked = arguments["questions"].as_array().into_iter().flatten().chain([&arguments]);
    asked
        .filter_map(|it| it.get("question").unwrap_or(&it["prompt"]).as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

/// The reason that the user gave for refusing a call.
pub(super) fn reason(result: &Message) -> Option<&str> {
    result.tool.as_ref().filter(|tool| tool.failed)?;
    let text = result.text.strip_prefix("Error: ").unwrap_or(&result.text);
    let (_, reason) = REFUSALS
        .iter()
        .find_map(|(opening, before)| text.strip_prefix(opening)?.split_once(before))?;
    Some(up_to(reason, AFTER_REASON)).filter(|reason| !reason.starts_with(NO_REASON))
}

/// What the user answered to a call that [`asks_user`], one answer on each line.
pub(super) fn answers(result: &str) -> String {
    let after = |openings: &[&str]| openings.iter().find_map(|it| result.strip_prefix(it));
    if let Some(pairs) = after(PAIRS) {
        paired(up_to(pairs, &[". You can now continue with", "<system-reminder>"])).join("\n")
    } else if let Some(lines) = after(&["User has provided the following answers:"]) {
        let answer = |line| str::split_once(line, "**: ").map_or(line, |(_, answer)| answer);
        lines.trim().lines().map(answer).collect::<Vec<_>>().join("\n")
    } else if let Some(lines) = after(&["User questions responses:"]) {
        let answers = lines.split("\nQuestion ").filter_map(|it| Some(it.split_once(": ")?.1));
        let given = answers.filter(|answer| *answer != "No answer provided");
        let plain =
            |it: &str| it.trim_start_matches("Selected option(s) ").replacen("freeform: ", "", 1);
        given.map(plain).collect::<Vec<_>>().join("\n")
    } else if let Some(answer) = after(&["User responded:", "User selected:", PLAN_REFUSAL]) {
        up_to(answer, AFTER_REASON).to_owned()
    } else {
        let reply = serde_json::from_str::<Value>(result).unwrap_or_default();
        let named = reply["answers"].as_object().into_iter().flat_map(|all| all.values());
        let answers = named.chain(reply["answers"].as_array().into_iter().flatten());
        answers.map(chosen).filter(|answer| !answer.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// The answers and notes in `"question"="answer" user notes: note, "question"="answer"`.
///
/// Nothing in it is escaped. Where it is ambiguous an answer is cut short, so that no word of a
/// question is taken for the user's.
fn paired(pairs: &str) -> Vec<&str> {
    const NOTES: &str = "\" user notes: ";
    let (mut words, mut pieces) = (Vec::new(), pairs.split("\"=\"").skip(1).peekable());
    while let Some(piece) = pieces.next() {
        let is_last = pieces.peek().is_none();
        let own = if is_last { piece } else { up_to(piece, &["\", \""]) };
        let answer = up_to(own, &[NOTES, "\" selected preview:"]);
        let closed = is_last && answer.len() == own.trim().len();
        let answer =
            if closed { answer.rsplit_once('"').map_or(answer, |it| it.0) } else { answer };
        let note = own.split_once(&NOTES[1..]).map_or("", |(_, note)| note);
        let note = if is_last { note.trim() } else { up_to(note, &[", \""]) };
        words.extend([answer.trim(), note]);
    }
    words.retain(|word| !matches!(*word, "" | "Unanswered"));
    words.dedup();
    words
}

/// One answer in JSON: a string in Gemini CLI, a list in Codex, else choices and free text.
fn chosen(answer: &Value) -> String {
    let listed = ["answers", "selected", "selectedOptionIds"]
        .into_iter()
        .flat_map(|field| answer[field].as_array().into_iter().flatten());
    let words = listed
        .chain([answer, &answer["freeText"], &answer["freeformText"]])
        .filter_map(Value::as_str)
        .filter(|it| !it.is_empty());
    words.map(|it| it.strip_prefix("user_note: ").unwrap_or(it)).collect::<Vec<_>>().join(", ")
}

/// `text` before the first of `ends`.
fn up_to<'a>(text: &'a str, ends: &[&str]) -> &'a str {
    text[..ends.iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len())].trim()
}
