//! Carries out a plan: lays its assets over each other, from the top down.

use std::mem::take;
use std::sync::Arc;

use super::blocks::Blocks;
use super::canvas::{Canvas, EMPTY, Stored, VALID, are_all_valid, mark_where};
use super::plan::{AssetRead, Route, SourceRead};
use super::resample::resample;
use super::translate::Translator;
use super::{Mosaic, PrefetchHint, burn, warp};
use crate::budget::Resources;
use crate::dataset::{BandGroup, ColourTable, Dataset, Quality, View};
use crate::error::Result;
use crate::format::DataType;
use crate::geometry::{Copies, Region, Window, repeated};
use crate::runtime::Scratch;

/// Is added to the state of a mask's pixel that belongs with the image that is shown there. It
/// then outranks the masks of other images, even if it is nodata.
const MATCHING: u8 = 4;
/// Stands for the image of a pixel that shows none.
const NO_IMAGE: u32 = u32::MAX;

/// Values, and the states of their pixels.
#[derive(Default)]
struct Buffers {
    values: Scratch,
    states: Scratch,
}

impl Buffers {
    fn canvas(&mut self, window: &Window, bands: usize, data_type: DataType) -> Result<Canvas<'_>> {
        let values = self.values.bytes(window.volume() * bands * data_type.size())?;
        let states = Some(self.states.bytes(window.volume())?);
        Ok(Canvas { window: *window, data_type, values, states })
    }
}

/// One thread's means of reading. Whoever makes it leases what [`MemoryEstimate`](super::MemoryEstimate) says.
pub(crate) struct Reader {
    blocks: Blocks,
    answer: Buffers,
    states: Scratch,
    below: Buffers,
    source: Buffers,
    quality: Scratch,
    shown: Scratch,
}

impl Reader {
    pub(crate) fn new(resources: Arc<Resources>) -> Self {
        let (answer, states, below, source, quality, shown) = Default::default();
        Self { blocks: Blocks::new(resources), answer, states, below, source, quality, shown }
    }

    /// Those of its budget, without the system call by which a budget checks for a fork.
    pub(crate) fn resources(&self) -> &Arc<Resources> {
        &self.blocks.resources
    }

    /// Says which announced sample the next reads are for, if any.
    pub(crate) fn serve(&mut self, hint: Option<&PrefetchHint>) {
        self.blocks.turn = hint.and_then(PrefetchHint::turn);
    }

    /// Copies `part` of one file as it is stored, into `values`, which hold `window`.
    pub(crate) fn copy(
        &mut self,
        band_group: &BandGroup,
        step: u32,
        part: &Window,
        window: &Window,
        values: &mut [u8],
    ) -> Result<()> {
        let data_type = band_group.raster.header.data_type;
        self.blocks.gather(
            band_group,
            step,
            part,
            &mut Canvas { window: *window, data_type, values, states: None },
        )
    }

    /// Plans and reads a window of any layer that has pixels: its values, band after band, and the
    /// state of each pixel.
    pub(crate) fn window(
        &mut self,
        view: View,
        layer: usize,
        window: &Window,
    ) -> Result<(&[u8], &[u8])> {
        if view.dataset.layers()[layer].labels().is_none() {
            return self.mosaic(view.dataset, &Mosaic::of_layer(view, layer, window)?);
        }
        let size = view.dataset.formats()?[layer].data_type.size();
        self.answer(size, window, |_, values, states| {
            burn((view, layer), window, None, values, states)
        })
    }

    /// The worst state that each pixel of a window has in any of the layers.
    pub(crate) fn worst_states(
        &mut self,
        view: View,
        layers: &[usize],
        window: &Window,
    ) -> Result<Vec<u8>> {
        let mut worst = vec![VALID; window.volume()];
        for (layer, view) in
            layers.iter().flat_map(|&it| view.steps(it).into_iter().map(move |own| (it, own)))
        {
            let (_, states) = self.window(view, layer, window)?;
            worst.iter_mut().zip(states).for_each(|(worst, &state)| *worst = state.min(*worst));
        }
        Ok(worst)
    }

    /// Reads a mosaic into the reader's own memory.
    pub(crate) fn mosaic(&mut self, dataset: &Dataset, mosaic: &Mosaic) -> Result<(&[u8], &[u8])> {
        let pixel_bytes = mosaic.bands * dataset.formats()?[mosaic.layer].data_type.size();
        self.answer(pixel_bytes, &mosaic.window, |reader, values, states| {
            reader.read(dataset, mosaic, values, states)
        })
    }

