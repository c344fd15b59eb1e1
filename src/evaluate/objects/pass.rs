//! One pass over the scenes of a part, which matches their objects and keeps those of the part.

use std::collections::HashMap;

use indexmap::IndexMap;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::classes::Classes;
use super::ground::{Ground, centre, pixels, tiles};
use super::matching::{self, COCO_IOUS, Overlap, Thresholds};
use super::predictions::{Predicted, Predictions};
use super::scores::{Counted, Tally};
use super::shape::{Object, Shape};
use crate::dataset::{Dataset, Kind, Outside, Placement};
use crate::error::{Result, bail};
use crate::evaluate::units::Units;
use crate::evaluate::{Compare, Evaluate};
use crate::geometry::{Bounds, Index, Point, Window};
use crate::read::{Reader, VALID, feature_boxes, with_readers};
use crate::runtime::check_cancel;
use crate::storage::Address;
use crate::vector::Style;

/// Objects are followed this many pixels beyond a scene at most, to find their centres.
const REACH: i64 = 1024;
/// An object has no image if a square of this side at its centre has none.
const PROBE: i64 = 32;

pub(in crate::evaluate) struct ObjectPass<'a> {
    dataset: &'a Dataset,
    settings: &'a Evaluate,
    classes: Classes<'a>,
    predictions: Predictions,
    pub units: Units,
    pub compare: Compare,
    thresholds: Thresholds,
    /// The images that may have invalid pixels.
    images: Vec<usize>,
}

