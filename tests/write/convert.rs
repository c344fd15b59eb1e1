//! Converted copies.

use std::path::{Path, PathBuf};

use gdal::raster::{ColorEntry, ColorTable, PaletteInterpretation};
use gdal::{Dataset, Metadata};
use ndarray::{Array2, Array3};
use quadrat::{Bytes, Codec, Convert, ErrorKind, WriteOptions};
use tempfile::tempdir;

use crate::judges::*;

fn noise(shape: (usize, usize, usize)) -> Array3<u16> {
    let mut dice = Dice::new(6);
    Array3::from_shape_simple_fn(shape, || dice.roll(1..4000) as u16)
}

#[test]
#[ignore = "needs the COG validator"]
fn any_layout_is_copied_and_its_blocks_are_decoded_about_once_in_any_budget() {
    let folder = tempdir().unwrap();
    let (values, mut copies) = (noise((3, 700, 3100)), Vec::new());
    let layouts: [(&[&str], u64); 5] = [
        (&[], 0),
        (&["COMPRESS=ZSTD", "ZSTD_LEVEL=1", "BLOCKYSIZE=1"], 700),
        (
            &["COMPRESS=ZSTD", "ZSTD_LEVEL=1", "TILED=YES", "BLOCKXSIZE=80", "BLOCKYSIZE=112"],
            39 * 7,
        ),
        (
            &[
                "COMPRESS=ZSTD",
                "ZSTD_LEVEL=1",
                "TILED=YES",
                "BLOCKXSIZE=512",
                "BLOCKYSIZE=512",
                "INTERLEAVE=BAND",
            ],
            7 * 2,
        ),
        (
            &["COMPRESS=ZSTD", "ZSTD_LEVEL=1", "TILED=YES", "BLOCKXSIZE=64", "BLOCKYSIZE=64"],
            49 * 11,
        ),
    ];
    for (number, (options, blocks)) in layouts.into_iter().enumerate() {
        let input = folder.path().join(format!("{number}.tif"));
        Scene { options, ..SCENE }.write(&input, values.view());
        let output = |memory: Bytes| folder.path().join(format!("{number}-{memory}.tif"));
        let run = |memory| {
            Convert::new(&input, output(memory))
                .write(WriteOptions::new().block(128).threads(4).memory(memory))
                .run()
        };
        let least = least_memory(run);
        for (memory, most) in
            [(least, 1.5), (Bytes(least.0 + (6 << 20)), 1.5), (Bytes::mib(128), 1.0)]
        {
            let made = run(memory).unwrap();
            assert!(read::<u16>(&output(memory)) == values, "{options:?} in {memory}");
            assert!(
                made.blocks_decoded as f64 <= most * blocks as f64,
                "{options:?} in {memory}: {made:?}"
            );
            assert_eq!(made.bytes, output(memory).metadata().unwrap().len());
            copies.push(output(memory));
        }
    }
    assert_cloud_optimised(&copies.iter().map(PathBuf::as_path).collect::<Vec<_>>());
}

/// What GDAL says of a file, but for how it is stored.
fn meaning(path: &Path) -> String {
    let file = Dataset::open(path).unwrap();
    let band = |band: gdal::errors::Result<gdal::raster::RasterBand<'_>>| {
        let band = band.unwrap();
        let colours = band
            .color_table()
            .map(|table| format!("{:?}", table.entry_as_rgb(1).map(|rgb| [rgb.r, rgb.g, rgb.b])));
        format!(
            "{:?}",
            (
                band.description(),
                band.no_data_value(),
                band.scale(),
                band.offset(),
                band.band_type(),
                colours
            )
        )
    };
    let bands: Vec<String> = file.rasterbands().map(band).collect();
    let crs = file.spatial_ref().unwrap().auth_code().unwrap();
    format!("{:?}", (file.geo_transform(), crs, file.metadata_item("SENSOR", ""), bands))
}

