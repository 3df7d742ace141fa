//! Logs whose records each name their parent, so that a rewind shows as a fork.
//!
//! Most forks are no rewind: parallel tool calls, hooks and retries all make them. Only a prompt
//! that takes the place of an earlier prompt is one.

use keepwell_model::{Message, Role, Transcript};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Dialogue, has_prompt, remember};

/// Where a record stands in its tree.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) id: &'a str,
    pub(crate) parent: Option<&'a str>,
}

/// The prompts on the way from the root to the latest record.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tree {
    prompts: Vec<Prompt>,
    detour: Option<Detour>,
    /// Whether any record has named a parent. Until then, to name none means nothing.
    linked: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Prompt {
    id: u64,
    parent: Option<u64>,
    turn: u32,
}

/// Notices that hang where an earlier prompt does. They begin a new branch if a prompt follows.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Detour {
    from: u64,
    last: u64,
    turn: u32,
}

impl Tree {
    /// Takes note of a record, before its `turns` are added to `dialogue`.
    pub(crate) fn follow(
        &mut self,
        link: Option<Link<'_>>,
        turns: &[Message],
        dialogue: &Dialogue,
        out: &mut Transcript,
    ) {
        let Some(link) = link else { return };
        let hash = |id: &str| xxh3_64(id.as_bytes());
        let (id, parent) = (hash(link.id), link.parent.map(hash));
        let (from, turn) = match self.detour.filter(|detour| Some(detour.last) == parent) {
            Some(detour) => (Some(detour.from), detour.turn),
            None => (parent, dialogue.next()),
        };
        self.linked |= parent.is_some();
        let replaced = self.prompts.iter().rposition(|prompt| prompt.parent == from);
        if has_prompt(turns) {
            if self.prompts.iter().any(|prompt| prompt.id == id) {
                return;
            }
            // A second root in a longer conversation is a broken chain, and no change of mind.
            let is_rewind = from.is_some() || self.linked && self.prompts.len() == 1;
            if let Some(replaced) = replaced.filter(|_| is_rewind) {
                dialogue.take_back(self.prompts[replaced].turn..turn, out);
                self.prompts.truncate(replaced);
            }
            self.detour = None;
            remember(&mut self.prompts, Prompt { id, parent: from, turn: dialogue.next() });
        } else if turns.iter().any(|turn| turn.tool.is_some() || turn.role == Role::Assistant) {
            self.detour = None;
        } else if let Some(from) = from.filter(|_| replaced.is_some()) {
            self.detour = Some(Detour { from, last: id, turn });
        }
    }
}
