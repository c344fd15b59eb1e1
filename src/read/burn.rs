//! Vector layers in a window: as classes, instances, boxes or one value.

use std::collections::{HashMap, HashSet};

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::canvas::{INVALID, VALID};
use crate::dataset::{Kind, LabelFile, Outside, View};
use crate::error::Result;
use crate::format::{Value, for_type};
use crate::geometry::{self, Bounds, Length, Scale, Window, X, Y, Z, distance, nominal_if_true};
use crate::vector::Style;

/// A box with this share of its area in one of another image shows the same object.
const SAME_OBJECT: f64 = 0.9;

/// A buffer has one width in pixels all over a file if the true one differs by less than this share.
const UNEVEN: f64 = 0.01;

fn style(view: View, layer: usize, window: &Window) -> Result<Style> {
    let options = &view.dataset.layers()[layer].options;
    let (elastic, scale) = view.deformation.map_or((None, 1.0), |it| (it.elastic, it.scale));
    let style =
        |buffer, metres| Style { all_touched: options.all_touched, buffer, metres, elastic };
    let metres = match options.buffer {
        None => return Ok(style([0.0; 2], None)),
        Some(Length::Pixels(pixels)) => return Ok(style([pixels * scale; 2], None)),
        Some(Length::Metres(metres)) => metres,
    };
    let grid = view.grid;
    let bounds = Bounds::of_window(view.extent);
    let scales = grid.scales(&Vec::from_iter(bounds.lattice(2)))?;
    let is_like = |scale: &Option<Scale>, [width, height]: [f64; 2]| {
        scale.is_some_and(|scale| {
            let [across, down] = scale.steps();
            let ratios = [across / width, down / height, scale.area() / (across * down)];
            ratios.iter().all(|ratio| (ratio - 1.0).abs() < UNEVEN)
        })
    };
    if let Some(middle) = scales[4].map(|scale| scale.steps())
        && scales.iter().all(|scale| is_like(scale, middle))
    {
        let nominal = grid.pixel_size(bounds.centre());
        let radius = |axis: usize| metres / nominal_if_true(middle[axis], nominal[axis]);
        return Ok(style([0, 1].map(radius), None));
    }
    let around = Bounds::of_window(window).mapped(&grid.affine);
    let [across, down] = geometry::reach(grid.crs.as_ref(), &around, metres)?;
    let across = grid.wrap().map_or(across, |wrap| across.min(wrap.period / 2.0));
    let corner = grid.affine.apply([0.0; 2]);
    let most = Bounds { min: corner, max: corner }.grown_by([across, down]).unmapped(&grid.affine);
    Ok(style(most.max, Some(metres)))
}

/// The place of a feature's file in its layer, and its own in that file.
type FeatureId = [usize; 2];

/// The number of each instance. One that has none is left out.
pub(crate) type Numbering = HashMap<FeatureId, usize>;

pub(crate) struct FeatureBox {
    pub feature: FeatureId,
    /// On the view's grid, and cut to the window.
    pub bounds: Bounds,
    pub whole: Bounds,
    pub class: i64,
}

fn id_of(view: View, layer: usize, file: &LabelFile, feature: usize) -> FeatureId {
    let first = view.dataset.layers()[layer].labels().map_or(0, |it| it.files.as_ptr().addr());
    [(std::ptr::from_ref(file).addr() - first) / size_of::<LabelFile>(), feature]
}

/// Fills `values` with a window of a mask or of instances, and `states` with what is labelled.
pub(crate) fn burn(
    (view, layer): (View, usize),
    window: &Window,
    numbering: Option<&Numbering>,
    values: &mut [u8],
    mut states: Option<&mut [u8]>,
) -> Result<()> {
    let open = &view.dataset.layers()[layer];
    let format = view.dataset.formats()?[layer];
    let grid = view.grid;
    let size = format.data_type.size();
    let unlabelled = format.fill().to_f64();
    // NaN stands for unlabelled ground. A feature reaches through every slice of a volume.
    let mut paint = |value: f64, row: i64, columns: std::ops::Range<i64>| {
        let (value, state) = if value.is_nan() { (unlabelled, INVALID) } else { (value, VALID) };
        let start = [window.start[Z], row, columns.start];
        for span in window.spans(&Window { start, end: [window.end[Z], row + 1, columns.end] }) {
            format.data_type.fill(&mut values[span.start * size..span.end * size], value);
            states.iter_mut().for_each(|states| states[span.clone()].fill(state));
        }
    };
    let background =
        if open.kind == Kind::Instances { 0.0 } else { open.options.background as f64 };
    let labelled = open.labels().and_then(|labels| labels.labelled.as_ref());
    let is_absent = open.may_be_absent() && !view.has_labels(layer);
    let is_known =
        labelled.is_none() && open.options.outside != Some(Outside::Unlabelled) && !is_absent;
    window
        .range(Y)
        .for_each(|row| paint(if is_known { background } else { f64::NAN }, row, window.range(X)));
    if is_absent {
        return Ok(());
    }
    let style = style(view, layer, window)?;
    if let Some(labelled) = labelled {
        let plain = Style { elastic: style.elastic, ..Style::default() };
        labelled
            .burn(grid, window, &plain, &mut |_, row, columns| paint(background, row, columns))?;
    }
    let mut count = 0.0;
    let files = view.label_files(layer, &reach(window, &style))?;
    let may_repeat =
        open.kind == Kind::Instances && files.iter().filter(|it| it.namesake.is_some()).count() > 1;
    let kept = may_repeat.then(|| boxes(view, layer, window)).transpose()?;
    for file in files {
        let own = kept.as_ref().map(|kept| {
            HashSet::<usize>::from_iter(
                kept.iter().filter(|it| std::ptr::eq(it.0, file)).map(|it| it.1),
            )
        });
        let mut last = None;
        file.features.burn(grid, window, &style, &mut |feature, row, columns| {
            if own.as_ref().is_some_and(|own| !own.contains(&feature)) {
                return;
            }
            let own = file.value(feature);
            count += f64::from(last.replace(feature) != Some(feature) && !own.is_nan());
            let value = match numbering {
                _ if open.kind != Kind::Instances || own.is_nan() => Some(own),
                Some(all) => all.get(&id_of(view, layer, file, feature)).map(|&it| it as f64),
                None => Some(count),
            };
            value.into_iter().for_each(|value| paint(value, row, columns.clone()));
        })?;
    }
    Ok(())
}

