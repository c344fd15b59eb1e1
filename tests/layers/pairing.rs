//! Files without georeferencing, and whole files as samples.

use quadrat::{GridSampler, LoaderOptions, RandomSampler, Size};

use crate::files::{Folder, Grid, noise};
use crate::reading::{
    assert_fails, assert_share, assert_warns, random, read, tiles, try_read, whole,
};

const FOLDERS: &str = "layers.image.paths = 'image'\nlayers.mask.paths = 'mask'";

#[test]
fn plain_pictures_pair_by_name() {
    let folder = Folder::new();
    for (number, side) in [(1, 20), (2, 30), (11, 24)] {
        for name in [format!("image/img_{number}.tif"), format!("mask/{number}_label.tif")] {
            folder.raster(&name, Grid::plain(side), 1, None, |_, y, x| noise(number, y, x));
        }
    }
    folder.flat("image/img_3.tif", Grid::plain(20), 1);
    folder.flat("mask/4_label.tif", Grid::plain(20), 1);
    let data = folder.open(FOLDERS);
    assert_warns(data.warnings(), &["img_3.tif", "no samples"]);
    assert_warns(data.warnings(), &["4_label.tif", "left out"]);
    for sample in random(&data, 16, 60) {
        let [top, left] = sample.origin();
        assert_eq!(sample["image"].values, sample["mask"].values);
        assert_eq!(sample.meta.crs, None);
        assert_eq!(sample.meta.transform, [1.0, 0.0, left as f64, 0.0, 1.0, top as f64]);
    }
    assert_warns(RandomSampler::new(22).build(&data).unwrap().warnings(), &["img_1.tif", "pad"]);
}

#[test]
fn a_plain_mask_takes_the_place_of_the_only_image_if_their_shapes_agree() {
    let folder = Folder::new();
    folder.raster("image/scene.tif", Grid::utm(20, 10.0), 1, None, noise);
    folder.raster("mask/truth.tif", Grid::plain(20), 1, None, noise);
    let sample = whole(&folder.open(FOLDERS), LoaderOptions::new());
    assert_eq!(sample["image"].values, sample["mask"].values);
    folder.flat("mask/truth.tif", Grid::plain(21), 1);
    assert_fails(folder.try_open(FOLDERS), &["truth.tif", "21 x 21", "20 x 20"]);
}

#[test]
fn a_world_file_needs_its_crs_given_beside_files_that_have_one() {
    let (folder, grid) = (Folder::new(), Grid::utm(20, 10.0));
    folder.raster("mask/truth.tif", grid, 1, None, noise);
    folder.raster("image/scene.tif", Grid::plain(10), 1, None, |_, y, x| noise(0, y + 5, x + 3));
    let [x, y] = grid.centre(5, 3);
    folder.write("image/scene.tfw", format!("10\n0\n0\n-10\n{x}\n{y}\n"));
    assert_fails(folder.try_open(FOLDERS), &["scene.tif", "assume_crs"]);
    let data = folder.open(&format!("{FOLDERS}\nlayers.image.assume_crs = 'EPSG:32615'"));
    let sample = whole(&data, LoaderOptions::new());
    assert_eq!(sample["image"].values, sample["mask"].values);
}

#[test]
fn overlapping_chips_are_samples_as_they_are() {
    let folder = Folder::new();
    for chip in 0..4 {
        let grid = Grid::utm(16, 10.0).moved(f64::from(chip / 2) * 4.0, 0.0);
        folder.flat(&format!("image/{chip}.tif"), grid, chip);
        folder.flat(&format!("mask/{chip}.tif"), grid, chip);
    }
    assert_fails(folder.try_open(FOLDERS), &["0.tif is hidden", "1.tif", "`overlap`"]);
    for overlap in ["mosaic", "separate"] {
        let data = folder.open(&format!("overlap = '{overlap}'\n{FOLDERS}"));
        let classes =
            |one: &crate::reading::Sample| [one["image"].classes(), one["mask"].classes()].concat();
        let mut found = Vec::from_iter(tiles(&data, Size::all()).iter().map(classes));
        found.sort();
        assert_eq!(found, [[0; 2], [1; 2], [2; 2], [3; 2]]);
        let drawn =
            read(RandomSampler::new(Size::all()).count(400).build(&data), LoaderOptions::new());
        (0..4).for_each(|chip| assert_share(&drawn, 0.25, |sample| classes(sample) == [chip; 2]));
    }
}

#[test]
fn chips_of_different_sizes_need_a_ragged_batch() {
    let folder = Folder::new();
    folder.flat("a.tif", Grid::plain(4), 1);
    folder.flat("b.tif", Grid::plain(6), 2);
    folder.write("chips.csv", "image,target\na.tif,7\nb.tif,8\n");
    let data = folder.open("manifest = 'chips.csv'\n[layers.image]\n[layers.target]");
    let sampler = GridSampler::new(Size::all()).build(&data).unwrap();
    assert_fails(LoaderOptions::new().batch_size(2).build(&sampler), &["ragged"]);
    let samples = try_read(&sampler, LoaderOptions::new().batch_size(2).ragged(true)).unwrap();
    samples[0]["image"].assert_is(|_, y, x| (y < 4 && x < 4).into());
    assert_eq!(samples[0].meta.shapes["image"], [1, 4, 4]);
    assert_eq!([samples[0]["target"].values[0], samples[1]["target"].values[0]], [7.0, 8.0]);
}
