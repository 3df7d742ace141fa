//! What was learned, decided and worked on, day by day and the latest first.

use keepwell_core::{Happening, Milestone};
use maud::html;

use super::list;
use crate::pages::archive::sessions;
use crate::pages::kit::filters::filtered;
use crate::pages::layout::Page;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let mut page = visit.keepwell.memories().timeline(&visit.sessions()?, visit.paging()?)?;
    page.results.reverse();
    let day = |milestone: &Milestone| milestone.at.map(|at| visit.day(at));
    let days = html! {
        @for milestones in page.results.chunk_by(|a, b| day(a) == day(b)) {
            section.day {
                h2 { @if let Some(day) = day(&milestones[0]) { (day.strftime("%a %-d %b %Y")) } @else { "Undated" } }
                ol.rows.card { @for milestone in milestones { li {
                    @match &milestone.what {
                        Happening::Session(session) => { (sessions::row(visit, session, None)?) }
                        Happening::Memory(it) | Happening::Decision(it) | Happening::Task(it) => { (list::row(visit, it)?) }
                    }
                } } }
            }
        }
    };
    let nothing = visit.no_sessions("Nothing happened here");
    let controls = html! { (visit.project_filter()?) (visit.period_filter()) };
    let results = visit.paged(page.meta, nothing, days)?;
    Ok(visit.page("Timeline", html! {}, filtered(controls, results)))
}
