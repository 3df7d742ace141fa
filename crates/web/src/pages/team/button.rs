//! The small forms at the ends of the team page's rows.

use maud::{Markup, html};

use crate::pages::visit::Visit;

/// A button that has `what` done with one field, unless the visitor may change nothing.
///
/// Its `label` is a verb, and for those who cannot see the row, what that is done to.
pub(super) fn button(
    visit: &Visit<'_>,
    what: &str,
    field: (&str, &str),
    label: (&str, &str),
) -> Markup {
    html! {
        @if visit.caller.credential.may_write() {
            form method="post" action="/team" {
                input type="hidden" name=(field.0) value=(field.1);
                button name="do" value=(what) aria-label={ (label.0) " " (label.1) } { (label.0) }
            }
        }
    }
}
