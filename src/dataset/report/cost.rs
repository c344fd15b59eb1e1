//! How a file is stored, and what a window of it costs to read, in plain words.

use crate::dataset::index::Source;
use crate::format::Header;
use crate::geometry::{Index, Size, X, Y, Z};
use crate::parse::text::{counted, dimensions};
use crate::runtime::Bytes;

pub(super) fn blocks(header: &Header) -> String {
    match header.block {
        block if header.is_volume => format!("chunks of {}", dimensions(&block)),
        [_, rows, columns] if columns >= header.shape[X] && rows < columns => {
            format!("strips of {}", counted(rows as usize, "row"))
        }
        [_, rows, columns] => format!("tiles of {rows} x {columns}"),
    }
}

pub(super) fn cost(source: &Source, size: Index) -> String {
    let band_group = &source.opened().values;
    let header = &band_group.raster.header;
    let size = [Z, Y, X].map(|axis| match size[axis] {
        Size::WHOLE => header.shape[axis],
        side => side.min(header.shape[axis]),
    });
    let pixel = (band_group.bands.len() * header.data_type.size()) as f64;
    let own = size.iter().product::<i64>() as f64 * pixel;
    let window = format!("a {} window", dimensions(&size[usize::from(!header.is_volume)..]));
    if header.is_direct {
        return format!(
            "{window} reads only its own {}, with nothing to decode",
            Bytes::rounded(own as u64)
        );
    }
    // The blocks that a window at a random place meets, and their pixels.
    let touched = |block: Index| {
        let on_axis = |axis: usize| {
            let side = block[axis].min(header.shape[axis]) as f64;
            let count = (1.0 + (size[axis] - 1) as f64 / side)
                .min((header.shape[axis] as f64 / side).ceil());
            [count, count * side]
        };
        [0, 1].map(|measure| [Z, Y, X].iter().map(|&axis| on_axis(axis)[measure]).product::<f64>())
    };
    let [count, pixels] = touched(header.block);
    let mut words = format!(
        "{window} decodes about {count:.1} blocks, {} for its {}, unless they are cached",
        Bytes::rounded((pixels * pixel) as u64),
        Bytes::rounded(own as u64)
    );
    let side = ((size[Y].max(size[X]) as u64).next_power_of_two() as i64)
        .clamp(if header.is_volume { 32 } else { 256 }, 512)
        / if header.is_volume { 2 } else { 1 };
    let gain = pixels / touched([if size[Z] > 1 { side } else { 1 }, side, side])[1];
    if gain >= 4.0 && pixels * pixel > (4 << 20) as f64 {
        words += &format!("; `quadrat convert --block {side}` would cut that {gain:.0} times");
    }
    words
}
