//! Choosing a stretch of time, which is the fields `since` and `until`.

use std::fmt::Display;

use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_core::Period;
use keepwell_core::model::Time;
use maud::{Markup, html};

use crate::pages::link::Link;
use crate::pages::visit::Visit;

impl Visit<'_> {
    /// The controls for the first day and the last.
    pub(in crate::pages) fn period_range(&self) -> Markup {
        html! {
            div.range { @for (name, label) in [("since", "From"), ("until", "To")] {
                // A link may give a month, an instant or an age, which a date's control would drop.
                @let is_day = self.text(name).is_none_or(|it| it.len() == 10 && it.parse::<Date>().is_ok());
                label {
                    (label)
                    input type=(if is_day { "date" } else { "text" }) name=(name) value=[self.text(name)]
                        min=[is_day.then_some("1970-01-01")] max=[is_day.then_some("9998-12-31")];
                }
            } }
        }
    }

    /// Links to this page for the periods that are asked about most.
    pub(in crate::pages) fn presets(&self) -> Markup {
        let today = self.day(Time::now());
        let last = |days: i32| Some((today.saturating_sub((days - 1).days()), today));
        let month = |day: Date| Some((day.first_of_month(), day.last_of_month()));
        let presets = [
            ("All time", None),
            ("Today", last(1)),
            ("Last 7 days", last(7)),
            ("Last 30 days", last(30)),
            ("This month", month(today)),
            ("Last month", month(today.saturating_sub(1.month()))),
            ("This year", Some((today.first_of_year(), today.last_of_year()))),
        ];
        html! {
            nav.presets aria-label="Periods" { @for (label, days) in presets {
                @let (since, until) = days.map(|(first, last)| (first.to_string(), last.to_string())).unzip();
                @let is_chosen = (self.text("since"), self.text("until")) == (since.as_deref(), until.as_deref());
                a href=(self.here().without("offset").with_any("since", since).with_any("until", until))
                    aria-current=[is_chosen.then_some("true")] { (label) }
            } }
        }
    }

    /// A link for the time from `since` to `until`, as far as that is within this page's.
    pub(in crate::pages) fn during(
        &self,
        link: Link,
        since: impl Display,
        until: impl Display,
    ) -> Link {
        let read = |text: &str| Period::parse(text, &self.zone, Time::now()).ok();
        let (since, until) = (since.to_string(), until.to_string());
        let starts = self.text("since").into_iter().chain([&*since]);
        let ends = [&*until].into_iter().chain(self.text("until"));
        link.with_any("since", starts.max_by_key(|it| read(it).map(|period| period.start)))
            .with_any("until", ends.min_by_key(|it| read(it).map(|period| period.end)))
    }
}
