//! Brings all the ways in which a raster marks missing pixels down to one nodata value, which is
//! all that most files can state.

use super::{DataType, Meaning, Number, Value, for_type};

/// What makes a stored number of one band missing.
#[derive(Clone, PartialEq)]
pub(crate) struct Marks {
    values: Vec<Number>,
    valid_range: [Option<f64>; 2],
}

impl Marks {
    pub(crate) fn new(nodata: Option<Number>, meaning: &Meaning) -> Self {
        let values = nodata.iter().chain(&meaning.missing).filter(|it| !it.to_f64().is_nan());
        let valid_range = meaning.valid_range.map(|end| end.map(Number::to_f64));
        Self { values: values.copied().collect(), valid_range }
    }

    /// Whether `nodata` says it all.
    pub(crate) fn are_only(&self, nodata: Option<Number>) -> bool {
        self.valid_range == [None; 2] && self.values.iter().all(|&value| Some(value) == nodata)
    }

    /// A value that is missing, to serve as nodata.
    pub(crate) fn example(&self, data_type: DataType) -> Option<Number> {
        let [least, most] = self.valid_range;
        let beyond = [least.map(|least| least - 1.0), most.map(|most| most + 1.0)];
        let beyond = match data_type.is_integer() {
            true => beyond.into_iter().flatten().find(|&value| data_type.holds(value)),
            false => least.or(most).map(|_| f64::NAN),
        };
        self.values.first().copied().or(beyond.map(Number::from))
    }

    /// Puts `nodata` in place of each missing number. Returns whether a valid one was `nodata` too.
    pub(crate) fn replace(&self, data_type: DataType, values: &mut [u8], nodata: Number) -> bool {
        let [least, most] = self.valid_range;
        let valid = least.unwrap_or(f64::NEG_INFINITY)..=most.unwrap_or(f64::INFINITY);
        let mut collides = false;
        for_type!(data_type, T => {
            let nodata = nodata.to::<T>();
            let missing = Vec::from_iter(self.values.iter().map(|value| value.to::<T>()));
            for value in bytemuck::cast_slice_mut::<_, T>(values) {
                if missing.contains(value) || !valid.contains(&value.to_f64()) {
                    *value = nodata;
                } else {
                    collides |= *value == nodata;
                }
            }
        });
        collides
    }
}
