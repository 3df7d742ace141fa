//! Splitting a session into pieces of work, and telling where the user pushed back.

use foldhash::HashSet;

use crate::cues::Plain;
use crate::exchange::Exchange;
use crate::highlight::{Highlight, Remark};
use crate::words::specific;

/// How much of a prompt or an answer shows what it is about.
const SUBJECT_BYTES: usize = 1_200;

/// How many signs of pushing back make it certain enough.
const MIN_SIGNS: usize = 2;

/// A longer prompt is more than a remark on what was just done.
const MAX_REMARK_BYTES: usize = 300;

/// A longer answer is a report, and a longer prompt more than a reply to it.
const MAX_PROPOSAL_BYTES: usize = 600;

/// A piece with this many exchanges ends at the next chance, or its end would not answer its start.
const MAX_EXCHANGES: usize = 16;

/// The exchanges about one thing.
#[derive(Default)]
pub(crate) struct Piece<'a> {
    pub(crate) exchanges: Vec<Exchange<'a>>,
    /// For each of them, whether its prompt pushes back on the one before.
    pub(crate) pushes_back: Vec<bool>,
    /// For each of them, whether its prompt amends what was proposed, without a sign of objecting.
    pub(crate) amends: Vec<bool>,
    subject: HashSet<u32>,
}

impl<'a> Piece<'a> {
    pub(crate) fn all(exchanges: Vec<Exchange<'a>>) -> Vec<Self> {
        let mut pieces: Vec<Self> = Vec::new();
        for exchange in exchanges {
            let asked = specific(exchange.prompt_text(), SUBJECT_BYTES);
            let answered = specific(exchange.answer_text(), SUBJECT_BYTES);
            let before = pieces.last().and_then(|piece| piece.exchanges.last());
            let pushes_back = before.is_some_and(|before| pushes_back(before, &exchange));
            let amends =
                !pushes_back && before.is_some_and(|before| amends(before, &exchange, &answered));
            let goes_on = |piece: &Self| {
                pushes_back || amends || piece.goes_on_with(&exchange, &asked, &answered)
            };
            if !pieces.last().is_some_and(goes_on) {
                pieces.push(Self::default());
            }
            let Some(piece) = pieces.last_mut() else { continue };
            piece.subject.extend(asked.into_iter().chain(answered));
            piece.exchanges.push(exchange);
            piece.pushes_back.push(pushes_back);
            piece.amends.push(amends);
        }
        pieces
    }

    pub(crate) fn first_turn(&self) -> u32 {
        self.exchanges[0].first_turn
    }

    /// Whether the prompt of the exchange `at` turns down the one before. A go-ahead with a rule
    /// for the future does not, though that one provoked the rule.
    pub(crate) fn objects(&self, at: usize) -> bool {
        self.pushes_back[at]
            && (self.exchanges[at - 1].was_stopped || !self.exchanges[at].goes_ahead())
    }

    /// Whether the prompt of the exchange `at` leaves the answer before it no longer standing.
    pub(crate) fn overrules(&self, at: usize) -> bool {
        self.objects(at) || self.amends[at]
    }

    /// What a model picked out of it, but for answers that the user went on to overrule.
    pub(crate) fn highlights(&self) -> impl Iterator<Item = (&'a Highlight, Remark)> {
        let agreed_from = (0..self.exchanges.len()).rfind(|&at| self.overrules(at)).unwrap_or(0);
        let turns = self.exchanges.iter().enumerate().flat_map(move |(at, exchange)| {
            exchange.prompt.into_iter().chain(exchange.said().filter(move |_| at >= agreed_from))
        });
        turns.flat_map(|turn| {
            let remark = |it: &'a Highlight| Some((it, it.remark(turn.number, &turn.message)?));
            turn.highlights.iter().filter_map(remark)
        })
    }

