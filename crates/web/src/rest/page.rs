//! The one envelope that every list comes in, bounded in items and in bytes.

use keepwell_core::Paging;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::input::{Description, Input, Query, Raw};
use crate::problem::{Problem, Result};

/// The most items in a page.
const MAX_LIMIT: u32 = 200;

/// The size at which a page ends early. It has one item whatever the size of that.
pub(super) const BYTES: usize = 1_000_000;

/// Part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(super) struct Page<T> {
    /// The items.
    results: Vec<T>,
    /// What was left out.
    pub(super) meta: Meta,
}

/// What a page left out.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Meta {
    /// The length of the whole list, where that is known.
    total: Option<usize>,
    /// Whether there is more.
    more: bool,
    /// The `offset` to ask for next, if there is more.
    pub(super) next: Option<usize>,
    /// For a search, how many sessions and memories of other projects match well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) elsewhere: Option<usize>,
    /// For a search, how many turns and memories were passed over as they are not yet indexed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unread: Option<u64>,
    /// For a search, how many could be found by their words alone, as they are not yet embedded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unembedded: Option<u64>,
    /// For a search, the query with its misspelt words put right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) suggestion: Option<String>,
    /// What the answer had to do without, and why.
    pub(super) warnings: Vec<String>,
}

impl<T: Serialize> Page<T> {
    /// As many of `results` as fit. If there is more, `next` says where from those that did.
    pub(super) fn new(mut results: Vec<T>, more: bool, next: impl FnOnce(&[T]) -> usize) -> Self {
        let mut size = 0;
        let fitting = results.iter().position(|item| {
            size += serde_json::to_vec(item).map_or(0, |json| json.len() + 1);
            size > BYTES
        });
        let fitting = fitting.map_or(results.len(), |fitting| fitting.max(1));
        let more = more || fitting < results.len();
        results.truncate(fitting);
        Self { meta: Meta { more, next: more.then(|| next(&results)), ..Meta::default() }, results }
    }

    /// The page that the library gave for `paging`.
    pub(super) fn of(page: keepwell_core::Page<T>, paging: Paging) -> Self {
        Self::counted(page.results, page.meta.total, paging)
    }

    /// The part of a whole list that `paging` asks for.
    pub(super) fn within(list: Vec<T>, paging: Paging) -> Self {
        let total = list.len();
        let part = list.into_iter().skip(paging.offset).take(paging.limit);
        Self::counted(part.collect(), total, paging)
    }

    /// The page that holds `results`, of a list of `total`.
    pub(super) fn counted(results: Vec<T>, total: usize, Paging { offset, .. }: Paging) -> Self {
        let more = offset.saturating_add(results.len()) < total;
        let mut page = Self::new(results, more, |given| offset + given.len());
        page.meta.total = Some(total);
        page
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Part {
    /// Where to start: the `meta.next` of the page before.
    offset: u32,
    /// The most items to give.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    limit: u32,
}

impl Default for Part {
    fn default() -> Self {
        Self { offset: 0, limit: 30 }
    }
}

impl Input for Paging {
    fn describe(description: &mut Description) {
        Query::<Part>::describe(description);
    }

    fn parse(raw: &Raw) -> Result<Self> {
        let Query(Part { offset, limit }) = Query::parse(raw)?;
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Problem::invalid(format!("limit is from 1 to {MAX_LIMIT}, not {limit}")));
        }
        Ok(Self { offset: offset as usize, limit: limit as usize })
    }
}
