//! What the user told the agent to do differently, and the command or file that provoked it.

use keepwell_model::text::one_line;
use serde::{Deserialize, Serialize};

use crate::cues::{Plain, is_negation};
use crate::exchange::{Exchange, Step};
use crate::piece::Piece;
use crate::prose::{self, Quote};
use crate::shell::{self, Invocation};
use crate::words::{self, file_name, is_in};

const MAX_BYTES: usize = 360;
const MAX_TASK_BYTES: usize = 80;

/// How many rules one prompt may lay down.
const MAX_RULES: usize = 5;

/// How many of the agent's last commands a correction may be about.
const MAX_COMMANDS_BACK: usize = 12;

/// Programs that do one another's job, so that to ask for one is to rule out the others.
const RIVALS: &[&str] = &[
    "npm pnpm yarn bun",
    "pip pip3 uv poetry pipenv conda pdm",
    "docker podman",
    "terraform tofu",
    "mvn gradle gradlew",
    "jest vitest mocha",
];

/// Something that the user said should be done differently. Words for the moment are none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Correction {
    /// The user's words.
    pub said: Quote,
    /// Whether they are put as a rule, or rule out a command or an edit with a reason or another
    /// way. Any other correction lasts once it recurs.
    pub lasting: bool,
    /// How the task began during which they were said, unless they were part of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub during: Option<String>,
    /// The command that provoked it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The files that it names or that provoked it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The words that a command must have to repeat the mistake.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    trigger: Vec<String>,
    /// The words by which a command shows that it follows the correction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    remedy: Vec<String>,
}

impl Correction {
    pub(crate) fn all(piece: &Piece<'_>) -> Vec<Self> {
        let mut all = Vec::new();
        for (at, exchange) in piece.exchanges.iter().enumerate() {
            let before = piece.pushes_back[at].then(|| &piece.exchanges[at - 1]);
            for correction in
                spans(before, exchange).into_iter().filter_map(|it| Self::of(it, before, exchange))
            {
                let opener = piece.exchanges[..at].iter().find(|it| !it.is_chore());
                let during = opener.map(|it| prose::opening(it.prompt_text(), MAX_TASK_BYTES));
                all.push(Self { during, ..correction });
            }
        }
        all
    }

    /// The correction in some sentences of a prompt, given the exchange that it pushes back on.
    fn of(
        typed: &[(&str, Plain)],
        before: Option<&Exchange<'_>>,
        exchange: &Exchange<'_>,
    ) -> Option<Self> {
        let text = one_line(&Vec::from_iter(typed.iter().map(|it| it.0)).join(" "), MAX_BYTES);
        if words::words(&text, MAX_BYTES).is_empty() {
            return None;
        }
        let mut correction = Self {
            files: files(&text, before),
            said: Quote { turn: exchange.first_turn, text },
            lasting: typed.iter().any(|sentence| exchange.lays_down(sentence)),
            during: None,
            command: None,
            trigger: Vec::new(),
            remedy: Vec::new(),
        };
        if let Some(before) = before {
            correction.tie_to_command(before, exchange);
            let plain = Plain::of(&correction.said.text);
            let is_grounded = plain.gives_reason()
                || plain.as_str().contains(" here ")
                || plain.words().any(|it| is_in("use run", it));
            let is_about_edit =
                before.paths().any(|path| correction.said.text.contains(file_name(path)));
            let prohibits = typed.iter().any(|(_, plain)| plain.prohibits());
            correction.lasting |= !correction.remedy.is_empty()
                || (is_grounded && correction.command.is_some())
                || (prohibits && is_about_edit);
        }
        Some(correction)
    }

