//! Charts, as SVG. They are sized in percent, so that their text keeps its size at any width.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_core::Group;
use keepwell_core::model::figures::{count, dollars};
use maud::{Markup, html};

use crate::pages::link::Link;

/// How many models have a colour of their own. The rest share one.
const COLOURS: usize = 5;

/// The most columns that a chart has. Past that, each stands for several days.
const COLUMNS: usize = 92;

/// A total's groups by day, in order.
pub(in crate::pages) struct Days<'a>(BTreeMap<Date, &'a Group>);

impl<'a> Days<'a> {
    pub(in crate::pages) fn of(groups: &'a [Group]) -> Self {
        Self(groups.iter().filter_map(|it| Some((it.key.as_ref()?.parse().ok()?, it))).collect())
    }

    /// From the first day with anything to the last.
    pub(in crate::pages) fn span(&self) -> Option<RangeInclusive<Date>> {
        Some(*self.0.first_key_value()?.0..=*self.0.last_key_value()?.0)
    }

    /// A square for each day of the year up to `last`, darker for more sessions and leading to them.
    pub(in crate::pages) fn heatmap(&self, last: Date, sessions: &Link) -> Markup {
        const PITCH: usize = 17;
        let monday = last.saturating_sub(last.weekday().to_monday_zero_offset().days());
        let first = monday.saturating_sub(52.weeks());
        let busiest = self.0.range(first..=last).map(|it| it.1.sessions).max().unwrap_or(0).max(1);
        html! {
            div.scroll.backwards { svg.heatmap viewBox="0 0 932 140" role="group" aria-label="Sessions on each day of a year" {
                @for (row, name) in [(0, "Mon"), (2, "Wed"), (4, "Fri")] {
                    text x="0" y=(31 + row * PITCH) { (name) }
                }
                @for (at, day) in first.series(1.day()).take_while(|day| *day <= last).enumerate() {
                    @let (x, y) = (31 + at / 7 * PITCH, 20 + at % 7 * PITCH);
                    @if at % 7 == 0 && day.day() <= 7 && at / 7 < 52 { text x=(x) y="11" { (day.strftime("%b")) } }
                    @if let Some(group) = self.0.get(&day) {
                        a href=(sessions.clone().with("since", day).with("until", day)) tabindex="-1" {
                            rect class={ "heat" ((group.sessions * 4).div_ceil(busiest)) } x=(x) y=(y) width="14" height="14" rx="3" {
                                title { (day.strftime("%a %-d %b %Y: ")) (count(group.sessions, "session")) ", " (group.spend.price_tag()) }
                            }
                        }
                    } @else {
                        rect x=(x) y=(y) width="14" height="14" rx="3" {}
                    }
                }
            } }
        }
    }

