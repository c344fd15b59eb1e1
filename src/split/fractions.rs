//! The parts that are asked for, and their shares.

use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;

use super::names;
use crate::error::{Error, Result, bail, error};
use crate::parse::setting::serde_as_text;

pub(super) const MAX_PARTS: usize = 256;

/// The parts of a split and their shares, which need not add up to anything.
///
/// It parses from `70,15,15` for `train`, `val` and `test`, from `80,20` for `train` and `val`, and
/// from `train=8,holdout=2`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fractions(pub(super) IndexMap<String, f64>);

impl Fractions {
    /// Named parts with their shares.
    pub fn new(parts: impl IntoIterator<Item = (impl Into<String>, f64)>) -> Result<Self> {
        let mut shares = IndexMap::new();
        for (name, share) in parts {
            let name = names::checked(&name.into())?;
            if !(share.is_normal() && share > 0.0) {
                bail!(
                    Config,
                    "the share of `{name}` is {share}; it must be more than 0, or the part left \
                     out"
                );
            }
            if shares.insert(name.clone(), share).is_some() {
                bail!(Config, "the part `{name}` is named twice; name each once");
            }
            if shares.len() > MAX_PARTS {
                break;
            }
        }
        if !(2..=MAX_PARTS).contains(&shares.len()) || !shares.values().sum::<f64>().is_finite() {
            bail!(
                Config,
                "a split needs from 2 to {MAX_PARTS} parts with finite shares; write them like \
                 70,15,15"
            );
        }
        Ok(Self(shares))
    }

    /// `count` equal parts, named `fold1` and so on.
    pub fn folds(count: usize) -> Result<Self> {
        Self::new((1..=count).map(|fold| (format!("fold{fold}"), 1.0)))
    }

    /// The names of the parts, in the order given.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn normalised(&self) -> IndexMap<String, Option<f64>> {
        let total: f64 = self.0.values().sum();
        self.0.iter().map(|(name, share)| (name.clone(), Some(share / total))).collect()
    }
}

impl Default for Fractions {
    fn default() -> Self {
        let shares = [("train", 70.0), ("val", 15.0), ("test", 15.0)];
        Self(shares.map(|(name, share)| (name.into(), share)).into())
    }
}

impl FromStr for Fractions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            error!(
                Config,
                "`{text}` is not a list of shares; write it like 70,15,15 or train=8,val=2"
            )
        };
        let is_named = text.contains('=');
        let part = |(place, item): (usize, &str)| {
            let (name, share) = if is_named {
                item.split_once('=')?
            } else {
                (*["train", "val", "test"].get(place)?, item)
            };
            Some((name.trim().to_owned(), share.trim().parse().ok()?))
        };
        let parts: Option<Vec<_>> = text.split(',').enumerate().map(part).collect();
        Self::new(parts.ok_or_else(wrong)?)
    }
}

impl fmt::Display for Fractions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|(name, share)| format!("{name}={share}"));
        f.write_str(&Vec::from_iter(parts).join(","))
    }
}

serde_as_text!(Fractions);
