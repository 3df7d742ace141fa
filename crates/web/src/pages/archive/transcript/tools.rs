//! What can be done with a session: going on with it, and downloading it.

use keepwell_core::model::named_enum;
use keepwell_core::{Successor, TranscriptState};
use maud::{Markup, html};

use super::view::View;

named_enum! {
    /// What a session is downloaded as.
    pub(super) enum Format as "format" {
        Markdown = "md",
        Html = "html",
        Json = "json",
    }
}

pub(super) fn show(view @ View { visit, page, .. }: &View<'_>) -> Markup {
    // It looks at the server's own files, and some editors have no such command.
    let is_owner = visit.caller.credential.is_owner();
    let resumption = is_owner.then(|| visit.keepwell.resume(&page.session, false).ok()).flatten();
    let download = |format: Format| view.download().with("as", format);
    html! {
        @if let Some(resumption) = resumption {
            details.popover {
                summary.button { "Resume" }
                div {
                    @if resumption.transcript == TranscriptState::Missing {
                        p { "The editor no longer has this session. This puts it back and opens it:" }
                        (command("resume", &resumption.restore_command()))
                    } @else { (command("resume", &resumption.command)) }
                }
            }
        }
        details.popover {
            summary.button { "Continue in…" }
            div {
                p { "Each starts that agent with a brief of where this work stands." }
                @for successor in Successor::ALL {
                    strong.small { (successor.name) }
                    (command(&format!("in-{}", successor.id), &successor.command_for(&page.session.id)))
                }
            }
        }
        details.popover {
            summary.button { "Download" }
            div.choices {
                a href=(download(Format::Markdown)) { "Markdown" }
                a href=(download(Format::Html)) { "HTML" }
                a href=(download(Format::Json)) { "JSON" }
            }
        }
    }
}

/// A command, with a button that copies the whole of it.
fn command(id: &str, line: &str) -> Markup {
    html! { div.command { pre id=(id) { (line) } button type="button" data-copy=(id) { "Copy" } } }
}
