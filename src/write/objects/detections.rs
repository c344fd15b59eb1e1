//! A detector's outputs for one window: their checks, and their place in the scene.

use ndarray::{ArrayView, ArrayView2, ArrayViewD, Axis, Dimension, Ix3};

use super::ObjectOptions;
use super::detection::{Detection, pixels};
use super::windows::Place;
use crate::error::{Result, bail};
use crate::geometry::{Affine, Bounds, Region, Window, X, Y};
use crate::loader::Orientation;

/// Rounding may take a box this many pixels beyond its window.
const OVERSHOOT: f64 = 0.5;

/// What a detector found in one sample.
#[derive(Clone, Debug)]
pub struct Detections<'a> {
    boxes: ArrayViewD<'a, f64>,
    scores: Option<ArrayViewD<'a, f64>>,
    labels: Option<ArrayViewD<'a, i64>>,
    masks: Option<Masks<'a>>,
}

#[derive(Clone, Debug)]
enum Masks<'a> {
    Scores(ArrayViewD<'a, f32>),
    Flags(ArrayViewD<'a, u8>),
}

impl<'a> Detections<'a> {
    /// A row for each object, with its left, top, right and bottom in the sample's pixels.
    pub fn new(boxes: ArrayView<'a, f64, impl Dimension>) -> Self {
        Self { boxes: boxes.into_dyn(), scores: None, labels: None, masks: None }
    }

    /// The confidence in each. Without them, all are 1.
    #[must_use]
    pub fn scores(self, scores: ArrayView<'a, f64, impl Dimension>) -> Self {
        Self { scores: Some(scores.into_dyn()), ..self }
    }

    /// The class of each. Without them, all are 1.
    #[must_use]
    pub fn labels(self, labels: ArrayView<'a, i64, impl Dimension>) -> Self {
        Self { labels: Some(labels.into_dyn()), ..self }
    }

    /// For instances, a score of each object for each of the sample's pixels, with or without an
    /// axis for one band.
    #[must_use]
    pub fn masks(self, masks: ArrayView<'a, f32, impl Dimension>) -> Self {
        Self { masks: Some(Masks::Scores(masks.into_dyn())), ..self }
    }

    /// The same as bytes, which are 0 outside the object.
    #[must_use]
    pub fn byte_masks(self, masks: ArrayView<'a, u8, impl Dimension>) -> Self {
        Self { masks: Some(Masks::Flags(masks.into_dyn())), ..self }
    }

    /// Whether they are instances, if there are any.
    pub(super) fn have_masks(&self) -> Option<bool> {
        (!self.boxes.is_empty()).then_some(self.masks.is_some())
    }

    /// Those that pass the least score and have some of the window's valid ground, cut to that.
    pub(super) fn placed(
        &self,
        place: &Place,
        valid: Option<ArrayViewD<'_, u8>>,
        orientation: Orientation,
        options: &ObjectOptions,
    ) -> Result<Vec<Detection>> {
        let window = &place.window;
        let mut shape = [window.len(Y), window.len(X)];
        if orientation.transposed {
            shape.reverse();
        }
        let count = self.count(shape)?;
        let to_scene = Affine::translation(Bounds::of_window(window).min)
            .after(&orientation.affine(window.shape()));
        let ground = match valid.filter(|valid| count > 0 && valid.iter().any(|&flag| flag == 0)) {
            Some(valid) => {
                &place.ground.intersection(&valid_pixels(valid, shape, window, orientation)?)
            }
            None => &place.ground,
        };
        let mut found = Vec::new();
        for at in 0..count {
            let bounds = self.bounds(at, shape)?.mapped(&to_scene);
            let score = self.scores.as_ref().map_or(1.0, |scores| scores[[at]]);
            if !score.is_finite() {
                bail!(Data, "score {at} is {score}; check the model and its inputs");
            }
            if options.min_score.is_some_and(|least| score < least) {
                continue;
            }
            let mask = self.mask(at, window, orientation, options.threshold)?;
            let mask = mask.map(|mask| mask.intersection(ground));
            let bounds = match &mask {
                Some(mask) => Bounds::of_window(&mask.hull()),
                None => {
                    let under = ground.clipped(&pixels(bounds)).hull();
                    bounds.intersection(&Bounds::of_window(&under))
                }
            };
            if bounds.size().iter().all(|&side| side > 0.0) {
                let class = self.labels.as_ref().map_or(1, |labels| labels[[at]]);
                let sight = sight(&place.ground, &pixels(bounds), window);
                found.push(Detection { scene: place.scene, class, score, bounds, mask, sight });
            }
        }
        Ok(found)
    }

    /// How many there are, if all arrays agree.
    fn count(&self, [height, width]: [usize; 2]) -> Result<usize> {
        let count = match *self.boxes.shape() {
            [count, 4] => count,
            [0] => 0,
            ref shape => bail!(
                Config,
                "`boxes` has the shape {shape:?}; give a row of left, top, right and bottom for \
                 each object"
            ),
        };
        let scores = self.scores.iter().map(|scores| ("scores", scores.shape()));
        for (name, shape) in scores.chain(self.labels.iter().map(|it| ("labels", it.shape()))) {
            if shape != [count] {
                bail!(Config, "`{name}` has the shape {shape:?}; give [{count}], one for each box");
            }
        }
        let shape = match &self.masks {
            None => return Ok(count),
            Some(Masks::Scores(masks)) => masks.shape(),
            Some(Masks::Flags(masks)) => masks.shape(),
        };
        let is_none = count == 0 && shape.first() == Some(&0);
        if !is_none && shape != [count, height, width] && shape != [count, 1, height, width] {
            bail!(
                Config,
                "`masks` has the shape {shape:?}; give [{count}, {height}, {width}], a mask of the \
                 whole window for each box"
            );
        }
        Ok(count)
    }

    fn bounds(&self, at: usize, [height, width]: [usize; 2]) -> Result<Bounds> {
        let sides @ [left, top, right, bottom] = [0, 1, 2, 3].map(|side| self.boxes[[at, side]]);
        let bounds = Bounds { min: [left, top], max: [right, bottom] };
        let window = Bounds { min: [0.0; 2], max: [width as f64, height as f64] };
        if !sides.iter().all(|side| side.is_finite()) {
            bail!(Data, "box {at} is {sides:?}; check the model and its inputs");
        }
        if right < left || bottom < top {
            bail!(
                Data,
                "box {at} is {sides:?}, which ends before it starts; give left, top, right and \
                 bottom"
            );
        }
        if !window.grown(OVERSHOOT).contains(&bounds) {
            bail!(
                Data,
                "box {at} is {sides:?}, which leaves the window of {height} x {width} pixels; give \
                 boxes in the window's pixels, and clip them to it"
            );
        }
        Ok(bounds)
    }

    fn mask(
        &self,
        at: usize,
        window: &Window,
        orientation: Orientation,
        threshold: Option<f64>,
    ) -> Result<Option<Region>> {
        let above = threshold.unwrap_or(0.5) as f32;
        Ok(match &self.masks {
            None => None,
            Some(Masks::Flags(masks)) => {
                Some(region(restored(masks, at, orientation), window, |it| f32::from(it) > above))
            }
            Some(Masks::Scores(masks)) => {
                let mask = restored(masks, at, orientation);
                let [least, most] =
                    threshold.map_or([0.0, 1.0], |_| [-1.0, 1.0].map(|it| it * f32::INFINITY));
                if !mask.fold(true, |all, value| all & (least..=most).contains(value)) {
                    match mask.iter().any(|value| value.is_nan()) {
                        true => bail!(Data, "mask {at} holds NaN; check the model and its inputs"),
                        false => bail!(
                            Config,
                            "mask {at} has scores that are not from 0 to 1; set `threshold`, which \
                             is 0 for logits"
                        ),
                    }
                }
                Some(region(mask, window, |value| value > above))
            }
        })
    }
}

/// Those that are valid on any date.
fn valid_pixels(
    flags: ArrayViewD<'_, u8>,
    shape: [usize; 2],
    window: &Window,
    orientation: Orientation,
) -> Result<Region> {
    if !flags.shape().ends_with(&shape) {
        bail!(
            Config,
            "the valid flags have the shape {:?}; pass the batch on unchanged",
            flags.shape()
        );
    }
    let mut any = flags.into_owned();
    while any.ndim() > 2 {
        any = any.fold_axis(Axis(0), 0, |any, flag| any | flag);
    }
    let any = any.insert_axis(Axis(0));
    Ok(region(restored(&any.view(), 0, orientation), window, |flag| flag != 0))
}

/// One mask, with the flips and turns of its sample undone.
fn restored<'a, T>(
    masks: &'a ArrayViewD<'_, T>,
    at: usize,
    orientation: Orientation,
) -> ArrayView2<'a, T> {
    let masks = if masks.ndim() == 4 { masks.index_axis(Axis(1), 0) } else { masks.view() };
    let masks = masks.into_dimensionality::<Ix3>().expect("`count` checked the shape");
    let mut mask = masks.index_axis_move(Axis(0), at);
    if orientation.transposed {
        mask.swap_axes(0, 1);
    }
    for axis in [Y, X].into_iter().filter(|&axis| orientation.flipped[axis]) {
        mask.invert_axis(Axis(axis - Y));
    }
    mask
}

fn region<T: Copy>(mask: ArrayView2<'_, T>, window: &Window, is_in: impl Fn(T) -> bool) -> Region {
    let mut spans = Vec::new();
    for (row, values) in window.range(Y).zip(mask.rows()) {
        // Most rows are empty, and this test has no branches.
        if values.fold(false, |any, &value| any | is_in(value)) {
            let inside = window.range(X).zip(values).filter(|(_, value)| is_in(**value));
            spans.extend(inside.map(|(column, _)| (row..row + 1, column..column + 1)));
        }
    }
    Region::from_spans(window, spans.into_iter())
}

/// How far a window's ground reaches in the rows of an object, and in its columns.
fn sight(ground: &Region, object: &Window, window: &Window) -> Bounds {
    let [across, down] = [X, Y].map(|axis| {
        let mut band = *object;
        (band.start[axis], band.end[axis]) = (window.start[axis], window.end[axis]);
        Bounds::of_window(&ground.clipped(&band).hull())
    });
    Bounds { min: [across.min[0], down.min[1]], max: [across.max[0], down.max[1]] }
}
