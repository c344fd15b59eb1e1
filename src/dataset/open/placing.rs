//! Gives a place to the files of every layer, from their own georeferencing or a partner's.

use super::names::{self, Seeker};
use super::opening::Opening;
use super::pairing::{self, Partner};
use crate::dataset::config::Kind;
use crate::dataset::index::{Asset, Content, LabelFile, OpenLayer, Source};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Point, Projection};
use crate::parse::text::some_files;

/// The files that others take their place from.
pub(super) struct Hosts {
    pub partners: Vec<Partner>,
    pub has_crs: bool,
    /// Whether they have no place beside each other, and were given one.
    pub has_own_spaces: bool,
    pub is_volume: bool,
}

/// Gives every file a place, and returns how far each of the primary layer's was moved for it.
pub(super) fn place(
    opening: &mut Opening,
    layers: &mut [OpenLayer],
    primary: usize,
    is_volume: bool,
) -> Result<Vec<Point>> {
    refuse_turned(layers)?;
    let has_crs = |layer: &OpenLayer| layer.assets().iter().any(|asset| asset.grid().crs.is_some());
    let host = [primary].into_iter().chain(0..layers.len()).find(|&layer| has_crs(&layers[layer]));
    let (has_crs, host) = (host.is_some(), host.unwrap_or(primary));

    let assets = layers[host].assets_mut();
    let lost = assets.iter().filter(|asset| !pairing::is_located(asset, has_crs));
    let lost = Vec::from_iter(lost.map(Asset::address));
    if has_crs && let Some(files) = some_files(&lost) {
        bail!(
            Data,
            "{files} without a CRS among files that have one; set assume_crs, or leave them out \
             with `filter`"
        );
    }
    let count_pixels = || assets.iter().all(|asset| pairing::counts_pixels(asset.main(), false));
    let has_own_spaces = !lost.is_empty() || (!has_crs && count_pixels());
    let shifts = if has_own_spaces { pairing::lay_out(assets) } else { Vec::new() };
    let partner = |(place, asset): (usize, &Asset)| Partner {
        address: asset.address().clone(),
        grid: asset.grid().clone(),
        shape: asset.main().shape,
        row: asset.row,
        opened: asset.main().opened().clone(),
        unit: asset.main().grid_unit,
        shift: shifts.get(place).copied().filter(|_| asset.main().is_placed),
    };
    // The other steps of an array lie where its first does.
    let firsts = assets.iter().enumerate().filter(|(_, asset)| asset.main().step == 0);
    let hosts =
        Hosts { partners: firsts.map(partner).collect(), has_crs, has_own_spaces, is_volume };

    for (_, layer) in layers.iter_mut().enumerate().filter(|(layer, _)| *layer != host) {
        let warning = match &mut layer.content {
            Content::Rasters(assets) => hosts.place_assets(assets, &mut layer.mismatched),
            Content::Labels(labels) => labels.place(&hosts.partners, has_own_spaces),
            Content::Values(_) => Ok(None),
        };
        let name = format!("layer `{}`", layer.name);
        let warning = warning.map_err(|error| error.at(&name))?;
        opening.warnings.extend(warning.map(|warning| format!("{name}: {warning}")));
    }
    find_namesakes(layers, primary)?;
    Ok(shifts)
}

/// Some tools draw labels on a photograph as its EXIF tag shows it, and others as it is stored.
fn refuse_turned(layers: &[OpenLayer]) -> Result<()> {
    let has_labels = layers.iter().any(|layer| !matches!(layer.kind, Kind::Image | Kind::Target));
    let unsettled = layers.iter().filter(|layer| has_labels && !layer.options.ignore_orientation);
    let is_turned =
        |source: &&Source| !source.is_placed && source.opened().values.raster.header.is_turned;
    match unsettled.flat_map(OpenLayer::assets).map(Asset::main).find(is_turned) {
        Some(source) => bail!(
            Data,
            "{}: has an EXIF tag that turns it, and its labels may have been drawn either way; if \
             they fit the stored pixels, set `ignore_orientation` on its layer, or else save it \
             turned, as `jhead -autorot` does",
            source.address()
        ),
        None => Ok(()),
    }
}

