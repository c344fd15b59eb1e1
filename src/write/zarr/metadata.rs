//! The `zarr.json` files: CF and GeoZarr for a map, and OME 0.5 for any other array.

use std::io;
use std::path::Path;

use serde_json::{Map, Value as Json, json};

use super::coordinates;
use super::keys::{Plane, array_path, axes, map_group, write_at};
use super::node::{fill_value, little_endian, node, number};
use crate::format::{DataType, Meaning};
use crate::geometry::{Affine, Depth, Grid, X, Y, Z};
use crate::write::Codec;
use crate::write::blocks::{BlockLayout, VALID};
use crate::write::contents::Contents;

pub(in crate::write) fn write(layout: &BlockLayout, root: &Path) -> io::Result<()> {
    let contents = &layout.contents;
    let save = |path: &str, node: Json| {
        write_at(&root.join(path).join("zarr.json"), format!("{node:#}\n").as_bytes(), 0)
    };
    for level in 0..layout.shapes.len() {
        for plane in
            [Plane::Values, Plane::Mask].into_iter().take(1 + usize::from(contents.has_mask))
        {
            save(&array_path(layout, level, plane), array(layout, level, plane))?;
        }
        if !contents.is_map() {
            continue;
        }
        let folder = map_group(level);
        if let Some(grid) = grid_at(layout, level) {
            save(&format!("{folder}spatial_ref"), spatial_ref(&grid))?;
            let has_depth = contents.is_volume && grid.depth != Depth::UNIT;
            let axes =
                [("z", Z, has_depth), ("y", Y, is_upright(&grid)), ("x", X, is_upright(&grid))];
            for (name, axis, _) in axes.into_iter().filter(|axis| axis.2) {
                let path = format!("{folder}{name}");
                let axis = (axis, layout.shapes[level][axis]);
                save(&path, coordinates::space(contents, &grid, axis, &root.join(&path))?)?;
            }
        }
        if let Some(times) = &contents.times {
            for (name, array) in
                coordinates::time(times, contents.steps.is_some(), &root.join(&folder))?
            {
                save(&format!("{folder}{name}"), array)?;
            }
        }
        if level > 0 {
            save(&folder, group(json!({})))?;
        }
    }

    save("", group(if contents.is_map() { map_levels(layout) } else { ome(layout) }))
}

fn group(attributes: Json) -> Json {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

fn axis_names(layout: &BlockLayout, plane: Plane) -> Vec<&'static str> {
    let [time, band] = if layout.contents.is_map() { ["time", "band"] } else { ["t", "c"] };
    axes(layout, plane, time, band, ["z", "y", "x"])
}

fn array(layout: &BlockLayout, level: usize, plane: Plane) -> Json {
    let contents = &layout.contents;
    let effort = layout.compression.level;
    let sides = |steps, space| axes(layout, plane, steps as i64, contents.bands as i64, space);
    let (data_type, fill) = match plane {
        Plane::Values => (contents.data_type, contents.fill()),
        Plane::Mask => (DataType::U8, 0.0.into()),
    };
    let shape = sides(layout.steps(), layout.shapes[level]);
    let chunk = sides(1, layout.shard.unwrap_or(layout.block));
    let mut array = node(&shape, &chunk, data_type, fill, &axis_names(layout, plane));
    let compressor = match layout.compression.codec {
        Codec::None => None,
        Codec::Deflate => Some(("gzip", json!({"level": effort.min(9)}))),
        Codec::Zstd => Some(("zstd", json!({"level": effort, "checksum": false}))),
    };
    let mut codecs = vec![little_endian()];
    codecs.extend(
        compressor.map(|(name, settings)| json!({"name": name, "configuration": settings})),
    );
    array["codecs"] = match layout.shard {
        None => json!(codecs),
        Some(_) => json!([{"name": "sharding_indexed", "configuration": {
            "chunk_shape": sides(1, layout.block),
            "codecs": codecs,
            "index_codecs": [little_endian(), {"name": "crc32c"}],
            "index_location": "end",
        }}]),
    };
    let mut attributes = Map::new();
    if plane == Plane::Mask {
        attributes.insert("flag_values".into(), json!([0, VALID]));
        attributes.insert("flag_meanings".into(), json!("invalid valid"));
    } else {
        attributes = meaning(layout);
        let mask = array_path(layout, level, Plane::Mask);
        let name = mask.rsplit('/').next().filter(|_| contents.has_mask);
        attributes.extend(name.map(|name| ("ancillary_variables".into(), json!(name))));
    }
    if let Some(grid) = grid_at(layout, level).filter(|_| contents.is_map()) {
        attributes.extend(georeferencing(&grid));
    }
    if contents.steps.is_none() && contents.times.is_some() {
        let names = if contents.grid.is_some() { "spatial_ref time" } else { "time" };
        attributes.insert("coordinates".into(), json!(names));
    }
    array["attributes"] = attributes.into();
    array
}

