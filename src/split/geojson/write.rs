//! Writes a split file.

use serde_json::{Value, json};

use super::{Member, Properties, VERSION, degrees};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::geometry::{Bounds, Grid, Projection, Ring, Window, edges};
use crate::split::record::{FileKey, Pieces, Record};
use crate::split::{files, frame};

pub(in crate::split) fn write(dataset: &Dataset, record: &Record) -> Result<String> {
    let Record { by, parts, rules, buffer, frame, layout, pieces } = record.clone();
    let (degrees, mut features) = (degrees(&frame)?, Vec::new());
    let mut add = |part: usize,
                   properties: Properties,
                   (grid, rings): (&Grid, &[Ring]),
                   is_exact: bool|
     -> Result<()> {
        let properties =
            Properties { part: parts.get_index(part).map(|(name, _)| name.clone()), ..properties };
        let geometry = geometry(grid, rings, &degrees)?;
        let mut feature =
            json!({ "type": "Feature", "properties": properties, "geometry": geometry });
        if is_exact {
            feature["rings"] = json!(rings);
        }
        features.push(feature.to_string());
        Ok(())
    };
    let corners = |window: &Window| [Bounds::of_window(window).corners().to_vec()];
    match &pieces {
        Pieces::Cells(cells) => cells.iter().try_for_each(|&(cell @ [z, y, x], part)| {
            let properties = Properties {
                slice: dataset.core.is_volume.then_some(z),
                row: Some(y),
                column: Some(x),
                ..Default::default()
            };
            add(part, properties, (&frame, &corners(&Window::new(cell, [1; 3]))), false)
        })?,
        Pieces::Files(keys) => {
            let mut sites = vec![None; keys.len()];
            let numbered: Vec<_> =
                keys.iter().zip(0..).map(|((key, _), number)| (key.clone(), number)).collect();
            for (site, number) in
                dataset.core.sites.iter().zip(files::parts_of_sites(dataset, &numbered))
            {
                number.into_iter().for_each(|number| sites[number] = Some(site));
            }
            for ((FileKey { source, crop }, part), site) in keys.iter().zip(sites) {
                let properties =
                    Properties { source: Some(source.clone()), crop: *crop, ..Default::default() };
                let (grid, rings) = site.map_or((&frame, Vec::new()), |site| {
                    (&dataset.scene(site).grid, corners(&site.ground).to_vec())
                });
                add(*part, properties, (grid, &rings), false)?;
            }
        }
        Pieces::Polygons(polygons) => polygons.iter().try_for_each(|(rings, part)| {
            add(*part, Properties::default(), (&frame, rings), true)
        })?,
        Pieces::Periods(spans) => {
            let all = [frame::extent(dataset, &frame)?.0.corners().to_vec()];
            spans.iter().try_for_each(|span| {
                add(
                    span.part,
                    Properties { period: Some(span.text.clone()), ..Default::default() },
                    (&frame, &all),
                    false,
                )
            })?;
        }
    }
    let (transform, depth) = (frame.affine.0, [frame.depth.origin, frame.depth.step]);
    let member = json!(Member {
        version: VERSION,
        by,
        parts,
        buffer,
        rules,
        crs: frame.crs,
        transform,
        depth,
        layout
    });
    Ok(format!(
        "{{\"type\":\"FeatureCollection\",\n\"quadrat\":{member},\n\"features\":[\n{}\n]}}\n",
        features.join(",\n")
    ))
}

/// A polygon as RFC 7946 wants it: closed, anticlockwise, and cut at 180°.
fn geometry(grid: &Grid, rings: &[Ring], degrees: &Grid) -> Result<Value> {
    let mut projection = Projection::new(grid, degrees);
    let mut placed = Vec::new();
    for ring in rings {
        let mut ends = ring.clone();
        projection.apply(&mut ends)?;
        let Some(bounds) = Bounds::around(ends) else { continue };
        projection = projection.near(bounds.centre());
        placed.push(projection.ring(ring, bounds.longest_side() / 2000.0)?);
    }
    let finish = |(number, mut ring): (usize, Ring)| {
        let origin = ring[0];
        let turn: f64 = edges(&ring)
            .map(|[a, b]| {
                (a[0] - origin[0]) * (b[1] - origin[1]) - (b[0] - origin[0]) * (a[1] - origin[1])
            })
            .sum();
        if (turn > 0.0) != (number == 0) {
            ring.reverse();
        }
        ring.push(ring[0]);
        ring.into_iter().map(|point| point.map(|at| (at * 1e9).round() / 1e9)).collect()
    };
    let piece = |turn: f64| {
        let world = Bounds { min: [turn - 180.0, f64::MIN], max: [turn + 180.0, f64::MAX] };
        let cut = |ring: &Ring| {
            if degrees.crs.is_some() {
                world.clip_ring(ring).into_iter().map(|[x, y]| [x - turn, y]).collect()
            } else {
                ring.clone()
            }
        };
        let is_whole = |ring: &Ring| {
            Bounds::around(ring.iter().copied()).is_some_and(|bounds| bounds.size()[0] > 0.0)
        };
        let rings: Vec<Ring> =
            placed.iter().map(cut).filter(is_whole).enumerate().map(finish).collect();
        (!rings.is_empty()).then_some(rings)
    };
    let turns = if degrees.crs.is_some() { &[0.0, -360.0, 360.0][..] } else { &[0.0] };
    Ok(match &turns.iter().copied().filter_map(piece).collect::<Vec<_>>()[..] {
        [] => Value::Null,
        [one] => json!({ "type": "Polygon", "coordinates": one }),
        several => json!({ "type": "MultiPolygon", "coordinates": several }),
    })
}
