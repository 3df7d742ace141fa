//! The prices in force: the bundled table, the updates merged into it, and the user's own.

mod table;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use keepwell_model::limits;
use keepwell_store::private::Lock;
use keepwell_workspace::{Check, read_text, write_whole};
use serde::Serialize;

pub use self::table::{Price, Quote, Rates};
pub(crate) use self::table::{PriceError, PriceTable, Prices};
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
        self.edit_prices(OWN, |own| {
            own.set(model, rates).map_err(|error| Error::BadPrice(error.to_string()))?;
            let prices = Prices { listed: self.listed_prices()?, own: own.clone() };
            let lacking = || Error::IncompletePrice { model: model.to_string() };
            prices.quote(model).map(drop).ok_or_else(lacking)
        })
    }

    /// Removes the user's own rates for a model.
    pub fn unset(&self, model: &str) -> Result<()> {
        self.edit_prices(OWN, |own| match own.remove(model) {
            true => Ok(()),
            false => Err(Error::not_found("price of your own for", model, own.models())),
        })
    }

    /// Merges a table in LiteLLM's format into the listed prices. Models that it lacks stay.
    pub fn merge(&self, file: &Path) -> Result<MergedPrices> {
        let refused = |why: String| Error::BadPriceTable {
            file: file.display().to_string(),
            why: why.to_string(),
        };
        if fs::metadata(file).map_err(Error::on(file))?.len() > limits::RECORD_BYTES as u64 {
            return Err(refused(format!("it is longer than {} bytes", limits::RECORD_BYTES)));
        }
        let newer = PriceTable::parse_published(&read_text(file)?.unwrap_or_default())
            .map_err(|error| refused(error.to_string()))?;
        let read = newer.models().count();
        if read == 0 {
            return Err(refused(
                "no entry has input_cost_per_token and output_cost_per_token".into(),
            ));
        }
        self.edit_prices(UPDATES, |updates| {
            let news = newer.differing_from(&self.listed_prices()?);
            let changed = news.models().count();
            updates.merge(news);
            Ok(MergedPrices { read, changed })
        })
    }

    pub(crate) fn in_force(&self) -> Result<Prices> {
        Ok(Prices { listed: self.listed_prices()?, own: self.price_file(OWN)? })
    }

    fn listed_prices(&self) -> Result<PriceTable> {
        let mut listed = PriceTable::bundled();
        listed.merge(self.price_file(UPDATES)?);
        Ok(listed)
    }

    fn price_file(&self, name: &str) -> Result<PriceTable> {
        let path = self.home.join(name);
        let bad = |error: PriceError| Error::config(path.display(), error);
        let text = read_text(&path)?.filter(|text| !text.trim().is_empty());
        text.map_or_else(|| Ok(PriceTable::default()), |text| PriceTable::parse(&text).map_err(bad))
    }

    fn edit_prices<T>(
        &self,
        name: &str,
        edit: impl FnOnce(&mut PriceTable) -> Result<T>,
    ) -> Result<T> {
        let _editing = Lock::wait(&self.home.join("prices.lock"))?;
        let mut table = self.price_file(name)?;
        let outcome = edit(&mut table)?;
        write_whole(&self.home.join(name), format!("{:#}\n", serde_json::json!(table)).as_bytes())?;
        Ok(outcome)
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
