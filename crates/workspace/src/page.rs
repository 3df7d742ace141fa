//! Lists come in pages, which say what they left out.

use serde::Serialize;

/// Which part of a list is wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Paging {
    /// How many to pass over.
    pub offset: usize,
    /// The most to give.
    pub limit: usize,
}

impl Paging {
    /// The whole list.
    pub const ALL: Self = Self::first(usize::MAX);

    /// The start of the list.
    pub const fn first(limit: usize) -> Self {
        Self { offset: 0, limit }
    }

    /// The page of a list that is at hand whole.
    pub fn of<T>(self, list: Vec<T>) -> Page<T> {
        let total = list.len();
        self.page(list.into_iter().skip(self.offset).take(self.limit).collect(), total)
    }

    /// The page that holds `results`, of a list of `total`.
    pub fn page<T>(self, results: Vec<T>, total: usize) -> Page<T> {
        let end = self.offset.saturating_add(results.len());
        Page { results, meta: Meta { total, next: (end < total).then_some(end) } }
    }
}

/// Part of a list.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Page<T> {
    /// The items.
    pub results: Vec<T>,
    /// Where they stand in the list.
    pub meta: Meta,
}

/// Where a page stands in its list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Meta {
    /// The length of the whole list.
    pub total: usize,
    /// The offset of the next page, if there is one.
    pub next: Option<usize>,
}
