//! Pricing the requests of a selection, mostly without reading each one.
//!
//! The store keeps a sum for every hour of a session. A sum is priced whole, unless the end of a
//! day or of the period, or a change of rate for long prompts, falls among its requests.
//! Prices change only at midnight in UTC, which is never within an hour.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use jiff::civil::Date;
use keepwell_store::Session;

use super::{Selection, Spend};
use crate::prices::{Prices, Quote};
use crate::{Costs, PriceList, Result};

/// What one session spent on one model in one day: the finest part that any group is made of.
pub(super) struct Cell<'a> {
    pub(super) session: &'a Session,
    /// The session that it worked for, which is itself unless it is a subagent.
    pub(super) top: &'a Session,
    pub(super) model: Option<Rc<str>>,
    pub(super) day: Option<Date>,
    pub(super) spend: Spend,
}

/// The prices of models, each looked up once.
pub(super) struct Tariff {
    prices: Prices,
    known: HashMap<Rc<str>, Option<Rc<Quote>>>,
}

impl Tariff {
    pub(super) fn new(prices: Prices) -> Self {
        Self { prices, known: HashMap::default() }
    }

    /// A model's name and prices.
    pub(super) fn of(&mut self, model: Option<&str>) -> (Option<Rc<str>>, Option<Rc<Quote>>) {
        let Some(model) = model else { return (None, None) };
        if let Some((name, price)) = self.known.get_key_value(model) {
            return (Some(name.clone()), price.clone());
        }
        self.known.insert(model.into(), self.prices.quote(model).map(Rc::new));
        self.of(Some(model))
    }
}

impl Costs<'_> {
    pub(super) fn cells<'a>(&self, selection: &Selection<'a>) -> Result<Vec<Cell<'a>>> {
        let (usage, mut tariff) = (
            self.store.usage(self.access),
            Tariff::new(PriceList::new(self.workspace).in_force()?),
        );
        let (mut whole, mut divided) = (Vec::new(), BTreeSet::new());
        usage.each_sum(|sum| {
            let (session, first, last) = (sum.used.session, sum.used.at, sum.last);
            let timed = sum.hour >= 0;
            if !selection.by_num.contains_key(&session) || (timed && !selection.covers(first, last))
            {
                return;
            }
            let ((model, quote), day) = (tariff.of(sum.used.model), selection.day(first));
            let price = quote.as_ref().map(|quote| quote.at(first));
            let inside = selection.covers(first, first) && selection.covers(last, last);
            let level = price.is_none_or(|price| price.is_level(&sum.prompts));
            if timed && inside && level && day == selection.day(last) {
                let spend = Spend::of_several(sum.requests, *sum.prompts.end(), &sum.used, price);
                whole.push((sum.hour, (session, model, day), spend));
            } else {
                divided.insert((session, sum.hour));
            }
        })?;

        let mut cells: BTreeMap<_, Spend> = BTreeMap::new();
        for (hour, key, spend) in whole {
            if !divided.contains(&(key.0, hour)) {
                *cells.entry(key).or_default() += spend;
            }
        }
        for (session, hour) in divided {
            usage.each_in_hour(session, hour, |used| {
                let Some((_, at)) = selection.admit(session, used.at) else { return };
                let (model, quote) = tariff.of(used.model);
                *cells.entry((session, model, selection.day(at))).or_default() +=
                    Spend::of(&used, quote.as_ref().map(|quote| quote.at(at)));
            })?;
        }
        let cell = |((num, model, day), spend)| {
            let session = selection.by_num[&num];
            Cell { session, top: selection.top(session), model, day, spend }
        };
        Ok(cells.into_iter().map(cell).collect())
    }
}
