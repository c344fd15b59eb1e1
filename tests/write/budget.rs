//! Surveys, loaders, writers and stitchers that share one budget.

use std::path::Path;

use ndarray::Array3;
use quadrat::{
    ArraySpec, Budget, Bytes, Config, Convert, DataType, Dataset, ErrorKind, GridSampler, Layer,
    LoaderOptions, Result, StitchOptions, WriteOptions, Writer,
};
use tempfile::tempdir;

use crate::judges::*;

fn values() -> Array3<u16> {
    Array3::from_shape_fn((2, 300, 400), |(band, y, x)| (band + 3 * y + x) as u16)
}

fn open(path: &Path, budget: &Budget) -> Dataset {
    Config::new().layer("image", Layer::image([path])).budget(budget.clone()).open().unwrap()
}

/// Stitches each batch while the loader reads the next.
fn copy(data: &Dataset, map: &Path) -> Result<()> {
    let sampler = GridSampler::new(64).stride(48).build(data)?;
    let write = WriteOptions::new().budget(data.budget());
    let mut stitcher = StitchOptions::new().write(write).build(&sampler, map)?;
    for batch in
        LoaderOptions::new().batch_size(4).threads(8).valid(true).build(&sampler)?.iter()?
    {
        let batch = batch?;
        stitcher.add(&batch, batch.array::<u16>("image")?)?;
    }
    stitcher.finish().map(drop)
}

#[test]
fn a_loader_finds_the_blocks_that_a_survey_decoded() {
    let folder = tempdir().unwrap();
    let [plain, input, map] = ["a.tif", "b.tif", "map.tif"].map(|name| folder.path().join(name));
    SCENE.write(&plain, values().view());
    let budget = Budget::new(Bytes::mib(64));
    let write = WriteOptions::new().block(128).budget(budget.clone());
    Convert::new(plain, &input).write(write).run().unwrap();

    let before = budget.blocks_decoded();
    let data = open(&input, &budget);
    data.stats().unwrap();
    assert_eq!(budget.blocks_decoded() - before, 12);
    copy(&data, &map).unwrap();
    assert_eq!(budget.blocks_decoded() - before, 12);
    assert!(read::<u16>(&map) == values());
}

#[test]
fn the_figure_of_a_stitcher_allows_for_the_loader_that_runs_beside_it() {
    let folder = tempdir().unwrap();
    let [input, map] = ["a.tif", "map.tif"].map(|name| folder.path().join(name));
    SCENE.write(&input, values().view());
    let attempt = |memory| copy(&open(&input, &Budget::new(memory)), &map);
    let for_loader = least_memory(attempt);
    attempt(least_memory(|_| attempt(for_loader))).unwrap();
    assert!(read::<u16>(&map) == values());
}

#[test]
fn writers_leave_room_for_each_other_and_give_theirs_back() {
    let folder = tempdir().unwrap();
    let spec = ArraySpec::new(&[20_000, 20_000], DataType::U8);
    let create = |name, options| Writer::create(folder.path().join(name), &spec, &options);
    let sharing = |memory| WriteOptions::new().budget(Budget::new(memory));

    let roomy = sharing(Bytes::mib(128));
    let both = ["a.tif", "b.tif"].map(|name| create(name, roomy.clone()));
    assert!(both.iter().all(Result::is_ok));

    let tight = sharing(least_memory(|memory| create("c.tif", sharing(memory))));
    let first = create("c.tif", tight.clone()).unwrap();
    let refusal = create("d.tif", tight.clone()).err().unwrap();
    assert!(refusal.to_string().contains("held by other work"), "{refusal}");
    drop(first);
    create("d.tif", tight.clone()).unwrap();
    let twice = create("e.tif", tight.memory(Bytes::mib(64)));
    assert_eq!(twice.err().unwrap().kind(), ErrorKind::Config);
}
