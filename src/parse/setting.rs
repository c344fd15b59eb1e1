//! Settings as configs, flags and Python spell them.

use std::ops::RangeInclusive;

use crate::error::{Result, error};

/// Splits `"1.5 GiB"` into a finite number that is not negative, and its unit in lower case.
pub(crate) fn quantity(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let digits = text.trim_end_matches(char::is_alphabetic);
    let number: f64 = digits.trim().parse().ok()?;
    (number.is_finite() && number >= 0.0).then(|| (number, text[digits.len()..].to_lowercase()))
}

/// A setting as a config may spell it: `256`, `"256,512"` or `[256, 512]`.
#[derive(serde::Deserialize)]
#[serde(untagged, expecting = "expected text, a number or a list of numbers")]
pub(crate) enum Spelling {
    Text(String),
    Whole(i64),
    Large(u64),
    Number(f64),
    List(Vec<Spelling>),
}

impl Spelling {
    pub(crate) fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Whole(number) => number.to_string(),
            Self::Large(number) => number.to_string(),
            Self::Number(number) => number.to_string(),
            Self::List(items) => {
                items.into_iter().map(Self::into_text).collect::<Vec<_>>().join(",")
            }
        }
    }
}

/// Stores a type as its `Display` text and reads it back with `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let text = $crate::parse::setting::Spelling::deserialize(input)?.into_text();
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Defines a public enum of keywords, spelt alike in configs, flags and Python, in any case.
macro_rules! keywords {
    (
        $(#[$meta:meta])* $name:ident {
            $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant),+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::error::Error;

            fn from_str(text: &str) -> $crate::error::Result<Self> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => {
                        let advice = $crate::error::suggestion(text, [$($word),+]);
                        Err($crate::error::error!(Config, "unknown value `{text}`; {advice}"))
                    }
                }
            }
        }

        $crate::parse::setting::serde_as_text!($name);
    };
}

/// Defines a struct of options: each field with its default, its builder method and its flag.
///
/// A field is `name: Type = default => setter,`. Without a default it has its type's, and without
/// a setter it has no method. `#[arg(..)]` makes it a flag, if the struct derives `clap::Args`.
/// One comment documents both the method and the flag.
macro_rules! options {
    (
        $(#[$meta:meta])* pub struct $name:ident {$(
            $(#[doc = $doc:tt])* $(#[serde $serde:tt])* $(#[arg $arg:tt])*
            $field:ident: $type:ty $(= $default:expr)? $(=> $setter:ident $argument:tt)?,
        )+}
    ) => {
        $(#[$meta])*
        pub struct $name {$(
            $(#[doc = $doc])* $(#[serde $serde])* $(#[cfg_attr(feature = "cli", arg $arg)])*
            pub(crate) $field: $type,
        )+}

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::parse::setting::options!(@default $($default)?)),+ }
            }
        }

        impl $name {$(
            $crate::parse::setting::options!(@setter [$($doc)*] $field $($setter $argument)?);
        )+}
    };
    (@default) => { Default::default() };
    (@default $default:expr) => { $default };
    (@setter $docs:tt $field:ident) => {};
    // `set(T)` takes a `T`.
    (@setter $docs:tt $field:ident set($type:ty)) => {
        $crate::parse::setting::options!(@method $docs $field: $type => $field.into());
    };
    // `into(T)` fills an `Option<T>` from anything that converts.
    (@setter $docs:tt $field:ident into($type:ty)) => {
        $crate::parse::setting::options!(@method $docs $field: impl Into<$type> => Some($field.into()));
    };
    // `texts()` takes a list of names.
    (@setter $docs:tt $field:ident texts()) => {
        $crate::parse::setting::options!(@method $docs $field: impl IntoIterator<Item = impl ToString>
            => $field.into_iter().map(|text| text.to_string()).collect());
    };
    // `named(T)` takes names, each with a `T`.
    (@setter $docs:tt $field:ident named($type:ty)) => {
        $crate::parse::setting::options!(@method $docs $field: impl IntoIterator<Item = (impl ToString, $type)>
            => $field.into_iter().map(|(name, value)| (name.to_string(), value)).collect());
    };
    (@method [$($doc:tt)*] $field:ident: $type:ty => $value:expr) => {
        $(#[doc = $doc])*
        #[must_use]
        pub fn $field(mut self, $field: $type) -> Self {
            self.$field = $value;
            self
        }
    };
}

