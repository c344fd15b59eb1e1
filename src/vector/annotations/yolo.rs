//! YOLO: a text file for each image, with a line for each object, in fractions of the image.

use super::Condition;
use super::yolo_names::Names;
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Ring};
use crate::vector::features::{Annotated, Builder, Features};
use crate::vector::label::Label;
use crate::vector::paths::PathKind;

/// An oriented box may stick out of its image, but only pixels go beyond these.
const FRACTIONS: std::ops::RangeInclusive<f64> = -0.5..=1.5;

pub(in crate::vector) fn read(
    text: &str,
    names: &Names,
    condition: &mut Condition,
) -> Result<Features> {
    let mut builder = Builder::default();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let at = |error: crate::Error| error.at(format_args!("line {number}"));
        let (id, ring) = object(line, names).map_err(at)?;
        let name = names.categories.get(&id).map(String::as_str);
        if condition.keeps(name, Some(id), ("iscrowd", false))? {
            builder.part(PathKind::Ring, [ring])?;
            builder.end_feature(Label::Number(id as f64));
        }
    }
    let categories = Some(names.categories.clone());
    builder.annotated = Some(Annotated { size: None, in_fractions: true, categories });
    Ok(builder.finish(None))
}

fn object(line: &str, names: &Names) -> Result<(i64, Ring)> {
    const FORM: &str = "write a class id and then x, y, width and height, or a polygon's corners";
    let mut numbers = Vec::new();
    for word in line.split_whitespace() {
        match word.replace(',', ".").parse::<f64>() {
            Ok(number) if number.is_finite() => numbers.push(number),
            _ => bail!(Data, "`{word:.40}` is not a number, as in YOLO's labels; {FORM}"),
        }
    }
    let (id, mut numbers) = (numbers[0], &numbers[1..]);
    if id.fract() != 0.0 || !(0.0..f64::from(i32::MAX)).contains(&id) {
        bail!(Data, "starts with {id}, which is no class id; {FORM}");
    }
    if let Some(file) = &names.file
        && !names.categories.contains_key(&(id as i64))
    {
        bail!(Data, "the class {id} has no name in {}; ids count from 0", file.display());
    }
    if names.has_keypoints {
        numbers = &numbers[..numbers.len().min(4)];
    }
    if let Some(far) = numbers.iter().find(|number| !FRACTIONS.contains(number)) {
        bail!(Data, "{far} is no fraction of the image; divide pixels by its width and height");
    }
    let ring = match numbers.as_chunks() {
        (&[[x, y], [width, height]], []) if width >= 0.0 && height >= 0.0 => {
            Bounds { min: [x, y], max: [x, y] }
                .grown_by([width / 2.0, height / 2.0])
                .corners()
                .into()
        }
        ([_, _], []) => bail!(Data, "its box has a negative width or height; correct it"),
        (corners @ [_, _, _, ..], []) => corners.to_vec(),
        _ => bail!(Data, "has {} numbers after its class; {FORM}, with no score", numbers.len()),
    };
    Ok((id as i64, ring))
}
