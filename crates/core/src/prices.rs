//! Fetching prices, which the archive cannot do itself: it has no way to the network.

use jiff::civil::Date;
use keepwell_providers::{http, prices};

use crate::{Keepwell, MergedPrices, Result};

impl Keepwell {
    /// Downloads LiteLLM's table, or the one at `url`, and merges it into the listed prices.
    ///
    /// A changed price applies from the day `since`, or from today.
    pub fn update_prices(&self, url: Option<&str>, since: Option<Date>) -> Result<MergedPrices> {
        let url = url.unwrap_or(prices::LITELLM);
        let source = format!("the table from {}", http::host(url));
        Ok(self.prices().merge_text(&source, &prices::fetch(url)?, since)?)
    }
}
