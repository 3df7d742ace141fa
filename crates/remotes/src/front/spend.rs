//! Totals of the requests of those who share nothing else.

use std::collections::{BTreeMap, BTreeSet};

use keepwell_model::Time;

use super::Front;
use crate::{Filter, Remote, Result, Table, Test, Total};

/// What such totals can be broken down by: day, project and model, with what decides the rates.
const GROUPS: [&str; 7] = ["author", "day", "project", "model", "band", "tier", "region"];

/// What they can be narrowed by.
const TESTS: [&str; 4] = ["project", "at", "updated", "counted"];

const HALF_A_DAY: i64 = 12 * 60 * 60 * 1000;

impl Front<'_> {
    /// Adds up what the member may read, and if the question allows, what they get only totals of.
    pub(super) fn with_shared_totals(
        &mut self,
        table: Table,
        filter: &Filter,
        by: &[String],
    ) -> Result<Vec<Total>> {
        let is_allowed = matches!(table, Table::Usage | Table::Sessions)
            && by.iter().all(|column| GROUPS.contains(&column.as_str()))
            && filter.on(table)?.iter().all(|(column, _)| TESTS.contains(&column.name));
        let authors = if is_allowed { self.sharing_totals()? } else { BTreeSet::new() };
        if authors.is_empty() {
            return self.database.totals(table, filter, by);
        }

        // What their other shares open is in their totals too, and must not count twice.
        let mut apart = by.to_vec();
        let place = by.iter().position(|column| column == "author").unwrap_or_else(|| {
            apart.push("author".into());
            by.len()
        });
        let mut totals = self.database.totals(table, filter, &apart)?;
        totals.retain(|total| {
            total.keys.get(place).and_then(|it| it.as_str()).is_none_or(|it| !authors.contains(it))
        });
        for author in &authors {
            let theirs = self.as_author(author, |it| of_author(it, author, table, filter, by))?;
            totals.extend(theirs.into_iter().flatten());
        }
        Ok(merged(totals, by.len()))
    }

    /// The authors who give the member their totals, and not their whole archive.
    fn sharing_totals(&mut self) -> Result<BTreeSet<String>> {
        let mut authors = BTreeSet::new();
        let shares = self.shares_received()?;
        authors.extend(shares.iter().filter(|it| it.is_totals()).map(|it| it.head.author.clone()));
        authors
            .retain(|author| !shares.iter().any(|it| it.head.author == *author && it.is_whole()));
        Ok(authors)
    }
}

/// One author's totals. Times count only by whole days, or they could single out a request.
fn of_author(
    database: &mut dyn Remote,
    author: &str,
    table: Table,
    asked: &Filter,
    by: &[String],
) -> Result<Vec<Total>> {
    let (mut filter, mut bounds) = (Filter::all().is("author", author), Vec::new());
    for (column, test) in asked.on(table)? {
        match column.name {
            "at" | "updated" => bounds.push(test),
            name => filter = filter.and(name, test.clone()),
        }
    }
    if !bounds.is_empty() {
        let days = database.totals(Table::Usage, &filter, &["day".into()])?;
        let days = days.iter().filter_map(|total| total.keys.first()?.as_str());
        filter = filter.any("day", days.filter(|day| bounds.iter().all(|it| is_within(day, it))));
    }
    let mut totals = database.totals(Table::Usage, &filter, by)?;
    if table == Table::Sessions {
        for total in &mut totals {
            (total.rows, total.sums) = (total.sessions, Vec::new());
        }
    }
    Ok(totals)
}

/// Whether a day's noon passes a test. A bound that is midnight in some zone so parts its days.
fn is_within(day: &str, test: &Test) -> bool {
    let Ok(start) = format!("{day}T00:00:00Z").parse::<Time>() else { return false };
    let noon = start.millis() + HALF_A_DAY;
    match *test {
        Test::AtLeast(bound) => noon >= bound,
        Test::Below(bound) => noon < bound,
        Test::In(_) => false,
    }
}

/// Adds up the totals that agree in their first `keys` keys. No two are of the same sessions.
fn merged(totals: Vec<Total>, keys: usize) -> Vec<Total> {
    let mut groups = BTreeMap::<String, Total>::new();
    for mut total in totals {
        total.keys.truncate(keys);
        let add = |group: &mut Total| {
            group.rows += total.rows;
            group.sessions += total.sessions;
            group.sums.iter_mut().zip(&total.sums).for_each(|(sum, more)| *sum += more);
        };
        let key = serde_json::json!(total.keys).to_string();
        groups.entry(key).and_modify(add).or_insert(total);
    }
    groups.into_values().collect()
}
