//! What a catalogue or a preset says of a file's bands, joined with what the file says itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Header, Meaning, Number, UNSCALED};
use crate::error::{Result, bail};

/// One band. A list of them has one for each band of a file, or one for all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StatedBand {
    pub name: String,
    /// Its common name in lower case, such as `red` or `nir`.
    pub colour: String,
    pub unit: String,
    /// The central one, in micrometres.
    pub wavelength: Option<f32>,
    pub nodata: Option<Number>,
    /// Scale and offset.
    pub scaling: Option<[f64; 2]>,
    /// Whether `scaling` is only assumed, so that floats are taken to have had it applied.
    pub scales_only_integers: bool,
    /// Why the offset may be another, if it may, and what settles it.
    pub doubt: Option<&'static str>,
}

impl Header {
    /// Its meaning, with stated names and units where it has none. Stated colours replace its own,
    /// which writers set unasked.
    pub(crate) fn named_by(&self, stated: &[StatedBand]) -> Arc<Meaning> {
        if stated.len() != self.bands {
            return self.meaning.clone();
        }
        let mut meaning = Meaning::clone(&self.meaning);
        let fill = |own: &mut Vec<String>, replaces: bool, text: fn(&StatedBand) -> &String| {
            let is_free = replaces || own.iter().all(String::is_empty);
            if is_free && stated.iter().any(|band| !text(band).is_empty()) {
                *own = stated.iter().map(text).cloned().collect();
            }
        };
        // Common names hold across sensors, where numbers do not.
        let colours = BTreeSet::from_iter(stated.iter().map(|band| band.colour.as_str()));
        if colours.len() == stated.len() && !colours.contains("") {
            fill(&mut meaning.band_names, false, |band| &band.colour);
        }
        fill(&mut meaning.band_names, false, |band| &band.name);
        fill(&mut meaning.band_colours, true, |band| &band.colour);
        fill(&mut meaning.units, false, |band| &band.unit);
        if stated.iter().any(|band| band.wavelength.is_some()) {
            meaning.wavelengths = stated.iter().map(|band| band.wavelength).collect();
        }
        Arc::new(meaning)
    }

    /// Adds what is stated and it does not say itself, so that nothing applies twice. An offset
    /// that is in doubt is refused, unless the user `has_offset`.
    pub(crate) fn add_stated(&mut self, stated: &[StatedBand], has_offset: bool) -> Result<()> {
        let Some(first) = stated.first() else { return Ok(()) };
        let values = |band: &StatedBand| format!("{:?}", (band.nodata, band.scaling));
        if stated.len() != self.bands && stated.iter().any(|band| values(band) != values(first)) {
            bail!(
                Data,
                "has {} bands, but its STAC item describes {}; correct the item",
                self.bands,
                stated.len()
            );
        }
        let each = Vec::from_iter((0..self.bands).map(|band| stated.get(band).unwrap_or(first)));
        let mut meaning = Arc::unwrap_or_clone(self.named_by(stated));
        let scaling = |(number, band): (usize, &&StatedBand)| {
            let own = meaning.scaling_of(number);
            if band.scales_only_integers && !self.data_type.is_integer() {
                return Ok(own);
            }
            let [scale, offset] = band.scaling.unwrap_or(UNSCALED);
            // A file cannot tell an offset of 0 from none.
            let lacks_offset =
                own[1] == 0.0 && offset != 0.0 && (own[0] / scale - 1.0).abs() < 1e-6;
            let (scaling, doubt) = match own == UNSCALED {
                true => ([scale, offset], band.doubt),
                false if band.doubt.is_some() => (own, None),
                false => (
                    own,
                    lacks_offset
                        .then_some("its tags have a scale but not the offset; correct them"),
                ),
            };
            match doubt.filter(|_| !has_offset) {
                Some(doubt) => bail!(
                    Data,
                    "its offset may be 0 or {offset}, as {doubt}, or set `offset` for all files"
                ),
                None => Ok(scaling),
            }
        };
        meaning.scaling = each.iter().enumerate().map(scaling).collect::<Result<_>>()?;
        if self.nodata.is_none() && self.band_nodata.is_empty() {
            self.set_band_nodata(each.iter().map(|band| band.nodata));
        } else if let Some(nodata) = first.nodata.filter(|&nodata| self.data_type.holds(nodata))
            && each.iter().all(|band| band.nodata == first.nodata)
            && self.nodata.is_some_and(|own| !own.is_same(nodata))
        {
            meaning.missing.push(nodata);
        }
        self.meaning = Arc::new(meaning);
        Ok(())
    }
}
