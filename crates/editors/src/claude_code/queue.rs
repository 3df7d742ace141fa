//! Prompts typed while the agent works.
//!
//! Each is first recorded as it joins a queue. A later line may repeat it, or may not, so it is
//! held back until the agent has seen it. That also puts it after the answer that it waited for.

use keepwell_model::{Message, Role};
use serde::{Deserialize, Serialize};

use crate::recent::Recent;
use crate::typed_text;

/// How many prompts are held back at once. One more lets the oldest through.
const MAX_WAITING: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Queue {
    waiting: Vec<Waiting>,
    /// The prompts that were let through before any line repeated them.
    released: Recent<MAX_WAITING>,
    /// Whether the next prompt comes from the queue, and not from the keyboard.
    dequeued: bool,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    prompt: Message,
    sent: bool,
}

impl Queue {
    /// Follows a `queue-operation`, whose `content` is given as a turn.
    pub(super) fn apply(&mut self, operation: &str, content: Message) -> Vec<Message> {
        let text = typed_text(&content.text);
        match operation {
            // A command is repeated as markup if it is run, and says nothing if it is not.
            "enqueue" if !text.is_empty() && !is_command(&text) => {
                self.released.remove(&[&text]);
                self.waiting.push(Waiting { prompt: Message { text, ..content }, sent: false });
                let excess = self.waiting.len().saturating_sub(MAX_WAITING);
                return self.release(|place, _| place < excess);
            }
            "dequeue" => {
                self.dequeued = true;
                self.waiting.iter_mut().filter(|it| !it.sent).take(1).for_each(|it| it.sent = true);
            }
            // Into the running turn. Older versions do not say which, and send all that wait.
            "remove" => {
                for it in &mut self.waiting {
                    it.sent |= content.text.is_empty() || it.prompt.text == text;
                }
            }
            // Back into the input box, to be edited.
            "popAll" => self.waiting.retain(|it| it.sent),
            _ => {}
        }
        Vec::new()
    }

    /// The prompts that are due before a line's `turns`, which lose any that has come already.
    pub(super) fn take_due(
        &mut self,
        turns: &mut Vec<Message>,
        is_attachment: bool,
    ) -> Vec<Message> {
        let from_queue = is_attachment || self.dequeued;
        let (mut prompted, mut repeated) = (false, false);
        turns.retain(|turn| {
            let text = if turn.role == Role::User { typed_text(&turn.text) } else { return true };
            if text.is_empty() {
                return true;
            }
            prompted = true;
            let (held, early) = (self.forget(&text), from_queue && self.released.remove(&[&text]));
            repeated |= held || early;
            held || !early
        });
        let mut due = Vec::new();
        if prompted && self.dequeued && !repeated {
            // The queue has it in another form, as with a placeholder for pasted text.
            if let Some(last) = self.waiting.iter().rposition(|it| it.sent) {
                self.waiting.remove(last);
            }
        } else if prompted && !from_queue && !repeated {
            due = self.release(|_, _| true);
        } else if turns.iter().any(|turn| turn.model.is_some()) {
            due = self.release(|_, it| it.sent);
            self.dequeued = false;
        }
        self.dequeued &= !prompted;
        due
    }

    /// Drops what `text` repeats: one prompt, or several that were joined into one.
    fn forget(&mut self, text: &str) -> bool {
        let count = self.waiting.len();
        if let Some(same) = self.waiting.iter().position(|it| it.prompt.text == text) {
            self.waiting.remove(same);
        } else if count > 0 {
            let lines = format!("\n{text}\n");
            self.waiting.retain(|it| !lines.contains(&format!("\n{}\n", it.prompt.text)));
        }
        self.waiting.len() < count
    }

    fn release(&mut self, is_due: impl Fn(usize, &Waiting) -> bool) -> Vec<Message> {
        let mut due = Vec::new();
        for (place, it) in std::mem::take(&mut self.waiting).into_iter().enumerate() {
            if is_due(place, &it) {
                self.released.insert(&[&it.prompt.text]);
                due.push(it.prompt);
            } else {
                self.waiting.push(it);
            }
        }
        due
    }
}

/// Whether this opens with a slash command, and not with a path.
fn is_command(text: &str) -> bool {
    let name = text.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
    name.is_some_and(|name| !name.contains(['/', '.']))
}