    fn answer(
        &mut self,
        pixel_bytes: usize,
        window: &Window,
        fill: impl FnOnce(&mut Self, &mut [u8], Option<&mut [u8]>) -> Result<()>,
    ) -> Result<(&[u8], &[u8])> {
        let mut answer = take(&mut self.answer);
        let pixels = window.volume();
        fill(self, answer.values.bytes(pixels * pixel_bytes)?, Some(answer.states.bytes(pixels)?))?;
        self.answer = answer;
        Ok((self.answer.values.bytes(pixels * pixel_bytes)?, self.answer.states.bytes(pixels)?))
    }

    /// Fills `values` with the mosaic's bands, and `states` with the state of each pixel.
    pub(crate) fn read(
        &mut self,
        dataset: &Dataset,
        mosaic: &Mosaic,
        values: &mut [u8],
        states: Option<&mut [u8]>,
    ) -> Result<()> {
        let format = &dataset.formats()?[mosaic.layer];
        let layer = &dataset.layers()[mosaic.layer];
        let table = ColourTable::new(&layer.options.colours)?;
        let how = (Translator::new(layer, format, &table), layer.quality.as_ref());
        let (window, data_type) = (mosaic.window, format.data_type);
        let mut own_states = take(&mut self.states);
        let mut below = take(&mut self.below);
        let mut scratch = take(&mut self.shown);
        let mut states = match states {
            None if mosaic.needs_states => Some(own_states.bytes(window.volume())?),
            states => states,
        };
        let mut shown = None;
        if let Some((images, states)) = mosaic.images.as_ref().zip(states.as_deref_mut()) {
            let shown = shown.insert(scratch.values(window.volume())?);
            self.find_shown(dataset, images, &mut below, states, shown)?;
        }
        if !mosaic.is_full {
            data_type.fill(values, format.fill());
        }
        let mut canvas = Canvas { window, data_type, values, states };
        canvas.set_states(&window, EMPTY);
        for asset in &mosaic.assets {
            let is_alone = !asset.is_overlapped && shown.is_none();
            let Some(states) = canvas.states.as_deref().filter(|_| !is_alone) else {
                self.paint(asset, how, &mut canvas)?;
                continue;
            };
            let matches = |image: u32| asset.image.is_none_or(|own| own == image);
            let can_add = window.spans(&asset.part).any(|span| match &shown {
                None => !are_all_valid(&states[span]),
                Some(shown) => states[span.clone()]
                    .iter()
                    .zip(&shown[span])
                    .any(|(&state, &image)| state < VALID + MATCHING * u8::from(matches(image))),
            });
            if !can_add {
                continue;
            }
            let mut lower = below.canvas(&asset.part, mosaic.bands, data_type)?;
            data_type.fill(lower.values, format.fill());
            self.paint(asset, how, &mut lower)?;
            if let Some((shown, states)) = shown.as_ref().zip(lower.states.as_deref_mut()) {
                let images = window.spans(&asset.part).flat_map(|span| &shown[span]);
                for (state, &image) in states.iter_mut().zip(images) {
                    *state += MATCHING * u8::from(*state != EMPTY && matches(image));
                }
            }
            canvas.merge(&lower);
        }
        if let Some(states) = canvas.states.filter(|_| shown.is_some()) {
            states.iter_mut().for_each(|state| *state %= MATCHING);
        }
        (self.states, self.below, self.shown) = (own_states, below, scratch);
        Ok(())
    }

    /// Fills `shown` with the asset that each pixel of a mosaic of images comes from.
    fn find_shown(
        &mut self,
        dataset: &Dataset,
        images: &Mosaic,
        below: &mut Buffers,
        states: &mut [u8],
        shown: &mut [u32],
    ) -> Result<()> {
        let format = &dataset.formats()?[images.layer];
        let layer = &dataset.layers()[images.layer];
        let table = ColourTable::new(&layer.options.colours)?;
        let how = (Translator::new(layer, format, &table), layer.quality.as_ref());
        states.fill(EMPTY);
        shown.fill(NO_IMAGE);
        for asset in &images.assets {
            let spans = || images.window.spans(&asset.part);
            if spans().all(|span| are_all_valid(&states[span])) {
                continue;
            }
            let mut own = below.canvas(&asset.part, images.bands, format.data_type)?;
            match images.must_read(asset) {
                true => self.paint(asset, how, &mut own)?,
                false => own.set_states(&asset.part, VALID),
            }
            for (at, &offered) in spans().flatten().zip(own.states.as_deref().unwrap_or_default()) {
                if offered > states[at] {
                    (states[at], shown[at]) = (offered, asset.image.unwrap_or(NO_IMAGE));
                }
            }
        }
        Ok(())
    }

