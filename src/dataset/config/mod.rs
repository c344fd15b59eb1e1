//! What the user asked for.

mod checks;
mod colours;
mod layer;
mod preset;
mod quality;
mod sensor;
mod settings;
mod time;

pub(super) use checks::{check_names, check_options, check_source, check_values};
pub(crate) use colours::{Colour, ColourTable};
pub use layer::{Kind, Layer, MaskHolds, Outside, Resampling, Resolution};
pub use preset::Preset;
pub use quality::Quality;
pub(super) use sensor::Sensor;
pub use settings::{Config, Overlap};
pub use time::{Composite, DateCount};