    /// The cost of the days in `span` as columns, stacked by the groups' parts, which are models.
    /// Each leads to the `sessions` from its first day to its last.
    pub(in crate::pages) fn columns(
        &self,
        span: RangeInclusive<Date>,
        sessions: impl Fn(Date, Date) -> Link,
    ) -> Markup {
        let (first, last) = (*span.start(), *span.end());
        let index = |day: Date| (day.duration_since(first).as_hours() / 24) as usize;
        let days = index(*span.end()) + 1;
        let step = if days <= COLUMNS { 1 } else { days.div_ceil(7 * COLUMNS) * 7 };
        let costs = self.0.range(span).flat_map(|(day, group)| {
            let priced = group.parts.iter().filter(|part| part.spend.cost_usd > 0.0);
            priced.map(|it| (*day, it.key.as_deref().unwrap_or_default(), it.spend.cost_usd))
        });
        let models = by_cost(costs.clone().map(|(_, model, cost)| (model, cost)));
        let mut stacks = vec![[0f64; COLOURS + 1]; days.div_ceil(step)];
        for (day, model, cost) in costs {
            let colour = models.iter().take(COLOURS).position(|it| *it == model);
            stacks[index(day) / step][colour.unwrap_or(COLOURS)] += cost;
        }
        let name = |colour: usize| if colour < COLOURS { models[colour] } else { "other models" };
        let date = |at: usize| first.saturating_add(((at * step) as i64).days());
        let top = ceiling(stacks.iter().map(|stack| stack.iter().sum()).fold(0.0, f64::max));
        let slot = 100.0 / stacks.len() as f64;
        let width = (slot * 0.72).min(5.0);
        let form = if days > 300 { "%b %Y" } else { "%-d %b" };
        html! {
            figure.columns {
                svg role="group" aria-label="Cost over time, by model" {
                    @for quarter in [0.0, 0.25, 0.5, 0.75, 1.0] {
                        @let y = share(100.0 - quarter * 100.0);
                        line x1="0" x2="100%" y1=(y) y2=(y) {}
                        text.amount x="-8" y=(y) { (dollars(top * quarter).trim_end_matches(".00")) }
                    }
                    @for (at, stack) in stacks.iter().enumerate() {
                        @let middle = (at as f64 + 0.5) * slot;
                        @if stack.iter().any(|cost| *cost > 0.0) {
                            a href=(sessions(date(at), last.min(date(at + 1).saturating_sub(1.day())))) tabindex="-1" {
                                @for (colour, &cost) in stack.iter().enumerate().filter(|it| *it.1 > 0.0) {
                                    @let reach = stack[..=colour].iter().sum::<f64>() / top;
                                    rect class={ "colour" (colour) } x=(share(middle - width / 2.0)) width=(share(width))
                                        y=(share(100.0 - reach * 100.0)) height=(share(cost / top * 100.0)) {
                                        title {
                                            @if step > 1 { (step) " days from " }
                                            (date(at).strftime("%-d %b %Y: ")) (dollars(cost)) " on " (name(colour))
                                            ", of " (dollars(stack.iter().sum()))
                                        }
                                    }
                                }
                            }
                        }
                        @if at % stacks.len().div_ceil(5) == stacks.len() / 11 {
                            text.date.minor[at / stacks.len().div_ceil(5) % 2 == 1] x=(share(middle)) y="100%" dy="18" { (date(at).strftime(form)) }
                        }
                    }
                }
                figcaption {
                    @for colour in 0..models.len().min(COLOURS + 1) {
                        span { i class={ "colour" (colour) } {} (name(colour)) }
                    }
                    @if step > 1 { span { "A column is " (step) " days." } }
                }
            }
        }
    }
}

/// A bar whose length is `part` of `whole`.
pub(in crate::pages) fn bar(part: f64, whole: f64) -> Markup {
    let length = if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 };
    html! { svg.bar aria-hidden="true" { rect width=(share(length * 100.0)) height="100%" rx="3" {} } }
}

fn share(percent: f64) -> String {
    format!("{percent:.2}%")
}

/// The names that `costs` has, the dearest in all first.
fn by_cost<'a>(costs: impl Iterator<Item = (&'a str, f64)>) -> Vec<&'a str> {
    let mut totals = BTreeMap::<_, f64>::new();
    costs.for_each(|(name, cost)| *totals.entry(name).or_insert(0.0) += cost);
    let mut names: Vec<_> = totals.keys().copied().collect();
    names.sort_by(|a, b| totals[b].total_cmp(&totals[a]));
    names
}

/// The least amount from `most` up whose quarters are round, and whole cents.
fn ceiling(most: f64) -> f64 {
    let quarter = (most / 4.0).max(0.01);
    let unit = 10f64.powf(quarter.log10().floor());
    let round = [1.0, 2.0, 3.0, 5.0].into_iter().find(|times| times * unit >= quarter);
    round.unwrap_or(10.0) * unit * 4.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_ends_on_a_round_amount_above_the_tallest_column() {
        let ends = [0.0, 0.13, 4.0, 4.01, 2_100.0].map(|most| dollars(ceiling(most)));
        assert_eq!(ends, ["$0.04", "$0.20", "$4.00", "$8.00", "$4,000.00"]);
    }
}
