//! Which files a window sees, and what they cover of it.

use smallvec::SmallVec;

use crate::dataset::index::{Asset, Choice, Dataset, LabelFile, Membership, Placement};
use crate::error::Result;
use crate::geometry::{Deformation, Grid, Region, Window};
use crate::parse::calendar::DAY;
use crate::parse::interval::Interval;
use crate::parse::period::Period;

/// The files that belong with a placement, seen on one grid.
///
/// Reading takes its grid from here alone, so each sample and each layer may have its own.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub dataset: &'a Dataset,
    pub placement: &'a Placement,
    pub grid: &'a Grid,
    /// The pixels of the grid that the placement's file takes up.
    pub extent: &'a Window,
    /// Whether that file stands alone rather than in a mosaic.
    pub is_solo: bool,
    /// The date that it shows: the scene's, that of a place, or that of one of a layer's `steps`.
    pub time: Option<Period>,
    /// Whether it is that of a step.
    pub is_stepped: bool,
    /// What made `grid` from the scene's. Features follow its elastic part too.
    pub deformation: Option<&'a Deformation>,
}

impl Dataset {
    /// The view on the grid of the placement's scene.
    pub(crate) fn view<'a>(&'a self, placement: &'a Placement) -> View<'a> {
        let grid = self.grid(placement);
        View {
            dataset: self,
            placement,
            grid,
            extent: &placement.window,
            is_solo: self.is_separate(),
            time: self.scene(placement).time,
            is_stepped: false,
            deformation: None,
        }
    }
}

impl<'a> View<'a> {
    /// Whether a file of this time belongs with the scene.
    pub(in crate::dataset) fn is_timely(&self, time: Option<Period>) -> bool {
        time.zip(self.time).is_none_or(|(a, b)| a.overlaps(&b))
    }

    /// Whether a sample here can do without a layer.
    pub(crate) fn is_optional(&self, layer: usize) -> bool {
        let (layer, row) = (&self.dataset.layers()[layer], self.dataset.asset(self.placement).row);
        layer.options.optional || row.is_some_and(|row| layer.absent_rows.contains(&row))
    }

    /// Whether a vector layer has a file for this row and date, be it far away.
    pub(crate) fn has_labels(&self, layer: usize) -> bool {
        let (open, row) = (&self.dataset.layers()[layer], self.dataset.asset(self.placement).row);
        !row.is_some_and(|row| open.absent_rows.contains(&row))
            && open.label_files().iter().any(|file| self.is_timely(file.time))
    }

    /// The view at each of a layer's `steps`, or else itself. A step that the series or the part
    /// lacks shows nothing.
    pub(crate) fn steps(&self, layer: usize) -> SmallVec<[Self; 1]> {
        match &self.dataset.layers()[layer].options.steps[..] {
            steps @ [_, ..] if !self.is_stepped => {
                steps.iter().map(|&it| self.at_step(it)).collect()
            }
            _ => [*self].into(),
        }
    }

    fn at_step(&self, step: i64) -> Self {
        let Self { dataset, placement, .. } = *self;
        let timeline = &dataset.index.timelines[placement.asset as usize];
        let time = dataset.scene(placement).time.and_then(|own| timeline.step(own, step));
        let time = time.filter(|&time| dataset.is_during(Some(time))).unwrap_or(Period::NEVER);
        Self { time: Some(time), is_stepped: true, ..*self }
    }

    /// Whether the series has the `steps` of every layer.
    pub(in crate::dataset) fn has_all_steps(&self) -> bool {
        let mut views = (0..self.dataset.layers().len()).flat_map(|layer| self.steps(layer));
        views.all(|view| view.time != Some(Period::NEVER))
    }

    /// The date that a layer is to show.
    pub(super) fn wanted(&self, layer: usize) -> Option<Period> {
        Some(self.time?.moved(self.dataset.layers()[layer].options.time_offset))
    }

