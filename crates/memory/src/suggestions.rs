//! Capture with no model: corrections that last or recur, offered for review as rules.

use keepwell_model::{Citation, Kind, Note, Origin, ProjectId};
use keepwell_store::{Effect, EffectKind, FindingFilter, StandingCorrection, StoredFinding};
use keepwell_workspace::Place;
use schemars::JsonSchema;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Caller, Draft, Memories, Operation, Result, Review, Saved};

/// Something the user typed that reads like a rule.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Suggestion {
    /// Names these words in this project.
    pub id: String,
    /// The words, as last typed.
    pub text: String,
    /// The project.
    pub project: ProjectId,
    /// The prompt.
    pub cite: Citation,
    /// In how many sessions it was said.
    pub times: usize,
    /// Each saying of it.
    #[serde(skip)]
    findings: Vec<StoredFinding>,
}

impl Suggestion {
    /// The other times that it was said, the latest first: where, and in which words.
    pub fn earlier(&self) -> impl Iterator<Item = (&Citation, &str)> {
        let earlier = self.findings.iter().filter(|it| it.cite != self.cite);
        earlier.filter_map(|it| Some((&it.cite, it.correction()?.said.text.as_str())))
    }
}

impl Review<'_> {
    /// The standing corrections that are neither saved nor dismissed, the most often said first.
    pub fn suggestions(&self, project: Option<&ProjectId>) -> Result<Vec<Suggestion>> {
        let findings = self.store.findings(self.access);
        let mut projects = Vec::from_iter(project.cloned());
        if project.is_none() {
            let all = findings.corrections(FindingFilter::default())?;
            projects.extend(all.into_iter().filter_map(|finding| finding.project));
            projects.sort();
            projects.dedup();
        }
        let mut found = Vec::new();
        for project in projects {
            for StandingCorrection { finding, mut earlier, times, .. } in
                findings.standing_corrections(&project)?
            {
                let Some(text) = finding.correction().map(|it| it.said.text.clone()) else {
                    continue;
                };
                let id = format!(
                    "{:010x}",
                    xxh3_64(format!("{project}{}", plain(&text)).as_bytes()) >> 24
                );
                let note = Note { text, project: Some(project.clone()), ..Note::default() };
                let saved = self.store.memories(self.access).repeated_by(&note)?;
                if self.store.captures().is_answered(&id)?
                    || saved.iter().any(|it| it.note.origin == Origin::User)
                {
                    continue;
                }
                let (project, cite) = (project.clone(), finding.cite.clone());
                earlier.push(finding);
                found.push(Suggestion {
                    id,
                    text: note.text,
                    project,
                    cite,
                    times,
                    findings: earlier,
                });
            }
        }
        Ok(found)
    }

    /// Saves a suggestion as a convention of its project, citing the prompt.
    pub fn accept_suggestion(
        &self,
        place: &Place,
        caller: &Caller,
        suggestion: &Suggestion,
    ) -> Result<Saved> {
        let draft = Draft {
            kind: Some(Kind::Convention),
            project: Some(suggestion.project.clone()),
            evidence: Some(suggestion.cite.clone()),
            quote: Some(suggestion.text.clone()),
            ..Draft::saying(&suggestion.text)
        };
        let saved = Memories::new(self.workspace).remember(place, caller, draft)?;
        self.store.write(|| {
            let (label, batch) = (Operation::Review.as_str(), saved.action.map(Into::into));
            let effects = self.dismiss_suggestion(suggestion)?;
            let batch = self.store.batches().note_effects(label, batch, &effects)?;
            Ok(Saved { action: batch.map(Into::into), ..saved })
        })
    }

    /// Keeps a suggestion from being made again, and its corrections from being served.
    pub(crate) fn dismiss_suggestion(&self, suggestion: &Suggestion) -> Result<Vec<Effect>> {
        self.store.captures().answer(&suggestion.id)?;
        let mut effects = vec![Effect::new(EffectKind::Answered, &suggestion.id, None)];
        for finding in &suggestion.findings {
            self.store.findings(self.access).dismiss(finding)?;
            effects.push(Effect::new(EffectKind::Dismissed, &finding.id, finding.project.as_ref()));
        }
        Ok(effects)
    }
}

/// The words of a sentence in lower case, each with a space on either side.
fn plain(sentence: &str) -> String {
    let lower = sentence.to_lowercase().replace('’', "'");
    let words = lower.split_whitespace().map(|word| word.trim_matches([',', '.', '!', ':', ';']));
    words.fold(" ".to_owned(), |plain, word| plain + word + " ")
}