/// The objects in and around the placements of a scene that show the same ones.
struct Objects<'a> {
    placements: &'a [&'a Placement],
    /// Those without a class mark ground that is unlabelled.
    labels: Vec<(Object<'a>, Option<i64>)>,
    /// From the highest score down, each with whether it has a date.
    predictions: Vec<(Object<'a>, Predicted, bool)>,
}

/// How the objects of a scene overlap, and where they lie.
struct Compared<'a> {
    overlaps: Vec<Overlap>,
    /// For each label that is the part's, its cell and its placement.
    owners: Vec<Option<(Index, &'a Placement)>>,
    /// For each prediction, whether it lies on a feature without a class.
    is_unlabelled: Vec<bool>,
}

impl<'a> ObjectPass<'a> {
    pub(in crate::evaluate) fn new(
        dataset: &'a Dataset,
        settings: &'a Evaluate,
        files: &[Address],
    ) -> Result<Self> {
        if dataset.is_volume() {
            bail!(Config, "the prediction is vectors, which have no z axis; score a volume's map");
        }
        let classes = Classes::new(dataset, settings)?;
        let layer = classes.layer;
        let is_partial = layer.options.outside == Some(Outside::Unlabelled);
        if is_partial && layer.kind != Kind::Boxes && layer.options.labelled.is_none() {
            bail!(
                Config,
                "layer `{}` says nothing of the ground between its features, so no prediction can \
                 be called wrong; give the areas that were mapped in full in `labelled`",
                layer.name
            );
        }
        let predictions = Predictions::read(dataset, &classes, files)?;
        let are_boxes = layer.kind == Kind::Boxes || predictions.are_rectangles;
        let formats = dataset.formats()?;
        let is_image = |&layer: &usize| dataset.layers()[layer].kind == Kind::Image;
        Ok(Self {
            dataset,
            settings,
            classes,
            predictions,
            units: Units::new(dataset, settings.cell_size)?,
            compare: settings.compare.unwrap_or(if are_boxes {
                Compare::Boxes
            } else {
                Compare::Outlines
            }),
            thresholds: matching::thresholds(settings.least_iou()),
            images: (0..formats.len())
                .filter(is_image)
                .filter(|&it| formats[it].may_be_invalid)
                .collect(),
        })
    }

    pub(in crate::evaluate) fn name_of(&self, class: i64) -> Option<String> {
        self.settings.name_of(self.classes.layer, class)
    }

    /// The objects of the part, and what the user should know of them.
    pub(in crate::evaluate) fn run(&self) -> Result<(Tally, Vec<String>)> {
        let dataset = self.dataset;
        let mut groups = IndexMap::<_, Vec<&Placement>>::new();
        for placement in dataset.placements().iter().filter(|it| dataset.includes(it)) {
            groups
                .entry((placement.scene, dataset.showing(placement)))
                .or_default()
                .push(placement);
        }
        let shape = |layer| if self.images.contains(&layer) { [1, PROBE, PROBE] } else { [0; 3] };
        let shapes = Vec::from_iter((0..dataset.layers().len()).map(shape));
        let tallies =
            with_readers(dataset, "scoring", groups.len(), (&shapes, 0), |reader, at| {
                self.tally(reader, &groups[at])
            })?;
        let title = &self.predictions.title;
        let mut all = Tally::new(self.settings.min_score);
        let mut dates = HashMap::new();
        for ((tally, undated), placements) in tallies.into_iter().zip(groups.values()) {
            let date = dataset.scene(placements[0]).time;
            if undated.into_iter().any(|number| *dates.entry(number).or_insert(date) != date) {
                bail!(
                    Data,
                    "{title}: has objects without a date, but {} shows their ground on several; \
                     give each its date in the field `date`",
                    dataset.title()
                );
            }
            all.extend(tally);
        }
        if all.has_no_labels() {
            bail!(
                Data,
                "{} has no object of layer `{}` with an area and an image; check the labels, and \
                 give points a `buffer`",
                dataset.title(),
                self.classes.layer.name
            );
        }
        let mut warnings = Vec::new();
        if self.predictions.lack_scores {
            warnings.push(format!(
                "{title}: has no field `score`, so average precision takes the objects in the \
                 order of the file"
            ));
        }
        if all.has_no_predictions() && self.predictions.count > 0 {
            warnings.push(format!(
                "{title}: none of its objects lies on {}; check that it is the prediction for this \
                 data, and its fields `date` and `source`",
                dataset.title()
            ));
        }
        Ok((all, warnings))
    }

    /// The part's objects on some placements, and the numbers of those predictions that lack a date.
    fn tally(&self, reader: &mut Reader, placements: &[&Placement]) -> Result<(Tally, Vec<usize>)> {
        let (dataset, layer) = (self.dataset, self.classes.number);
        let view = dataset.view(placements[0]);
        let mut tally = Tally::new(None);
        if !view.has_labels(layer) {
            return Ok((tally, Vec::new()));
        }
        let hull = placements.iter().fold(placements[0].ground, |all, it| all.hull(&it.ground));
        let [_, height, width] = hull.shape().map(|side| side.min(REACH));
        let window = hull.grown([0, height, width]);

        let mut labels = Vec::new();
        let files = self.classes.layer.labels().map_or(&[][..], |labels| &labels.files);
        for found in feature_boxes(view, layer, &window, None)? {
            let [file, feature] = found.feature;
            let object = Object { features: &files[file].features, feature, bounds: found.bounds };
            labels.push((object, self.classes.of_label(found.class as f64)));
        }
        for file in view.label_files(layer, &window)? {
            let has_no_class = |feature: usize| file.value(feature).is_nan();
            let found = file.features.boxes(view.grid, &window, &Style::default(), has_no_class)?;
            let object = |(feature, bounds)| Object { features: &file.features, feature, bounds };
            labels.extend(found.into_iter().map(|found| (object(found), None)));
        }
        let sets = self.predictions.on(dataset, placements);
        let mut predictions = Vec::new();
        for (set, features) in &sets {
            for (feature, bounds) in
                features.boxes(view.grid, &window, &Style::default(), |_| true)?
            {
                let object = Object { features, feature, bounds };
                predictions.push((object, set.objects[feature], !set.date.is_empty()));
            }
        }
        predictions
            .sort_by(|a, b| b.1.score.total_cmp(&a.1.score).then(a.1.number.cmp(&b.1.number)));
        let objects = Objects { placements, labels, predictions };

        let Compared { overlaps, mut owners, is_unlabelled } = self.compared(&objects)?;
        let counts = [objects.predictions.len(), objects.labels.len()];
        let matches = self.thresholds.map(|least| matching::matches(&overlaps, counts, least));
        let mut is_found = vec![false; objects.labels.len()];
        matches.iter().flatten().flatten().for_each(|&label| is_found[label] = true);
        for (at, (object, class)) in objects.labels.iter().enumerate() {
            let Some((class, (cell, placement))) = class.zip(owners[at]) else { continue };
            match is_found[at] || self.has_image(reader, placement, &object.bounds)? {
                true => tally.add_label(class, cell, object.bounds.area() > 0.0),
                false => owners[at] = None,
            }
        }

        let mut undated = Vec::new();
        for (window, numbers) in tiles(objects.predictions.iter().map(|it| it.0.bounds)) {
            check_cancel()?;
            let ground = Ground::new(dataset, &self.units, placements, &window)?;
            for at in numbers {
                let (object, predicted, has_date) = &objects.predictions[at];
                let mut cell = ground.owner(&object.bounds).map(|(cell, _)| cell);
                if is_unlabelled[at]
                    || (cell.is_some() && !self.is_labelled(placements[0], object)?)
                {
                    cell = None;
                }
                // A hit counts where its label does, and a miss where it lies itself.
                let outcomes: [_; COCO_IOUS + 1] = matches.each_ref().map(|all| match all[at] {
                    Some(label) => owners[label].map(|(cell, _)| (true, cell)),
                    None => cell.map(|cell| (false, cell)),
                });
                if let Some(counted) = Counted::new(predicted, outcomes) {
                    undated.extend((!has_date).then_some(predicted.number));
                    tally.add_prediction(predicted.class, counted);
                }
            }
        }
        Ok((tally, undated))
    }

    fn compared<'s>(&'s self, objects: &Objects<'s>) -> Result<Compared<'s>> {
        let Objects { placements, labels, predictions } = objects;
        let leaves = predictions.iter().enumerate();
        let leaves = leaves.map(|(at, it)| GeomWithData::new(it.0.bounds.envelope().into(), at));
        let tree = RTree::<GeomWithData<Rectangle<Point>, _>>::bulk_load(leaves.collect());
        let grid = (self.compare == Compare::Outlines).then(|| self.dataset.grid(placements[0]));
        let least = self.thresholds.into_iter().fold(1.0, f64::min);
        let mut compared = Compared {
            overlaps: Vec::new(),
            owners: vec![None; labels.len()],
            is_unlabelled: vec![false; predictions.len()],
        };
        for (window, numbers) in tiles(labels.iter().map(|it| it.0.bounds)) {
            check_cancel()?;
            let near = |label: usize| {
                let (object, class) = &labels[label];
                let found = tree.locate_in_envelope_intersecting(object.bounds.envelope());
                let is_alike = |&at: &usize| class.is_none_or(|own| own == predictions[at].1.class);
                found.map(|it| it.data).filter(is_alike).collect::<Vec<_>>()
            };
            let near = Vec::from_iter(numbers.iter().map(|&label| near(label)));
            let mut others = near.concat();
            others.sort_unstable();
            others.dedup();
            let around =
                others.iter().fold(window, |all, &at| all.hull(&pixels(&predictions[at].0.bounds)));
            let ground = Ground::new(self.dataset, &self.units, placements, &around)?;
            let own = Shape::of_all(&Vec::from_iter(numbers.iter().map(|&at| labels[at].0)), grid)?;
            let theirs =
                Shape::of_all(&Vec::from_iter(others.iter().map(|&at| predictions[at].0)), grid)?;
            for ((&label, shape), near) in numbers.iter().zip(&own).zip(near) {
                compared.owners[label] = ground.owner(&labels[label].0.bounds);
                let cut = shape.cut(&ground);
                for prediction in near {
                    let other = &theirs[others.partition_point(|&at| at < prediction)];
                    if labels[label].1.is_none() {
                        let [both, area, _] = other.areas(shape);
                        compared.is_unlabelled[prediction] |= both >= area / 2.0;
                        continue;
                    }
                    // A model that was shown only the part could find no more than lies in it.
                    let bounds = &predictions[prediction].0.bounds;
                    let cut =
                        cut.as_ref().filter(|_| ground.cut(bounds).grown(1.0).contains(bounds));
                    let iou = shape.iou(other).max(cut.map_or(0.0, |cut| cut.iou(other)));
                    compared.overlaps.extend((iou >= least).then_some(Overlap {
                        prediction,
                        label,
                        iou,
                    }));
                }
            }
        }
        matching::sort(&mut compared.overlaps);
        Ok(compared)
    }

    /// Whether an object's centre lies in the areas that were mapped in full.
    fn is_labelled(&self, placement: &Placement, object: &Object) -> Result<bool> {
        let areas = self.classes.layer.labels().and_then(|labels| labels.labelled.as_ref());
        areas.map_or(Ok(true), |it| it.meets(self.dataset.grid(placement), &centre(&object.bounds)))
    }

    fn has_image(
        &self,
        reader: &mut Reader,
        placement: &Placement,
        bounds: &Bounds,
    ) -> Result<bool> {
        let corner = centre(bounds).shifted([0, -PROBE / 2, -PROBE / 2]).start;
        let window = Window::new(corner, [1, PROBE, PROBE]).intersection(&pixels(bounds));
        for &image in &self.images {
            if !reader.window(self.dataset.view(placement), image, &window)?.1.contains(&VALID) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
