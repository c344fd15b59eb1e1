//! Tokens and signatures, which are sent to their servers and shown nowhere.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::error::redact;
use crate::runtime::with_local;

/// Stands for a secret in saved settings, so that they are refused until it is put back.
pub(super) const HIDDEN: &str = "***";

thread_local! {
    /// Set while [`WithSecrets`] is serialised.
    static EXPOSING: RefCell<Option<()>> = const { RefCell::new(None) };
}

/// Text that cannot be printed. Only [`Self::expose`] and [`WithSecrets`] give it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Secret(Arc<str>);

impl Secret {
    pub(crate) fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    /// The text, for a request and never for a message.
    pub(super) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(HIDDEN)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(if is_exposing() { &self.0 } else { HIDDEN })
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // serde's own complaint would repeat the value.
        let text = String::deserialize(input);
        text.map(Self::new).map_err(|_| serde::de::Error::custom("a token must be text"))
    }
}

/// Serialises settings whole, to hand them to another process. By themselves they have `***` in
/// place of tokens and of the queries of URLs.
///
/// ```
/// use quadrat::{Layer, WithSecrets};
///
/// let layer = Layer::image(["https://host/a.tif?sig=123"]);
/// assert!(serde_json::to_string(&layer)?.contains("a.tif?***"));
/// assert!(serde_json::to_string(&WithSecrets(&layer))?.contains("a.tif?sig=123"));
/// # Ok::<(), serde_json::Error>(())
/// ```
pub struct WithSecrets<T>(pub T);

impl<T: Serialize> Serialize for WithSecrets<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        with_local(&EXPOSING, (), || self.0.serialize(out))
    }
}

fn is_exposing() -> bool {
    EXPOSING.with_borrow(Option::is_some)
}

/// Serialises a setting that holds paths or URLs, with the secrets of the URLs hidden.
pub(crate) fn hide_queries<S: Serializer>(
    urls: &impl Serialize,
    out: S,
) -> Result<S::Ok, S::Error> {
    let mut value = serde_json::to_value(urls).map_err(serde::ser::Error::custom)?;
    if is_exposing() || value.is_null() {
        return urls.serialize(out);
    }
    hide_in(&mut value);
    value.serialize(out)
}

/// Settings as JSON, with the secrets of URLs hidden wherever they were put.
pub(crate) fn shown(settings: &impl Serialize) -> Value {
    let mut value = serde_json::to_value(settings).unwrap_or_default();
    hide_in(&mut value);
    value
}

fn hide_in(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_in),
        Value::Object(members) => members.values_mut().for_each(hide_in),
        Value::String(text) if text.contains("://") && redact(text) != *text => {
            let url = text.split('?').next().unwrap_or_default();
            *text = format!("{}?{HIDDEN}", redact(url));
        }
        _ => {}
    }
}

/// Implements `Debug` for settings that may hold signed URLs.
macro_rules! debug_redacted {
    ($type:ident) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{} {}", stringify!($type), $crate::storage::shown(self))
            }
        }
    };
}

pub(crate) use debug_redacted;
