//! Pricing the requests of a selection, mostly without reading each one.
//!
//! The store keeps a sum for every hour of a session. A sum is priced whole, unless the end of a
//! day, a window or the period, or a change of rate for long prompts, falls among its requests.
//! Prices change only at midnight in UTC, which is never within an hour.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use keepwell_model::Time;
use keepwell_store::{Session, Summed, Used};

use super::{Selection, Spend};
use crate::prices::{Prices, Quote};
use crate::{Costs, PriceList, Result};

/// Up to so many sessions, asking for the sums of each is faster than reading all.
const FEW_SESSIONS: usize = 256;

/// What one session spent on one model and branch, in one day and window: the finest part that any
/// group is made of.
pub(super) struct Cell<'a> {
    pub(super) session: &'a Session,
    /// The session that it worked for, which is itself unless it is a subagent.
    pub(super) top: &'a Session,
    pub(super) model: Option<Rc<str>>,
    pub(super) branch: Option<Rc<str>>,
    pub(super) day: Option<Date>,
    /// When its five-hour window begins, if the selection has windows.
    pub(super) window: Option<Time>,
    pub(super) spend: Spend,
}

impl<'a> Cell<'a> {
    /// That of a session with no requests.
    pub(super) fn empty(session: &'a Session, day: Option<Date>) -> Self {
        let (branch, spend) = (session.branch.as_deref().map(Rc::from), Spend::default());
        Self { session, top: session, model: None, branch, day, window: None, spend }
    }
}

/// The prices of models, each looked up once.
pub(super) struct Tariff {
    prices: Prices,
    known: HashMap<Rc<str>, Option<Rc<Quote>>>,
}

impl Tariff {
    /// What a request that was made `at` this time cost.
    pub(super) fn spend(&mut self, used: &Used<'_>, at: Option<Time>) -> Spend {
        Spend::of(used, self.of(used.model).1.as_ref().map(|quote| quote.at(at)))
    }

    /// A model's name and prices.
    fn of(&mut self, model: Option<&str>) -> (Option<Rc<str>>, Option<Rc<Quote>>) {
        let Some(model) = model else { return (None, None) };
        if let Some((name, price)) = self.known.get_key_value(model) {
            return (Some(name.clone()), price.clone());
        }
        self.known.insert(model.into(), self.prices.quote(model).map(Rc::new));
        self.of(Some(model))
    }
}

impl Costs<'_> {
    pub(super) fn tariff(&self) -> Result<Tariff> {
        Ok(Tariff { prices: PriceList::new(self.workspace).in_force()?, known: HashMap::default() })
    }

    /// What the sessions of a selection spent in its period.
    pub(super) fn cells<'a>(
        &self,
        selection: &Selection<'a>,
        tariff: &mut Tariff,
    ) -> Result<Vec<Cell<'a>>> {
        let (usage, mut branches) = (self.store.usage(self.access), HashSet::<Rc<str>>::default());
        let mut shared = |branch: Option<&str>| {
            let branch = branch?;
            if !branches.contains(branch) {
                branches.insert(branch.into());
            }
            branches.get(branch).cloned()
        };
        let when = |session: &Session, at: Option<Time>| {
            let window = at.and_then(|at| selection.windows.at(&session.editor, at));
            (selection.day(at), window.map(|window| window.start))
        };

        let (mut whole, mut divided) = (Vec::new(), BTreeSet::new());
        let mut add = |sum: Summed<'_>| {
            let (first, last, timed) = (sum.used.at, sum.last, sum.hour >= 0);
            let Some(session) = selection.by_num.get(&sum.used.session) else { return };
            if timed && !selection.covers(first, last) {
                return;
            }
            let ((model, quote), period) = (tariff.of(sum.used.model), when(session, first));
            let price = quote.as_ref().map(|quote| quote.at(first));
            let inside = selection.covers(first, first) && selection.covers(last, last);
            let level = price.is_none_or(|price| price.is_level(&sum.prompts));
            if timed && inside && level && period == when(session, last) {
                let spend = Spend::of_several(sum.requests, *sum.prompts.end(), &sum.used, price);
                whole.push((
                    sum.hour,
                    (session.num, model, shared(sum.used.branch), period),
                    spend,
                ));
            } else {
                divided.insert((session.num, sum.hour));
            }
        };
        if selection.by_num.len() <= FEW_SESSIONS {
            selection.by_num.keys().try_for_each(|num| usage.each_sum(Some(*num), &mut add))?;
        } else {
            usage.each_sum(None, add)?;
        }

        let mut cells: BTreeMap<_, Spend> = BTreeMap::new();
        for (hour, key, spend) in whole {
            if !divided.contains(&(key.0, hour)) {
                *cells.entry(key).or_default() += spend;
            }
        }
        for (num, hour) in divided {
            usage.each_in_hour(num, hour, |used| {
                let Some((session, at)) = selection.admit(num, used.at) else { return };
                let key = (num, tariff.of(used.model).0, shared(used.branch), when(session, at));
                *cells.entry(key).or_default() += tariff.spend(&used, at);
            })?;
        }
        let cell = |((num, model, branch, (day, window)), spend)| {
            let session = selection.by_num[&num];
            Cell { session, top: selection.top(session), model, branch, day, window, spend }
        };
        Ok(cells.into_iter().map(cell).collect())
    }
}
