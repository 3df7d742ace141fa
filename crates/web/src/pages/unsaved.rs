//! A form that was refused, handed back so that nothing typed is lost.
//!
//! It needs neither the store nor a sign-in, since the lack of either may be why.

use maud::{Markup, html};

use super::kit::inline;
use super::visit::Unsaved;
use crate::problem::{Code, Problem};

/// The fields that hold someone's own words, and what each is called.
const TYPED: [(&str, &str); 5] = [
    ("text", "Text"),
    ("rationale", "Why it was decided"),
    ("alternatives", "What was turned down"),
    ("blocker", "Waits for"),
    ("tags", "Tags"),
];

impl Unsaved {
    /// If any of it was typed, a page's title and content: what went wrong, and the form to send again.
    pub(super) fn page(&self, problem: &Problem) -> Option<(&'static str, Markup)> {
        TYPED.iter().find_map(|(name, _)| self.fields.get(name))?;
        let is_signed_out = problem.code == Code::Unauthorized;
        let content = html! {
            div.notice.warn #problem role="alert" {
                @if is_signed_out {
                    a href="/sign-in" target="_blank" { "Sign in in a new tab" } ", then send this again."
                } @else {
                    p { (inline(&problem.message)) "." }
                    @if let Some(hint) = problem.hint { p { (inline(hint)) } }
                }
            }
            form.stack method="post" action=(self.to) {
                p.muted { "All that you entered is still here." }
                @for (name, value) in self.fields.iter() {
                    @match TYPED.iter().find(|typed| typed.0 == name) {
                        Some((_, label)) => {
                            label { (label) textarea name=(name) rows=(if name == "text" { 6 } else { 2 }) { (value) } }
                        }
                        None => { input type="hidden" name=(name) value=(value); }
                    }
                }
                button.primary { "Send again" }
            }
        };
        let title =
            if is_signed_out { "Your sign-in has ended" } else { "That did not go through" };
        Some((title, content))
    }
}
