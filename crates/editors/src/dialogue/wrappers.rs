//! What launchers and editors put around a prompt, or send in the place of one.
//!
//! A launcher can drive any editor, so these hold for all. Only the two ends of a prompt are
//! looked at: a tag in the middle is one that the user quotes.

/// The elements that a program wrote, besides any whose name has one of [`ENDINGS`].
const TAGS: &[&str] = &[
    "codex_internal_context",
    "environment_context",
    "goal_context",
    "hook_context",
    "hook_prompt",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "internal_goal_context",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "system-instruction",
    "system_instruction",
    "teammate-message",
    "turn_aborted",
];

/// How the names of notices end, as in `task-notification` and `system_reminder`.
const ENDINGS: &[&str] = &["-notification", "_notification", "-reminder", "_reminder"];

/// How the line begins that follows a task's notification.
const POINTERS: &[&str] =
    &["Read the output file to retrieve the result:", "Full transcript available at:"];

/// How the line begins that stands before an approved plan, in Claude Code and in Codex.
const PLAN_PREAMBLES: &[&str] =
    &["Implement the following plan:", "A previous agent produced the plan below to accomplish"];

/// How the lines begin that Claude Code puts after an approved plan.
const PLAN_POSTSCRIPTS: &[&str] = &[
    "If you need specific details from before exiting plan mode",
    "If this plan can be broken down into multiple independent tasks",
];

/// What Codex's IDE extension writes between its context and the prompt.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// What the user typed of a prompt: empty if a program sent all of it.
///
/// Launchers' instructions, reminders, notifications, the text around an approved plan and what
/// Keepwell itself added are left out. The plan stays, as what the user asked for.
///
/// ```
/// use keepwell_editors::typed_text;
///
/// assert_eq!(typed_text("<system_instruction>Be brief.</system_instruction>\nFix it"), "Fix it");
/// assert_eq!(typed_text("<task-notification>Done</task-notification>"), "");
/// ```
pub fn typed_text(prompt: &str) -> String {
    split(prompt).map_or_else(|| prompt.trim().to_owned(), |(typed, _)| typed)
}

/// What the user typed and what a program added, if it added anything.
pub(super) fn split(prompt: &str) -> Option<(String, String)> {
    let (mut rest, mut added) = (prompt.trim(), Vec::new());
    while let Some(length) = leading(rest, !added.is_empty()) {
        added.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    let before = added.len();
    while let Some(start) = trailing(rest) {
        added.push(&rest[start..]);
        rest = rest[..start].trim_end();
    }
    added[before..].reverse();
    let typed = match after_plan_preamble(rest) {
        Some((preamble, plan)) => {
            let (postscripts, plan): (Vec<_>, Vec<_>) =
                plan.lines().partition(|line| begins(line, PLAN_POSTSCRIPTS));
            added.push(preamble);
            added.extend(postscripts);
            plan.join("\n")
        }
        None if added.is_empty() => return None,
        None => rest.to_owned(),
    };
    Some((typed.trim().to_owned(), added.join("\n")))
}

fn begins(text: &str, openings: &[&str]) -> bool {
    openings.iter().any(|opening| text.starts_with(opening))
}

fn is_wrapper(name: &str) -> bool {
    TAGS.contains(&name)
        || name.starts_with("keepwell")
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The length of what a program wrote at the start of `text`.
fn leading(text: &str, after_wrapper: bool) -> Option<usize> {
    if after_wrapper && begins(text, POINTERS) {
        return text.lines().next().map(str::len);
    }
    // Some versions of Claude Code announce a background task as bare JSON.
    if text.starts_with(r#"{"task_id":"#) && text.ends_with('}') && text.contains(r#""task_type":"#)
    {
        return Some(text.len());
    }
    if begins(text, &["# Context from my IDE", "# Files mentioned by the user"]) {
        return Some(text.find(REQUEST_HEADING)? + REQUEST_HEADING.len());
    }
    let (name, _) = text.strip_prefix('<')?.split_once(['>', ' ', '\n'])?;
    let close = is_wrapper(name).then(|| format!("</{name}>"))?;
    Some(text.find(&close)? + close.len())
}

/// Where the wrapper begins that stands on lines of its own at the end of `text`.
fn trailing(text: &str) -> Option<usize> {
    let (_, name) = text.strip_suffix('>')?.rsplit_once("</")?;
    let open = is_wrapper(name).then(|| format!("\n<{name}"))?;
    let ends_name = |at: &usize| text[at + open.len()..].starts_with(['>', ' ', '\n']);
    let start = text.rmatch_indices(&open).map(|(at, _)| at).find(ends_name)? + 1;
    (leading(&text[start..], false)? == text.len() - start).then_some(start)
}

/// A plan's preamble and the rest. Words that go on in the same line are the user's own.
fn after_plan_preamble(text: &str) -> Option<(&str, &str)> {
    let (line, plan) = text.split_once('\n')?;
    let line = line.trim_end();
    let is_preamble = |opening: &&str| {
        line.strip_prefix(opening).is_some_and(|more| more.is_empty() || !opening.ends_with(':'))
    };
    PLAN_PREAMBLES.iter().any(is_preamble).then_some((line, plan))
}
