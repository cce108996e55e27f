//! Amounts of money.

use serde::{Deserialize, Serialize};

const BILLION: f64 = 1e9;
/// Up to this amount, an `f64` can represent every billionth.
const DOLLARS_MAX: f64 = 1e6;

/// US dollars, from 0 to a million, exact to a billionth. Its JSON is a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "f64"))]
#[serde(try_from = "f64", into = "f64")]
pub struct Dollars(u64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        match (0.0..=DOLLARS_MAX).contains(&dollars) {
            true => Ok(Self((dollars * BILLION).round() as u64)),
            false => Err("a cost is a number of dollars from 0 to 1000000"),
        }
    }
}

impl From<Dollars> for f64 {
    fn from(Dollars(billionths): Dollars) -> Self {
        billionths as Self / BILLION
    }
}

#[cfg(feature = "testkit")]
impl<'a> arbitrary::Arbitrary<'a> for Dollars {
    fn arbitrary(from: &mut arbitrary::Unstructured<'a>) -> arbitrary::Result<Self> {
        from.int_in_range(0..=(DOLLARS_MAX * BILLION) as u64).map(Self)
    }
}
