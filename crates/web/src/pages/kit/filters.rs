//! The controls that narrow a page. They are an ordinary form, which the script makes live.

use std::fmt::Display;

use keepwell_core::editor_name;
use maud::{Markup, html};

use crate::pages::visit::Visit;
use crate::problem::Result;

const PERIODS: [(&str, &str); 5] = [
    ("today", "Today"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("90d", "Last 90 days"),
    ("1y", "Last year"),
];

/// The options of a menu, each a value and its label. A `chosen` value that is none is added.
pub(in crate::pages) fn options(
    all: impl IntoIterator<Item = (impl Display, impl Display)>,
    chosen: Option<&str>,
) -> Markup {
    let all: Vec<_> = all.into_iter().map(|(value, label)| (value.to_string(), label)).collect();
    html! {
        @for (value, label) in &all { option value=(value) selected[chosen == Some(value.as_str())] { (label) } }
        @if let Some(chosen) = chosen.filter(|chosen| all.iter().all(|it| it.0 != *chosen)) {
            option selected { (chosen) }
        }
    }
}

/// Options that are labelled with their values.
pub(in crate::pages) fn named<T: Display>(all: &[T]) -> impl Iterator<Item = (&T, &T)> {
    all.iter().map(|value| (value, value))
}

/// `controls`, above the `results` that they choose.
pub(in crate::pages) fn filtered(controls: Markup, results: Markup) -> Markup {
    html! {
        form.filters role="search" data-live { (controls) noscript { button { "Apply" } } }
        div #results { (results) }
    }
}

impl Visit<'_> {
    /// A menu for the field `name`, whose blank value reads `any`.
    pub(in crate::pages) fn select(
        &self,
        name: &str,
        any: &str,
        all: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> Markup {
        html! {
            select name=(name) aria-label=(name) { option value="" { (any) } (options(all, self.text(name))) }
        }
    }

    /// A menu for a field that only a link sets, shown so that it can be cleared.
    pub(in crate::pages) fn if_given(&self, name: &str, any: &str) -> Markup {
        let given = self.text(name).map(|value| (value, format!("{name} {value}")));
        html! { @if given.is_some() { (self.select(name, any, given)) } }
    }

    /// Carries a field that tabs set through a change of the filters.
    pub(in crate::pages) fn hidden_field(&self, name: &str) -> Markup {
        html! { input type="hidden" name=(name) value=[self.text(name)]; }
    }

    /// The projects' ids and names. Namesakes go by their ids.
    pub(in crate::pages) fn project_options(&self) -> Result<Vec<(String, String)>> {
        let all = self.keepwell.projects().names()?;
        let namesakes = all.chunk_by(|a, b| a.name == b.name);
        let labelled = namesakes.flat_map(|same| {
            same.iter().map(move |it| {
                (
                    it.id.to_string(),
                    if same.len() > 1 { it.id.to_string() } else { it.name.clone() },
                )
            })
        });
        Ok(labelled.collect())
    }

    pub(in crate::pages) fn project_filter(&self) -> Result<Markup> {
        Ok(self.select("project", "All projects", self.project_options()?))
    }

    pub(in crate::pages) fn period_filter(&self) -> Markup {
        html! { (self.select("since", "Any time", PERIODS)) (self.if_given("until", "Until now")) }
    }

    /// The controls for what [`Visit::sessions`] reads, but for the period.
    pub(in crate::pages) fn session_filters(&self) -> Result<Markup> {
        let editors = self.keepwell.archive().editors()?;
        Ok(html! {
            (self.project_filter()?)
            (self.select("editor", "All editors", editors.iter().map(|id| (id, editor_name(id)))))
            (self.if_given("branch", "All branches"))
        })
    }
}
