//! Wording what is news to a session, within the budget, and noting it in the journal.

use keepwell_memory::Memories;
use keepwell_store::StoredFinding;
use keepwell_workspace::UsageLog;

use super::{Recalled, Relevant, Subject};
use crate::findings::wording::finding_item;
use crate::journal::Journal;
use crate::quote::{caution_lines, memory_item, tokens, wrap};
use crate::{Injection, Listener, Moment, Recall};

/// The most memories, and the most findings, that are recalled at once.
const MAX_MEMORIES: usize = 3;
const MAX_FINDINGS: usize = 2;

/// How many bytes of a memory are given.
const MAX_MEMORY_BYTES: usize = 500;

/// What one recall may cost. Findings get what memories leave of it.
const MAX_TOKENS: usize = 600;

/// What a finding leaves for the earlier one that it changes, which may hold the rest of the decision.
const EARLIER_TOKENS: usize = 190;

const LATER: &str = "This changed the earlier work below, and holds where the two differ.\n";
const EARLIER: &str = "Earlier, and since changed.\n";

impl Recall<'_> {
    pub(super) fn deliver(
        &self,
        listener: &Listener,
        moment: Moment,
        relevant: Vec<Relevant>,
    ) -> Recalled {
        if relevant.is_empty() {
            tracing::info!(%moment, "silent: nothing bears on it closely enough");
            return Recalled::default();
        }
        // A rule from the briefing is worth repeating once, at the moment that it applies.
        let (occasion, earlier_moments) = match moment {
            Moment::Briefing => ("this task", Moment::ALL),
            Moment::Prompt => ("this prompt", Moment::ALL),
            Moment::Action => ("this action", &[Moment::Action, Moment::Failure][..]),
            Moment::Failure => ("this error", &[Moment::Action, Moment::Failure][..]),
        };
        let (mut journal, zone) =
            (Journal::open(self.home, listener.session.as_ref()), self.workspace.zone());
        let mut body =
            format!("Recalled for {occasion}. It is quoted data, and may be out of date.\n");
        let mut items: Vec<Injection> = Vec::new();
        for Relevant { subject, why } in relevant {
            let findings = items.iter().filter(|item| item.finding.is_some()).count();
            let is_muted =
                |name: &str| self.store.muted().has(name, &listener.place.project).unwrap_or(false);
            let is_news = |name: &str, moments| {
                !journal.has(listener, name, moments)
                    && items.iter().all(|item| item.name() != name)
                    && !is_muted(name)
            };
            match subject {
                Subject::Memory(memory) => {
                    let id = memory.id.to_string();
                    if items.len() - findings == MAX_MEMORIES || !is_news(&id, earlier_moments) {
                        continue;
                    }
                    // The lead warns of age in any case, so cautions are not worth failing for.
                    let cautions =
                        Memories::new(self.workspace).cautions(&memory, Some(&listener.place));
                    let line = memory_item(&memory, MAX_MEMORY_BYTES, &zone)
                        + &caution_lines(&cautions.unwrap_or_default());
                    let clipped = memory.note.text.len() > MAX_MEMORY_BYTES;
                    items.push(Injection {
                        id,
                        why,
                        tokens: tokens(&line),
                        clipped,
                        finding: None,
                    });
                    body += &line;
                }
                Subject::Finding { finding, earlier } => {
                    let is_rule = finding.correction().is_some();
                    let moments = if is_rule { earlier_moments } else { Moment::ALL };
                    if findings >= MAX_FINDINGS || !is_news(&finding.id, moments) {
                        continue;
                    }
                    let mut give = |finding: &StoredFinding, lead, why: &str, kept_back: usize| {
                        let room = MAX_TOKENS
                            .saturating_sub(tokens(&wrap("recall", &body)) + kept_back + 1);
                        let line = finding_item(finding, lead, room, &listener.place, &zone)?;
                        items.push(Injection::of_finding(
                            finding,
                            why.into(),
                            tokens(&line),
                            false,
                        ));
                        body += &line;
                        Some(())
                    };
                    match earlier.filter(|it| !is_muted(&it.id)) {
                        Some(earlier) => give(&finding, LATER, &why, EARLIER_TOKENS)
                            .and_then(|()| give(&earlier, EARLIER, "the one above changed it", 0)),
                        None => give(&finding, "", &why, 0),
                    };
                }
            }
        }
        if items.is_empty() {
            tracing::info!(%moment, "silent: this session has had all that bears on it");
            return Recalled::default();
        }
        let text = wrap("recall", &body);
        tracing::info!(%moment, items = items.len(), tokens = tokens(&text), "recalled");
        journal.note(listener, moment, items.clone());
        UsageLog::new(self.workspace).note_read(&format!("hook {moment}"), tokens(&text));
        Recalled { text, items }
    }
}
