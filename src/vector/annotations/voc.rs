//! Pascal VOC: an XML file for each image, with boxes whose first pixel is number 1.

use std::collections::HashMap;

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;

use super::Condition;
use crate::error::{Result, bail, error};
use crate::geometry::Bounds;
use crate::vector::features::{Annotated, Builder, Features};
use crate::vector::label::Label;
use crate::vector::paths::PathKind;

/// The encoding that the file declares, if its bytes can be in that.
pub(in crate::vector) fn encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes).read_event() else { return None };
    Encoding::for_label(&declaration.encoding()?.ok()?).filter(|it| it.is_ascii_compatible())
}

pub(in crate::vector) fn read(text: &str, condition: &mut Condition) -> Result<Features> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let damaged = |cause: &dyn std::fmt::Display| error!(Data, "is not XML ({cause}); correct it");
    let mut builder = Builder::default();
    let mut path: Vec<String> = Vec::new();
    let mut content = String::new();
    let mut object = HashMap::new();
    let (mut count, mut size, mut is_whole) = (0, [0; 2], false);
    loop {
        match reader.read_event().map_err(|cause| damaged(&cause))? {
            Event::Start(tag) => {
                path.push(String::from_utf8_lossy(tag.local_name().as_ref()).to_lowercase());
                content.clear();
                if path[0] != "annotation" {
                    bail!(Data, "is no VOC file, as it starts with <{}>; give those", path[0]);
                }
            }
            Event::Text(text) => content.push_str(&String::from_utf8_lossy(&text)),
            Event::CData(text) => content.push_str(&String::from_utf8_lossy(&text)),
            Event::GeneralRef(name) => {
                let entity = format!("&{};", String::from_utf8_lossy(&name));
                content.push_str(&unescape(&entity).map_err(|cause| damaged(&cause))?);
            }
            Event::End(_) => {
                let text = std::mem::take(&mut content).trim().to_owned();
                // An object's `part` has a name and a box too, which are not the object's.
                match Vec::from_iter(path.iter().skip(1).take(4).map(String::as_str))[..] {
                    [] => is_whole = true,
                    ["size", "height"] => size[0] = text.parse().unwrap_or(0.0) as i64,
                    ["size", "width"] => size[1] = text.parse().unwrap_or(0.0) as i64,
                    ["object", key] | ["object", "bndbox", key] => {
                        let is_repeated = object.insert(key.to_owned(), text).is_some();
                        if is_repeated && key == "bndbox" {
                            bail!(Data, "object {} has two boxes; make it two", count + 1);
                        }
                    }
                    ["object"] => {
                        count += 1;
                        add(&mut builder, &std::mem::take(&mut object), condition)
                            .map_err(|error| error.at(format_args!("object {count}")))?;
                    }
                    [.., "object"] | [.., "item"] if path.iter().any(|it| it == "object") => {
                        bail!(Data, "has objects in another layout than VOC's; export it as VOC")
                    }
                    _ => {}
                }
                path.pop();
            }
            Event::Eof if is_whole && path.is_empty() => break,
            Event::Eof => bail!(Data, "ends before </annotation>; copy it again"),
            _ => {}
        }
    }
    let size = size.iter().all(|side| *side > 0).then_some(size);
    builder.annotated = Some(Annotated { size, in_fractions: false, categories: None });
    Ok(builder.finish(None))
}

fn add(
    builder: &mut Builder,
    object: &HashMap<String, String>,
    condition: &mut Condition,
) -> Result<()> {
    let text = |key: &str| object.get(key).map_or("", String::as_str);
    let number = |key: &str| {
        let number = text(key).replace(',', ".").parse::<f64>();
        number.map_err(|_| error!(Data, "has no number in <bndbox><{key}>; fill it in"))
    };
    let [min, max] = [[number("xmin")?, number("ymin")?], [number("xmax")?, number("ymax")?]];
    if !(min[0] <= max[0] && min[1] <= max[1]) {
        bail!(Data, "its box ends before it starts; swap the minimum and maximum");
    }
    let is_difficult = matches!(&*text("difficult").to_lowercase(), "1" | "true");
    if condition.keeps(Some(text("name")), None, ("difficult", is_difficult))? {
        // Some tools write 0 for the image's edge.
        let min = min.map(|first| (first - 1.0).max(first.min(0.0)));
        builder.part(PathKind::Ring, [Bounds { min, max }.corners().to_vec()])?;
        builder.end_feature(Label::of_text(text("name")));
    }
    Ok(())
}