    fn tie_to_command(&mut self, before: &Exchange<'_>, after: &Exchange<'_>) {
        let plain = Plain::of(&self.said.text);
        let ruled_out = ruled_out(&self.said.text);
        let names = |word: &str| plain.words().any(|it| it == bare(word));
        let is_ruled_out = |word: &str| ruled_out.iter().flatten().any(|it| *it == bare(word));
        let is_wanted = |word: &str| plain.asks_for(&bare(word)) && !is_ruled_out(word);
        let later: Vec<_> =
            after.runs().take(4).flat_map(|run| shell::actions(&run.line)).collect();
        let was_refused = before.was_stopped && matches!(before.steps.last(), Some(Step::Ran(_)));
        for (back, run) in before.runs().rev().take(MAX_COMMANDS_BACK).enumerate() {
            for action in shell::actions(&run.line) {
                let is_new = |word: &&str| is_wanted(word) && !action.words.contains(word);
                let replacement = later.iter().find(|it| {
                    it.words.iter().take(4).any(is_new)
                        && (was_refused
                            || it.words.iter().take(3).any(|word| action.words.contains(word)))
                });
                let head = || action.words.iter().copied().take(5);
                let named: Vec<_> = head().skip(1).filter(|word| is_ruled_out(word)).collect();
                let wants_rival = rivals(action.program()).any(is_wanted);
                let trigger = if !named.is_empty() {
                    head().take(1).chain(named).collect()
                } else if wants_rival
                    || (is_ruled_out(action.program()) && !is_in("git go make", action.program()))
                {
                    vec![action.program()]
                } else if (back == 0 && was_refused && (self.lasting || replacement.is_some()))
                    || (replacement.is_some() && head().any(names))
                {
                    head().take(1).chain(action.operands().take(1)).collect()
                } else {
                    continue;
                };
                self.trigger = trigger.into_iter().map(bare).collect();
                let remedy =
                    replacement.into_iter().flat_map(|it| it.words.iter().copied().filter(is_new));
                self.remedy = remedy.map(bare).collect();
                self.command = Some(one_line(&run.line, 120));
                return;
            }
        }
    }

    /// Whether running this command line would repeat what was corrected.
    pub fn is_repeated_by(&self, line: &str) -> bool {
        shell::actions(line).iter().any(|action| self.forbids_action(action))
    }

    /// Whether this command line does as the correction asks, as far as that is known.
    pub fn is_followed_by(&self, line: &str) -> bool {
        shell::actions(line).iter().any(|action| has_all(action, &self.remedy))
    }

    fn forbids_action(&self, action: &Invocation<'_>) -> bool {
        if has_all(action, &self.remedy) {
            return false;
        }
        // A rule that no command provoked still names what it rules out: "never git push --force".
        let is_named = |clause: &Vec<String>| {
            let is_glue = |word: &&String| is_in(GLUE, word);
            let named: Vec<_> = clause
                .iter()
                .skip_while(is_glue)
                .take_while(|it| !is_in(ENDS, it))
                .cloned()
                .collect();
            has_all(action, &named) && (named.len() > 1 || named[0] == action.program())
        };
        has_all(action, &self.trigger) || ruled_out(&self.said.text).iter().any(is_named)
    }

    /// Whether it asks for something that an earlier correction ruled out.
    pub(crate) fn reverses(&self, earlier: &Self) -> bool {
        let (plain, ours) = (Plain::of(&self.said.text), ruled_out(&self.said.text).concat());
        let is_asked_for = |word: &String| {
            !ours.contains(word) && !is_in(GLUE, word) && plain.words().any(|it| it == word)
        };
        ruled_out(&earlier.said.text).iter().any(|clause| clause.iter().take(2).any(is_asked_for))
    }

    /// Whether it is about the file at `path`, which is relative to the repository.
    pub fn concerns(&self, path: &str) -> bool {
        let ends = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        self.lasting && self.files.iter().any(|file| ends(path, file) || ends(file, path))
    }

    /// The correction as lines for an agent.
    pub fn describe(&self) -> String {
        match &self.command {
            Some(command) => format!("After `{command}`, the user said: {}", self.said.text),
            None => match &self.during {
                Some(task) => format!("During \"{task}\", the user said: {}", self.said.text),
                None => format!("The user said: {}", self.said.text),
            },
        }
    }
}

