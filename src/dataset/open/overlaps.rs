//! Refuses files that others would hide, unless the user said what overlap means.

use crate::dataset::config::{Kind, Overlap};
use crate::dataset::index::{Asset, Dataset, Placement};
use crate::error::{Result, bail};
use crate::geometry::{Region, Window, footprint};

/// A file that covers this share of another shows the same ground.
const NEARLY_ALL: f64 = 0.9;

fn is_nearly_all(part: &Region, whole: usize) -> bool {
    part.volume() as f64 >= NEARLY_ALL * whole as f64
}

/// Fails if the placement's file would hardly be read, or if it has two partners in one layer.
pub(super) fn check(dataset: &Dataset, placement: &Placement) -> Result<()> {
    let overlap = dataset.config().overlap;
    for (number, layer) in dataset.layers().iter().enumerate() {
        let is_settled = match layer.kind {
            Kind::Image => overlap.is_some(),
            _ => overlap == Some(Overlap::Mosaic),
        };
        match number == dataset.primary_number() {
            _ if is_settled || layer.assets().len() < 2 => {}
            true => check_image(dataset, placement)?,
            false => check_partners(dataset, placement, number)?,
        }
    }
    Ok(())
}

fn check_image(dataset: &Dataset, placement: &Placement) -> Result<()> {
    let (own, view) = (dataset.asset(placement), dataset.view(placement));
    let window = &placement.window;
    let mut above = view.above(window, own.time)?;
    above.retain(|other| other.time == own.time);
    if above.is_empty() {
        return Ok(());
    }
    let mut left = view.footprint(own, window)?;
    let pixels = left.volume() as usize;
    for other in above {
        let covered = view.footprint(other, window)?;
        left = left.without(&covered);
        // Equal tiles overlap this much where the last of a row was moved back to the edge.
        let is_tile = other.main().shape == own.main().shape
            && view.grid.offset_of(other.grid(), &other.extent()).is_some();
        if left.is_empty() || (!is_tile && is_nearly_all(&covered, pixels)) {
            let remedy = match own.time {
                Some(time) => format!("both are of {time}, so leave one out"),
                None => "to sample each, take dates from their names with `pattern`".into(),
            };
            bail!(
                Data,
                "{} is hidden by files that overlap it, such as {}; {remedy}, or set `overlap` to \
                 `separate`, or to `mosaic` if they are one picture",
                own.address(),
                other.address()
            );
        }
    }
    Ok(())
}

fn check_partners(dataset: &Dataset, placement: &Placement, layer: usize) -> Result<()> {
    let (image, view) = (dataset.asset(placement), dataset.view(placement));
    let (open, window) = (&dataset.layers()[layer], &placement.window);
    if dataset.primary().is_stack() && placement.repeated_by.is_some() {
        return Ok(());
    }
    let mut assets = view.assets(layer, window)?;
    // Those of the other images in its mosaic show only where their images do.
    assets.retain(|asset| {
        let owner = asset.namesake.map(|owner| &dataset.primary().assets()[owner as usize]);
        asset.belongs_to(image)
            || owner.is_none_or(|it| asset.time.is_none() && !view.is_timely(it.time))
    });
    let is_shown_with = |a: &&Asset, b: &&Asset| !open.is_stack() || a.time == b.time;
    for together in assets.chunk_by(is_shown_with).filter(|together| together.len() > 1) {
        let mut covered = Region::default();
        for (place, asset) in together.iter().enumerate() {
            let own = view.footprint(asset, window)?;
            let lies_within = || -> Result<bool> {
                let extent: Window = asset.extent();
                Ok(is_nearly_all(
                    &footprint(view.grid, window, asset.grid(), &extent)?,
                    extent.volume(),
                ))
            };
            if !own.is_empty()
                && is_nearly_all(&own.intersection(&covered), own.volume() as usize)
                && (is_nearly_all(&own, window.volume()) || lies_within()?)
            {
                let hides = |it: &&&Asset| {
                    view.footprint(it, window).is_ok_and(|it| !it.intersection(&own).is_empty())
                };
                let other = together[..place].iter().find(hides).unwrap_or(&together[0]);
                let name = |asset: &Asset| match asset.time {
                    Some(time) => format!("{} ({time})", asset.address()),
                    None => asset.address().to_string(),
                };
                bail!(
                    Data,
                    "layer `{}`: both {} and {} cover {}; give each layer its dates with \
                     `pattern`, leave one out with `filter`, or set `overlap` to `mosaic` to lay \
                     the later over the earlier",
                    open.name,
                    name(asset),
                    name(other),
                    name(image)
                );
            }
            covered = covered.union(&own);
        }
    }
    Ok(())
}