pub(crate) use keywords;
pub(crate) use options;
pub(crate) use serde_as_text;

/// Stores an optional float as text, since JSON has no NaN or infinity. Numbers are read too.
pub(crate) mod any_float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(value: &Option<f64>, out: S) -> Result<S::Ok, S::Error> {
        value.map(|value| format!("{value:?}")).serialize(out)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Option<f64>, D::Error> {
        let text = Option::<super::Spelling>::deserialize(input)?.map(super::Spelling::into_text);
        let wrong = |text| serde::de::Error::custom(format!("`{text}` is not a number"));
        text.map(|text| text.trim().parse().map_err(|_| wrong(text))).transpose()
    }
}

/// Reads a setting that is one item or a list of them, each as text.
pub(crate) fn texts<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    Ok(match serde::Deserialize::deserialize(input)? {
        Spelling::List(items) => items.into_iter().map(Spelling::into_text).collect(),
        one => vec![one.into_text()],
    })
}

/// Reads a setting that is one number or a list of them.
pub(crate) fn numbers<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<f64>, D::Error> {
    let number = |text: String| {
        let finite = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        finite.ok_or_else(|| serde::de::Error::custom(format!("`{text}` is not a number")))
    };
    texts(input)?.into_iter().map(number).collect()
}

/// Reads an optional setting as text, although it may be spelt as a number.
pub(crate) fn some_text<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<Option<String>, D::Error> {
    Ok(<Option<Spelling> as serde::Deserialize>::deserialize(input)?.map(Spelling::into_text))
}

/// Rewrites serde's complaint about an unknown key, to suggest the one that was meant.
pub(crate) fn explain(message: &str) -> String {
    let Some((_, rest)) = message.split_once("unknown field ") else {
        return message.trim().into();
    };
    let mut quoted = rest.split('`').skip(1).step_by(2);
    let unknown = quoted.next().unwrap_or_default();
    format!("unknown key `{unknown}`; {}", crate::error::suggestion(unknown, quoted))
}

/// Compiles a user's regular expression. `name` is the setting's.
pub(crate) fn regex(name: &str, pattern: &str) -> Result<regex::Regex> {
    regex::Regex::new(pattern)
        .map_err(|cause| error!(Config, "{name} is not a regular expression: {cause}"))
}

/// A range from a setting of two numbers, or of one that `around` widens. Without any it is `usual`.
pub(crate) fn range(
    name: &str,
    given: &[f64],
    usual: f64,
    around: impl Fn(f64) -> [f64; 2],
    limits: RangeInclusive<f64>,
) -> Result<[f64; 2]> {
    let ends = match *given {
        [] => Some([usual; 2]),
        [one] => Some(around(one)),
        [low, high] => Some([low, high]),
        _ => None,
    };
    let is_fit =
        |[low, high]: &[f64; 2]| low <= high && limits.contains(low) && limits.contains(high);
    ends.filter(is_fit).ok_or_else(|| {
        let (least, most) = limits.clone().into_inner();
        let most = if most < 1e9 { format!(" and {most} at most") } else { String::new() };
        let bounds =
            if least > -1e9 { format!(", whose ends are {least} at least{most}") } else { most };
        let meant = ends.filter(|_| given.len() == 1);
        let meant = meant.map_or(String::new(), |[low, high]| format!(", so from {low} to {high}"));
        error!(
            Config,
            "`{name}` is {given:?}{meant}; give one number or a rising range of two{bounds}"
        )
    })
}

/// The other way.
pub(crate) fn ends(range: RangeInclusive<f64>) -> Vec<f64> {
    <[f64; 2]>::from(range.into_inner()).into()
}
