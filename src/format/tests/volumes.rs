//! Zarr and HDF5 arrays read as zarr-python and h5py read them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;

use super::{corpus, edit, open, open_as, random, read_all, read_step, refusal, storage};
use crate::format::{DataType, is_container_path, version};
use crate::storage::Address;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    path: PathBuf,
    axes: Option<String>,
    refusal: Option<String>,
    values: PathBuf,
    shape: [usize; 5],
    r#type: Option<DataType>,
    direct: Option<bool>,
    size: Option<[f64; 3]>,
    corner: Option<[f64; 3]>,
    crs: Option<String>,
    nodata: Option<f64>,
    overviews: usize,
    attributes: Option<serde_json::Map<String, serde_json::Value>>,
}

/// The script's own cases, or those of the arrays in a folder.
fn cases(existing: Option<&Path>) -> (TempDir, Vec<Case>) {
    let python = std::env::var_os("QUADRAT_PYTHON").expect("QUADRAT_PYTHON is not set");
    let folder = tempfile::tempdir().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/make_volume_cases.py");
    assert!(
        Command::new(python)
            .arg(script)
            .arg(folder.path())
            .args(existing)
            .status()
            .unwrap()
            .success()
    );
    let cases = serde_json::from_slice(&fs::read(folder.path().join("cases.json")).unwrap());
    (folder, cases.unwrap())
}

