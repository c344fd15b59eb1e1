//! Runs what docs/recipes.md shows, on the scenes in QUADRAT_CORPUS.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::files::Folder;

const PAGE: &str = include_str!("../../docs/recipes.md");

struct Recipe {
    scene: &'static str,
    config: &'static str,
    commands: &'static str,
}

/// A config starts with a comment that gives its path, and the next block has its commands.
fn recipes() -> Vec<Recipe> {
    let blocks = Vec::from_iter(PAGE.split("```").skip(1).step_by(2));
    let recipe = |pair: &[&'static str]| {
        let config = pair[0].strip_prefix("toml\n").unwrap();
        let scene = config.strip_prefix("# ").unwrap().split_once('/').unwrap().0;
        Recipe { scene, config, commands: pair[1].strip_prefix("sh\n").unwrap() }
    };
    blocks.chunks(2).map(recipe).collect()
}

fn scenes() -> PathBuf {
    let corpus = std::env::var_os("QUADRAT_CORPUS").expect("QUADRAT_CORPUS is not set");
    std::path::absolute(corpus).unwrap().join("scenes")
}

fn names(folder: &Path) -> BTreeSet<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// A folder with the config, and links to the scene's files.
fn set_up(scenes: &Path, recipe: &Recipe) -> Folder {
    let (folder, scene) = (Folder::new(), scenes.join(recipe.scene));
    for name in names(&scene) {
        std::os::unix::fs::symlink(scene.join(&name), folder.path(&name)).unwrap();
    }
    folder.write("quadrat.toml", recipe.config);
    folder
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn every_scene_has_a_recipe_that_runs() {
    let scenes = scenes();
    let recipes = recipes();
    assert_eq!(
        BTreeSet::from_iter(recipes.iter().map(|recipe| recipe.scene.into())),
        names(&scenes)
    );
    for recipe in recipes {
        println!("{}", recipe.config);
        let folder = set_up(&scenes, &recipe);
        let run = |arguments: &str| folder.run(env!("CARGO_BIN_EXE_quadrat"), arguments);
        let info: serde_json::Value =
            serde_json::from_str(&run("info --config quadrat.toml --json")).unwrap();
        for command in recipe.commands.replace("\\\n", "").lines() {
            run(command.strip_prefix("quadrat ").unwrap());
        }
        run("audit --config quadrat.toml --split split.geojson");
        for (name, layer) in info["layers"].as_object().unwrap() {
            if layer["kind"] == "image" || layer["kind"] == "mask" {
                let chips = names(&folder.path(&format!("chips/{name}")));
                let values = chips
                    .iter()
                    .flat_map(|chip| folder.pixels(&format!("chips/{name}/{chip}")).classes());
                assert_eq!(chips.len(), 16, "{name}");
                assert!(BTreeSet::from_iter(values).len() > 1, "{name} is blank");
            }
        }
    }
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn burnt_labels_equal_the_masks_that_their_publishers_made() {
    let scenes = scenes();
    for (scene, image, vectors, raster) in [
        (
            "landsat7-chiapas-landcover",
            "LE70220492002106EDC00_stack.gtif",
            "'training_data.shp', class_field = 'id'",
            "training_data.gtif",
        ),
        (
            "spacenet-atlanta-buildings",
            "sample_geotiff.tif",
            "'geotiff_labels.geojson', class_field = 'building', classes = { yes = 255 }",
            "sample_fp_mask_from_geojson.tif",
        ),
    ] {
        let data = Folder::new().open(&format!(
            "base = '{}'
             layers.image.paths = '{image}'
             layers.mask.paths = '{raster}'
             layers.burnt = {{ kind = 'mask', paths = {vectors} }}",
            scenes.join(scene).display()
        ));
        let sample = crate::reading::whole(&data, quadrat::LoaderOptions::new());
        sample["burnt"].assert_is(|_, y, x| sample["mask"].at(0, y, x));
    }
}
