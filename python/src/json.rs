//! Settings from JSON, and results as JSON.

use std::fmt::Display;

use quadrat::{Error, ErrorKind, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A result as JSON, and as the text that it prints as.
pub(crate) type Report = (String, String);

fn wrong(cause: impl Display) -> Error {
    Error::new(ErrorKind::Config, cause.to_string())
}

/// An error names the setting, and no line or column of a text that the user never saw.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let value: Value = serde_json::from_str(json).map_err(wrong)?;
    serde_path_to_error::deserialize(value)
        .map_err(|cause| wrong(in_plain_words(&cause.to_string())))
}

/// serde says what it expected by the names of Rust's types.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    let expected = match expected {
        "u8" => "a whole number from 0 to 255",
        "u32" | "u64" | "usize" => "a whole number from 0",
        "a nonzero usize" => "a whole number from 1",
        "i64" => "a whole number",
        "f64" => "a number",
        "a boolean" => "True or False",
        "a sequence" => "a list",
        _ if expected == "a map" || expected.starts_with("struct ") => "a dict",
        _ => return message.into(),
    };
    let found = found.replace("invalid type: ", "is ").replace("invalid value: ", "is ");
    format!("{found}; give {expected}")
}

pub(crate) fn print(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(wrong)
}

pub(crate) fn report(value: &(impl Serialize + Display)) -> Result<Report> {
    Ok((print(value)?, value.to_string()))
}
