//! Remote samples equal local ones.

use std::collections::BTreeSet;

use quadrat::{Config, Layer, Remote, Split, Splitter};

use crate::data::{Data, SIDE, TILE, TOKEN, WINDOW, batches, digest, image, pixel, write_scene};
use crate::mock::Mock;
use crate::servers::Server;

#[test]
#[ignore = "needs nginx"]
fn nginx_gives_the_same_samples_as_the_disk() {
    let data = Data::new();
    let server = Server::nginx(data.folder());
    let mut files = vec![
        ("-of COG -co BLOCKSIZE=256 -co COMPRESS=LZW", "a cog é [50%].tif", "a cog é [50%25].tif"),
        ("-co COMPRESS=NONE", "strips.tif", "strips.tif"),
        ("-co COMPRESS=DEFLATE -co BLOCKYSIZE=8 -co BIGTIFF=YES", "big.tif", "big.tif"),
        ("-of HFA", "gdal.img", "gdal.img"),
        ("-of ENVI", "sidecar.bil", "sidecar.bil"),
        ("-of VRT", "beside.vrt", "beside.vrt"),
    ];
    if cfg!(feature = "zarr") {
        files.push(("-of Zarr -co COMPRESS=ZLIB", "store.zarr", "store.zarr/store"));
    }
    for (options, name, url) in files {
        data.translate(options, name);
        let local = data.local(&url.replace("%25", "%"));
        assert_eq!(digest(&image(server.url(url), Remote::new())).unwrap(), local, "{name}");
    }
}

#[test]
fn remote_vectors_burn_as_local_ones() {
    let data = Data::new();
    let ring = "[[500000,4000000],[515000,4000000],[500000,3985000],[500000,4000000]]";
    let polygon = format!(
        r#"{{"type": "FeatureCollection", "crs": {{"type": "name", "properties": {{"name": "EPSG:32632"}}}},
            "features": [{{"type": "Feature", "geometry": {{"type": "Polygon", "coordinates": [{ring}]}}}}]}}"#
    );
    std::fs::write(data.file("labels.geojson"), polygon).unwrap();
    let mock = Mock::files(data.folder());
    let [local, remote] =
        [data.file("labels.geojson"), mock.url("labels.geojson").into()].map(|labels| {
            digest(
                &image(data.file("scene.tif"), Remote::new()).layer("mask", Layer::mask([labels])),
            )
            .unwrap()
        });
    assert_eq!(remote, local);
}

#[test]
fn little_more_is_fetched_than_the_blocks_that_windows_touch() {
    let data = Data::new();
    let mock = Mock::files(data.folder());
    let mut blocks = BTreeSet::new();
    for batch in batches(&image(mock.url("scene.tif"), Remote::new())).unwrap() {
        for (meta, pixels) in
            batch.meta.iter().zip(batch.array::<u16>("image").unwrap().outer_iter())
        {
            let [_, top, left] = meta.origin.map(|at| at as usize);
            for (at, value) in pixels.iter().enumerate() {
                let (x, y) = (left + at % WINDOW, top + at / WINDOW);
                assert_eq!(*value, pixel(x, y));
                blocks.insert((x / TILE, y / TILE));
            }
        }
    }
    let file = gdal::Dataset::open(data.file("scene.tif")).unwrap();
    let size = |(x, y): &(usize, usize)| -> usize {
        let band = file.rasterband(1).unwrap();
        gdal::Metadata::metadata_item(&band, &format!("BLOCK_SIZE_{x}_{y}"), "TIFF")
            .unwrap()
            .parse()
            .unwrap()
    };
    let needed: usize = blocks.iter().map(size).sum();
    let served: usize = mock.take_log().iter().map(|request| request.served).sum();
    assert!((needed..=needed * 6 / 5).contains(&served), "{served} bytes for {needed}");
}

#[test]
fn a_split_file_holds_no_signature_and_outlives_it() {
    let data = Data::new();
    write_scene(&data.file("east.tif"), 256, SIDE);
    let mock = Mock::files(data.folder());
    let open = |token: &str| {
        let urls = ["scene", "east"].map(|name| mock.url(&format!("{name}.tif?sig={token}")));
        Config::new().layer("image", Layer::image(urls)).open().unwrap()
    };
    for splitter in [Splitter::cells, Splitter::files] {
        let text =
            splitter("a=1,b=1".parse().unwrap()).split(&open(TOKEN)).unwrap().to_geojson().unwrap();
        assert!(!text.contains(TOKEN));
        assert!(Split::from_geojson(&text, &open("renewed")).unwrap().names().eq(["a", "b"]));
    }
}
