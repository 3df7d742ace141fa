//! A table that sorts by any column and downloads as CSV, both through its page's address.
//!
//! A page builds the table, answers with its [`download`](Table::download) if there is one, and
//! otherwise [renders](Table::render) it.

use std::cmp::Ordering;

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use keepwell_core::{Paging, csv};
use maud::{Markup, Render, html};
use serde_json::Value;

use super::charts::bar;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// What a column makes of a row.
type Read<'a, T, V> = Box<dyn Fn(&'a T) -> V + 'a>;

/// Rows of `T`. The first column that is shown names them, and the others hold figures.
pub(in crate::pages) struct Table<'a, T> {
    /// What it is called on its page, in the address and as a file.
    id: &'static str,
    rows: Vec<&'a T>,
    columns: Vec<Column<'a, T>>,
    size: Option<Read<'a, T, f64>>,
    is_paged: bool,
}

struct Column<'a, T> {
    heading: &'a str,
    /// What it is sorted by, and what the file has.
    value: Read<'a, T, Value>,
    /// What the page has, if anything.
    shown: Option<Read<'a, T, Markup>>,
    is_minor: bool,
}

impl<T> Column<'_, T> {
    /// What it is called in the address and in the file.
    fn name(&self) -> String {
        self.heading.to_lowercase().replace(' ', "_")
    }
}

/// The place of the column that a table is sorted by, and whether the largest comes first.
type Order = (usize, bool);

impl<'a, T> Table<'a, T> {
    /// A table that has its rows in this order until it is sorted.
    pub(in crate::pages) fn new(id: &'static str, rows: impl IntoIterator<Item = &'a T>) -> Self {
        Self {
            id,
            rows: rows.into_iter().collect(),
            columns: Vec::new(),
            size: None,
            is_paged: false,
        }
    }