/// The attributes that say what the values stand for.
fn meaning(layout: &BlockLayout) -> Map<String, Json> {
    let contents = &layout.contents;
    let Contents { data_type, ref metadata, .. } = *contents;
    let Meaning { missing, valid_range, units, .. } = &*contents.meaning;
    let mut attributes: Map<_, _> =
        contents.attributes().map(|(name, value)| (name.clone(), value.clone())).collect();
    let mut set = |name: &str, value: Json| attributes.insert(name.into(), value);
    if let Some(nodata) = contents.nodata {
        set("nodata", number(data_type, nodata));
        set("_FillValue", fill_value(data_type, nodata));
    }
    if !missing.is_empty() {
        set("missing_value", missing.iter().map(|&value| number(data_type, value)).collect());
    }
    for (name, end) in ["valid_min", "valid_max"].into_iter().zip(valid_range) {
        end.map(|end| set(name, number(data_type, end)));
    }
    contents.missing_colour().map(|colour| set("NODATA_VALUES", json!(colour)));
    match units.first() {
        _ if units.iter().all(String::is_empty) => None,
        Some(first) if units.iter().all(|unit| unit == first) => set("units", json!(first)),
        _ => set("band_units", json!(units)),
    };
    if metadata.band_names.iter().any(|name| !name.is_empty()) {
        set("long_name", json!(metadata.band_names));
    }
    if let Some(colours) = &metadata.colours {
        set("color_table", json!(colours));
    }
    match metadata.scaling.as_deref() {
        Some([first @ [scale, offset], rest @ ..]) if rest.iter().all(|other| other == first) => {
            set("scale_factor", json!(scale));
            set("add_offset", json!(offset));
        }
        Some(bands) => {
            set("scales", bands.iter().map(|[scale, _]| *scale).collect());
            set("offsets", bands.iter().map(|[_, offset]| *offset).collect());
        }
        None => {}
    }
    attributes
}

fn grid_at(layout: &BlockLayout, level: usize) -> Option<Grid> {
    layout.contents.grid.as_ref().map(|grid| coarser(layout, grid, level))
}

fn coarser(layout: &BlockLayout, grid: &Grid, level: usize) -> Grid {
    let [z, y, x] = layout.factor.map(|factor| (factor as f64).powi(level as i32));
    Grid {
        affine: grid.affine.after(&Affine::scaling([x, y])),
        crs: grid.crs.clone(),
        depth: Depth { step: grid.depth.step * z, ..grid.depth },
    }
}

fn is_upright(grid: &Grid) -> bool {
    grid.affine.0[1] == 0.0 && grid.affine.0[3] == 0.0
}

/// In the spellings of CF, GeoZarr and GDAL.
fn georeferencing(grid: &Grid) -> Map<String, Json> {
    let mut attributes = vec![
        ("grid_mapping", json!("spatial_ref")),
        ("coordinates", json!("spatial_ref")),
        ("spatial:dimensions", json!(["y", "x"])),
        ("spatial:transform", json!(grid.affine.0)),
    ];
    if let Some(crs) = &grid.crs {
        let spelling = crs.to_string();
        let name = if spelling == crs.wkt() { "proj:wkt2" } else { "proj:code" };
        attributes.extend([(name, json!(spelling)), ("_CRS", json!({"wkt": crs.wkt()}))]);
    }
    attributes.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn spatial_ref(grid: &Grid) -> Json {
    let mut array = node(&[], &[], DataType::I32, 0.0.into(), &[]);
    let terms = grid.affine.to_gdal().map(|term| format!("{term:?}"));
    array["attributes"] = json!({"GeoTransform": terms.join(" ")});
    if let Some(crs) = &grid.crs {
        array["attributes"]["crs_wkt"] = json!(crs.wkt());
        array["attributes"]["spatial_ref"] = json!(crs.wkt());
    }
    array
}

fn map_levels(layout: &BlockLayout) -> Json {
    let path = |level| array_path(layout, level, Plane::Values);
    let level = |level| match level {
        0 => json!({"asset": path(0)}),
        _ => json!({
            "asset": path(level),
            "derived_from": path(level - 1),
            "transform": {"scale": [2.0, 2.0]},
        }),
    };
    let levels: Vec<Json> = (0..layout.shapes.len()).map(level).collect();
    json!({"multiscales": {"layout": levels, "resampling_method": layout.reduction}})
}

fn ome(layout: &BlockLayout) -> Json {
    let contents = &layout.contents;
    let (time_step, time_unit) = &contents.metadata.time_step.clone().unwrap_or((1.0, None));
    let axis = |name: &str| match (name, &contents.metadata.unit) {
        ("t", _) => match time_unit {
            Some(unit) => json!({"name": name, "type": "time", "unit": unit}),
            None => json!({"name": name, "type": "time"}),
        },
        ("c", _) => json!({"name": name, "type": "channel"}),
        (_, Some(unit)) => json!({"name": name, "type": "space", "unit": unit}),
        (_, None) => json!({"name": name, "type": "space"}),
    };
    // OME places the centres of voxels, so without a grid the first centre is at 0.
    let plain = Grid {
        depth: Depth { origin: -0.5, step: 1.0 },
        ..Grid::new(Affine::translation([-0.5; 2]), None)
    };
    let dataset = |level| {
        let Grid { affine, depth, .. } =
            coarser(layout, contents.grid.as_ref().unwrap_or(&plain), level);
        let mut scale = [depth.step; 3];
        let mut centre = [depth.apply(0.5); 3];
        [scale[X], scale[Y]] = [affine.0[0], affine.0[4]];
        [centre[X], centre[Y]] = affine.apply([0.5; 2]);
        json!({
            "path": array_path(layout, level, Plane::Values),
            "coordinateTransformations": [
                {"type": "scale", "scale": axes(layout, Plane::Values, *time_step, 1.0, scale)},
                {"type": "translation", "translation": axes(layout, Plane::Values, 0.0, 0.0, centre)},
            ],
        })
    };
    json!({"ome": {"version": "0.5", "multiscales": [{
        "name": "image",
        "axes": axis_names(layout, Plane::Values).into_iter().map(axis).collect::<Vec<_>>(),
        "datasets": (0..layout.shapes.len()).map(dataset).collect::<Vec<_>>(),
        "type": layout.reduction,
    }]}})
}
