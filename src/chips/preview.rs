//! A picture of the first samples of an epoch.

use super::Chip;
use crate::dataset::{Kind, OpenLayer, own_name};
use crate::error::{Result, bail};
use crate::format::{DataType, Value, for_type};
use crate::loader::Loader;
use crate::picture::{Content, Sheet, Tile};
use crate::storage::Address;

const MAX_SAMPLES: usize = 256;

impl Loader {
    /// A PNG sheet of the first `count` samples that this rank gets in its next epoch. Of a volume
    /// it shows the middle slice, and of a stack the first date.
    pub fn preview(&self, count: usize) -> Result<Vec<u8>> {
        if self.indices().take(count).nth(MAX_SAMPLES).is_some() {
            bail!(
                Config,
                "a preview has room for {MAX_SAMPLES} samples, not {count}; ask for fewer"
            );
        }
        let dataset = self.sampler().dataset();
        let mut sheet = Sheet::new(&format!(
            "Samples of {}, epoch {}",
            dataset.title().replace('`', ""),
            self.epoch()
        ));
        for layer in dataset.layers() {
            let classes = layer.labels().into_iter().flat_map(|labels| &labels.classes);
            let names = classes.map(|(name, class)| (*class, name.clone()));
            sheet.name_classes(&layer.name, names.collect());
        }
        for index in self.indices().take(count) {
            let batch = self.get(self.epoch(), index)?;
            let meta = &batch.meta[0];
            let mut name = own_name(&Address::local(&meta.source));
            if dataset.is_volume() {
                name += &format!(", z {}", meta.origin[0] + meta.shape[0] as i64 / 2);
            }
            let mut caption = format!("{index}");
            let mut tiles = Vec::new();
            for layer in dataset.layers() {
                match (
                    batch.tensors.get(&layer.name).map(|tensor| Chip::of(&batch, tensor, 0)),
                    batch.boxes.get(&layer.name),
                ) {
                    (Some(chip), _) if layer.has_pixels() => tiles.push(self.tile(layer, &chip)),
                    (Some(chip), _) => {
                        let numbers = Vec::from_iter(
                            chip.numbers()
                                .iter()
                                .map(|number| format!("{}", (number * 1e3).round() / 1e3)),
                        );
                        caption += &format!("  {} {}", layer.name, numbers.join(", "));
                    }
                    (None, boxes) => {
                        let boxes = boxes.into_iter().flatten().flat_map(|boxes| {
                            boxes.bounds.iter().copied().zip(boxes.classes.iter().copied())
                        });
                        let [_, height, width] = batch.meta[0].shape;
                        tiles.push(Tile {
                            layer: layer.name.clone(),
                            width,
                            height,
                            content: Content::Boxes(boxes.collect()),
                        });
                    }
                }
            }
            sheet.add(format!("{caption}  {name}"), tiles);
        }
        sheet.to_png()
    }

    fn tile(&self, layer: &OpenLayer, chip: &Chip) -> Tile {
        let shape = chip.shape();
        let nodata = self.nodata(&layer.name);
        let data_type = chip.tensor.data_type();
        let (height, width) = (shape[shape.len() - 2], shape[shape.len() - 1]);
        let depth = if self.sampler().shape().has_depth { shape[shape.len() - 3] } else { 1 };
        let bands = shape.iter().product::<usize>()
            / (depth * height * width * layer.options.dates.unwrap_or(1));
        let plane = |band: usize| -> Vec<f64> {
            let len = height * width * data_type.size();
            let bytes = &chip.bytes[(band * depth + depth / 2) * len..][..len];
            let values: Vec<f64> = match data_type {
                DataType::C64 => bytemuck::cast_slice::<_, num_complex::Complex32>(bytes)
                    .iter()
                    .map(|value| value.norm().into())
                    .collect(),
                DataType::C128 => bytemuck::cast_slice::<_, num_complex::Complex64>(bytes)
                    .iter()
                    .map(|value| value.norm())
                    .collect(),
                _ => {
                    for_type!(data_type, T => bytemuck::cast_slice::<_, T>(bytes)
                        .iter()
                        .map(|value| value.to_f64())
                        .collect())
                }
            };
            values
                .into_iter()
                .map(|value| {
                    if Some(value as f32) == nodata.map(|nodata| nodata as f32) {
                        f64::NAN
                    } else {
                        value
                    }
                })
                .collect()
        };
        let content = match layer.kind {
            Kind::Image => Content::Image(
                (0..if bands >= 3 { 3 } else { 1 })
                    .map(|band| plane(band).into_iter().map(|value| value as f32).collect())
                    .collect(),
            ),
            _ => Content::Classes(
                plane(0)
                    .into_iter()
                    .map(|class| (!class.is_nan()).then_some(class as i64))
                    .collect(),
            ),
        };
        Tile { layer: layer.name.clone(), width, height, content }
    }
}
