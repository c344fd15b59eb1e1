//! A square for each pixel, with all its bands in one list.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::layer::Layer;
use super::maps::Maps;
use super::settings::Polygonize;
use crate::error::Result;
use crate::format::{DataType, UNSCALED, Value, for_type};
use crate::geometry::{Window, X};
use crate::read::{Reader, VALID};
use crate::runtime::report;
use crate::write::features::{FeatureWriter, Field, FieldKind, FieldValue};

/// Bands are brought together for this many pixels at a time, which stay in the processor's cache.
const GROUP: usize = 64;

/// Returns the number of features.
pub(super) fn write(settings: &Polygonize, maps: &Arc<Maps>) -> Result<u64> {
    let (bands, packing @ [scale, offset]) = (maps.format.bands, maps.scaling[0]);
    let keeps_int8 =
        maps.format.data_type == DataType::I8 && maps.scaling.iter().all(|own| *own == packing);
    let kind = if keeps_int8 { FieldKind::Int8List } else { FieldKind::Float32List };
    let mut fields = vec![Field::new("embedding", kind)];
    if keeps_int8 && packing != UNSCALED {
        fields.extend(["scale", "offset"].map(|name| Field::new(name, FieldKind::Real)));
    }
    let own_fields = fields.len();

    let (budget, estimate) = (maps.dataset.budget(), maps.estimate()?);
    let purpose = format!("a tile of the map{}", estimate.explanation());
    let _lease = budget.resources().lease(&purpose, |plan| {
        plan.require(estimate.reader.saturating_add(estimate.shared));
        plan.require(FeatureWriter::BYTES + GROUP * bands * size_of::<f32>());
        if !maps.wants_cache && settings.budget.is_none() {
            plan.take_rest();
        }
    })?;
    let mut layer = Layer::create(settings, maps, fields)?;
    let mut reader = Reader::new(budget.resources().clone());
    let mut int8s = vec![0; if keeps_int8 { GROUP * bands } else { 0 }];
    let mut floats = vec![0.0; GROUP * bands - int8s.len()];
    let total = maps.all.iter().map(|map| map.window.volume() as u64).sum();
    let mut done = 0;
    for (number, map) in maps.all.iter().enumerate() {
        for tile in maps.tiles(Window::of_shape(map.window.shape())) {
            let before = done;
            done += tile.volume() as u64;
            let Some((values, states)) = maps.read(&mut reader, map, &tile)? else { continue };
            for (first, own) in (0..).step_by(GROUP).zip(states.chunks(GROUP)) {
                if first % (GROUP * GROUP) == 0 {
                    report("polygonizing", before + first as u64, total)?;
                }
                for (band, &[scale, offset]) in maps.scaling.iter().enumerate() {
                    let span = band * states.len() + first..band * states.len() + first + own.len();
                    match keeps_int8 {
                        true => {
                            let places = int8s[band..].iter_mut().step_by(bands);
                            places.zip(&values[span]).for_each(|(out, &it)| *out = it as i8);
                        }
                        false => for_type!(maps.format.data_type, T => {
                            let places = floats[band..].iter_mut().step_by(bands);
                            for (out, it) in places.zip(&cast_slice::<_, T>(values)[span]) {
                                *out = (it.to_f64() * scale + offset) as f32;
                            }
                        }),
                    }
                }
                for (at, _) in own.iter().enumerate().filter(|(_, state)| **state == VALID) {
                    let [_, top, left] = tile.start.map(|it| it as u32);
                    let x = left + ((first + at) % tile.len(X)) as u32;
                    let y = top + ((first + at) / tile.len(X)) as u32;
                    let square = [[x, y], [x, y + 1], [x + 1, y + 1], [x + 1, y]];
                    let list = match keeps_int8 {
                        true => FieldValue::Int8List(&int8s[at * bands..][..bands]),
                        false => FieldValue::Float32List(&floats[at * bands..][..bands]),
                    };
                    let values = [list, FieldValue::Real(scale), FieldValue::Real(offset)];
                    layer.add(number, [&square[..]].into_iter(), &values[..own_fields])?;
                }
            }
        }
    }
    layer.finish()
}