    fn goes_on_with(
        &self,
        next: &Exchange<'_>,
        asked: &HashSet<u32>,
        answered: &HashSet<u32>,
    ) -> bool {
        let Some(last) = self.exchanges.last().filter(|last| last.prompt.is_some()) else {
            return false;
        };
        if next.is_chore() || last.steps.is_empty() || last.awaits_reply {
            return true;
        }
        if self.exchanges.len() >= MAX_EXCHANGES {
            return false;
        }
        let known = |words: &HashSet<u32>| {
            words.intersection(&self.subject).count() as f32 / words.len().max(1) as f32
        };
        let is_question = next.typed.iter().any(|(_, plain)| plain.is_question);
        if self.exchanges.iter().any(|exchange| exchange.edits().next().is_some()) {
            // The work was done, so anything but a word about it is new work.
            last.asks() && !is_question && known(asked) >= 0.5
        } else if self.exchanges.iter().chain([next]).any(|exchange| exchange.used_tools) {
            !is_question && known(asked) >= if last.asks() { 0.25 } else { 0.5 }
        } else {
            last.asks() || known(asked).max(known(answered)) >= 0.15
        }
    }
}

/// Whether the user turns down or amends what the agent has just said or done.
fn pushes_back(before: &Exchange<'_>, next: &Exchange<'_>) -> bool {
    let Some((_, first)) = next.typed.first().filter(|_| !before.steps.is_empty()) else {
        return false;
    };
    let objects = first.opens_with_objection() && !first.is_question;
    let denials: Vec<_> =
        next.typed.iter().take(4).filter(|(_, plain)| plain.negates() && !plain.hedges()).collect();
    let insists =
        next.typed.iter().any(|(sentence, plain)| plain.is_standing(sentence) || plain.discards());
    let instructs = next.typed.iter().any(|(_, plain)| plain.is_instruction());
    // Whoever ends on a question is asking, whatever else they say.
    let only_asks =
        next.typed.last().is_some_and(|(_, plain)| plain.is_question) && !objects && !insists;
    if only_asks || (next.is_chore() && !objects && !before.was_stopped) {
        return false;
    }
    let is_about_it = || {
        let last_said = before.said().next_back().map_or("", |turn| &turn.message.text);
        let mut theirs = specific(last_said, SUBJECT_BYTES * 2);
        theirs.extend(before.runs().rev().take(5).flat_map(|run| specific(&run.line, 200)));
        denials.iter().any(|(sentence, _)| !specific(sentence, SUBJECT_BYTES).is_disjoint(&theirs))
    };
    let concedes = next.said().take(1).chain(next.answer).any(|turn| {
        let text = &turn.message.text;
        Plain::of(&text[..text.floor_char_boundary(60)]).concedes()
    });
    let redoes =
        next.edits().next().is_some_and(|edit| before.edits().any(|it| it.path == edit.path));
    let is_short = next.prompt_text().len() <= MAX_REMARK_BYTES;
    let is_worded = objects || insists || !denials.is_empty();
    let signs = [
        objects,
        is_worded,
        concedes,
        before.was_stopped && !next.is_chore(),
        before.was_stopped && instructs,
        redoes && is_short && (is_worded || concedes),
        insists && instructs && is_short,
        // A long prompt has a denial somewhere, and shares some word with any answer.
        (is_short || instructs) && !first.assents() && is_about_it(),
    ];
    signs.into_iter().filter(|&sign| sign).count() >= MIN_SIGNS
}

/// Whether the user meets a proposal with a statement of their own, and the agent stays on the
/// subject. People often give only the reason: "Finance counts 30 days to a month."
fn amends(before: &Exchange<'_>, next: &Exchange<'_>, answered: &HashSet<u32>) -> bool {
    let (proposal, Some((_, first))) = (before.answer_text(), next.typed.first()) else {
        return false;
    };
    let is_about = |text| !specific(text, SUBJECT_BYTES).is_disjoint(answered);
    proposal.len().max(next.prompt_text().len()) <= MAX_PROPOSAL_BYTES
        && before.edits().next().is_none()
        && !first.assents()
        && !(next.goes_ahead() && next.typed.iter().any(|it| next.lays_down(it)))
        && !next.typed.iter().any(|(_, plain)| plain.is_question || plain.hedges())
        && Plain::of(proposal).proposes()
        && !next.is_chore()
        && (is_about(before.prompt_text()) || is_about(proposal))
}