fn check(case: &Case) {
    let name = case.path.display();
    if let Some(reason) = &case.refusal {
        let message = refusal(&case.path);
        return assert!(message.contains(reason), "{message}");
    }
    let raster = open_as(&case.path, case.axes.as_deref()).unwrap();
    let header = &raster.header;
    let steps = header.step_count() as usize;
    let values = fs::read(&case.values).unwrap();
    let [depth, height, width] = header.shape.map(|side| side as usize);
    assert_eq!([steps, header.bands, depth, height, width], case.shape, "{name}");
    assert_eq!(
        (Some(header.data_type), header.nodata),
        (case.r#type, case.nodata.map(Into::into)),
        "{name}"
    );
    let all = Vec::from_iter(0..header.bands);
    for (step, expected) in (0..).zip(values.chunks(values.len() / steps)) {
        assert!(read_step(&raster, step, &all).unwrap() == expected, "{name}: the values differ");
        let band = expected.len() / header.bands;
        let last = header.bands - 1;
        let picked = [&expected[last * band..], &expected[..band]].concat();
        assert!(
            read_step(&raster, step, &[last, 0]).unwrap() == picked,
            "{name}: picked bands differ"
        );
    }
    assert!(case.direct.is_none_or(|direct| direct == header.is_direct), "{name}");
    assert_eq!(header.overviews.iter().filter(|level| level.keeps_values).count(), case.overviews);
    if case.size.is_some() {
        let grid = header.grid.as_ref().unwrap();
        let [width, _, x, _, height, y] = grid.affine.0;
        assert_eq!(Some([grid.depth.step, height, width]), case.size, "{name}");
        assert_eq!(Some([grid.depth.origin, y, x]), case.corner, "{name}");
        assert_eq!(grid.crs.as_ref().map(ToString::to_string), case.crs, "{name}");
    }
    let attributes = raster.metadata(&storage()).unwrap().attributes;
    assert!(
        case.attributes.as_ref().is_none_or(|expected| *expected == attributes),
        "{attributes:?}"
    );
}

#[test]
#[ignore = "needs QUADRAT_CORPUS and QUADRAT_PYTHON"]
fn the_corpus_reads_as_in_python() {
    let (_folder, cases) = cases(Some(&corpus("volumes")));
    cases.iter().for_each(check);
    let refused = cases.iter().filter(|case| case.refusal.is_some()).count();
    assert_eq!((cases.len(), refused), (86, 12));
}

/// One test, since writing the cases takes most of its time.
#[test]
#[ignore = "needs QUADRAT_PYTHON"]
fn written_arrays_read_as_in_python_and_their_damage_is_found() {
    let (folder, cases) = cases(None);
    cases.iter().for_each(check);
    let root = folder.path();
    for (name, expected) in [
        ("xy.zarr", true),
        ("xy-named", true),
        ("old.h5/a/b", true),
        ("old.h5", false),
        ("", false),
    ] {
        assert_eq!(is_container_path(&Address::local(root.join(name))), expected, "{name}");
    }
    let misfit = open_as(&root.join("xy.zarr"), Some("zyx")).map(drop).unwrap_err();
    assert!(misfit.to_string().contains("has 2 axes, which `zyx` does not fit"));
    #[cfg(feature = "remote")]
    for name in ["v2-blosc.zarr", "sharded3.zarr", "ome2.zarr", "ome3.zarr/s1", "map3.zarr/values"]
    {
        super::remote::same_from_a_server(root, name);
    }
    changes_are_noticed(root);
    broken_metadata_names_the_array(&root.join("sharded1.zarr"));
    damaged_chunks_name_the_array(root);
}

fn changes_are_noticed(root: &Path) {
    for (name, document) in [("one.zarr", "one.zarr/deep/raw"), ("ome3.zarr/s1", "ome3.zarr")] {
        let raster = open(&root.join(name)).unwrap();
        edit(&root.join(document).join("zarr.json"), |bytes| bytes.push(b' '));
        assert_ne!(version(&storage(), &raster.address).unwrap(), raster.version);
    }
    let raster = open(&root.join("xy.zarr")).unwrap();
    fs::remove_dir_all(root.join("xy.zarr")).unwrap();
    assert!(read_all(&raster).unwrap_err().to_string().contains("has gone"));

    let rasters =
        ["contiguous", "gzip", "szip"].map(|name| open(&root.join("block.h5").join(name)).unwrap());
    edit(&root.join("block.h5"), |bytes| bytes.push(0));
    for raster in rasters {
        assert!(read_all(&raster).unwrap_err().to_string().contains("has changed"));
    }
}

fn broken_metadata_names_the_array(store: &Path) {
    use serde_json::{Value, json};
    let path = store.join("zarr.json");
    let original: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let changes = [
        ("/shape", json!([7, 0, 21]), "is empty"),
        ("/shape", json!([7, u64::MAX, 21]), "each side must be"),
        ("/shape/0", json!(-1), "not valid Zarr"),
        ("/fill_value", json!("none"), "fill value"),
        ("/chunk_grid/configuration/chunk_shape", json!([4, 12]), "do not fit"),
        ("/chunk_grid/configuration/chunk_shape/0", json!(1u64 << 60), "chunks in a shard"),
        ("/codecs/0/configuration/chunk_shape/0", json!(3), "do not divide"),
        ("/codecs/0/configuration/codecs", json!([]), "needs the codec"),
        ("/attributes", json!({"voxel_size": [1, 0, 1]}), "voxel size"),
    ];
    for (pointer, value, reason) in changes {
        let mut document = original.clone();
        *document.pointer_mut(pointer).unwrap() = value;
        fs::write(&path, document.to_string()).unwrap();
        assert!(refusal(store).contains(reason), "{}", refusal(store));
    }
    edit(&path, |bytes| bytes.truncate(40));
    assert!(refusal(store).contains("not a JSON object"));
}

fn damaged_chunks_name_the_array(root: &Path) {
    let mut random = random(4);
    for store in ["v3-codec0", "v3-codec1", "v3-codec2", "v3-codec3", "sharded2", "index-first"] {
        let store = root.join(format!("{store}.zarr"));
        let chunk = store.join("c/1/0/0");
        let raster = open(&store).unwrap();
        let original = fs::read(&chunk).unwrap();
        for keep in [original.len() - 1, original.len() / 2, 3, 0] {
            fs::write(&chunk, &original[..keep]).unwrap();
            assert!(refusal(&store).contains("is damaged"));
        }
        for _ in 0..100 {
            let mut bytes = original.clone();
            bytes[random.below(original.len() as u64) as usize] ^= 1 << random.below(8);
            fs::write(&chunk, bytes).unwrap();
            assert!(read_all(&raster).is_err() || !store.ends_with("v3-codec3.zarr"));
        }
    }
    let file = root.join("old.h5");
    for name in ["all", "gzip"] {
        let chunk = crate::runtime::with_gdal(|| {
            hdf5_metno::File::open(&file)?.dataset(name).map(|array| array.chunk_info(0))
        });
        let chunk = chunk.unwrap().unwrap();
        edit(&file, |bytes| bytes[(chunk.addr + chunk.size - 1) as usize] ^= 1);
        assert!(refusal(&file.join(name)).contains("is damaged"));
    }
    edit(&file, |bytes| bytes.truncate(bytes.len() / 2));
    assert!(refusal(&file.join("lzf")).contains("truncated"));
}
