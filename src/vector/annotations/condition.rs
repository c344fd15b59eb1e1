//! An SQL condition on objects, which GDAL judges as it does for any other format.

use std::collections::HashMap;

use gdal::DriverManager;
use gdal::vector::{Feature, LayerAccess, LayerOptions, OGRFieldType};

use crate::error::{Result, error};
use crate::runtime::with_gdal;

/// An object's name, id, and whether it is a crowd or difficult.
type Object = (Option<String>, Option<i64>, bool);

#[derive(Default)]
pub(in crate::vector) struct Condition<'a> {
    filter: Option<&'a str>,
    /// Objects are of few sorts, so each is judged once.
    known: HashMap<Object, bool>,
}

impl<'a> Condition<'a> {
    pub(in crate::vector) fn new(filter: Option<&'a str>) -> Self {
        Self { filter, known: HashMap::new() }
    }

    /// `flag` is the format's own field, with its value.
    pub(super) fn keeps(
        &mut self,
        name: Option<&str>,
        id: Option<i64>,
        flag: (&str, bool),
    ) -> Result<bool> {
        let Some(filter) = self.filter else { return Ok(true) };
        let object = (name.map(String::from), id, flag.1);
        if let Some(&known) = self.known.get(&object) {
            return Ok(known);
        }
        let keeps = with_gdal(|| judge(filter, &object, flag.0)).map_err(|_| {
            let flag = flag.0;
            error!(
                Config,
                "cannot be filtered by `{filter}`; write an SQL condition on name, id, {flag}"
            )
        })?;
        self.known.insert(object, keeps);
        Ok(keeps)
    }
}

fn judge(filter: &str, (name, id, is_set): &Object, flag: &str) -> gdal::errors::Result<bool> {
    let mut dataset = DriverManager::get_driver_by_name("Memory")?.create_vector_only("")?;
    let mut layer = dataset.create_layer(LayerOptions::default())?;
    layer.create_defn_fields(&[
        ("name", OGRFieldType::OFTString),
        ("id", OGRFieldType::OFTInteger64),
        (flag, OGRFieldType::OFTInteger),
    ])?;
    let mut feature = Feature::new(layer.defn())?;
    name.iter().try_for_each(|name| feature.set_field_string(0, name))?;
    id.iter().try_for_each(|id| feature.set_field_integer64(1, *id))?;
    feature.set_field_integer(2, i32::from(*is_set))?;
    feature.create(&layer)?;
    drop(feature);
    layer.set_attribute_filter(filter)?;
    Ok(layer.features().next().is_some())
}
