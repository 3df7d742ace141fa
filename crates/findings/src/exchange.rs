//! A session as exchanges: a prompt, what the agent did about it, and what it answered.

use foldhash::HashMap;
use keepwell_model::path::relative_to;
use keepwell_model::{Message, Role, Time};
use serde_json::Value;

use crate::change::Edit;
use crate::cues::Plain;
use crate::failure::{MAX_END_BYTES, shows_failure};
use crate::{Highlight, prose, shell, words};

/// What editors put in place of a result, or after it, when the user stops the agent.
const STOPS: &[&str] =
    &["[Request interrupted", "<turn_aborted>", "doesn't want to proceed", "rejected by user"];

/// What Codex answers for a command that has not ended, before the number by which it is polled.
const STILL_RUNNING: &str = "Process running with session ID ";

/// A current turn of a session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Turn {
    /// Its number.
    pub number: u32,
    /// What it says.
    pub message: Message,
    /// For a tool's input, the number of the turn that has its output.
    pub result: Option<u32>,
    /// What a model picked out of it.
    pub highlights: Vec<Highlight>,
}

impl Turn {
    /// A turn. Of a long output, only the ends are kept.
    pub fn new(number: u32, mut message: Message, result: Option<u32>) -> Self {
        let text = &message.text;
        if message.role == Role::ToolResult && text.len() > 2 * MAX_END_BYTES + 1 {
            let head = &text[..text.floor_char_boundary(MAX_END_BYTES)];
            message.text =
                format!("{head}\n{}", &text[text.ceil_char_boundary(text.len() - MAX_END_BYTES)..]);
        }
        Self { number, message, result, highlights: Vec::new() }
    }

    /// Whether this may run a command. The output of any other call is read only if it failed.
    pub fn needs_output(&self) -> bool {
        ["\"command\"", "\"cmd\"", "\"session_id\""]
            .iter()
            .any(|field| self.message.text.contains(field))
    }
}

/// A prompt and all up to the next.
#[derive(Default)]
pub(crate) struct Exchange<'a> {
    pub(crate) first_turn: u32,
    /// Only what comes before a session's first prompt has none.
    pub(crate) prompt: Option<&'a Turn>,
    /// The sentences of the prompt that the user typed.
    pub(crate) typed: Vec<(&'a str, Plain)>,
    pub(crate) steps: Vec<Step<'a>>,
    /// What the agent said last, unless it went on working after that.
    pub(crate) answer: Option<&'a Turn>,
    pub(crate) used_tools: bool,
    /// Whether its last call put a question to the user, which the next prompt then answers.
    pub(crate) awaits_reply: bool,
    /// Whether the user cut it short, or refused a tool.
    pub(crate) was_stopped: bool,
}

pub(crate) enum Step<'a> {
    Said(&'a Turn),
    Ran(Run<'a>),
    Changed(Edit),
    /// An edit of this path that failed or was refused.
    Tried(String),
}

/// A command, and how it went.
pub(crate) struct Run<'a> {
    pub(crate) turn: u32,
    pub(crate) at: Option<Time>,
    pub(crate) line: String,
    pub(crate) output: &'a str,
    pub(crate) verdict: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// It was refused, or not seen to end.
    Unknown,
}

impl<'a> Exchange<'a> {
    /// The exchanges of some turns. Paths inside `folder` become relative to it.
    pub(crate) fn all(turns: &'a [Turn], folder: &str) -> Vec<Self> {
        let mut exchanges: Vec<Self> = Vec::new();
        let mut running = HashMap::default();
        for turn in turns {
            let message = &turn.message;
            if message.role == Role::User || exchanges.is_empty() {
                exchanges.push(Self::opened_by(turn));
            }
            let Some(exchange) = exchanges.last_mut() else { continue };
            match message.role {
                Role::User => running.clear(),
                Role::Assistant => {
                    exchange.awaits_reply = false;
                    exchange.steps.push(Step::Said(turn));
                    // "Now I'll change this:" leads to a step that was never taken.
                    exchange.answer =
                        Some(turn).filter(|_| !message.text.trim_end().ends_with(':'));
                }
                Role::ToolCall => {
                    let at = |number| turns.binary_search_by_key(&number, |it| it.number).ok();
                    let result = turn.result.and_then(at).map(|at| &turns[at].message);
                    exchange.called(turn, result, folder, &mut running);
                }
                Role::Injected | Role::ToolResult => exchange.was_stopped |= is_stop(message),
                Role::Thinking | Role::Summary => {}
            }
        }
        exchanges
    }

    fn opened_by(turn: &'a Turn) -> Self {
        let prompt = Some(turn).filter(|turn| turn.message.role == Role::User);
        let typed = prompt.into_iter().flat_map(|prompt| prose::typed(&prompt.message.text));
        let typed = typed.map(|sentence| (sentence, Plain::of(sentence))).collect();
        Self { first_turn: turn.number, prompt, typed, ..Self::default() }
    }

