//! Samplers that users write, on `WindowSource`.

use std::collections::BTreeSet;

use quadrat::{
    Draw, ErrorKind, LoaderOptions, Position, Result, SampleSpace, Sampler, Splitter, WindowSource,
};

use crate::support::*;

struct Listed(Vec<Position>);

impl WindowSource for Listed {
    fn count(&self) -> u64 {
        self.0.len() as u64
    }

    fn position(&self, draw: &mut Draw<'_>) -> Result<Position> {
        Ok(self.0[draw.index as usize])
    }
}

struct Drawn(Vec<Position>);

impl WindowSource for Drawn {
    fn count(&self) -> u64 {
        40
    }

    fn position(&self, draw: &mut Draw<'_>) -> Result<Position> {
        Ok(self.0[draw.below(self.0.len() as u64) as usize])
    }
}

const TILES: [Patch; 2] =
    [Patch { x: 0, y: 0, width: 30, height: 40 }, Patch { x: 30, y: 0, width: 30, height: 40 }];

fn every_position(space: &SampleSpace) -> Vec<Position> {
    let pixels = space.files().enumerate().flat_map(|(file, (_, [_, height, width]))| {
        Patch { x: -2, y: -2, width: width + 4, height: height + 4 }
            .pixels()
            .map(move |at| (file, at))
    });
    pixels.filter_map(|(file, [x, y])| space.at(file, [0, y, x]).unwrap()).collect()
}

#[test]
fn a_space_gives_the_windows_that_fit_in_its_part_and_no_others() {
    let folder = Folder::of_patches(&TILES);
    let split = Splitter::cells(shares("60,40")).cell_size(length("20px")).size(8);
    let split = split.split(&folder.open()).unwrap();
    let space = SampleSpace::new(&split.part("train").unwrap(), 8).unwrap();
    let sampler = Sampler::new(&space, Listed(every_position(&space)), 0, "").unwrap();
    let batch = whole(LoaderOptions::new(), &sampler);
    assert_coordinates(&batch, "image");
    let mut got = Vec::from_iter(batch.meta.iter().map(position));
    got.sort_unstable();
    assert_eq!(got, Patch::fits(&ground_of(&split, "train", &TILES), 8));
}

#[test]
fn windows_are_centred_on_points_of_any_crs() {
    let folder = Folder::of_patches(&TILES);
    let space = SampleSpace::new(&folder.open(), 8).unwrap();
    // The second window starts on one tile and has its centre on the next. The last two fall off.
    let centres = [[10.0, 20.0], [31.0, 4.0], [56.0, 36.0], [2.0, 20.0], [900.0, 20.0]];
    let metres = centres.map(|[x, y]| {
        [Raster::CORNER[0] + x * Raster::PIXEL, Raster::CORNER[1] - y * Raster::PIXEL]
    });
    let degrees = transformed("EPSG:32632", "EPSG:4326", &metres).into_iter().flatten();
    let found = degrees.flat_map(|point| space.centred_on(point, "EPSG:4326").unwrap());
    let sampler = Sampler::new(&space, Listed(found.collect()), 0, "").unwrap();
    assert_eq!(positions(&sampler), [[6, 16], [27, 0], [52, 32]]);
}

#[test]
fn a_point_on_a_corner_belongs_to_the_pixel_below_and_to_the_right() {
    let folder = Folder::of_patches(&TILES);
    let space = SampleSpace::new(&folder.open(), 1).unwrap();
    let [x, y] = Raster::CORNER;
    let points = [[x, y], [x + 50.0, y - 30.0]];
    let found = points.into_iter().flat_map(|at| space.centred_on(at, "EPSG:32632").unwrap());
    let sampler = Sampler::new(&space, Listed(found.collect()), 0, "").unwrap();
    assert_eq!(positions(&sampler), [[0, 0], [5, 3]]);
}

#[test]
fn draws_follow_the_seed_on_any_number_of_threads_and_resume() {
    let folder = Folder::of_patches(&TILES);
    let space = SampleSpace::new(&folder.open(), 8).unwrap();
    let loader = |seed, settings, threads| {
        let sampler = Sampler::new(&space, Drawn(every_position(&space)), seed, settings).unwrap();
        LoaderOptions::new().batch_size(4).threads(threads).build(&sampler).unwrap()
    };
    let first = loader(1, "a", 1);
    let epoch = record(&all(&first));
    assert_eq!(record(&all(&loader(1, "a", 4))), epoch);
    assert_ne!(record(&all(&loader(2, "a", 1))), epoch);
    assert!(BTreeSet::from_iter(positions(first.sampler())).len() > 30);

    let stopped = loader(1, "a", 1);
    assert_eq!(stopped.iter().unwrap().take(3).count(), 3);
    let resumed = loader(1, "a", 2);
    resumed.load_state(&stopped.state()).unwrap();
    assert_eq!(record(&all(&resumed)), epoch[12..]);
    refusal(ErrorKind::Config, loader(1, "b", 1).load_state(&stopped.state()));
}

#[test]
fn positions_of_another_space_and_empty_sources_are_refused() {
    let data = Folder::of_patches(&TILES);
    let [own, other] = [8, 4].map(|size| SampleSpace::new(&data.open(), size).unwrap());
    let sampler = Sampler::new(&own, Listed(every_position(&other)), 0, "").unwrap();
    let loader = LoaderOptions::new().build(&sampler).unwrap();
    assert_says(&refusal(ErrorKind::Config, loader.get(0, 0)), &["another space"]);
    let empty = Sampler::new(&own, Listed(Vec::new()), 0, "");
    assert_says(&refusal(ErrorKind::Config, empty), &["count is 0"]);
    assert_says(&refusal(ErrorKind::Config, own.at(2, [0; 3])), &["no file 2"]);
}
