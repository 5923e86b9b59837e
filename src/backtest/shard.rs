//! A stable partition of a study's fits.

use std::str::FromStr;

use crate::{Error, Result};

/// The `K`th of `N` shards, written `K/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    shard_count: u32,
}

impl Shard {
    /// Whether the fit with `seed` is in the shard. A seed is a hash of the series, kind of
    /// model and origin, so a fit stays in its shard whatever else the study holds.
    pub(super) fn contains_seed(self, seed: u32) -> bool {
        seed % self.shard_count + 1 == self.number
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers =
            text.split_once('/').and_then(|(k, n)| Some((k.parse().ok()?, n.parse().ok()?)));
        match numbers {
            Some((number, shard_count)) if (1..=shard_count).contains(&number) => {
                Ok(Self { number, shard_count })
            }
            _ => Err(Error::input("a shard is K/N, with K from 1 to N")),
        }
    }
}