#[test]
#[ignore = "needs the COG validator"]
fn a_copy_keeps_place_nodata_mask_colours_names_and_scales_also_through_zarr() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let mask = Array2::from_shape_fn((90, 70), |(y, x)| if (x + y) % 5 == 0 { 0u8 } else { 255 });
    for bands in [1, 3] {
        let (input, mut values) = (path(&format!("{bands}.tif")), noise((bands, 90, 70)));
        // A store has nodata under its mask, and one scale.
        values.zip_mut_with(&mask, |value, &flag| *value = if flag == 0 { 9 } else { *value });
        let mut file = Scene { nodata: Some(9.0), ..SCENE }.write(&input, values.view());
        file.set_metadata_item("SENSOR", "a < b & c", "").unwrap();
        for index in 1..=bands {
            let mut band = file.rasterband(index).unwrap();
            band.set_description(&format!("band \"{index}\" & é")).unwrap();
            band.set_scale(0.25).unwrap();
            band.set_offset(-3.0).unwrap();
        }
        let mut band = file.rasterband(1).unwrap();
        if bands == 1 {
            let mut table = ColorTable::new(PaletteInterpretation::Rgba);
            table.set_color_entry(1, &ColorEntry::rgba(10, 20, 30, 255));
            band.set_color_table(&table);
        }
        band.create_mask_band(true).unwrap();
        write_band(&mut band.open_mask_band().unwrap(), mask.view());
        drop(file);

        let convert = |from: &Path, to: &str| {
            Convert::new(from, path(to))
                .write(WriteOptions::new().block(32).overviews(2).force(true))
                .run()
                .unwrap();
            path(to)
        };
        let mut copies = vec![convert(&input, "direct.tif")];
        if cfg!(feature = "zarr") {
            let store = convert(&input, "copy.zarr");
            copies.extend([
                convert(&store, "of-group.tif"),
                convert(&store.join("data"), "of-array.tif"),
            ]);
        }
        for copy in &copies {
            assert_eq!(meaning(copy), meaning(&input));
            assert!(read::<u16>(copy) == values && mask_of(copy) == mask, "{}", copy.display());
        }
        assert_cloud_optimised(&[&copies[0]]);
    }
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
#[cfg(all(feature = "zarr", feature = "hdf5"))]
fn volumes_are_rechunked_from_zarr_and_hdf5() {
    let folder = tempdir().unwrap();
    let script = "
import sys, h5py, numpy, zarr
values = numpy.arange(2 * 2 * 45 * 130 * 150, dtype='int32').reshape(2, 2, 45, 130, 150)
zarr.create_array(f'{sys.argv[1]}/in.zarr', data=values, chunks=(1, 1, 10, 25, 25), dimension_names=list('tczyx'))
with h5py.File(f'{sys.argv[1]}/in.h5', 'w') as file:
    file.create_dataset('plain', data=values)
    file.create_dataset('slices', data=values, chunks=(1, 2, 1, 130, 150), compression='gzip', compression_opts=1)
    file['slices'].attrs['element_size_um'] = [2.0, 0.5, 0.5]
";
    python(script, &[folder.path()]);
    let mut arrays = Vec::new();
    for (input, blocks) in
        [("in.zarr", 2 * 5 * 6 * 6), ("in.h5/plain", 0), ("in.h5/slices", 2 * 45)]
    {
        let output = |memory: Bytes| folder.path().join(format!("{blocks}-{memory}.zarr"));
        let options = WriteOptions::new().block(32).shard(64).threads(3);
        let run = |memory| {
            Convert::new(folder.path().join(input), output(memory))
                .write(options.clone().memory(memory))
                .run()
        };
        for memory in [least_memory(run), Bytes::mib(100)] {
            let made = run(memory).unwrap();
            assert!(made.blocks_decoded <= blocks * 3 / 2, "{input} in {memory}: {made:?}");
            arrays.push(output(memory).join("0"));
        }
    }
    for made in read_zarr::<i32>(&arrays.iter().map(PathBuf::as_path).collect::<Vec<_>>()) {
        assert!(
            made.shape() == [2, 2, 45, 130, 150] && made.into_iter().eq(0..2 * 2 * 45 * 130 * 150)
        );
    }
    let image = &zarr_json(arrays[5].parent().unwrap())["attributes"]["ome"]["multiscales"][0];
    assert_eq!(image["axes"][4]["unit"], "nanometer");
    assert_eq!(
        image["datasets"][0]["coordinateTransformations"][0]["scale"],
        serde_json::json!([1.0, 1.0, 2000.0, 500.0, 500.0])
    );
}