    /// Each of an asset's files can only make a pixel's state worse.
    fn paint(
        &mut self,
        asset: &AssetRead,
        (translator, quality): (Translator, Option<&Quality>),
        canvas: &mut Canvas,
    ) -> Result<()> {
        canvas.set_states(&asset.part, VALID);
        let mut first = 0;
        for fetch in &asset.sources {
            let end = first + translator.bands(&fetch.opened);
            let mut bands = canvas.view(first..end, [0; 3]);
            self.fetch(fetch, translator.starting_at(first), &asset.part, &mut bands)?;
            first = end;
        }
        let (Some(states), Some(fetch), Some(Quality { values, bits, .. })) =
            (&mut canvas.states, &asset.quality, quality)
        else {
            return Ok(());
        };
        let mut scratch = take(&mut self.quality);
        let data_type = fetch.opened.values.raster.header.data_type;
        let marks = scratch
            .bytes(asset.part.volume() * fetch.opened.values.bands.len() * data_type.size())?;
        data_type.fill(marks, fetch.opened.nodata.unwrap_or(0.0.into()));
        self.fetch(
            fetch,
            Translator::None,
            &asset.part,
            &mut Canvas { window: asset.part, data_type, values: marks, states: None },
        )?;
        let bits = bits.iter().fold(0i64, |mask, bit| mask | 1 << bit);
        let marks = Stored { window: asset.part, data_type, values: marks };
        mark_where(states, &canvas.window, &asset.part, marks, |value| {
            value & bits != 0 || values.contains(&value)
        });
        self.quality = scratch;
        Ok(())
    }

    fn fetch(
        &mut self,
        fetch: &SourceRead,
        translator: Translator,
        part: &Window,
        canvas: &mut Canvas,
    ) -> Result<()> {
        let opened = &*fetch.opened;
        let data_type = canvas.data_type;
        let bands = translator.bands(opened);
        match &fetch.route {
            Route::Aligned(copies) => {
                if !fetch.fills(part) {
                    let held = Region::union_of(copies.iter().map(|(_, held)| (*held).into()));
                    let missed = Region::from(*part).without(&held);
                    missed.windows().for_each(|missed| canvas.set_states(&missed, EMPTY));
                }
                read_copies(&mut self.blocks, fetch, translator, copies, canvas)
            }
            Route::Warped { method, tiles, turn } => tiles.iter().try_for_each(|tile| {
                let pixels = tile.source.volume();
                if pixels == 0 {
                    canvas.set_states(&tile.target, EMPTY);
                    return Ok(());
                }
                let states = fetch
                    .needs_states(canvas.states.is_some())
                    .then(|| self.source.states.bytes(pixels))
                    .transpose()?;
                let values = self.source.values.bytes(pixels * bands * data_type.size())?;
                let mut source = Canvas { window: tile.source, data_type, values, states };
                source.set_states(&tile.source, VALID);
                let copies = repeated(&fetch.extent(), *turn, &tile.source);
                read_copies(&mut self.blocks, fetch, translator, &copies, &mut source)?;
                resample(tile, *method, &warp::readable(&fetch.extent(), *turn), &source, canvas);
                Ok(())
            }),
        }
    }
}

fn read_copies(
    blocks: &mut Blocks,
    SourceRead { opened, step, .. }: &SourceRead,
    translator: Translator,
    copies: &Copies,
    canvas: &mut Canvas,
) -> Result<()> {
    copies.iter().try_for_each(|(shift, held)| {
        let mut canvas = canvas.view(0..translator.bands(opened), shift.map(|at| -at));
        blocks.read((opened, *step), translator, &held.relative_to(*shift), &mut canvas)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dataset::Config;
    use crate::geometry::{Affine, Grid};

    #[test]
    fn a_layer_is_read_on_whatever_grid_its_view_has() {
        let dataset = Config::load("data/quadrat.toml").unwrap().open().unwrap();
        let mut reader = Reader::new(dataset.budget().resources().clone());
        let view = dataset.view(&dataset.placements()[0]);
        // It reaches over all four tiles.
        let window = Window::new([0, 400, 400], [1, 200, 200]);
        let upright = reader.window(view, 1, &window).unwrap().0.to_vec();
        let affine = view.grid.affine.after(&Affine([0.0, 1.0, 0.0, 1.0, 0.0, 0.0]));
        let grid = &Grid { affine, ..view.grid.clone() };
        let (mirrored, _) = reader.window(View { grid, ..view }, 1, &window).unwrap();
        assert!(upright != mirrored);
        assert!((0..40_000).all(|at| mirrored[at] == upright[at % 200 * 200 + at / 200]));
    }
}
