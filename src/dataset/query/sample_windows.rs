//! The windows that make up a sample, relative to its position.
//!
//! Layers may have sizes of their own around one centre. The smallest window is the *anchor*, and a
//! sample's position is the anchor's first pixel.

use std::array::from_fn;

use smallvec::SmallVec;

use super::View;
use crate::dataset::index::{Dataset, Native, Placement};
use crate::error::{Result, bail};
use crate::geometry::{Deformation, Index, Size, Window, X, Y, Z};
use crate::parse::period::Period;

const AXES: [&str; 3] = ["z", "y", "x"];

/// The sizes of a sample's windows, some sides of which may be [`Size::WHOLE`].
#[derive(Clone, Debug)]
pub(crate) struct SampleShape {
    pub size: Index,
    pub layers: Vec<Index>,
    pub pad: bool,
    /// Whether only the middle pixel must have data and lie in the part. All else may be padding.
    pub needs_only_centre: bool,
    /// Whether arrays have a z axis.
    pub has_depth: bool,
}

/// A [`SampleShape`] at one placement.
#[derive(Clone, Debug)]
pub(crate) struct SampleWindows {
    pub placement: Placement,
    pub anchor: Window,
    /// The window of the sampler's own size.
    pub window: Window,
    pub layers: SmallVec<[Window; 4]>,
    /// What of each layer's window must have data.
    pub required: SmallVec<[Window; 4]>,
    /// What must lie inside the part. With padding, the rest is cut off where it does not.
    pub guarded: Window,
    /// The positions that the placement can have at most.
    pub positions: Window,
    /// Whether the placement's file stands alone rather than in a mosaic.
    pub is_solo: bool,
    /// The date of the scene, or of the sample's place.
    pub time: Option<Period>,
    /// For the layers that keep their resolution, the pixels of the scene that one of theirs spans.
    pub coarseness: Index,
    /// Where in its one pixel the sample lies, if it is a point.
    pub point: Option<[f32; 2]>,
}

impl SampleShape {
    pub(crate) fn new(dataset: &Dataset, size: &Size, pad: bool) -> Result<Self> {
        let is_volume = dataset.is_volume();
        let resolve = |name: &str, size| dataset.in_pixels(name, size)?.resolve(name, is_volume);
        let own = resolve("size", size)?;
        let has_depth = is_volume && !size.is_flat();
        let mut layers = Vec::new();
        for layer in dataset.layers() {
            let name = format!("the size of layer `{}`", layer.name);
            let given = layer.options.size.as_ref();
            let sides = given.map_or(Ok(own), |size| resolve(&name, size))?;
            for axis in [Z, Y, X] {
                let is_whole = [own, sides].map(|sides| sides[axis] == Size::WHOLE);
                if is_whole[0] != is_whole[1] {
                    bail!(
                        Config,
                        "{name} and the sampler's must both be `all` on the {} axis, or neither",
                        AXES[axis]
                    );
                }
                if (own[axis] - sides[axis]) % 2 != 0 || (axis == Z && !has_depth && sides[Z] != 1)
                {
                    bail!(
                        Config,
                        "{name} and the sampler's size {size} have no common centre; give both \
                         the same axes, and make them differ by an even number"
                    );
                }
                if layer.mismatched[axis] && !is_whole[0] {
                    bail!(
                        Data,
                        "the arrays of layer `{}` differ from their partners in length on the {} \
                         axis; make the size `all` there, or give voxel_size and origin",
                        layer.name,
                        AXES[axis]
                    );
                }
            }
            layer.native.iter().try_for_each(|native| check_native(&layer.name, native, sides))?;
            layers.push(sides);
        }
        Ok(Self { size: own, layers, pad, needs_only_centre: false, has_depth })
    }

    /// One pixel of every layer.
    pub(crate) fn pixel(dataset: &Dataset) -> Self {
        Self {
            size: [1; 3],
            layers: vec![[1; 3]; dataset.layers().len()],
            pad: false,
            needs_only_centre: false,
            has_depth: dataset.is_volume(),
        }
    }

    /// The same with another size for the sampler and for every layer.
    pub(crate) fn resized(&self, size: Index) -> Self {
        Self { size, layers: vec![size; self.layers.len()], ..*self }
    }

    /// The size of the anchor.
    pub(crate) fn anchor(&self) -> Index {
        from_fn(|axis| self.layers.iter().map(|sides| sides[axis]).fold(self.size[axis], i64::min))
    }

    /// Whether windows differ in size from one file to the next.
    pub(crate) fn follows_files(&self) -> bool {
        self.size.contains(&Size::WHOLE)
    }
}

/// Fails unless a window spans whole pixels of a layer that keeps its resolution.
fn check_native(layer: &str, native: &Native, sides: Index) -> Result<()> {
    let Some(axis) = (0..3).rfind(|&axis| sides != [1; 3] && sides[axis] % native.step[axis] != 0)
    else {
        return Ok(());
    };
    let step = native.step[axis];
    bail!(
        Config,
        "layer `{layer}` keeps its resolution, so a window's {} side must be a multiple of {step} \
         pixels, and not {}; use {}",
        AXES[axis],
        sides[axis],
        (sides[axis] / step + 1) * step
    )
}

