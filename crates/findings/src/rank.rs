//! Which findings bear on a prompt, or on a file. Usually none does.
//!
//! The evidence is the words that a finding shares with the prompt, each by its rarity in the
//! project, and how close the two are in meaning. From that is taken what other sessions score:
//! where many match alike, the words are the project's daily talk. What the user decided needs less
//! evidence than other work, since an agent can read the code but not the reasons.

use keepwell_model::Time;

use crate::keys::{Keys, Topic, path_key};

/// The evidence that a finding needs if the user decided or ruled something in it.
const MIN_FOR_DECISION: f32 = 0.42;

/// The same if it also changed files, which by now show much of what was decided.
const MIN_FOR_DECIDED_WORK: f32 = 0.62;

/// What any other needs if it changed files, and if it was only talk, of which the code shows nothing.
const MIN_FOR_WORK: f32 = 0.68;
const MIN_FOR_TALK: f32 = 0.6;

/// Added to a prompt's weight, so that a prompt of three words does not match for sharing two.
const SHORT_PROMPT_WEIGHT: f32 = 8.0;

/// Keys beyond this many count against a finding, which by then matches by chance.
const USUAL_KEYS: f32 = 200.0;

/// How many findings a project is taken to have besides its own, so that a word is not common for
/// being in one of two.
const PRIOR_FINDINGS: f32 = 30.0;

/// The place, among other sessions' scores, of the one that stands for the rest, and how much of
/// it is taken off.
const BACKGROUND_RANK: usize = 3;
const BACKGROUND_SHARE: f32 = 0.5;

/// Shared words are worth at most so many times a finding's lead over the rest.
const MAX_LEAD_FACTOR: f32 = 3.0;

/// What a finding scores by chance, for a project with too few sessions to show it.
const MIN_BACKGROUND: f32 = 0.15;

/// The closeness in meaning that is evidence neither way, and what each unit above it adds.
const NEUTRAL_MEANING: f32 = 0.25;
const MEANING_WEIGHT: f32 = 0.8;

/// With fewer vectors than this, their mean says too little of the project's usual talk.
const MIN_VECTORS: usize = 8;

/// What is left of the evidence if the prompt points at code that a finding never mentions: if that
/// names other code, and if it names none.
const OTHER_CODE_SHARE: f32 = 0.5;
const NO_CODE_SHARE: f32 = 0.8;

const BRANCH_BONUS: f32 = 0.15;

/// What it adds to have changed the very file, if no other finding did.
const FILE_BONUS: f32 = 0.15;

/// The same if it was changed on the user's objection.
const CONTESTED_FILE_BONUS: f32 = 0.45;

/// A second finding must be this much more than enough, and this near to the first.
const MIN_SECOND: (f32, f32) = (1.25, 0.75);

/// The share of what a finding comes back to that a later one on the same matter has too.
const MIN_SAME_MATTER: f32 = 0.36;

/// A finding that could be chosen.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// What it is about.
    pub keys: Keys,
    /// Tells its session from others.
    pub session: i64,
    /// When it came about.
    pub at: Option<Time>,
    /// How its vector lies, if there is a model.
    pub meaning: Option<Meaning>,
    /// Whether it is from the branch that the agent is on, unless that is the main one.
    pub same_branch: bool,
}

/// Dot products of a finding's unit vector.
#[derive(Debug, Clone, Copy)]
pub struct Meaning {
    /// With the prompt's.
    pub to_prompt: f32,
    /// With the mean of all the candidates'.
    pub to_mean: f32,
}

/// A finding that was chosen.
#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    /// Its place among the candidates.
    pub index: usize,
    /// How well it bears: 1 is just enough.
    pub strength: f32,
    /// The place of an earlier finding on the same matter, which this one changes.
    pub supersedes: Option<usize>,
}

/// The one or two findings that bear on a prompt, best first.
pub fn for_prompt(topic: &Topic, candidates: &[Candidate]) -> Vec<Choice> {
    choose(&evidence(topic, candidates), candidates)
}

