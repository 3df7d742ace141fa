//! What a subagent is told as it starts: the rules, and what bears on its task.
//!
//! The hook at its start is not told the task. The call that starts it is, a moment earlier, so what
//! bears on the task is chosen then, and waits in the journal.

use keepwell_model::Message;
use keepwell_store::FindingFilter;

use super::{Recalled, Relevant, Subject};
use crate::journal::{Journal, Pick, Task};
use crate::{Listener, Moment, Recall, Result};

/// The task that a call gives to a subagent, if it starts one.
pub(super) fn task(call: &Message) -> Option<String> {
    matches!(call.tool_name()?, "Agent" | "Task").then_some(())?;
    Some(call.arguments()?.get("prompt")?.as_str()?.to_owned())
}

impl Recall<'_> {
    /// The rules and corrections, then what bears on the task that the subagent was started for.
    pub fn for_subagent(&self, listener: &Listener) -> Result<Recalled> {
        let rules = self.brief_subagent(listener)?;
        let mut journal = Journal::open(self.home, listener.session.as_ref());
        let task =
            journal.take_task(listener).filter(|_| !listener.place.excluded).unwrap_or_default();
        if let Some(topic) = task.topic {
            journal.note_topic(listener, topic);
        }
        drop(journal);
        let picked =
            task.picks.into_iter().filter_map(|pick| self.picked(listener, pick).transpose());
        let recalled = self.deliver(listener, Moment::Briefing, picked.collect::<Result<_>>()?);
        let briefed = rules.sections.into_iter().flat_map(|section| section.items);
        Ok(Recalled {
            text: [rules.text, recalled.text].join("\n").trim().to_owned(),
            items: briefed.chain(recalled.items).collect(),
        })
    }

    pub(super) fn note_task(&self, listener: &Listener, task: &str) -> Result<()> {
        // The subagent has seen nothing of its parent's session, so that counts as any other.
        let (relevant, topic) = self.bearing_on(&listener.for_subagent(), task)?;
        let pick = |Relevant { subject, why }| match subject {
            Subject::Memory(memory) => Pick::Memory { id: memory.id, why },
            Subject::Finding { finding, earlier } => {
                Pick::Finding { id: finding.id, earlier: earlier.map(|it| it.id), why }
            }
        };
        let task = Task { topic, picks: relevant.into_iter().map(pick).collect() };
        Journal::open(self.home, listener.session.as_ref()).note_task(task);
        Ok(())
    }

    fn picked(&self, listener: &Listener, pick: Pick) -> Result<Option<Relevant>> {
        let find = |id: &str| -> Result<_> {
            let filter = FindingFilter { id: Some(id), ..listener.findings() };
            Ok(self.store.findings(self.access).list(filter, 1)?.pop().map(Box::new))
        };
        Ok(match pick {
            Pick::Memory { id, why } => {
                let published = || {
                    let memories = self.workspace.published(&listener.place).memories;
                    memories.into_iter().find(|memory| memory.id == id)
                };
                let memory = self.store.memories(self.access).get(id)?.or_else(published);
                memory.map(|memory| Relevant::memory(memory, why))
            }
            Pick::Finding { id, earlier, why } => {
                let earlier = earlier.as_deref().map(find).transpose()?.flatten();
                find(&id)?
                    .map(|finding| Relevant { subject: Subject::Finding { finding, earlier }, why })
            }
        })
    }
}
