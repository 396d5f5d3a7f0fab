//! Tokens, and exact amounts of them.

use std::fmt;

use alloy_primitives::U256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::platform::api::{Error, Result};

/// Before the point. With this few, no sum of amounts can overflow.
const MAX_DIGITS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Token {
    #[default]
    #[serde(alias = "usdc")]
    Usdc,
    #[serde(alias = "eth")]
    Eth,
}

impl Token {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Usdc => "USDC",
            Self::Eth => "ETH",
        }
    }

    pub fn places(self) -> usize {
        match self {
            Self::Usdc => 6,
            Self::Eth => 18,
        }
    }

    /// The number of smallest units in a decimal such as "10.5".
    pub fn parse(self, amount: &str) -> Result<U256> {
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none()
            || whole.len() > MAX_DIGITS
            || !digits().all(|digit| digit.is_ascii_digit())
        {
            return Err(Error::bad_request(format_args!(
                "amount must be a decimal such as \"5.25\", with no sign or exponent and at most \
                 {MAX_DIGITS} digits before the point"
            )));
        }
        let places = self.places();
        if fraction.len() > places {
            return Err(Error::bad_request(format_args!(
                "amount has too many places: {self} has {places}"
            )));
        }
        U256::from_str_radix(&format!("{whole}{fraction:0<places$}"), 10).map_err(Error::internal)
    }

    /// USDC with all six places. ETH without the zeros at its end.
    pub fn format(self, units: U256) -> String {
        let places = self.places();
        let digits = format!("{:0>width$}", units.to_string(), width = places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        match (self, fraction.trim_end_matches('0')) {
            (Self::Usdc, _) => format!("{whole}.{fraction}"),
            (Self::Eth, "") => whole.to_owned(),
            (Self::Eth, fraction) => format!("{whole}.{fraction}"),
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.symbol())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back(units: u128, shift in 0..128u32) {
            let units = U256::from(units >> shift);
            for token in [Token::Usdc, Token::Eth] {
                prop_assert_eq!(token.parse(&token.format(units)).unwrap(), units);
            }
        }

        #[test]
        fn only_plain_decimals_are_read(text in "[0-9.e_x+ -]{0,9}") {
            let plain = regex_lite::Regex::new(r"^(\d+\.?\d{0,6}|\.\d{1,6})$").unwrap();
            prop_assert_eq!(Token::Usdc.parse(&text).is_ok(), plain.is_match(&text));
        }
    }
}
