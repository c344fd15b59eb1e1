//! Text, settings, tables and version numbers, as people and programs write them.

pub(crate) mod calendar;
pub(crate) mod interval;
pub(crate) mod json;
pub(crate) mod numbers;
pub(crate) mod period;
pub(crate) mod setting;
pub(crate) mod stored;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod unit;
