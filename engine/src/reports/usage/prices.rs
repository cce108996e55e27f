//! Price tables, and what a response costs by them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use toml::Spanned;
use turnseal_core::{Timestamp, Tokens};
use turnseal_projections::Response;

use super::names::spellings;
use crate::Result;
use crate::parallel::locked;

const BUILTIN: &str = include_str!("prices.toml");
/// A dollar a token. A higher rate is a mistake, and sums of it could overflow.
const RATE_MAX: f64 = 1e6;

/// What models cost, in US dollars for a million tokens.
#[derive(Clone, Debug)]
pub struct Prices {
    /// The first table that has a price for a response is used.
    tables: Vec<Table>,
}

/// A price table that cannot be used, with the line and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidPrices(String);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    date: Option<Day>,
    source: Option<String>,
    #[serde(default)]
    price: Vec<Spanned<Price>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    models: Vec<String>,
    from: Option<Day>,
    /// The price applies only to a request with more input than this, cached input included.
    above: Option<u64>,
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    /// What each tier of service multiplies the price by.
    #[serde(default)]
    tiers: BTreeMap<String, Rate>,
}

/// Where a cost comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PricedBy {
    /// A price table.
    Table,
    /// The agent's own record, since no table has a price.
    Agent,
}

/// The start of a day in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Day(Timestamp);

#[derive(Clone, Copy, Debug)]
struct Rate(f64);

/// Remembers each model's tariff.
pub(super) struct Pricer<'a> {
    prices: &'a Prices,
    known: Mutex<HashMap<String, Tariff<'a>>>,
}

/// A model's prices, in the order in which they are tried.
#[derive(Clone, Default)]
pub(super) struct Tariff<'a>(Arc<[&'a Price]>);

impl Prices {
    /// The built-in prices.
    pub fn builtin() -> Self {
        Self { tables: Table::parse(BUILTIN).into_iter().collect() }
    }

    /// The prices in `text`, and the built-in ones wherever it has none.
    pub fn from_toml(text: &str) -> Result<Self, InvalidPrices> {
        let mut prices = Self::builtin();
        prices.tables.insert(0, Table::parse(text)?);
        Ok(prices)
    }

    /// The source and date of each price table.
    pub fn sources(&self) -> Vec<String> {
        let describe = |table: &Table| {
            let source = table.source.as_deref().unwrap_or("your price file");
            let date = table.date.map(|Day(start)| format!(", as of {:.10}", start.to_string()));
            format!("{source}{}", date.unwrap_or_default())
        };
        self.tables.iter().map(describe).collect()
    }

    pub(super) fn pricer(&self) -> Pricer<'_> {
        Pricer { prices: self, known: Mutex::default() }
    }

    fn of(&self, model: &str) -> Vec<&Price> {
        let (names, mut found) = (spellings(model), Vec::new());
        for table in &self.tables {
            for name in &names {
                let all = table.price.iter().map(Spanned::get_ref);
                let mut own: Vec<_> = all.filter(|price| price.models.contains(name)).collect();
                own.sort_by_key(|price| std::cmp::Reverse((price.from, price.above)));
                found.extend(own);
            }
        }
        found
    }
}

impl Table {
    fn parse(text: &str) -> Result<Self, InvalidPrices> {
        let text = text.trim_start_matches('\u{FEFF}');
        let fault = |offset: usize, cause: &str| {
            let line = text.get(..offset).unwrap_or_default().matches('\n').count() + 1;
            InvalidPrices(format!("line {line}: {cause}"))
        };
        let mut table: Self = toml::from_str(text)
            .map_err(|error| fault(error.span().unwrap_or_default().start, error.message()))?;
        let mut seen = HashSet::new();
        for entry in &mut table.price {
            let (offset, price) = (entry.span().start, entry.get_mut());
            if price.models.is_empty() {
                return Err(fault(offset, "`models` is empty"));
            }
            for model in &mut price.models {
                *model = model.to_lowercase();
                if !seen.insert((model.clone(), price.from, price.above)) {
                    return Err(fault(
                        offset,
                        &format!("`{model}` already has a price with this `from` and `above`"),
                    ));
                }
            }
        }
        Ok(table)
    }
}

impl<'a> Pricer<'a> {
    pub(super) fn tariff(&self, response: &Response) -> Tariff<'a> {
        let Some(model) = &response.model else { return Tariff::default() };
        let look_up = || Tariff(self.prices.of(model).into());
        locked(&self.known).entry(model.clone()).or_insert_with(look_up).clone()
    }
}