/// The findings that bear on the file at `path`, for an agent that is at work on `topic`: those that
/// changed it, and decisions that its name helps to match.
pub fn for_file(topic: &Topic, path: &str, candidates: &[Candidate]) -> Vec<Choice> {
    let key = path_key(path);
    let rarity = rarities(&[key], candidates)[0];
    let mut evidence = evidence(topic, candidates);
    let with_name = self::evidence(&topic.with_file(path), candidates);
    let name = Topic::default().with_file(path);
    for ((evidence, with_name), Candidate { keys, .. }) in
        evidence.iter_mut().zip(with_name).zip(candidates)
    {
        let names_it = || name.terms.iter().any(|term| keys.prominence(term.0).is_some());
        if let Some(prominence) = keys.prominence(key) {
            *evidence += rarity * if prominence >= 1.0 { CONTESTED_FILE_BONUS } else { FILE_BONUS };
        } else if keys.traits.is_decision && !keys.traits.changed_files && names_it() {
            *evidence = with_name;
        } else {
            *evidence = 0.0;
        }
    }
    let mut choices = choose(&evidence, candidates);
    choices.truncate(1);
    choices
}

fn choose(evidence: &[f32], candidates: &[Candidate]) -> Vec<Choice> {
    let strength = |index: usize| {
        let traits = candidates[index].keys.traits;
        evidence[index]
            / match (traits.is_decision, traits.changed_files) {
                (true, false) => MIN_FOR_DECISION,
                (true, true) => MIN_FOR_DECIDED_WORK,
                (false, true) => MIN_FOR_WORK,
                (false, false) => MIN_FOR_TALK,
            }
    };
    let mut enough: Vec<_> =
        (0..candidates.len()).filter(|&index| strength(index) >= 1.0).collect();
    enough.sort_by(|&a, &b| {
        strength(b).total_cmp(&strength(a)).then(candidates[b].at.cmp(&candidates[a].at))
    });
    let Some(&best) = enough.first() else { return Vec::new() };
    let choice = |index| Choice { index, strength: strength(index), supersedes: None };
    let later = same_matter(best, candidates);
    let changes = |&&index: &&usize| {
        let traits = candidates[index].keys.traits;
        let is_as_relevant = evidence[index] >= evidence[best] / 2.0;
        (traits.revises && (traits.is_decision || !traits.changed_files))
            || (traits.is_decision && is_as_relevant)
    };
    if let Some(&index) = later.iter().find(changes) {
        return vec![Choice { index, strength: strength(best), supersedes: Some(best) }];
    }
    let is_second = |&index: &usize| {
        candidates[index].session != candidates[best].session
            && strength(index) >= MIN_SECOND.0.max(strength(best) * MIN_SECOND.1)
    };
    match enough.iter().copied().find(is_second) {
        Some(second) if later.contains(&second) => vec![choice(second), choice(best)],
        Some(second) if same_matter(second, candidates).iter().find(changes) == Some(&best) => {
            vec![Choice { supersedes: Some(second), ..choice(best) }]
        }
        second => [best].into_iter().chain(second).map(choice).collect(),
    }
}

/// The findings of other sessions that came after one, on the same matter, latest first.
fn same_matter(index: usize, candidates: &[Candidate]) -> Vec<usize> {
    let earlier = &candidates[index];
    let keys: Vec<_> = earlier.keys.prominent().collect();
    let weights = rarities(&keys, candidates);
    let min_weight = (weights.iter().sum::<f32>() * MIN_SAME_MATTER).max(2.0);
    let is_same = |later: &Candidate| {
        let shared =
            keys.iter().zip(&weights).filter(|(key, _)| later.keys.prominence(**key).is_some());
        later.at > earlier.at
            && later.session != earlier.session
            && later.keys.traits.is_rule == earlier.keys.traits.is_rule
            && shared.map(|(_, weight)| weight).sum::<f32>() >= min_weight
    };
    let mut later: Vec<_> = (0..candidates.len()).filter(|&at| is_same(&candidates[at])).collect();
    later.sort_by_key(|&at| std::cmp::Reverse(candidates[at].at));
    later
}

