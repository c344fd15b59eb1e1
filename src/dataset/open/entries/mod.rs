//! Groups a layer's files into acquisitions, by what their names, a manifest or a catalogue say.

mod band_files;
mod catalogue;
mod entry;
mod names;
mod sentinel;

pub(super) use entry::{Entries, Entry};
