//! The types that pixels come in.

use num_complex::Complex;

use super::Number;
use crate::parse::setting::keywords;

/// The relative error of the largest floats when they are written like `-3.4e38`.
const ROUNDING: f64 = 1e-3;

keywords! {
    /// The type of a layer's values, named as in NumPy.
    DataType {
        /// `u8`
        U8 = "uint8",
        /// `i8`
        I8 = "int8",
        /// `u16`
        U16 = "uint16",
        /// `i16`
        I16 = "int16",
        /// `u32`
        U32 = "uint32",
        /// `i32`
        I32 = "int32",
        /// `u64`
        U64 = "uint64",
        /// `i64`
        I64 = "int64",
        /// `f32`
        F32 = "float32",
        /// `f64`
        F64 = "float64",
        /// `Complex<f32>`
        C64 = "complex64",
        /// `Complex<f64>`
        C128 = "complex128",
    }
}

/// `for_type!(data_type, T => expression)` runs the expression with `T` as the Rust type.
macro_rules! for_type {
    ($data_type:expr, $T:ident => $body:expr) => {
        $crate::format::for_type!(@ $data_type, $T, $body;
            U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64,
            C64 num_complex::Complex<f32>, C128 num_complex::Complex<f64>)
    };
    (@ $data_type:expr, $T:ident, $body:expr; $($variant:ident $type:ty),+) => {
        match $data_type {$(
            $crate::format::DataType::$variant => {
                type $T = $type;
                $body
            }
        )+}
    };
}

pub(crate) use for_type;

impl Number {
    /// The nearest value of a data type.
    pub(crate) fn to<T: Value>(self) -> T {
        match self {
            Self::Float(value) => T::from_f64(value),
            Self::Signed(value) => T::from_whole(value.into()),
            Self::Unsigned(value) => T::from_whole(value.into()),
        }
    }
}

impl DataType {
    /// The bytes in one value.
    pub fn size(self) -> usize {
        for_type!(self, T => size_of::<T>())
    }

    /// The whole number of a type that is least likely to be data: its least, or else its greatest.
    pub(crate) fn extreme(self) -> Number {
        let bits = 8 * self.size().min(8);
        Number::from(if self.holds(-1.0) { -1i128 << (bits - 1) } else { (1i128 << bits) - 1 })
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_complex() && !matches!(self, Self::F32 | Self::F64)
    }

    /// Whether `value` is one of this type's, to a float's precision.
    pub(crate) fn holds(self, value: impl Into<Number>) -> bool {
        match value.into() {
            _ if !self.is_integer() => true,
            Number::Float(value) => for_type!(self, T => T::from_f64(value).to_f64() == value),
            Number::Signed(value) => self == Self::I64 || (self == Self::U64 && value > 0),
            Number::Unsigned(_) => self == Self::U64,
        }
    }

    /// The value of this type that `number` stands for as nodata, if there is one.
    pub(crate) fn nodata(self, number: Number) -> Option<Number> {
        match (self, number.to_f64()) {
            (Self::F32 | Self::C64, value) if value.is_finite() => {
                // With a few digits only, the largest float may be rounded past itself.
                let largest = f64::from(f32::MAX);
                (value.abs() < largest * (1.0 + ROUNDING))
                    .then(|| f64::from(value.clamp(-largest, largest) as f32).into())
            }
            (Self::F64 | Self::C128, value) => Some(value.into()),
            _ => self.holds(number).then_some(number),
        }
    }

    /// Another value that pixels may have where text gave `nodata`: the extreme float of which it
    /// has the first digits, or the single float that became a double.
    pub(crate) fn unrounded(self, nodata: Number) -> Option<Number> {
        let value = nodata.to_f64();
        let extremes = [f64::from(f32::MAX), f64::MAX].map(|largest| largest.copysign(value));
        let extreme = extremes.into_iter().find(|it| (value / it - 1.0).abs() < ROUNDING);
        let single = Some(f64::from(value as f32)).filter(|single| single.is_normal());
        let other = extreme.or(single).filter(|&other| other != value);
        other.filter(|_| matches!(self, Self::F32 | Self::F64)).map(Number::from)
    }

    /// Fills `bytes`, which must be aligned for this type, with `value`.
    pub(crate) fn fill(self, bytes: &mut [u8], value: impl Into<Number>) {
        for_type!(self, T => bytemuck::cast_slice_mut(bytes).fill(value.into().to::<T>()));
    }