    fn called(
        &mut self,
        call: &Turn,
        result: Option<&'a Message>,
        folder: &str,
        running: &mut HashMap<u64, String>,
    ) {
        (self.used_tools, self.answer) = (true, None);
        let tool = call.message.tool_name().unwrap_or_default();
        self.awaits_reply =
            ["uestion", "ask_user", "user_input"].iter().any(|it| tool.contains(it));
        let arguments = call.message.arguments().unwrap_or(Value::Null);
        let polled = || running.remove(&arguments["session_id"].as_u64()?);
        if let Some(line) = shell::command_line(&arguments).or_else(polled) {
            let output = result.map_or("", |result| &result.text);
            let process = head(output).split_once(STILL_RUNNING).map(|(_, rest)| rest);
            running.extend(
                process.and_then(|it| Some((it.lines().next()?.parse().ok()?, line.clone()))),
            );
            let is_over = process.is_none() && arguments["run_in_background"] != true;
            let verdict =
                result.filter(|_| is_over).map_or(Verdict::Unknown, |it| verdict(&line, it));
            let (turn, at) = (call.number, call.message.at);
            self.steps.push(Step::Ran(Run { turn, at, line, output, verdict }));
            return;
        }
        for touch in call.message.touches().into_iter().filter(|touch| touch.changed) {
            let path = relative_to(folder, &touch.path).replace('\\', "/");
            self.steps.push(if result.is_some_and(has_failed) {
                Step::Tried(path)
            } else if call.message.text.contains("*** Begin Patch") {
                Step::Changed(Edit::of_patch(path, &touch.path, &call.message.readable()))
            } else {
                Step::Changed(Edit::of_arguments(path, &arguments))
            });
        }
    }

    pub(crate) fn prompt_text(&self) -> &'a str {
        self.prompt.map_or("", |turn| &turn.message.text)
    }

    /// The prompt without what was pasted into it.
    pub(crate) fn typed_text(&self) -> String {
        Vec::from_iter(self.typed.iter().map(|(sentence, _)| *sentence)).join(" ")
    }

    pub(crate) fn answer_text(&self) -> &'a str {
        self.answer.map_or("", |turn| &turn.message.text)
    }

    pub(crate) fn said(&self) -> impl DoubleEndedIterator<Item = &'a Turn> {
        self.steps
            .iter()
            .filter_map(|it| if let Step::Said(turn) = it { Some(*turn) } else { None })
    }

    pub(crate) fn runs(&self) -> impl DoubleEndedIterator<Item = &Run<'a>> {
        self.steps.iter().filter_map(|it| if let Step::Ran(run) = it { Some(run) } else { None })
    }

    /// The edits of the project's own files, which leaves out plans and scratch files.
    pub(crate) fn edits(&self) -> impl DoubleEndedIterator<Item = &Edit> {
        self.steps.iter().filter_map(|step| match step {
            Step::Changed(edit) if !is_scratch(&edit.path) => Some(edit),
            _ => None,
        })
    }

    /// The files that the agent changed, or tried to.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = self.steps.iter().filter_map(|step| match step {
            Step::Changed(edit) => Some(&*edit.path),
            Step::Tried(path) => Some(&**path),
            Step::Said(_) | Step::Ran(_) => None,
        });
        paths.filter(|path| !is_scratch(path))
    }

    /// Whether a sentence of the prompt lays down a rule, by its wording or as a model read it.
    pub(crate) fn lays_down(&self, (sentence, plain): &(&str, Plain)) -> bool {
        let mut highlights = self.prompt.iter().flat_map(|prompt| &prompt.highlights);
        plain.is_standing(sentence)
            || (!plain.is_for_now() && highlights.any(|it| it.is_rule() && it.covers(sentence)))
    }

    /// Whether the prompt opens with a go-ahead, and rules things out only for the future.
    pub(crate) fn goes_ahead(&self) -> bool {
        let first = self.typed.first().map_or("", |(sentence, _)| *sentence);
        let opening = first.split([',', ';', '—']).flat_map(|it| it.split(" and ")).next();
        let objects = |sentence: &(&str, Plain)| {
            let plain = &sentence.1;
            plain.discards()
                || plain.words().any(|word| words::is_in("but instead", word))
                || ((plain.negates() || plain.opens_with_objection()) && !self.lays_down(sentence))
        };
        opening.is_some_and(|it| Plain::of(it).is_go_ahead()) && !self.typed.iter().any(objects)
    }

    /// Whether the prompt only moves the work along: "yes", "commit this", "open a PR".
    pub(crate) fn is_chore(&self) -> bool {
        is_chore(self.prompt_text())
    }

    /// Whether the agent ended by asking something.
    pub(crate) fn asks(&self) -> bool {
        let answer = self.answer_text();
        answer[answer.floor_char_boundary(answer.len().saturating_sub(200))..].contains(['?', '？'])
    }
}

pub(crate) fn is_chore(prompt: &str) -> bool {
    prompt.len() < 200 && {
        let rest =
            words::words(&Plain::of(&prompt.replace(".md", "")).without_chores(), usize::MAX);
        rest.iter().map(|word| word.weight).sum::<f32>() <= 1.0
    }
}

fn is_scratch(path: &str) -> bool {
    path.starts_with("/tmp/") || path.starts_with("/private/") || path.contains(".claude/plans/")
}

fn verdict(line: &str, result: &Message) -> Verdict {
    let output = &result.text;
    let may_hide_status = line.contains(['|', ';', '\n']) && !line.contains("git commit");
    if is_stop(result) || output.starts_with("<tool_use_error>") {
        Verdict::Unknown
    } else if has_failed(result)
        || (may_hide_status && !shell::actions(line).is_empty() && shows_failure(output))
    {
        Verdict::Failed
    } else {
        Verdict::Passed
    }
}

fn has_failed(result: &Message) -> bool {
    result.tool.as_ref().is_some_and(|tool| tool.failed)
}

fn is_stop(message: &Message) -> bool {
    let may_be = message.role == Role::Injected || has_failed(message);
    may_be && STOPS.iter().any(|stop| head(&message.text).contains(stop))
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(600)]
}
