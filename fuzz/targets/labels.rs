//! Labels in COCO, YOLO, VOC and CSV, and the names of YOLO's classes. The first byte says which.
#![no_main]

use quadrat::{Config, Kind, Layer, Result};
use quadrat_fuzz::{folder, put, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(open(bytes)));

fn open(bytes: &[u8]) -> Result<()> {
    let Some((&first, bytes)) = bytes.split_first() else { return Ok(()) };
    // The starts keep GDAL, which would read any other JSON or XML, out of it.
    let (name, start, yaml): (_, &[u8], &[u8]) = match first % 5 {
        0 => ("a_2019.json", b"{\"images\":", b""),
        1 => ("a_2019.xml", b"<annotation>", b""),
        2 => ("a_2019.csv", b"", b""),
        3 => ("a_2019.txt", b"", b""),
        _ => ("a_2019.txt", b"", bytes),
    };
    put("data.yaml", yaml);
    let bytes = if yaml.is_empty() { bytes } else { b"0 0.5 0.5 0.2 0.2" };
    let kind = [Kind::Mask, Kind::Instances, Kind::Boxes, Kind::Target][usize::from(first / 5 % 4)];
    let mut labels = Layer::new(kind, [put(name, &[start, bytes].concat())]);
    if name.ends_with("csv") {
        labels = labels.class_field("class");
    }
    let config = Config::new().base(folder()).layer("image", Layer::image(["image/a_2019.tif"]));
    sample(&config.layer("labels", labels).open()?)
}
