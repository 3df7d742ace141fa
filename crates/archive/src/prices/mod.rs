//! The prices in force: the bundled table, the updates merged into it, and the user's own.

mod table;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_model::{Time, limits};
use keepwell_remotes::Remote;
use keepwell_store::private::Lock;
use keepwell_workspace::{Check, read_text, write_whole};
use serde::Serialize;

pub use self::table::{EarlierPrice, Price, Quote, Rates};
pub(crate) use self::table::{Listed, PriceError, PriceTable, Prices};
use crate::{Error, PriceList, Result};

/// The user's own prices, which may be edited by hand.
const OWN: &str = "prices.json";

/// What merged tables have added to the bundled one.
const UPDATES: &str = "price-updates.json";

/// A model and its price.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PriceRow {
    /// The model.
    pub model: String,
    /// Its price, if it has one.
    pub price: Option<Quote>,
}

/// What merging a table changed.
#[derive(Debug, Clone, Copy, Serialize)]
#[non_exhaustive]
pub struct MergedPrices {
    /// How many models it prices.
    pub read: usize,
    /// How many of them were new or had another price.
    pub changed: usize,
    /// The day, in UTC, from which a changed price applies.
    pub since: Date,
}

impl PriceList<'_> {
    /// The prices of these models; if none is named, of every model in the archive.
    pub fn list(&self, models: &[String]) -> Result<Vec<PriceRow>> {
        let mut models: BTreeSet<String> = models.iter().cloned().collect();
        if models.is_empty() {
            self.store
                .usage(self.access)
                .each_request(None, |used| models.extend(used.model.map(Into::into)))?;
        }
        let prices = self.in_force()?;
        Ok(models
            .into_iter()
            .map(|model| PriceRow { price: prices.quote(&model), model })
            .collect())
    }

    /// Sets the user's own rates for a model. Those that are not given stay as they are.
    pub fn set(&self, model: &str, rates: &Rates<Option<f64>>) -> Result<()> {
        self.edit_own(|own| {
            own.set(model, rates).map_err(|error| Error::BadPrice(error.to_string()))?;
            let prices = Prices { listed: self.listed_prices()?, own: own.clone() };
            let lacking = || Error::IncompletePrice { model: model.to_string() };
            prices.quote(model).map(drop).ok_or_else(lacking)
        })
    }

    /// Removes the user's own rates for a model.
    pub fn unset(&self, model: &str) -> Result<()> {
        self.edit_own(|own| match own.remove(model) {
            true => Ok(()),
            false => Err(Error::not_found("price of your own for", model, own.models())),
        })
    }

    /// Merges a file in LiteLLM's format, as [`merge_text`](Self::merge_text) does.
    pub fn merge(&self, file: &Path, since: Option<Date>) -> Result<MergedPrices> {
        let source = file.display().to_string();
        if fs::metadata(file).map_err(Error::on(file))?.len() > limits::RECORD_BYTES as u64 {
            let why = format!("it is longer than {} bytes", limits::RECORD_BYTES);
            return Err(Error::BadPriceTable { file: source, why });
        }
        self.merge_text(&source, &read_text(file)?.unwrap_or_default(), since)
    }

    /// Merges a table in LiteLLM's format, which came from `source`, into the listed prices.
    ///
    /// A changed price applies from the day `since`, or from today. Models that it lacks stay.
    pub fn merge_text(
        &self,
        source: &str,
        json: &str,
        since: Option<Date>,
    ) -> Result<MergedPrices> {
        let refused = |why: String| Error::BadPriceTable { file: source.into(), why };
        let newer =
            PriceTable::parse_published(json).map_err(|error| refused(error.to_string()))?;
        let read = newer.models().count();
        if read == 0 {
            return Err(refused(
                "no entry has input_cost_per_token and output_cost_per_token".into(),
            ));
        }
        let since = since.unwrap_or_else(|| Time::now().local(&TimeZone::UTC).date());
        let _editing = self.lock()?;
        let changes = self.listed_prices()?.changes(newer, since);
        let (changed, mut updates) = (changes.models().count(), self.read(UPDATES, Listed::parse)?);
        updates.merge(changes);
        write_whole(&self.home.join(UPDATES), updates.to_json().as_bytes())?;
        Ok(MergedPrices { read, changed, since })
    }

    pub(crate) fn in_force(&self) -> Result<Prices> {
        Ok(Prices { listed: self.listed_prices()?, own: self.read(OWN, PriceTable::parse)? })
    }

    /// The updates and the user's own prices, if there are any, for a team to go by.
    pub fn for_team(&self) -> Result<Option<String>> {
        let (updates, own) =
            (read_text(&self.home.join(UPDATES))?, read_text(&self.home.join(OWN))?);
        if updates.is_none() && own.is_none() {
            return Ok(None);
        }
        // A file that this home cannot read must not stop everyone's totals.
        self.in_force()?;
        Ok(Some(serde_json::json!([updates, own]).to_string()))
    }

    /// When those were last changed.
    pub fn stamp(&self) -> Option<SystemTime> {
        let changed = |name| fs::metadata(self.home.join(name)).and_then(|it| it.modified()).ok();
        changed(UPDATES).max(changed(OWN))
    }

    /// The prices that totals on a remote go by: the team's if it has one list, else the user's.
    pub(crate) fn in_force_on(&self, remote: &mut dyn Remote) -> Result<Prices> {
        let Some(team) = remote.team().map(|team| team.prices()).transpose()?.flatten() else {
            return self.in_force();
        };
        let bad = |error: PriceError| Error::config("the team's price list", error);
        let files: [Option<String>; 2] = serde_json::from_str(&team).unwrap_or_default();
        let [updates, own] = files.map(|file| file.filter(|text| !text.trim().is_empty()));
        let mut listed = Listed::bundled();
        listed.merge(
            updates.as_deref().map(Listed::parse).transpose().map_err(bad)?.unwrap_or_default(),
        );
        let own = own.as_deref().map(PriceTable::parse).transpose().map_err(bad)?;
        Ok(Prices { listed, own: own.unwrap_or_default() })
    }

    fn listed_prices(&self) -> Result<Listed> {
        let mut listed = Listed::bundled();
        listed.merge(self.read(UPDATES, Listed::parse)?);
        Ok(listed)
    }

    fn read<T: Default>(&self, name: &str, parse: fn(&str) -> Result<T, PriceError>) -> Result<T> {
        let path = self.home.join(name);
        let bad = |error: PriceError| Error::config(path.display(), error);
        let text = read_text(&path)?.filter(|text| !text.trim().is_empty());
        text.map_or_else(|| Ok(T::default()), |text| parse(&text).map_err(bad))
    }

    fn edit_own(&self, edit: impl FnOnce(&mut PriceTable) -> Result<()>) -> Result<()> {
        let _editing = self.lock()?;
        let mut table = self.read(OWN, PriceTable::parse)?;
        edit(&mut table)?;
        Ok(write_whole(
            &self.home.join(OWN),
            format!("{:#}\n", serde_json::json!(table)).as_bytes(),
        )?)
    }

    fn lock(&self) -> Result<Lock> {
        Ok(Lock::wait(&self.home.join("prices.lock"))?)
    }
}

impl PriceList<'_> {
    /// Checks that the user's own prices can be read, and that each is enough to price its model.
    pub fn examine(&self) -> Result<Vec<Check>> {
        let prices = self.in_force()?;
        let lacking = prices.own.models().filter(|model| prices.quote(model).is_none());
        let fix = "give it both an input and an output rate with `keepwell prices set`";
        Ok(lacking
            .map(|model| Check::warn("prices", format!("{model} is unpriced"), fix))
            .collect())
    }
}
