//! The names of parts, as people type them.

use unicode_normalization::UnicodeNormalization;

use crate::error::{Result, bail};

/// Names that need no other part beside them to be recognised.
const USUAL: [&str; 6] = ["train", "training", "val", "valid", "validation", "test"];

/// One spelling for all that look the same: an `é` may be stored as one character or as two.
pub(super) fn composed(text: &str) -> String {
    text.nfkc().collect()
}

/// The same for a path, in which doubled and final slashes mean nothing either.
pub(super) fn composed_path(path: &str) -> String {
    let steps = Vec::from_iter(path.split('/').filter(|step| !["", "."].contains(step)));
    steps.join("/").nfc().collect()
}

pub(super) fn is_usual(name: &str) -> bool {
    USUAL.contains(&name.to_lowercase().as_str())
}

/// The name as it is kept. Commas, `=` and `not:` have meanings where parts are named.
pub(super) fn checked(name: &str) -> Result<String> {
    if name.is_empty()
        || name.contains([',', '='])
        || name.starts_with("not:")
        || name.trim() != name
        || name.contains(char::is_control)
    {
        let name = name.escape_debug();
        bail!(
            Config,
            "`{name}` cannot name a part; use a printable name with no `,`, `=` or `not:`"
        );
    }
    Ok(composed(name))
}

/// Fails if a name from a user's column is one of the others, or a usual one, with a stray mark at
/// an end. Its rows would otherwise make a part that nobody asks for.
pub(super) fn refuse_stray<'a>(
    name: &str,
    mut all: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let bare = name.trim_matches(|c: char| !c.is_alphanumeric() && !"+-".contains(c));
    if bare != name
        && (is_usual(bare) || all.any(|other| other.to_lowercase() == bare.to_lowercase()))
    {
        let name = name.escape_debug();
        bail!(Data, "`{name}` looks like a slip for the part `{bare}`; correct it");
    }
    Ok(())
}