fn reach(window: &Window, style: &Style) -> Window {
    let [across, down] = style.buffer.map(|buffer| (buffer + style.displacement()).ceil() as i64);
    window.grown([0, down, across])
}

fn boxes<'a>(
    view: View<'a>,
    layer: usize,
    window: &Window,
) -> Result<Vec<(&'a LabelFile, usize, Bounds)>> {
    let style = style(view, layer, window)?;
    let mut all = Vec::new();
    for file in view.label_files(layer, &reach(window, &style))? {
        let found = file.features.boxes(view.grid, window, &style, |_| true)?;
        all.extend(found.into_iter().map(|(feature, bounds)| (file, feature, bounds)));
    }
    Ok(without_repeats(all))
}

/// Images that overlap each list what they share, whole or cut off. Of two such boxes, the larger
/// is kept.
fn without_repeats(all: Vec<(&LabelFile, usize, Bounds)>) -> Vec<(&LabelFile, usize, Bounds)> {
    if all.iter().all(|(file, ..)| file.namesake == all[0].0.namesake) {
        return all;
    }
    let area = |bounds: &Bounds| bounds.grown(0.5).size().iter().product::<f64>();
    let leaves =
        all.iter().enumerate().map(|(place, it)| GeomWithData::new(it.2.envelope().into(), place));
    let tree = RTree::<GeomWithData<Rectangle<_>, _>>::bulk_load(leaves.collect());
    let is_repeat = |place: usize| {
        let (file, feature, bounds) = &all[place];
        tree.locate_in_envelope_intersecting(bounds.envelope()).any(|found| {
            let (other, their_feature, theirs) = &all[found.data];
            file.namesake.zip(other.namesake).is_some_and(|(a, b)| a != b)
                && file.value(*feature) == other.value(*their_feature)
                && (area(theirs), found.data) > (area(bounds), place)
                && area(&bounds.intersection(theirs)) >= SAME_OBJECT * area(bounds)
        })
    };
    (0..all.len()).filter(|&place| !is_repeat(place)).map(|place| all[place]).collect()
}

/// The box of each feature in the window that has a class. With `wholes`, the rest of a feature is
/// looked for within so many windows.
pub(crate) fn feature_boxes(
    view: View,
    layer: usize,
    window: &Window,
    wholes: Option<i64>,
) -> Result<Vec<FeatureBox>> {
    let mut inside = boxes(view, layer, window)?;
    inside.retain(|(file, feature, _)| !file.value(*feature).is_nan());
    let is_cut = |it: &(_, _, Bounds)| !Bounds::of_window(window).grown(-1e-3).contains(&it.2);
    let mut uncut = HashMap::new();
    if let Some(count) = wholes.filter(|_| inside.iter().any(is_cut)) {
        let [_, height, width] = window.shape();
        let around = window.grown([0, count * height, count * width]);
        let style = style(view, layer, &around)?;
        for same in inside.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            let (file, cut) = (
                same[0].0,
                HashSet::<_>::from_iter(same.iter().filter(|it| is_cut(it)).map(|it| it.1)),
            );
            let found = file.features.boxes(view.grid, &around, &style, |it| cut.contains(&it))?;
            uncut
                .extend(found.into_iter().map(|(feature, all)| ((&raw const *file, feature), all)));
        }
    }
    let with_whole = |(file, feature, bounds): (&LabelFile, usize, Bounds)| {
        let whole = uncut.get(&(&raw const *file, feature)).copied().unwrap_or(bounds);
        let class = file.value(feature) as i64;
        FeatureBox { feature: id_of(view, layer, file, feature), bounds, whole, class }
    };
    Ok(inside.into_iter().map(with_whole).collect())
}

/// The value of the point or line nearest to the window's centre, else of the ground there; NaN if
/// that is unlabelled.
pub(crate) fn target_value(view: View, layer: usize, window: &Window) -> Result<f64> {
    let centre = Bounds::of_window(window).centre();
    let away = |bounds: &Bounds| {
        distance(centre, [0, 1].map(|axis| centre[axis].clamp(bounds.min[axis], bounds.max[axis])))
    };
    let thin = boxes(view, layer, window)?
        .into_iter()
        .filter(|(file, feature, _)| file.features.rings(*feature).is_empty());
    if let Some((file, feature, _)) = thin.min_by(|a, b| away(&a.2).total_cmp(&away(&b.2))) {
        return Ok(file.value(feature));
    }
    let pixel =
        Window::new([window.start[Z], centre[1].floor() as i64, centre[0].floor() as i64], [1; 3]);
    let data_type = view.dataset.formats()?[layer].data_type;
    let mut value = [0u64];
    let mut state = [VALID];
    let bytes = &mut bytemuck::cast_slice_mut(&mut value)[..data_type.size()];
    burn((view, layer), &pixel, None, bytes, Some(&mut state))?;
    Ok(if state[0] == VALID {
        for_type!(data_type, T => bytemuck::cast_slice::<_, T>(bytes)[0].to_f64())
    } else {
        f64::NAN
    })
}