impl Tariff<'_> {
    /// In US dollars.
    pub(super) fn cost(&self, response: &Response) -> Option<(f64, PricedBy)> {
        let recorded = response.recorded_cost.map(|cost| (cost.into(), PricedBy::Agent));
        self.listed(response).map(|cost| (cost, PricedBy::Table)).or(recorded)
    }

    /// The cost by the tables, at the prices of the response's day and tier.
    fn listed(&self, response: &Response) -> Option<f64> {
        // Tokens without a response's id can be the sum of many short requests.
        let prompt = response.key.map_or(0, |_| Tokens { output: 0, ..response.tokens }.total());
        let mut holding = self.0.iter().filter(|price| {
            price.from.is_none_or(|Day(start)| start <= response.at)
                && price.above.is_none_or(|above| prompt > above)
        });
        let price = holding.clone().next()?;
        let (tokens, write) = (response.tokens, price.cache_write.unwrap_or(price.input));
        let for_an_hour = response.cache_write_1h.min(tokens.cache_write);
        let charges = [
            (tokens.input, price.input),
            (tokens.output, price.output),
            (tokens.cache_read, price.cache_read.unwrap_or(price.input)),
            (tokens.cache_write - for_an_hour, write),
            (for_an_hour, price.cache_write_1h.unwrap_or(write)),
        ];
        let cost =
            charges.iter().map(|(count, Rate(rate))| *count as f64 * rate).sum::<f64>() / 1e6;
        match &response.tier {
            // What is free is free at any tier.
            Some(tier) if cost > 0.0 => {
                holding.find_map(|price| price.tiers.get(tier)).map(|Rate(factor)| cost * factor)
            }
            _ => Some(cost),
        }
    }
}

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(from)? {
            toml::Value::Datetime(date) => date.to_string(),
            toml::Value::String(text) => text,
            _ => String::new(),
        };
        let start = format!("{text}T00:00:00Z").parse();
        start.map(Self).map_err(|_| D::Error::custom("a date is written as 2026-12-01"))
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(from)?;
        let rate = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        rate.filter(|rate| (0.0..=RATE_MAX).contains(rate)).map(Self).ok_or_else(|| {
            D::Error::custom(
                "a price is a number from 0 to 1000000, in dollars for a million tokens",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use turnseal_core::Address;

    use super::*;

    fn cost(prices: &Prices, model: &str, day: &str, input: u64) -> Option<f64> {
        let (at, tokens) = (format!("{day}T00:00:00Z"), Tokens { input, ..Tokens::default() });
        let address = Address { seq: 0, index: 0 };
        let mut response =
            Response::unnamed(address, at.parse().unwrap(), Some(model.into()), tokens);
        response.key = Some(1);
        prices.pricer().tariff(&response).listed(&response)
    }

    #[test]
    fn the_built_in_table_parses_and_names_its_source_and_date() {
        let table = Table::parse(BUILTIN).unwrap();
        assert!(table.date.is_some() && table.source.is_some() && !table.price.is_empty());
    }

    #[test]
    fn the_latest_date_and_then_the_highest_threshold_decide() {
        let prices = Prices::from_toml(
            r#"price = [
                { models = ["M"], from = 2026-02-01, input = 1, output = 0 },
                { models = ["m"], from = 2026-02-01, above = 1_000_000, input = 2, output = 0 },
                { models = ["m"], from = "2026-03-01", input = 5, output = 0 },
            ]"#,
        )
        .unwrap();
        assert_eq!(cost(&prices, "m", "2026-01-31", 1_000_000), None);
        assert_eq!(cost(&prices, "m", "2026-02-01", 1_000_000), Some(1.0));
        assert_eq!(cost(&prices, "m", "2026-02-28", 2_000_000), Some(4.0));
        assert_eq!(cost(&prices, "m", "2026-03-01", 2_000_000), Some(10.0));
    }

    #[test]
    fn a_providers_wrapping_comes_off_but_a_similar_name_is_another_model() {
        let price = |model| cost(&Prices::builtin(), model, "2026-01-01", 1000);
        for model in [
            "claude-sonnet-4-5-20250929",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
            "openrouter/anthropic/Claude-Sonnet-4.5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        ] {
            assert_eq!(price(model), Some(0.003), "{model}");
        }
        for model in ["claude-sonnet-4-5-turbo", "claude-sonnet", "gpt-5-x", "é-2025é929", ""] {
            assert_eq!(price(model), None, "{model}");
        }
    }
}