fn seekers(assets: &[Asset]) -> Vec<Seeker<'_>> {
    // An array's first step does not date it.
    let time = |asset: &Asset| asset.time.filter(|time| !time.is_step());
    Vec::from_iter(assets.iter().map(|it| Seeker {
        address: it.address(),
        is_exact: false,
        time: time(it),
    }))
}

impl Hosts {
    /// Returns a warning if some have no partner, and are left out.
    fn place_assets(
        &self,
        assets: &mut Vec<Asset>,
        mismatched: &mut [bool; 3],
    ) -> Result<Option<String>> {
        let is_lost =
            |asset: &Asset| self.has_own_spaces || !pairing::is_located(asset, self.has_crs);
        for asset in assets.iter_mut().filter(|asset| !self.has_crs && !is_lost(asset)) {
            if asset.main().grid_unit.is_some() != self.partners[0].unit.is_some() {
                pairing::match_units(asset, &self.partners[0], self.is_volume)?;
            }
        }
        if !assets.iter().any(is_lost) {
            return Ok(None);
        }
        // Files that would lie one on top of the other cannot all belong to one partner.
        let differ = |it: &[Asset]| it[0].time != it[1].time || it[0].grid() != it[1].grid();
        let rows = assets.iter().map(|asset| asset.row);
        let partners = pairing::partners(
            &seekers(assets),
            rows,
            &self.partners,
            assets.windows(2).all(differ),
        );
        let mut alone = Vec::new();
        for (mut asset, partner) in std::mem::take(assets).into_iter().zip(partners) {
            if is_lost(&asset) {
                let Some(partner) = partner? else {
                    alone.push(asset.address().clone());
                    continue;
                };
                let differs = pairing::attach(&mut asset, partner, self.is_volume)?;
                *mismatched = std::array::from_fn(|axis| mismatched[axis] || differs[axis]);
            }
            assets.push(asset);
        }
        alone.dedup();
        let Some(files) = some_files(&alone) else { return Ok(None) };
        let complaint = format!("{files} with no georeferencing and no partner of the same name");
        if assets.is_empty() {
            bail!(
                Data,
                "{complaint}; rename them, pair them in a manifest, or set assume_crs. If each band of \
             an image has its own file, give the images a `pattern` with a group `band`"
            );
        }
        Ok(Some(format!("{complaint}; left out")))
    }
}

/// Tells each file which image has its name.
fn find_namesakes(layers: &mut [OpenLayer], primary: usize) -> Result<()> {
    let images = Vec::from_iter(layers[primary].assets().iter().map(Asset::address));
    let of_layer = |(number, layer): (usize, &OpenLayer)| match &layer.content {
        _ if number == primary => Ok(names::firsts(&images)),
        Content::Labels(labels) => {
            let named = names::images_of(&labels.seekers(), &images).into_iter();
            let own = labels.files.iter().zip(named).map(|(file, image)| {
                let Some(image) = image else { return Ok(None) };
                Ok(keeps_to(file, &layers[primary].assets()[image as usize])?.then_some(image))
            });
            own.collect()
        }
        _ => Ok(names::images_of(&seekers(layer.assets()), &images)),
    };
    let found = layers.iter().enumerate().map(of_layer).collect::<Result<Vec<_>>>()?;
    for (layer, found) in layers.iter_mut().zip(found) {
        layer.namesakes_and_times().into_iter().zip(found).for_each(|((own, _), it)| *own = it);
    }
    Ok(())
}

/// Whether its features lie on or near an image, unlike those of a region that is numbered alike.
fn keeps_to(file: &LabelFile, image: &Asset) -> Result<bool> {
    let Some(own) = file.features.bounds().filter(|_| file.image.is_none()) else {
        return Ok(true);
    };
    let extent = Bounds::of_window(&image.extent());
    let on_image = Projection::new(file.features.grid(), image.grid()).near(extent.centre());
    Ok(on_image
        .bounds(&own)?
        .is_some_and(|own| extent.grown(extent.longest_side() / 2.0).contains(&own)))
}