impl Dataset {
    /// The windows of a sample that is one pixel of every layer.
    pub(crate) fn pixel_windows(&self, placement: &Placement) -> Result<SampleWindows> {
        self.sample_windows(placement, &SampleShape::pixel(self))
    }

    pub(crate) fn sample_windows(
        &self,
        placement: &Placement,
        shape: &SampleShape,
    ) -> Result<SampleWindows> {
        let is_whole = shape.size.map(|side| side == Size::WHOLE);
        let is_solo =
            self.is_separate() || (!self.primary().is_stack() && is_whole[Y] && is_whole[X]);
        let resolved = |sides: Index| {
            from_fn(
                |axis| if is_whole[axis] { placement.window.shape()[axis] } else { sides[axis] },
            )
        };
        let anchor = Window::of_shape(resolved(shape.anchor()));
        let centred = |sides: Index| {
            anchor.grown(from_fn(|axis| (resolved(sides)[axis] - anchor.end[axis]) / 2))
        };

        let mut layers: SmallVec<[Window; 4]> =
            shape.layers.iter().map(|&sides| centred(sides)).collect();
        let view = View { is_solo, ..self.view(placement) };
        for (number, layer) in self.layers().iter().enumerate() {
            if layer.mismatched.contains(&true)
                && let Some(partner) = view.assets(number, &placement.window)?.first()
            {
                for axis in (0..3).filter(|&axis| layer.mismatched[axis] && is_whole[axis]) {
                    layers[number].end[axis] = partner.main().shape[axis];
                }
            }
        }

        let mut positions = placement.ground;
        let mut filled = anchor;
        let room = if is_solo { placement.ground } else { self.scene(placement).hull };
        for axis in [Z, Y, X] {
            let only = match () {
                () if is_whole[axis] => placement.window.start[axis],
                () if shape.pad && room.shape()[axis] < anchor.end[axis] => {
                    filled.end[axis] = room.shape()[axis];
                    room.start[axis]
                }
                () => continue,
            };
            (positions.start[axis], positions.end[axis]) = (only, only + 1);
        }
        if shape.needs_only_centre {
            filled = Window::new(anchor.end.map(|side| side / 2), [1; 3]);
            positions = placement.ground.relative_to(filled.start);
        } else {
            positions = positions.intersection(&placement.window);
        }
        let required: SmallVec<_> = layers
            .iter()
            .map(|relative| if shape.pad { relative.intersection(&filled) } else { *relative })
            .collect();
        let guarded = required.iter().fold(filled, |hull, relative| hull.hull(relative));
        let natives = self.layers().iter().filter_map(|layer| layer.native);
        let coarseness = natives.fold([0; 3], |most: Index, native| {
            from_fn(|axis| most[axis].max(native.ratio[axis].ceil() as i64))
        });
        Ok(SampleWindows {
            placement: *placement,
            anchor,
            window: centred(shape.size),
            layers,
            required,
            guarded,
            positions,
            is_solo,
            time: view.time,
            coarseness,
            point: None,
        })
    }
}

impl SampleWindows {
    pub(crate) fn view<'a>(&'a self, dataset: &'a Dataset) -> View<'a> {
        View { is_solo: self.is_solo, time: self.time, ..dataset.view(&self.placement) }
    }

    /// Narrows its date to that of a place.
    pub(crate) fn keep_to(&mut self, time: Option<Period>) {
        let both = self
            .time
            .zip(time)
            .map(|(a, b)| Period::between(a.start.max(b.start), a.end.min(b.end)));
        self.time = both.or(self.time).or(time);
    }

    /// The files from which a layer is read at a position, and its window on the scene's grid.
    pub(crate) fn layer<'a>(
        &'a self,
        dataset: &'a Dataset,
        layer: usize,
        position: Index,
    ) -> (View<'a>, Window) {
        (self.view(dataset), self.layers[layer].shifted(position))
    }

    /// The windows that are read for these once they are deformed. With `pad`, no more must have
    /// data or lie in the part than before.
    pub(crate) fn footprints(&self, deformation: &Deformation, pad: bool) -> Self {
        let anchor = deformation.footprint(&self.anchor);
        // A coarser layer's footprint ends on its own pixels, one and a half of which it may add.
        let margin = from_fn(|axis| {
            if axis == Z && !deformation.has_depth { 0 } else { 2 * self.coarseness[axis] }
        });
        let layers = SmallVec::from_iter(
            self.layers.iter().map(|it| deformation.footprint(it).grown(margin)),
        );
        let read = Self { anchor, layers, ..self.clone() };
        if pad {
            read
        } else {
            Self { guarded: read.hull(), required: read.layers.clone(), ..read }
        }
    }

    /// The smallest window around all layers'.
    pub(crate) fn hull(&self) -> Window {
        self.layers.iter().fold(self.anchor, |hull, relative| hull.hull(relative))
    }
}
