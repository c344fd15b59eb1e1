//! `split` and then `sample` on real scenes, from the corpus that `QUADRAT_CORPUS` names.

use std::path::Path;

use crate::support::*;

/// The masks of all these scenes have the pixels of their images.
fn split_and_sample(scene: &str, images: &str, mask: &str, size: i64) {
    let corpus = std::env::var_os("QUADRAT_CORPUS").expect("QUADRAT_CORPUS is not set");
    let (folder, scene) = (Folder::new(), Path::new(&corpus).join("scenes").join(scene));
    std::os::unix::fs::symlink(scene.canonicalize().unwrap(), folder.at("scene")).unwrap();
    let data = format!("--image {images} --mask scene/{mask} --size {size}");
    let table = folder
        .json(&format!("quadrat split {data} --buffer 2px -o split.geojson --map map.png --json"));
    for (part, share) in [("train", 0.7), ("val", 0.15), ("test", 0.15)] {
        assert_near(table["parts"][part]["share"].as_f64().unwrap(), share, 0.03);
        folder.run(&format!(
            "quadrat sample {data} --split split.geojson --part {part} --count 12 -o {part} --preview {part}.png"
        ));
        let windows = folder.windows(part);
        assert_eq!(windows.len(), 12);
        for (index, (source, at)) in windows.into_iter().enumerate() {
            for (layer, file) in [("image", source), ("mask", scene.join(mask))] {
                let chip = folder.at(&format!("{part}/{layer}/{index:06}.tif"));
                assert!(
                    read::<i32>(&chip, Patch::square([0, 0], size))
                        == read::<i32>(file, Patch::square(at, size)),
                    "{chip:?}"
                );
            }
        }
    }
    for picture in ["map.png", "train.png"] {
        assert!(gdal::Dataset::open(folder.at(picture)).unwrap().raster_size().0 >= 256);
    }
    assert_says(
        &folder.run("quadrat audit --part a=train --part b=val --part c=test"),
        &["No leak"],
    );
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn atlanta_has_a_mask_without_georeferencing() {
    split_and_sample(
        "spacenet-atlanta-buildings",
        "scene/sample_geotiff.tif",
        "sample_fp_mask_from_geojson.tif",
        64,
    );
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn mount_hood_has_signed_tiles_with_nodata() {
    split_and_sample(
        "mt-hood-dem-fuel",
        "scene/lf_elev_220_mt_hood_utm.tif",
        "lf_fbfm40_220_mt_hood_utm.tif",
        64,
    );
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn chiapas_has_two_dates_of_one_ground() {
    split_and_sample(
        "landsat7-chiapas-landcover",
        "scene/LE7* --overlap separate",
        "training_data.gtif",
        16,
    );
}