fn evidence(topic: &Topic, candidates: &[Candidate]) -> Vec<f32> {
    let scores = word_scores(topic, candidates);
    let mut order: Vec<_> = (0..scores.len()).filter(|&at| scores[at] > 0.0).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut sessions = Vec::new();
    let background = order.into_iter().find(|&at| {
        if !sessions.contains(&candidates[at].session) {
            sessions.push(candidates[at].session);
        }
        sessions.len() > BACKGROUND_RANK
    });
    let background = background.map_or(0.0, |at| scores[at]).max(MIN_BACKGROUND);
    let evidence = |((score, closeness), candidate): ((f32, Option<f32>), &Candidate)| {
        // A table of word vectors misses much, so distance counts for less than closeness.
        let meaning =
            closeness.map_or(0.0, |it| (MEANING_WEIGHT * (it - NEUTRAL_MEANING)).max(-0.15));
        // A prompt that several sessions match nearly as well is a template, however high they score.
        let words =
            (score - background * BACKGROUND_SHARE).min((score - background) * MAX_LEAD_FACTOR);
        words.max(-MIN_BACKGROUND * BACKGROUND_SHARE)
            + meaning
            + if candidate.same_branch { BRANCH_BONUS } else { 0.0 }
    };
    let share = |candidate: &Candidate| {
        let is_elsewhere =
            !topic.names.is_empty() && candidate.keys.shared(&topic.names).next().is_none();
        match (is_elsewhere, candidate.keys.traits.names_code) {
            (false, _) => 1.0,
            (true, true) => OTHER_CODE_SHARE,
            (true, false) => NO_CODE_SHARE,
        }
    };
    let all = scores.into_iter().zip(closeness(candidates)).zip(candidates);
    all.map(|it| share(it.1) * evidence(it)).collect()
}

fn word_scores(topic: &Topic, candidates: &[Candidate]) -> Vec<f32> {
    let keys: Vec<_> = topic.terms.iter().map(|term| term.0).collect();
    let rarities = rarities(&keys, candidates);
    let weights: Vec<_> =
        topic.terms.iter().zip(rarities).map(|(term, rarity)| term.1 * rarity).collect();
    let whole = (weights.iter().sum::<f32>() + SHORT_PROMPT_WEIGHT).sqrt();
    let score = |candidate: &Candidate| {
        let shared = candidate.keys.shared(&keys).map(|(at, prominence)| weights[at] * prominence);
        shared.sum::<f32>() / whole / (candidate.keys.len() as f32 / USUAL_KEYS).max(1.0).powf(0.25)
    };
    candidates.iter().map(score).collect()
}

/// Each cosine to the prompt once the project's mean is taken from both vectors. All talk about
/// code is alike, so the plain cosine is high for any long text.
fn closeness(candidates: &[Candidate]) -> Vec<Option<f32>> {
    let known: Vec<_> = candidates.iter().filter_map(|candidate| candidate.meaning).collect();
    let mean = |of: fn(&Meaning) -> f32| known.iter().map(of).sum::<f32>() / known.len() as f32;
    let (prompt_to_mean, mean_to_mean) = (mean(|it| it.to_prompt), mean(|it| it.to_mean));
    let length = |to_mean: f32| (1.0 - 2.0 * to_mean + mean_to_mean).max(0.01).sqrt();
    let centred = |Meaning { to_prompt, to_mean }| {
        if known.len() < MIN_VECTORS {
            // What the mean would take away, by its usual length.
            return 2.0 * to_prompt - 1.0;
        }
        (to_prompt - prompt_to_mean - to_mean + mean_to_mean)
            / length(prompt_to_mean)
            / length(to_mean)
    };
    candidates.iter().map(|candidate| candidate.meaning.map(centred)).collect()
}

/// For each of some keys, in order: 1 if at most one finding has it, and towards 0 the more do.
fn rarities(keys: &[u32], candidates: &[Candidate]) -> Vec<f32> {
    let mut having = vec![0_u32; keys.len()];
    for (at, _) in candidates.iter().flat_map(|candidate| candidate.keys.shared(keys)) {
        having[at] += 1;
    }
    let all = candidates.len() as f32 + PRIOR_FINDINGS;
    having.into_iter().map(|having| (all / having.max(1) as f32).ln() / all.ln()).collect()
}
