//! The file of objects: its CRS, its fields and the outline of each.

use std::collections::BTreeMap;
use std::path::Path;

use super::ObjectOptions;
use super::detection::Detection;
use crate::dataset::{Dataset, Kind, Placement};
use crate::error::{Result, bail, listing};
use crate::geometry::{Affine, Bounds, CURVE_TOLERANCE, Crs, Grid, Projection, Ring, overlay};
use crate::write::features::{FeatureWriter, Field, FieldKind, FieldValue};

pub(super) struct ObjectLayer {
    writer: FeatureWriter,
    plane: Grid,
    names: BTreeMap<i64, String>,
    needs_names: bool,
    /// Whether it has the fields `name`, `date` and `source`.
    has: [bool; 3],
    count: i64,
}

impl ObjectLayer {
    pub(super) fn create(dataset: &Dataset, path: &Path, options: &ObjectOptions) -> Result<Self> {
        let crs = choose_crs(dataset, options.crs.as_deref())?;
        let names = options.class_names.clone().unwrap_or_else(|| names_in(dataset));
        let has_dates = dataset.scenes().iter().any(|scene| scene.time.is_some());
        let has_sources = dataset.placements().iter().any(|it| dataset.showing(it).stands_alone());
        let has = [!names.is_empty(), has_dates, has_sources];
        let texts = ["name", "date", "source"].into_iter().zip(has).filter(|(_, has)| *has);
        let mut fields = vec![
            Field::new("object_id", FieldKind::Integer),
            Field::new("class", FieldKind::Integer),
            Field::new("score", FieldKind::Real),
        ];
        fields.extend(texts.map(|(name, _)| Field::new(name, FieldKind::Text)));
        dataset.keep_inputs_from([path])?;
        Ok(Self {
            writer: FeatureWriter::create(path, crs.as_ref(), &fields, options.force)?,
            plane: Grid::of_crs(crs),
            needs_names: options.class_names.is_some() && !names.is_empty(),
            names,
            has,
            count: 0,
        })
    }

    /// A list of names that is one short shifts them all, and shows only in this way.
    pub(super) fn check_class(&self, class: i64) -> Result<()> {
        if self.needs_names && !self.names.contains_key(&class) {
            let known = listing(&Vec::from_iter(self.names.keys()), 10);
            bail!(Config, "label {class} has no name; add it to `class_names`, which has {known}");
        }
        Ok(())
    }

    /// Writes a feature for each separate piece of an object.
    pub(super) fn add(
        &mut self,
        dataset: &Dataset,
        placement: &Placement,
        object: &Detection,
    ) -> Result<()> {
        let scene = &dataset.scenes()[object.scene];
        let unshifted = Affine::translation(scene.shift.map(|by| -by)).after(&scene.grid.affine);
        let grid = Grid::new(unshifted, scene.grid.crs.clone());
        let projection = Projection::new(&grid, &self.plane);
        let tolerance = match projection.is_affine() {
            true => 0.0,
            false => CURVE_TOLERANCE * scene.pixel_size() / self.plane.unit(),
        };
        let source = dataset.asset(placement).address().to_string();
        let date = scene.time.map(|time| time.to_string());
        let texts = [self.names.get(&object.class), date.as_ref(), Some(&source)];
        let texts = texts.into_iter().zip(self.has).filter(|(_, has)| *has);
        self.count += 1;
        let mut values = vec![
            FieldValue::Integer(self.count),
            FieldValue::Integer(object.class),
            FieldValue::Real(object.score),
        ];
        values.extend(
            texts.map(|(text, _)| text.map_or(FieldValue::Null, |it| FieldValue::Text(it))),
        );
        for polygon in outline(object) {
            let rings = polygon.iter().map(|ring| projection.ring(ring, tolerance));
            let rings = rings.collect::<Result<Vec<_>>>()?;
            if rings.iter().any(|ring| ring.len() < 3) {
                bail!(
                    Data,
                    "{source}: an object has no place in the layer's CRS; set another `crs`"
                );
            }
            self.writer.add(rings, &values)?;
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<()> {
        self.writer.finish().map(drop)
    }
}

fn outline(object: &Detection) -> Vec<Vec<Ring>> {
    let rectangle = |bounds: Bounds| vec![bounds.corners().to_vec()];
    match &object.mask {
        None => vec![rectangle(object.bounds)],
        Some(mask) => {
            overlay::polygons(mask.windows().map(|it| rectangle(Bounds::of_window(&it))).collect())
        }
    }
}

fn choose_crs(dataset: &Dataset, given: Option<&str>) -> Result<Option<Crs>> {
    let included = dataset.placements().iter().filter(|it| dataset.includes(it));
    let mut all = included.map(|placement| &dataset.grid(placement).crs);
    match (all.next().cloned().flatten(), given) {
        (None, Some(_)) => {
            bail!(Config, "`crs` is set, but the data has none; give it with assume_crs")
        }
        (None, None) => Ok(None),
        (Some(_), Some(given)) => given.parse().map(Some),
        (first, None) if all.all(|crs| *crs == first) => Ok(first),
        _ => Crs::lon_lat().map(Some),
    }
}

/// The names of the classes of boxes and instances, where each number has just one.
fn names_in(dataset: &Dataset) -> BTreeMap<i64, String> {
    let layers =
        dataset.layers().iter().filter(|it| matches!(it.kind, Kind::Boxes | Kind::Instances));
    let mut names = BTreeMap::new();
    for (name, class) in layers.filter_map(|layer| layer.labels()).flat_map(|it| &it.classes) {
        let known = names.entry(*class).or_insert(Some(name));
        *known = known.filter(|known| *known == name && *name != class.to_string());
    }
    names.into_iter().filter_map(|(class, name)| Some((class, name?.clone()))).collect()
}
