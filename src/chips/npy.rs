//! NumPy's `.npy` format, version 1.0.

use std::io::{self, Write};
use std::path::Path;

use super::chip::Chip;

/// The magic string, the version and the header's length.
const PREAMBLE: usize = 10;

pub(super) fn write(path: &Path, chip: &Chip) -> io::Result<()> {
    let data_type = chip.tensor.data_type();
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    // NumPy's codes are the first letters of its names.
    let kind =
        if chip.tensor.is_boolean() { "b".into() } else { data_type.to_string()[..1].to_owned() };
    let shape: String = chip.shape().iter().map(|side| format!("{side},")).collect();
    let header = format!(
        "{{'descr': '{order}{kind}{}', 'fortran_order': False, 'shape': ({shape}), }}",
        data_type.size()
    );
    let len = (PREAMBLE + header.len() + 1).next_multiple_of(64) - PREAMBLE;
    let mut file = std::fs::File::create(path)?;
    file.write_all(b"\x93NUMPY\x01\x00")?;
    file.write_all(&(len as u16).to_le_bytes())?;
    file.write_all(format!("{header:<0$}\n", len - 1).as_bytes())?;
    file.write_all(chip.bytes)
}