/// The runs of a prompt's sentences that are corrections: each rule with the reason or the other way
/// that follows it, or else all of a short instruction that pushes back on `before`.
fn spans<'e, 'a>(
    before: Option<&Exchange<'_>>,
    exchange: &'e Exchange<'a>,
) -> Vec<&'e [(&'a str, Plain)]> {
    let typed = &exchange.typed;
    let is_rule = |sentence: &(&str, Plain)| exchange.lays_down(sentence);
    let span = |start: usize, belongs: &dyn Fn(&(&str, Plain)) -> bool| {
        let more =
            typed[start + 1..].iter().take(2).take_while(|it| !it.1.is_question && belongs(it));
        &typed[start..=start + more.count()]
    };
    let explains =
        |it: &(&str, Plain)| !is_rule(it) && (it.1.is_instruction() || it.1.gives_reason());
    let starts = (0..typed.len()).filter(|&at| is_rule(&typed[at])).take(MAX_RULES);
    let rules: Vec<_> = starts.map(|start| span(start, &explains)).collect();
    let is_short = exchange.prompt_text().len() <= MAX_BYTES;
    let is_for_now = typed.iter().any(|(_, plain)| plain.is_for_now() || plain.discards());
    let instructs = |before: &Exchange<'_>| {
        typed.iter().any(|(_, it)| it.is_instruction() || (before.was_stopped && it.negates()))
    };
    if rules.is_empty() && is_short && !is_for_now && before.is_some_and(instructs) {
        return vec![span(0, &|_| true)];
    }
    rules
}

/// Words that show a correction to be about the changing of a file.
const EDITING: &str = "edit editing touch touching modify change file generated";

/// Words that may come before what is ruled out.
const GLUE: &str = "use run call do ever using running the a";

/// Words at which the naming of a command ends.
const ENDS: &str = "here in on to for with without unless or and because again anymore directly yourself \
    from against when before after please";

/// For each negation, the words that follow it in its clause.
fn ruled_out(text: &str) -> Vec<Vec<String>> {
    let clauses =
        text.split([',', ';', '—']).flat_map(|it| it.split(". ")).flat_map(|it| it.split(" - "));
    let after_negation = |clause| {
        let clause = Plain::of(clause);
        let mut words = clause.words().skip_while(|word| !is_negation(word)).peekable();
        // "No use pnpm" is "no, use pnpm".
        if words.next_if_eq(&"no").is_some() && words.peek().is_some_and(|it| is_in("use run", it))
        {
            return Vec::new();
        }
        let words = words.skip_while(|word| is_negation(word) || is_in("of than", word));
        words.take_while(|word| !is_in("but because just", word)).take(5).map(Into::into).collect()
    };
    clauses.map(after_negation).filter(|words: &Vec<_>| !words.is_empty()).collect()
}

/// The files that a correction names, in full if the agent had just changed them; or else the one
/// file whose change provoked it.
fn files(text: &str, before: Option<&Exchange<'_>>) -> Vec<String> {
    let mut changed: Vec<_> = before.into_iter().flat_map(Exchange::paths).collect();
    changed.dedup();
    let in_full = |name| {
        let written = || {
            text.split([' ', '`', '@', ','])
                .map(|it| it.trim_end_matches('.'))
                .find(|it| file_name(it) == name)
        };
        changed
            .iter()
            .copied()
            .find(|path| file_name(path) == name)
            .or_else(written)
            .unwrap_or(name)
    };
    let named: Vec<_> = words::file_names(text).map(|name| in_full(name).to_owned()).collect();
    match changed[..] {
        [only] if named.is_empty() && Plain::of(text).words().any(|word| is_in(EDITING, word)) => {
            vec![only.into()]
        }
        _ => named,
    }
}

fn rivals(program: &str) -> impl Iterator<Item = &'static str> {
    let family = RIVALS.iter().filter(move |family| is_in(family, program));
    family.flat_map(|family| family.split(' ')).filter(move |rival| *rival != program)
}

fn has_all(action: &Invocation<'_>, words: &[String]) -> bool {
    !words.is_empty() && words.iter().all(|word| action.words.iter().any(|it| bare(it) == *word))
}

/// A word of a command as [`Plain`] would have it.
fn bare(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
}
