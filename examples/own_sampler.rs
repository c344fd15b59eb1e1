//! A sampler of your own: windows around field plots, drawn at random.
//!
//! `cargo run --release --example own_sampler`

use quadrat::{
    Config, Draw, LoaderOptions, Position, Result, SampleSpace, Sampler, Splitter, WindowSource,
};

/// Longitude and latitude.
const PLOTS: [[f64; 2]; 6] = [
    [15.0014, 48.7519],
    [15.0041, 48.7467],
    [15.0071, 48.7508],
    [15.0087, 48.7451],
    [15.0109, 48.7492],
    [15.0127, 48.7522],
];

struct Plots {
    positions: Vec<Position>,
}

impl WindowSource for Plots {
    fn count(&self) -> u64 {
        8
    }

    fn position(&self, draw: &mut Draw<'_>) -> Result<Position> {
        Ok(self.positions[draw.below(self.positions.len() as u64) as usize])
    }
}

fn main() -> Result<()> {
    let data = Config::load("data/quadrat.toml")?.open()?;
    let split = Splitter::cells("70,15,15".parse()?).size(32).split(&data)?;
    let space = SampleSpace::new(&split.part("train")?, 32)?;

    // A plot whose window would reach into another part gives no position.
    let mut positions = Vec::new();
    for plot in PLOTS {
        positions.extend(space.centred_on(plot, "EPSG:4326")?);
    }
    println!("{} of {} plots lie in the train part", positions.len(), PLOTS.len());

    let sampler = Sampler::new(&space, Plots { positions }, 0, &format!("{PLOTS:?}"))?;
    for batch in LoaderOptions::new().batch_size(4).build(&sampler)?.iter()? {
        for meta in batch?.meta {
            println!("sample {} starts at {:?} of {}", meta.index, meta.origin, meta.source);
        }
    }
    Ok(())
}
