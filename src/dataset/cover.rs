//! Which files a window sees, and where windows can lie.
//!
//! Regions are worked out on demand: a footprint in another CRS takes a run for each row, far more
//! than the index may keep.

use super::{Asset, Content, Dataset, LabelFile, Period, Shape, Site, Stamps};
use crate::error::Result;
use crate::geometry::{Index, Region, Size, Window, footprint};
use crate::runtime::parallel_map;

fn rows_meet(a: Option<u32>, b: Option<u32>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

fn times_meet(a: Option<Period>, b: Option<Period>) -> bool {
    a.zip(b).is_none_or(|(a, b)| a.overlaps(&b))
}

impl Dataset {
    /// The numbers of a layer's assets that belong with a site and may meet a window, ascending.
    fn candidates(&self, layer: usize, site: &Site, window: &Window) -> Result<Vec<u32>> {
        let (scene, row, open) = (self.scene(site), self.asset(site).row, &self.core.layers[layer]);
        let is_stack = open.options.dates.is_some();
        let mut numbers = open.footprints.near(&scene.grid, window, row)?;
        numbers.retain(|&number| {
            let asset = &open.assets()[number as usize];
            let is_timely = match is_stack {
                true => times_meet(asset.time, scene.time) && self.is_during(asset.time),
                false if layer == self.core.primary => asset.time == scene.time,
                false => times_meet(asset.time, scene.time),
            };
            is_timely && rows_meet(asset.row, row)
        });
        Ok(numbers)
    }

    /// The assets of a raster layer that a window may show, from the top of the mosaic down.
    pub(crate) fn visible(
        &self,
        layer: usize,
        site: &Site,
        window: &Window,
        is_solo: bool,
    ) -> Result<Vec<&Asset>> {
        if is_solo && layer == self.core.primary {
            return Ok(vec![self.asset(site)]);
        }
        let all = self.core.layers[layer].assets();
        let mut assets: Vec<&Asset> = self
            .candidates(layer, site, window)?
            .iter()
            .rev()
            .map(|&number| &all[number as usize])
            .collect();
        if is_solo && assets.iter().any(|asset| asset.twin == Some(site.asset)) {
            assets.retain(|asset| asset.twin == Some(site.asset));
        } else if layer == self.core.primary && assets.len() > 1 {
            // Pixels on the window's own lattice come before any that would be resampled.
            let grid = &self.scene(site).grid;
            assets.sort_by_key(|asset| grid.offset_of(asset.grid(), &asset.extent()).is_none());
        }
        Ok(assets)
    }

    /// The files of a vector layer that belong with a site and may meet a window.
    pub(crate) fn label_files(
        &self,
        layer: usize,
        site: &Site,
        window: &Window,
    ) -> Result<Vec<&LabelFile>> {
        let (scene, open) = (self.scene(site), &self.core.layers[layer]);
        let Some(labels) = open.labels() else { return Ok(Vec::new()) };
        let files = open
            .footprints
            .near(&scene.grid, window, self.asset(site).row)?
            .into_iter()
            .map(|number| &labels.files[number as usize]);
        Ok(files
            .filter(|file| {
                times_meet(file.time, scene.time) && rows_meet(file.row, self.asset(site).row)
            })
            .collect())
    }

    /// What a layer covers of `within` on each of its dates, in order of time.
    pub(crate) fn cover_by_date(
        &self,
        site: &Site,
        assets: &[&Asset],
        within: &Window,
    ) -> Result<Vec<(Option<Period>, Region)>> {
        let mut assets = assets.to_vec();
        assets.sort_by_key(|asset| asset.time);
        assets
            .chunk_by(|a, b| a.time == b.time)
            .map(|same| Ok((same[0].time, self.cover_of(site, same, within)?)))
            .collect()
    }

    /// The pixels of `within` that a file covers. The site's own does not come again a turn
    /// further, so that its windows end at its edges.
    pub(crate) fn footprint(&self, site: &Site, asset: &Asset, within: &Window) -> Result<Region> {
        let is_own = std::ptr::eq(asset, self.asset(site));
        let within = if is_own { within.intersection(&site.window) } else { *within };
        asset.footprint(&self.scene(site).grid, &within)
    }

    fn cover_of(&self, site: &Site, assets: &[&Asset], within: &Window) -> Result<Region> {
        let mut parts = Vec::new();
        for asset in assets {
            let footprint = self.footprint(site, asset, within)?;
            if footprint.volume() == within.volume() as u64 {
                return Ok(footprint);
            }
            parts.push(footprint);
        }
        Ok(Region::union_of(parts))
    }

    /// The positions in `within` at which every layer has the data that the stamps require.
    fn covered_positions(&self, site: &Site, stamps: &Stamps, within: &Window) -> Result<Region> {
        let mut positions = Region::from(within.intersection(&stamps.positions));
        for (number, (layer, stamp)) in self.core.layers.iter().zip(&stamps.required).enumerate() {
            if positions.is_empty() {
                break;
            }
            let needed = positions.hull().swept(stamp);
            let holding = match (&layer.content, layer.options.dates) {
                (Content::Rasters(_), None) => {
                    let assets = self.visible(number, site, &needed, stamps.is_solo)?;
                    self.cover_of(site, &assets, &needed)?.origins_holding(stamp)
                }
                (Content::Rasters(_), Some(dates)) => {
                    let assets = self.visible(number, site, &needed, stamps.is_solo)?;
                    let each = self
                        .cover_by_date(site, &assets, &needed)?
                        .into_iter()
                        .map(|(_, cover)| cover.origins_holding(stamp));
                    in_at_least(dates, each)
                }
                // Features say something of all ground, but only at their own time.
                (Content::Labels(labels), _)
                    if !labels
                        .files
                        .iter()
                        .any(|file| times_meet(file.time, self.scene(site).time)) =>
                {
                    Region::default()
                }
                _ => continue,
            };
            positions = positions.intersection(&holding);
        }
        Ok(positions)
    }

    /// The positions in `within` whose windows have data and lie inside this part.
    pub(crate) fn positions(
        &self,
        site: &Site,
        stamps: &Stamps,
        within: &Window,
    ) -> Result<Region> {
        if !self.includes(site) {
            return Ok(Region::default());
        }
        let within = within.intersection(&stamps.positions);
        if within.is_empty() {
            return Ok(Region::default());
        }
        match self.allowed(site, stamps, &within.swept(&stamps.guarded))? {
            None => self.covered_positions(site, stamps, &within),
            Some(allowed) => {
                let inside = allowed.origins_holding(&stamps.guarded);
                Ok(self.covered_positions(site, stamps, &inside.hull())?.intersection(&inside))
            }
        }
    }

    /// The positions in `within` that are the site's own, so that no other site offers them.
    pub(crate) fn own_positions(
        &self,
        site: &Site,
        stamps: &Stamps,
        within: &Window,
    ) -> Result<Region> {
        let positions = self.positions(site, stamps, within)?;
        if positions.is_empty() || stamps.is_solo {
            return Ok(positions);
        }
        Ok(positions.intersection(&self.owned(site, &positions.hull())?))
    }

    /// The site that offers a position on a scene's grid, looking from one of its sites.
    pub(crate) fn owner(
        &self,
        site: &Site,
        shape: &Shape,
        position: Index,
    ) -> Result<Option<usize>> {
        let pixel = Window::new(position, [1; 3]);
        for (number, other) in self.sites_near(&self.scene(site).grid, &pixel)? {
            let is_here = other.scene == site.scene && other.window.contains(&pixel);
            if is_here
                && !self.own_positions(other, &self.stamps(other, shape)?, &pixel)?.is_empty()
            {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// The pixels of `within` that every layer covers, whatever the part.
    pub(crate) fn cover(&self, site: &Site, within: &Window) -> Result<Region> {
        let cover =
            self.covered_positions(site, &self.stamps(site, &Shape::pixel(self))?, within)?;
        Ok(cover.intersection(&self.footprint(site, self.asset(site), within)?))
    }

    /// The pixels of `within` on which the site's file lies on top of its mosaic.
    pub(crate) fn owned(&self, site: &Site, within: &Window) -> Result<Region> {
        let own = self.footprint(site, self.asset(site), within)?;
        if self.is_separate() {
            return Ok(own);
        }
        let above = self
            .candidates(self.core.primary, site, within)?
            .into_iter()
            .filter(|&number| number > site.asset);
        let above: Vec<&Asset> =
            above.map(|number| &self.primary().assets()[number as usize]).collect();
        Ok(own.without(&self.cover_of(site, &above, within)?))
    }

    /// The pixels of `within` that are the site's own, have data in every layer, and lie in this
    /// part.
    pub(crate) fn usable(&self, site: &Site, within: &Window) -> Result<Region> {
        self.own_positions(site, &self.stamps(site, &Shape::pixel(self))?, within)
    }

    /// The pixels of a site that this part's windows may show, even from under another file.
    pub(crate) fn shown(&self, site: &Site) -> Result<Region> {
        self.positions(site, &self.stamps(site, &Shape::pixel(self))?, &site.ground)
    }

    pub(crate) fn has_ground(&self) -> Result<bool> {
        for site in &self.core.sites {
            if !self.usable(site, &site.ground)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether any window of this size fits.
    pub(crate) fn holds_a_window(&self, size: &Size) -> Result<bool> {
        let shape = Shape::new(self, size, false)?;
        for site in &self.core.sites {
            if !self.own_positions(site, &self.stamps(site, &shape)?, &site.window)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The usable pixels of each site.
    pub(crate) fn usable_pixels(&self) -> Result<Vec<u64>> {
        let sites = &self.core.sites;
        parallel_map("measuring", sites.len(), |site| {
            Ok(self.usable(&sites[site], &sites[site].ground)?.volume())
        })
    }

    /// The same, with ground that several dates show counted once.
    pub(crate) fn distinct_pixels(&self) -> Result<Vec<u64>> {
        let sites = &self.core.sites;
        parallel_map("measuring", sites.len(), |site| {
            Ok(self
                .distinct_ground(site, self.usable(&sites[site], &sites[site].ground)?)?
                .volume())
        })
    }

    /// Those of a site's pixels whose ground no later site has, at any date.
    pub(crate) fn distinct_ground(&self, number: usize, mut ground: Region) -> Result<Region> {
        let (site, within) = (&self.core.sites[number], &ground.hull());
        let grid = &self.scene(site).grid;
        for (_, other) in self
            .sites_near(grid, within)?
            .into_iter()
            .rev()
            .filter(|(later, other)| *later > number && self.includes(other))
        {
            let (own, theirs) = (self.asset(site), self.asset(other));
            let is_another_view = self.scene(other).time != self.scene(site).time
                || own.row != theirs.row
                || self.is_separate();
            if is_another_view && !ground.is_empty() {
                ground = ground.without(&footprint(
                    &self.scene(other).grid,
                    &other.ground,
                    grid,
                    within,
                )?);
            }
        }
        Ok(ground)
    }
}

/// The pixels that are in `count` or more of the regions.
fn in_at_least(count: usize, regions: impl Iterator<Item = Region>) -> Region {
    let mut levels = vec![Region::default(); count];
    for region in regions {
        for level in (0..count).rev() {
            let gained =
                if level == 0 { region.clone() } else { levels[level - 1].intersection(&region) };
            levels[level] = levels[level].union(&gained);
        }
    }
    levels.pop().unwrap_or_default()
}
