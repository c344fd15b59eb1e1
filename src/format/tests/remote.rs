//! Files on a loopback server read as they do from the disk.

use std::path::Path;

use super::reference::write;
use super::{open, read_all, storage};
use crate::format::{Decoder, Hints, Raster, describe};
use crate::geometry::Window;
use crate::storage::Address;
use crate::storage::tests::mock::Mock;

pub(super) fn same_from_a_server(folder: &Path, name: &str) {
    let server = Mock::files(folder);
    let storage = storage();
    let local = open(&folder.join(name)).unwrap();
    let address = Address::parse(&server.url(name), folder, &Default::default()).unwrap();
    let description = describe(&storage, &address, &Hints::default()).unwrap();
    let raster = Raster::new(address, description.version, description.header);
    assert_eq!(
        (raster.reader(), &raster.header.grid),
        (local.reader(), &local.header.grid),
        "{name}"
    );
    assert!(read_all(&raster).unwrap() == read_all(&local).unwrap(), "{name}: the values differ");
    assert_eq!(raster.metadata(&storage).unwrap(), local.metadata(&storage).unwrap(), "{name}");
    if raster.reader() == "gdal" {
        return;
    }

    // With the extents of a block on their way, decoding it asks for nothing more.
    let whole = Window::of_shape(raster.header.shape);
    let block = whole.tiles(raster.header.block).last().unwrap().intersection(&whole);
    let extents = raster.extents(&storage, &block, &[0]).unwrap();
    server.take_log();
    let _tickets: Vec<_> = extents
        .iter()
        .map(|it| {
            storage.prefetch(&it.address, it.version.as_ref(), std::slice::from_ref(&it.range))
        })
        .collect();
    raster.decode(&storage, &block, &[0], &mut Decoder::default()).unwrap();
    assert!(server.take_log().len() <= extents.len(), "{name}");
}

#[test]
fn remote_tiffs_read_as_local_ones() {
    let folder = tempfile::tempdir().unwrap();
    for codec in ["NONE", "DEFLATE", "LZMA"] {
        let name = format!("{codec}.tif");
        let options = format!("COMPRESS={codec} TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16");
        drop(write(&folder.path().join(&name), "Float64", 3, &options));
        same_from_a_server(folder.path(), &name);
    }
}