#[test]
fn a_copy_is_no_larger_than_gdals_own() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let mut values = noise((2, 1100, 1300));
    values.indexed_iter_mut().for_each(|((_, y, x), value)| *value = *value % 16 + (y + x) as u16);
    let input = SCENE.write(&path("input.tif"), values.view());
    let options = ["COMPRESS=DEFLATE", "LEVEL=6", "PREDICTOR=YES"].into_iter().collect();
    drop(
        input
            .create_copy(
                &gdal::DriverManager::get_driver_by_name("COG").unwrap(),
                path("gdal.tif"),
                &options,
            )
            .unwrap(),
    );
    drop(input);
    let made = Convert::new(path("input.tif"), path("ours.tif"))
        .write(WriteOptions::new().codec(Codec::Deflate))
        .run()
        .unwrap();
    assert_eq!(made.overviews, 2);
    assert!(made.bytes as f64 <= 1.05 * path("gdal.tif").metadata().unwrap().len() as f64);
}

#[test]
fn an_output_may_not_be_hold_or_lie_inside_its_input() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let convert =
        |from, to| Convert::new(path(from), path(to)).write(WriteOptions::new().force(true)).run();
    SCENE.write(&path("holder.zarr/a.tif"), noise((1, 20, 20)).view());
    std::os::unix::fs::symlink(path("holder.zarr"), path("link")).unwrap();
    let mut cases = vec![
        ("holder.zarr/a.tif", "holder.zarr/a.tif"),
        ("holder.zarr/a.tif", "new/../link/a.tif"),
        ("link/a.tif", "holder.zarr"),
    ];
    if cfg!(feature = "zarr") {
        convert("link/a.tif", "store.zarr").unwrap();
        cases.extend([("store.zarr", "store.zarr/inner.zarr"), ("store.zarr/data", "store.zarr")]);
    }
    for (from, to) in cases {
        let error = convert(from, to).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("the input"),
            "{error}"
        );
    }
    assert_eq!(read::<u16>(&path("holder.zarr/a.tif")), noise((1, 20, 20)));
}

#[test]
fn a_damaged_input_leaves_no_output() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("input.tif");
    Scene { options: &["COMPRESS=DEFLATE", "TILED=YES"], ..SCENE }
        .write(&input, noise((1, 600, 600)).view());
    let mut bytes = std::fs::read(&input).unwrap();
    bytes[200_000..300_000].fill(0xff);
    std::fs::write(&input, bytes).unwrap();
    let error = Convert::new(&input, folder.path().join("copy.tif")).run().unwrap_err();
    assert!(error.kind() == ErrorKind::Read && error.to_string().contains("input.tif"), "{error}");
    assert_eq!(names_in(folder.path()), ["input.tif"]);
}

#[test]
fn what_a_copy_cannot_keep_is_told() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("input.vrt");
    let text = r#"<VRTDataset rasterXSize="8" rasterYSize="8">
        <VRTRasterBand dataType="Int16" band="1">
            <ColorTable><Entry c1="1" c2="2" c3="3" c4="255"/></ColorTable>
        </VRTRasterBand>
    </VRTDataset>"#;
    std::fs::write(&input, text).unwrap();
    let told = Convert::new(&input, folder.path().join("copy.tif")).run().unwrap().warnings;
    assert!(told[0].contains("colour table"), "{told:?}");
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
#[cfg(feature = "zarr")]
fn pieces_of_chunks_wait_where_whole_chunks_would_not_fit() {
    let folder = tempdir().unwrap();
    let (input, shape) = (folder.path().join("in.zarr"), [256, 512, 512]);
    let values = ndarray::Array3::from_shape_fn(shape, |(z, y, x)| (z + 3 * y + x / 64) as u8);
    let spec = quadrat::ArraySpec::new(&shape, quadrat::DataType::U8);
    let in_chunks_of = |side| WriteOptions::new().block(side).overviews(0).threads(1);
    let mut writer = quadrat::Writer::create(&input, &spec, &in_chunks_of(100)).unwrap();
    writer.write(&[0, 0, 0], values.view()).unwrap();
    writer.finish().unwrap();

    let output = folder.path().join("out.zarr");
    let run = |memory| Convert::new(&input, &output).write(in_chunks_of(128).memory(memory)).run();
    // The first layer of new chunks leaves 72 slices, or 18 MiB, of 36 chunks that take 35 MiB.
    let made = run(Bytes(least_memory(run).0 + (30 << 20))).unwrap();
    assert!(made.blocks_decoded < 3 * 36 + 18, "{made:?}");
    let copies = read_zarr::<u8>(&[&output.join("0")]);
    assert!(copies[0] == values.into_dyn());
}
