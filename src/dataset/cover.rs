//! Which files a window sees, and where windows can lie.
//!
//! Regions are worked out on demand: a footprint in another CRS takes a run for each row, far more
//! than the index may keep.

use super::{Asset, Content, Dataset, LabelFile, Period, Placement, SampleShape, SampleWindows};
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
    /// The numbers of a layer's assets that belong with a placement and may meet a window, ascending.
    fn candidates(&self, layer: usize, placement: &Placement, window: &Window) -> Result<Vec<u32>> {
        let scene = self.scene(placement);
        let row = self.asset(placement).row;
        let open = &self.layers()[layer];
        let is_stack = open.options.dates.is_some();
        let mut numbers = open.footprints.near(&scene.grid, window, row)?;
        numbers.retain(|&number| {
            let asset = &open.assets()[number as usize];
            let is_timely = match is_stack {
                true => times_meet(asset.time, scene.time) && self.is_during(asset.time),
                false if layer == self.primary_number() => asset.time == scene.time,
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
        placement: &Placement,
        window: &Window,
        is_solo: bool,
    ) -> Result<Vec<&Asset>> {
        if is_solo && layer == self.primary_number() {
            return Ok(vec![self.asset(placement)]);
        }
        let all = self.layers()[layer].assets();
        let mut assets: Vec<&Asset> = self
            .candidates(layer, placement, window)?
            .iter()
            .rev()
            .map(|&number| &all[number as usize])
            .collect();
        if is_solo && assets.iter().any(|asset| asset.twin == Some(placement.asset)) {
            assets.retain(|asset| asset.twin == Some(placement.asset));
        } else if layer == self.primary_number() && assets.len() > 1 {
            // Pixels on the window's own lattice come before any that would be resampled.
            let grid = &self.scene(placement).grid;
            assets.sort_by_key(|asset| grid.offset_of(asset.grid(), &asset.extent()).is_none());
        }
        Ok(assets)
    }

    /// The files of a vector layer that belong with a placement and may meet a window.
    pub(crate) fn label_files(
        &self,
        layer: usize,
        placement: &Placement,
        window: &Window,
    ) -> Result<Vec<&LabelFile>> {
        let scene = self.scene(placement);
        let open = &self.layers()[layer];
        let Some(labels) = open.labels() else { return Ok(Vec::new()) };
        let files = open
            .footprints
            .near(&scene.grid, window, self.asset(placement).row)?
            .into_iter()
            .map(|number| &labels.files[number as usize]);
        Ok(files
            .filter(|file| {
                times_meet(file.time, scene.time) && rows_meet(file.row, self.asset(placement).row)
            })
            .collect())
    }

    /// What a layer covers of `within` on each of its dates, in order of time.
    pub(crate) fn cover_by_date(
        &self,
        placement: &Placement,
        assets: &[&Asset],
        within: &Window,
    ) -> Result<Vec<(Option<Period>, Region)>> {
        let mut assets = assets.to_vec();
        assets.sort_by_key(|asset| asset.time);
        assets
            .chunk_by(|a, b| a.time == b.time)
            .map(|same| Ok((same[0].time, self.cover_of(placement, same, within)?)))
            .collect()
    }

    /// The pixels of `within` that a file covers. The placement's own does not come again a turn
    /// further, so that its windows end at its edges.
    pub(crate) fn footprint(
        &self,
        placement: &Placement,
        asset: &Asset,
        within: &Window,
    ) -> Result<Region> {
        let is_own = std::ptr::eq(asset, self.asset(placement));
        let within = if is_own { within.intersection(&placement.window) } else { *within };
        asset.footprint(&self.scene(placement).grid, &within)
    }

    fn cover_of(
        &self,
        placement: &Placement,
        assets: &[&Asset],
        within: &Window,
    ) -> Result<Region> {
        let mut parts = Vec::new();
        for asset in assets {
            let footprint = self.footprint(placement, asset, within)?;
            if footprint.volume() == within.volume() as u64 {
                return Ok(footprint);
            }
            parts.push(footprint);
        }
        Ok(Region::union_of(parts))
    }

    /// The positions in `within` at which every layer has the data that the sample_windows require.
    fn covered_positions(
        &self,
        placement: &Placement,
        sample_windows: &SampleWindows,
        within: &Window,
    ) -> Result<Region> {
        let mut positions = Region::from(within.intersection(&sample_windows.positions));
        for (number, (layer, relative)) in
            self.layers().iter().zip(&sample_windows.required).enumerate()
        {
            if positions.is_empty() {
                break;
            }
            let needed = positions.hull().swept(relative);
            let holding = match (&layer.content, layer.options.dates) {
                (Content::Rasters(_), None) => {
                    let assets =
                        self.visible(number, placement, &needed, sample_windows.is_solo)?;
                    self.cover_of(placement, &assets, &needed)?.origins_holding(relative)
                }
                (Content::Rasters(_), Some(dates)) => {
                    let assets =
                        self.visible(number, placement, &needed, sample_windows.is_solo)?;
                    let each = self
                        .cover_by_date(placement, &assets, &needed)?
                        .into_iter()
                        .map(|(_, cover)| cover.origins_holding(relative));
                    in_at_least(dates, each)
                }
                // Features say something of all ground, but only at their own time.
                (Content::Labels(labels), _)
                    if !labels
                        .files
                        .iter()
                        .any(|file| times_meet(file.time, self.scene(placement).time)) =>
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
        placement: &Placement,
        sample_windows: &SampleWindows,
        within: &Window,
    ) -> Result<Region> {
        if !self.includes(placement) {
            return Ok(Region::default());
        }
        let within = within.intersection(&sample_windows.positions);
        if within.is_empty() {
            return Ok(Region::default());
        }
        match self.allowed(placement, sample_windows, &within.swept(&sample_windows.guarded))? {
            None => self.covered_positions(placement, sample_windows, &within),
            Some(allowed) => {
                let inside = allowed.origins_holding(&sample_windows.guarded);
                Ok(self
                    .covered_positions(placement, sample_windows, &inside.hull())?
                    .intersection(&inside))
            }
        }
    }

    /// The positions in `within` that are the placement's own, so that no other placement offers them.
    pub(crate) fn own_positions(
        &self,
        placement: &Placement,
        sample_windows: &SampleWindows,
        within: &Window,
    ) -> Result<Region> {
        let positions = self.positions(placement, sample_windows, within)?;
        if positions.is_empty() || sample_windows.is_solo {
            return Ok(positions);
        }
        Ok(positions.intersection(&self.owned(placement, &positions.hull())?))
    }

    /// The placement that offers a position on a scene's grid, looking from one of its placements.
    pub(crate) fn owner(
        &self,
        placement: &Placement,
        shape: &SampleShape,
        position: Index,
    ) -> Result<Option<usize>> {
        let pixel = Window::new(position, [1; 3]);
        for (number, other) in self.placements_near(&self.scene(placement).grid, &pixel)? {
            let is_here = other.scene == placement.scene && other.window.contains(&pixel);
            if is_here
                && !self
                    .own_positions(other, &self.sample_windows(other, shape)?, &pixel)?
                    .is_empty()
            {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }

    /// The pixels of `within` that every layer covers, whatever the part.
    pub(crate) fn cover(&self, placement: &Placement, within: &Window) -> Result<Region> {
        let cover = self.covered_positions(
            placement,
            &self.sample_windows(placement, &SampleShape::pixel(self))?,
            within,
        )?;
        Ok(cover.intersection(&self.footprint(placement, self.asset(placement), within)?))
    }

    /// The pixels of `within` on which the placement's file lies on top of its mosaic.
    pub(crate) fn owned(&self, placement: &Placement, within: &Window) -> Result<Region> {
        let own = self.footprint(placement, self.asset(placement), within)?;
        if self.is_separate() {
            return Ok(own);
        }
        let above = self
            .candidates(self.primary_number(), placement, within)?
            .into_iter()
            .filter(|&number| number > placement.asset);
        let above: Vec<&Asset> =
            above.map(|number| &self.primary().assets()[number as usize]).collect();
        Ok(own.without(&self.cover_of(placement, &above, within)?))
    }

    /// The pixels of `within` that are the placement's own, have data in every layer, and lie in this
    /// part.
    pub(crate) fn usable(&self, placement: &Placement, within: &Window) -> Result<Region> {
        self.own_positions(
            placement,
            &self.sample_windows(placement, &SampleShape::pixel(self))?,
            within,
        )
    }

    /// The pixels of a placement that this part's windows may show, even from under another file.
    pub(crate) fn shown(&self, placement: &Placement) -> Result<Region> {
        self.positions(
            placement,
            &self.sample_windows(placement, &SampleShape::pixel(self))?,
            &placement.ground,
        )
    }

    pub(crate) fn has_ground(&self) -> Result<bool> {
        for placement in self.placements() {
            if !self.usable(placement, &placement.ground)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether any window of this size fits.
    pub(crate) fn holds_a_window(&self, size: &Size) -> Result<bool> {
        let shape = SampleShape::new(self, size, false)?;
        for placement in self.placements() {
            if !self
                .own_positions(
                    placement,
                    &self.sample_windows(placement, &shape)?,
                    &placement.window,
                )?
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The usable pixels of each placement.
    pub(crate) fn usable_pixels(&self) -> Result<Vec<u64>> {
        let placements = self.placements();
        parallel_map("measuring", placements.len(), |placement| {
            Ok(self.usable(&placements[placement], &placements[placement].ground)?.volume())
        })
    }

    /// The same, with ground that several dates show counted once.
    pub(crate) fn distinct_pixels(&self) -> Result<Vec<u64>> {
        let placements = self.placements();
        parallel_map("measuring", placements.len(), |placement| {
            Ok(self
                .distinct_ground(
                    placement,
                    self.usable(&placements[placement], &placements[placement].ground)?,
                )?
                .volume())
        })
    }

    /// Those of a placement's pixels whose ground no later placement has, at any date.
    pub(crate) fn distinct_ground(&self, number: usize, mut ground: Region) -> Result<Region> {
        let placement = &self.placements()[number];
        let within = &ground.hull();
        let grid = &self.scene(placement).grid;
        for (_, other) in self
            .placements_near(grid, within)?
            .into_iter()
            .rev()
            .filter(|(later, other)| *later > number && self.includes(other))
        {
            let own = self.asset(placement);
            let theirs = self.asset(other);
            let is_another_view = self.scene(other).time != self.scene(placement).time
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
