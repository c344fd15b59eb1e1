//! Splits, samples and loads an array that is held in memory.
//!
//! `cargo run --release --example own_source`

use quadrat::ndarray::{Array3, Axis, s};
use quadrat::{
    ArraySpec, Config, DataType, Kind, Layer, LoaderOptions, PixelRequest, PixelSource,
    RandomSampler, Result, Splitter,
};

/// Bands, rows and columns of 10 m pixels.
struct InMemory(Array3<f32>);

impl PixelSource for InMemory {
    fn spec(&self) -> Result<ArraySpec> {
        let (bands, height, width) = self.0.dim();
        Ok(ArraySpec::new(&[height, width], DataType::F32)
            .bands(bands)
            .crs("EPSG:32633")
            .transform([10.0, 0.0, 500_000.0, 0.0, -10.0, 5_000_000.0]))
    }

    fn read(&self, request: PixelRequest<'_>) -> Result<()> {
        let PixelRequest { start: [_, y, x], shape: [_, height, width], bands, .. } = request;
        let mut output = request.output::<f32>()?;
        for (mut plane, &band) in output.axis_iter_mut(Axis(0)).zip(bands) {
            plane.assign(&self.0.slice(s![band, y..y + height, x..x + width]));
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let pixels = Array3::from_shape_fn((3, 2048, 2048), |(band, y, x)| (band + y + x) as f32);
    let layer = Layer::of_kind(Kind::Image).source("ramp", InMemory(pixels));
    let data = Config::new().layer("image", layer).open()?;

    let split = Splitter::cells("70,15,15".parse()?).size(64).split(&data)?;
    let sampler = RandomSampler::new(64).count(64).build(&split.part("train")?)?;
    let loader = LoaderOptions::new().batch_size(16).build(&sampler)?;
    for batch in loader.iter()? {
        let batch = batch?;
        let first = &batch.meta[0];
        let shape = batch.array::<f32>("image")?.shape().to_vec();
        println!("{shape:?}, the first from {} at {:?}", first.source, first.origin);
    }
    Ok(())
}