    /// The time that a layer's files must overlap, if any.
    fn searched(&self, layer: usize) -> Option<Period> {
        let (dataset, own) = (self.dataset, self.time?);
        let open = &dataset.layers()[layer];
        let (within, offset) = (open.options.within, open.options.time_offset);
        let wanted = own.moved(offset).widened(within);
        if !open.has_other_dates() || own == Period::NEVER {
            return Some(wanted);
        }
        let group = dataset.stacks().iter().find(|group| group.layers.contains(&layer));
        match (group.map(|group| &group.choice), within, offset.map(Interval::sign)) {
            // A date inside a period stands for all of it.
            (Some(Choice::Periods(periods, span, _)), None, _) => {
                let [first, last] = [span.start, span.end - 1].map(|number| periods.get(number));
                let around = periods.get(periods.number(own.start.clamp(first.start, last.start)));
                let is_inside = around.start <= own.start && own.end <= around.end;
                Some(if is_inside { around.moved(offset) } else { wanted })
            }
            // The day of one image does not narrow a composite, as a year or a place's dates do.
            (Some(Choice::Composite), None, None)
                if !self.is_stepped
                    && !dataset.primary().is_stack()
                    && own.end - own.start <= DAY =>
            {
                Some(wanted).filter(|_| dataset.scene(self.placement).time.is_none())
            }
            // Before is never the same date, nor after.
            (Some(Choice::Nearest), Some(_), Some(sign @ (-1 | 1))) => Some(match sign {
                -1 => Period::between(wanted.start, wanted.end.min(own.start)),
                _ => Period::between(wanted.start.max(own.end), wanted.end),
            }),
            _ => Some(wanted),
        }
    }

    fn is_in_row(&self, row: Option<u32>) -> bool {
        row.zip(self.dataset.asset(self.placement).row).is_none_or(|(a, b)| a == b)
    }

    /// The numbers of a layer's files that may meet a window at a time, ascending.
    fn near(&self, layer: usize, window: &Window, time: Option<Period>) -> Result<Vec<u32>> {
        let row = self.dataset.asset(self.placement).row;
        self.dataset.layers()[layer].footprints.near(self.grid, window, Membership { row, time })
    }

    /// The time that a layer's files must overlap, and whether an asset belongs with the placement.
    fn taker(&self, layer: usize) -> (Option<Period>, impl Fn(&Asset) -> bool) {
        let (dataset, open) = (self.dataset, &self.dataset.layers()[layer]);
        let is_scene = layer == dataset.primary_number() && !open.is_stack();
        let searched = match is_scene && !self.is_stepped {
            true => dataset.scene(self.placement).time,
            false => self.searched(layer),
        };
        let keeps_to_part = open.is_stack() || open.options.time_offset.is_some();
        let takes = move |Asset { time, row, .. }: &Asset| {
            let is_timely = match is_scene {
                true => *time == searched,
                false => time.zip(searched).is_none_or(|(a, b)| a.overlaps(&b)),
            };
            is_timely && self.is_in_row(*row) && (!keeps_to_part || dataset.is_during(*time))
        };
        (searched, takes)
    }

