//! A picture of the first samples of an epoch.

use std::iter::zip;

use super::chip::Chip;
use crate::dataset::{Kind, OpenLayer, own_name};
use crate::error::{Result, bail};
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
        self.expect_one_view("a preview")?;
        let dataset = self.sampler().dataset();
        let title = dataset.title().replace('`', "");
        let mut sheet = Sheet::new(&format!("Samples of {title}, epoch {}", self.epoch()));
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
                let Some(tensor) = batch.tensors.get(&layer.name) else {
                    let boxes = batch.boxes.get(&layer.name).into_iter().flatten();
                    let boxes = boxes.flat_map(|it| zip(it.bounds.clone(), it.classes.clone()));
                    let content = Content::Boxes(boxes.collect());
                    let [_, height, width] = meta.shape;
                    tiles.push(Tile { layer: layer.name.clone(), width, height, content });
                    continue;
                };
                let chip = Chip::of(&batch, tensor, 0);
                if layer.has_pixels() {
                    tiles.push(self.tile(layer, &chip));
                } else {
                    let rounded = |number: f64| ((number * 1e3).round() / 1e3).to_string();
                    let numbers = Vec::from_iter(chip.numbers().into_iter().map(rounded));
                    caption += &format!("  {} {}", layer.name, numbers.join(", "));
                }
            }
            sheet.add(format!("{caption}  {name}"), tiles);
        }
        sheet.to_png()
    }

    fn tile(&self, layer: &OpenLayer, chip: &Chip) -> Tile {
        let shape = chip.shape();
        let nodata = self.nodata(&layer.name).or(self.no_label(&layer.name));
        let nodata = nodata.map(|nodata| nodata.to_f64() as f32);
        let (height, width) = (shape[shape.len() - 2], shape[shape.len() - 1]);
        let depth = if self.sampler().shape().has_depth { shape[shape.len() - 3] } else { 1 };
        let dates = if layer.has_date_axis { shape[0] } else { 1 };
        let bands = shape.iter().product::<usize>() / (depth * height * width * dates);
        let plane = |band: usize| {
            let len = height * width * chip.tensor.data_type().size();
            let bytes = &chip.bytes[(band * depth + depth / 2) * len..][..len];
            let is_valid = move |value: &f64| !value.is_nan() && Some(*value as f32) != nodata;
            Chip { bytes, ..*chip }.numbers().into_iter().map(move |it| Some(it).filter(is_valid))
        };
        let levels = |band| plane(band).map(|it| it.map_or(f32::NAN, |it| it as f32)).collect();
        let content = match layer.kind {
            Kind::Image if bands >= 3 => Content::Image((0..3).map(levels).collect()),
            Kind::Image => Content::Image(vec![levels(0)]),
            _ => Content::Classes(plane(0).map(|class| Some(class? as i64)).collect()),
        };
        Tile { layer: layer.name.clone(), width, height, content }
    }
}
