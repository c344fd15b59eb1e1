//! A catalogue as the source of a layer.

use gdal::{Dataset, DatasetOptions, GdalOpenFlags};
use quadrat::{Config, Kind, Layer, Splitter, Stac};
use serde_json::json;

use crate::data::{Data, TOKEN, WINDOW, batches, pixel, write_scene};
use crate::mock::Mock;

const SIDE: usize = 256;

/// Three items side by side, of which the second is cloudy. `nir` holds what lies 1,000 px east.
fn catalogue(data: &Data) {
    let items = (0..3).map(|number| {
        let west = 500_000 + 10 * SIDE * number;
        let asset = |band: &str, shift| {
            let name = format!("{number}/{band}.tif");
            write_scene(&data.file(&name), SIDE, SIDE * number + shift);
            let open_flags = GdalOpenFlags::GDAL_OF_UPDATE;
            let options = DatasetOptions { open_flags, ..Default::default() };
            let mut file = Dataset::open_ex(data.file(&name), options).unwrap();
            file.set_geo_transform(&[west as f64, 10.0, 0.0, 4e6, 0.0, -10.0]).unwrap();
            json!({"href": name, "eo:bands": [{"common_name": band}]})
        };
        let properties = json!({
            "datetime": "2023-06-01T10:00:00Z",
            "eo:cloud_cover": 90 * (number % 2),
            "proj:epsg": 32632,
            "proj:shape": [SIDE, SIDE],
            "proj:transform": [10, 0, west, 0, -10, 4_000_000],
        });
        let assets = json!({"B4": asset("red", 0), "B8": asset("nir", 1000)});
        json!({"type": "Feature", "id": format!("item-{number}"), "properties": properties, "assets": assets})
    });
    let items = json!({"type": "FeatureCollection", "features": items.collect::<Vec<_>>()});
    std::fs::write(data.file("items.json"), items.to_string()).unwrap();
}

#[test]
fn items_are_split_and_read_as_bands() {
    let data = Data::new();
    catalogue(&data);
    let mock = Mock::files(data.folder());
    let stac = Stac::new(mock.url(&format!("items.json?sig={TOKEN}")));
    let stac = stac.assets(["nir", "B4"]).condition("eo:cloud_cover < 20");
    let config = Config::new().layer("image", Layer::of_kind(Kind::Image).stac(stac));
    let split = Splitter::cells("2,1,1".parse().unwrap()).split(&config.open().unwrap()).unwrap();
    assert!(!split.to_geojson().unwrap().contains(TOKEN));

    for batch in batches(&config).unwrap() {
        for (meta, pixels) in
            batch.meta.iter().zip(batch.array::<u16>("image").unwrap().outer_iter())
        {
            let (left, top) =
                ((meta.transform[2] as usize - 500_000) / 10, meta.origin[1] as usize);
            assert!(left / SIDE != 1 && !format!("{meta:?}").contains(TOKEN), "{meta:?}");
            assert!(meta.time.as_ref().unwrap().starts_with("2023-06-01"));
            let band = |shift| {
                (0..WINDOW * WINDOW)
                    .map(move |at| pixel(left + shift + at % WINDOW, top + at / WINDOW))
            };
            assert!(band(1000).chain(band(0)).eq(pixels.iter().copied()));
        }
    }
}
