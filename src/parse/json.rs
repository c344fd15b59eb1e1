//! Long lists in JSON, read one item at a time.

use std::fmt;
use std::io::Read;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::error::{Error, Result};

/// Calls `visit` with each item of the list that the outermost object has under `key`.
pub(crate) fn each_item<T: DeserializeOwned>(
    text: impl Read,
    key: &str,
    damaged: impl Fn(serde_json::Error) -> Error,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut failure = None;
    let mut goes_on = |item| visit(item).map_err(|error| failure = Some(error)).is_ok();
    let mut input = serde_json::Deserializer::from_reader(text);
    let read = Items { key: Some(key), goes_on: &mut goes_on }.deserialize(&mut input);
    failure.map_or_else(|| read.map_err(damaged), Err)
}

/// The object that has `key`, or without one the list itself.
struct Items<'a, T> {
    key: Option<&'a str>,
    goes_on: &'a mut dyn FnMut(T) -> bool,
}

impl<'de, T: DeserializeOwned> DeserializeSeed<'de> for Items<'_, T> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        if self.key.is_some() { input.deserialize_map(self) } else { input.deserialize_seq(self) }
    }
}

impl<'de, T: DeserializeOwned> Visitor<'de> for Items<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.key.is_some() { "an object" } else { "a list" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.key == Some(&key) {
                true => map.next_value_seed(Items { key: None, goes_on: self.goes_on })?,
                false => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !(self.goes_on)(item) {
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}