    /// Adds a column that sorts and downloads as `value`, and reads as `shown`.
    pub(in crate::pages) fn column<V: Into<Value>, R: Render>(
        self,
        heading: &'a str,
        value: impl Fn(&'a T) -> V + 'a,
        shown: impl Fn(&'a T) -> R + 'a,
    ) -> Self {
        self.with(heading, value, Some(Box::new(move |row| shown(row).render())))
    }

    /// Adds a column that only the file has.
    pub(in crate::pages) fn in_file<V: Into<Value>>(
        self,
        heading: &'a str,
        value: impl Fn(&'a T) -> V + 'a,
    ) -> Self {
        self.with(heading, value, None)
    }

    fn with<V: Into<Value>>(
        mut self,
        heading: &'a str,
        value: impl Fn(&'a T) -> V + 'a,
        shown: Option<Read<'a, T, Markup>>,
    ) -> Self {
        let value = Box::new(move |row| value(row).into());
        self.columns.push(Column { heading, value, shown, is_minor: false });
        self
    }

    /// Leaves the last column out on a narrow screen.
    pub(in crate::pages) fn minor(mut self) -> Self {
        if let Some(column) = self.columns.last_mut() {
            column.is_minor = true;
        }
        self
    }

    /// Ends each row with a bar of this size.
    pub(in crate::pages) fn bars(self, size: impl Fn(&'a T) -> f64 + 'a) -> Self {
        Self { size: Some(Box::new(size)), ..self }
    }

    /// Shows the rows a page at a time. One table of a page can.
    pub(in crate::pages) fn paged(self) -> Self {
        Self { is_paged: true, ..self }
    }

    /// All its rows as a file, if that is what the visit asks for.
    pub(in crate::pages) fn download(&self, visit: &Visit<'_>) -> Option<Response> {
        visit.text("csv").filter(|id| *id == self.id)?;
        let cells = |row: &'a T| self.columns.iter().map(|column| (column.value)(row)).collect();
        let rows = self.sorted(self.order(visit)).into_iter().map(cells);
        csv_file(self.id, self.columns.iter().map(Column::name), rows)
    }

    pub(in crate::pages) fn render(&self, visit: &Visit<'_>) -> Result<Markup> {
        let (order, here) = (self.order(visit), visit.here().without("offset"));
        let paging = if self.is_paged { visit.paging()? } else { Paging::first(usize::MAX) };
        let shown = self.columns.iter().enumerate();
        let shown: Vec<_> =
            shown.filter_map(|(at, it)| Some((at, it, it.shown.as_ref()?))).collect();
        let most = self
            .size
            .iter()
            .flat_map(|size| self.rows.iter().map(|&row| size(row)))
            .fold(0.0, f64::max);
        Ok(html! {
            div.sortable id=(self.id) {
                div.scroll tabindex="0" { table.figures {
                    thead { tr {
                        @for (place, &(at, column, _)) in shown.iter().enumerate() {
                            @let descends = order.filter(|order| order.0 == at).map(|order| order.1);
                            @let sign = if descends.map_or(place > 0, |it| !it) { "-" } else { "" };
                            @let link = here.clone().with(&self.sort_field(), format!("{sign}{}", column.name()));
                            th.minor[column.is_minor] scope="col" aria-sort=[descends.map(|it| if it { "descending" } else { "ascending" })] {
                                a href={ (link) "#" (self.id) } { (column.heading) }
                            }
                        }
                        @if self.size.is_some() { td.minor {} }
                    } }
                    tbody { @for row in self.sorted(order).into_iter().skip(paging.offset).take(paging.limit) {
                        tr {
                            @for (place, &(_, column, cell)) in shown.iter().enumerate() {
                                @if place == 0 { th scope="row" { (cell(row)) } }
                                @else { td.minor[column.is_minor] { (cell(row)) } }
                            }
                            @if let Some(size) = &self.size { td.minor { (bar(size(row), most)) } }
                        }
                    } }
                } }
                footer { a href=(here.with("csv", self.id)) download aria-label={ "Download CSV: " (self.id) } { "Download CSV" } }
            }
            (visit.pager(paging, self.rows.len()))
        })
    }

    fn sort_field(&self) -> String {
        format!("sort-{}", self.id)
    }

    /// A column that is not there sorts nothing, since tabs keep the field and change the columns.
    fn order(&self, visit: &Visit<'_>) -> Option<Order> {
        let asked = visit.text(&self.sort_field())?;
        let name = asked.strip_prefix('-').unwrap_or(asked);
        Some((self.columns.iter().position(|column| column.name() == name)?, name != asked))
    }

    /// Rows without a value come last either way.
    fn sorted(&self, order: Option<Order>) -> Vec<&'a T> {
        let Some((at, descends)) = order else { return self.rows.clone() };
        let mut rows: Vec<_> =
            self.rows.iter().map(|&row| (Key::of((self.columns[at].value)(row)), row)).collect();
        rows.sort_by(|(a, _), (b, _)| match (a, b) {
            (Some(a), Some(b)) if descends => b.compare(a),
            (Some(a), Some(b)) => a.compare(b),
            _ => a.is_none().cmp(&b.is_none()),
        });
        rows.into_iter().map(|(_, row)| row).collect()
    }
}

/// Rows under their headings, as a file for the browser to save.
pub(in crate::pages) fn csv_file(
    name: &str,
    headings: impl IntoIterator<Item = String>,
    rows: impl IntoIterator<Item = Vec<Value>>,
) -> Option<Response> {
    let mut file = Vec::new();
    csv::row(&mut file, headings).ok()?;
    for row in rows {
        csv::row(&mut file, row).ok()?;
    }
    // Without the mark, Excel reads the file in the system's old code page.
    let mark = if file.is_ascii() { "" } else { "\u{feff}" };
    let saved = [(CONTENT_DISPOSITION, format!("attachment; filename=\"keepwell-{name}.csv\""))];
    let kind = [(CONTENT_TYPE, "text/csv; charset=utf-8")];
    Some((saved, kind, [mark.as_bytes(), &file[..]].concat()).into_response())
}

/// A value as it is sorted: a number by its size, and text whatever its case.
struct Key(f64, String);

impl Key {
    fn of(value: Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::String(text) => Some(Self(0.0, text.to_lowercase())),
            other => Some(Self(other.as_f64().unwrap_or_default(), other.to_string())),
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then_with(|| self.1.cmp(&other.1))
    }
}