    /// The narrowest type that holds the values of both, or else `f64`.
    pub(crate) fn joined(self, other: Self) -> Self {
        use DataType::*;
        let range = |data_type| match data_type {
            F32 | C64 => (-(1i128 << 24), 1i128 << 24),
            F64 | C128 => (-(1 << 53), 1 << 53),
            U8 | U16 | U32 | U64 => (0, (1 << (8 * data_type.size())) - 1),
            _ => (-(1 << (8 * data_type.size() - 1)), (1 << (8 * data_type.size() - 1)) - 1),
        };
        let covers = |wide: Self, narrow: Self| {
            (narrow.is_integer() || !wide.is_integer())
                && (wide.is_complex() || !narrow.is_complex())
                && range(wide).0 <= range(narrow).0
                && range(wide).1 >= range(narrow).1
        };
        let fallback = if self.is_complex() || other.is_complex() { C128 } else { F64 };
        let all = [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, C64, C128];
        all.into_iter().find(|&wide| covers(wide, self) && covers(wide, other)).unwrap_or(fallback)
    }
}

/// A Rust type that pixels come in.
pub trait Element: Value {
    /// Its name at run time.
    const TYPE: DataType;
}

pub(crate) use sealed::Value;

mod sealed {
    /// Keeps [`Element`](super::Element) closed, and its arithmetic out of the public API.
    pub trait Value: bytemuck::Pod + PartialEq + Default + Send + Sync + std::fmt::Debug {
        /// The nearest value: integers round half up and saturate, and NaN becomes 0.
        fn from_f64(value: f64) -> Self;
        /// The same for a whole number, which 64-bit integers keep exactly.
        fn from_whole(whole: i128) -> Self;
        /// The value, or its real part.
        fn to_f64(self) -> f64;
        fn to_f32(self) -> f32;
        fn to_i64(self) -> i64;
        fn is_nan(self) -> bool;
    }
}

macro_rules! elements {
    ($($type:ty, $variant:ident, |$number:ident| $from:expr, |$value:ident| $real:expr, $nan:expr;)+) => {$(
        impl Element for $type {
            const TYPE: DataType = DataType::$variant;
        }

        impl Value for $type {
            #[inline]
            fn from_f64($number: f64) -> Self {
                $from
            }

            fn from_whole(whole: i128) -> Self {
                let nearest = Self::from_f64(whole as f64);
                match Self::TYPE {
                    DataType::I64 => i64::try_from(whole).map_or(nearest, bytemuck::cast),
                    DataType::U64 => u64::try_from(whole).map_or(nearest, bytemuck::cast),
                    _ => nearest,
                }
            }

            #[inline]
            fn to_f64(self) -> f64 {
                let $value = self;
                $real as f64
            }

            #[inline]
            fn to_f32(self) -> f32 {
                let $value = self;
                $real as f32
            }

            #[inline]
            fn to_i64(self) -> i64 {
                let $value = self;
                $real as i64
            }

            #[inline]
            #[allow(unused_variables)]
            fn is_nan(self) -> bool {
                let $value = self;
                $nan
            }
        }
    )+};
}

/// Rounds half up, within limits, by arithmetic that compilers vectorise. Saturating casts are not.
#[inline(always)]
fn rounded(number: f64, least: f64, most: f64) -> i32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    let raised = if number.is_nan() { 0.0 } else { number + 0.5 };
    let raised = if raised < least { least } else { raised };
    let raised = if raised > most { most } else { raised };
    let nearest = raised + SHIFT;
    let floor = if nearest - SHIFT > raised { nearest - 1.0 } else { nearest };
    floor.to_bits() as i32
}

elements! {
    u8, U8, |number| rounded(number, u8::MIN.into(), u8::MAX.into()) as _, |value| value, false;
    i8, I8, |number| rounded(number, i8::MIN.into(), i8::MAX.into()) as _, |value| value, false;
    u16, U16, |number| rounded(number, u16::MIN.into(), u16::MAX.into()) as _, |value| value, false;
    i16, I16, |number| rounded(number, i16::MIN.into(), i16::MAX.into()) as _, |value| value, false;
    u32, U32, |number| (number + 0.5) as _, |value| value, false;
    i32, I32, |number| (number + 0.5).floor() as _, |value| value, false;
    u64, U64, |number| (number + 0.5) as _, |value| value, false;
    i64, I64, |number| (number + 0.5).floor() as _, |value| value, false;
    f32, F32, |number| number as _, |value| value, value.is_nan();
    f64, F64, |number| number, |value| value, value.is_nan();
    Complex<f32>, C64, |number| Self::new(number as _, 0.0), |value| value.re, value.is_nan();
    Complex<f64>, C128, |number| Self::new(number, 0.0), |value| value.re, value.is_nan();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_integers_round_half_up_and_saturate() {
        let quarters = (-300_000..300_000).map(|quarters| f64::from(quarters) / 4.0);
        for number in quarters.chain([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300]) {
            let floor = (number + 0.5).floor();
            assert_eq!((u8::from_f64(number), i8::from_f64(number)), (floor as u8, floor as i8));
            assert_eq!(u16::from_f64(number), floor as u16);
            assert_eq!(i16::from_f64(number), floor as i16);
        }
    }
}