    /// The assets of a raster layer that a window may show, from the top of the mosaic down. Of a
    /// layer with `steps`, they are those of the last.
    pub(crate) fn assets(&self, layer: usize, window: &Window) -> Result<Vec<&'a Asset>> {
        let Self { dataset, placement, grid, is_solo, .. } = *self;
        let (open, image) = (&dataset.layers()[layer], dataset.asset(placement));
        if let Some(&last) = open.options.steps.last().filter(|_| !self.is_stepped) {
            return self.at_step(last).assets(layer, window);
        }
        let (searched, takes) = self.taker(layer);
        if searched == Some(Period::NEVER) {
            return Ok(Vec::new());
        }
        if is_solo && layer == dataset.primary_number() && searched == image.time {
            return Ok(vec![image]);
        }
        let taken = |numbers: &[u32]| {
            let assets = numbers.iter().rev().map(|&number| &open.assets()[number as usize]);
            Vec::from_iter(assets.filter(|asset| takes(asset)))
        };
        // Separate images may all lie on one place, which then tells nothing.
        if is_solo && let Some(own) = open.only_namesake(image) {
            let own = taken(&[own]);
            if !self.cover(&own, self.extent)?.is_empty() {
                return Ok(own);
            }
        }
        let mut assets = taken(&self.near(layer, window, searched)?);
        if is_solo && assets.iter().any(|asset| asset.belongs_to(image)) {
            assets.retain(|asset| asset.belongs_to(image));
        } else if layer == dataset.primary_number() && assets.len() > 1 && dataset.is_separate() {
            // Nothing says which of several files goes on with this one's series.
            assets.clear();
        } else if layer == dataset.primary_number() && assets.len() > 1 {
            // Pixels on the window's own lattice come before any that would be resampled.
            let resampled = Vec::from_iter(assets.extract_if(.., |asset| {
                asset.grid() != grid && grid.offset_of(asset.grid(), &asset.extent()).is_none()
            }));
            assets.extend(resampled);
        }
        Ok(assets)
    }

    /// The files of a vector layer that a window may show.
    pub(crate) fn label_files(&self, layer: usize, window: &Window) -> Result<Vec<&'a LabelFile>> {
        let (open, images) = (&self.dataset.layers()[layer], self.dataset.primary().assets());
        let belongs = |file: &&LabelFile| {
            let image =
                file.namesake.filter(|_| file.time.is_none()).map(|it| &images[it as usize]);
            // The labels of one image say nothing of another date, but an array's hold for all.
            let time = image.filter(|it| it.main().opened().values.raster.header.steps.is_none());
            self.is_timely(file.time.or(time.and_then(|it| it.time))) && self.is_in_row(file.row)
        };
        let own = open.only_namesake(self.dataset.asset(self.placement)).filter(|_| self.is_solo);
        let numbers = match own {
            Some(own) => vec![own],
            None => self.near(layer, window, self.time)?,
        };
        let files = numbers.into_iter().filter_map(|file| open.label_files().get(file as usize));
        Ok(files.filter(belongs).collect())
    }

    /// The pixels of `within` that a file covers. The placement's own file is not repeated round
    /// the Earth, so that its windows end at its edges.
    pub(crate) fn footprint(&self, asset: &Asset, within: &Window) -> Result<Region> {
        let within = if self.is_own(asset) { within.intersection(self.extent) } else { *within };
        asset.footprint(self.grid, &within)
    }

    pub(super) fn is_own(&self, asset: &Asset) -> bool {
        std::ptr::eq(asset, self.dataset.asset(self.placement))
    }

    /// The pixels of `within` that any of the assets covers.
    pub(super) fn cover(&self, assets: &[&Asset], within: &Window) -> Result<Region> {
        let mut parts = Vec::new();
        for asset in assets {
            let footprint = self.footprint(asset, within)?;
            if footprint.volume() == within.volume() as u64 {
                return Ok(footprint);
            }
            parts.push(footprint);
        }
        Ok(Region::union_of(parts))
    }

    /// The images that may lie above the placement's in a window at a time, from the top down.
    pub(in crate::dataset) fn above(
        &self,
        window: &Window,
        time: Option<Period>,
    ) -> Result<Vec<&'a Asset>> {
        let (layer, all) = (self.dataset.primary_number(), self.dataset.primary().assets());
        let numbers = self.near(layer, window, time)?.into_iter().rev();
        let above = numbers.take_while(|&number| number > self.placement.asset);
        let (_, takes) = self.taker(layer);
        Ok(above.map(|it| &all[it as usize]).filter(|asset| takes(asset)).collect())
    }

    /// The pixels of `within` on which the placement's file lies on top of its mosaic.
    pub(crate) fn owned(&self, within: &Window) -> Result<Region> {
        let Self { dataset, placement, .. } = *self;
        let (searched, takes) = self.taker(dataset.primary_number());
        let is_shown = |asset: u32| takes(&dataset.primary().assets()[asset as usize]);
        if !self.is_solo
            && (!is_shown(placement.asset) || placement.repeated_by.is_some_and(is_shown))
        {
            return Ok(Region::default());
        }
        let mut own = self.footprint(dataset.asset(placement), within)?;
        for asset in if self.is_solo { Vec::new() } else { self.above(within, searched)? } {
            if own.is_empty() {
                break;
            }
            own = own.without(&self.footprint(asset, within)?);
        }
        Ok(own)
    }
}
