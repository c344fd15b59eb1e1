//! The HDF5 types that hold numbers. All of it is called inside `library::call`.
#![allow(unsafe_code)]

use hdf5_metno::datatype::ByteOrder;
use hdf5_metno::{Datatype, Result, from_id, h5check};
use hdf5_metno_sys::h5t::*;

use crate::format::DataType::{self, *};
use crate::format::values::{Narrow, NumberFormat};

pub(super) struct NumberType {
    pub data_type: DataType,
    /// How `memory` holds its values.
    pub numbers: NumberFormat,
    /// The type in which to ask the library for values.
    pub memory: Datatype,
    /// Whether that is the file's own, so that its bytes need no conversion.
    pub is_plain: bool,
}

impl NumberType {
    /// `None` unless it holds numbers that a data type can.
    pub(super) fn of(stored: &Datatype) -> Result<Option<Self>> {
        let id = stored.id();
        let size = stored.size();
        let plain = |data_type, numbers| {
            Some(Self { data_type, numbers, memory: stored.clone(), is_plain: true })
        };
        let numbers = |narrow| NumberFormat {
            big_endian: stored.byte_order() == ByteOrder::BigEndian,
            narrow,
        };
        // SAFETY: these only inspect the type, and each new identifier gets one owner.
        unsafe {
            Ok(match H5Tget_class(id) {
                H5T_class_t::H5T_INTEGER => {
                    let is_signed = H5Tget_sign(id) == H5T_sign_t::H5T_SGN_2;
                    let types = if is_signed { [I8, I16, I32, I64] } else { [U8, U16, U32, U64] };
                    match types.into_iter().find(|candidate| candidate.size() == size) {
                        Some(data_type) if H5Tget_precision(id) == 8 * size => {
                            plain(data_type, numbers(None))
                        }
                        _ => Self::converted(
                            from_id(h5check(H5Tget_native_type(
                                id,
                                H5T_direction_t::H5T_DIR_ASCEND,
                            ))?)?,
                            stored,
                        )?,
                    }
                }
                H5T_class_t::H5T_FLOAT => {
                    let mut fields = [0; 5];
                    let [sign, exponent_at, exponent, mantissa_at, mantissa] =
                        fields.each_mut().map(std::ptr::from_mut);
                    h5check(H5Tget_fields(id, sign, exponent_at, exponent, mantissa_at, mantissa))?;
                    match (size, fields, H5Tget_ebias(id)) {
                        (2, [15, 10, 5, 0, 10], 15) => plain(F32, numbers(Some(Narrow::Half))),
                        (4, [31, 23, 8, 0, 23], 127) => plain(F32, numbers(None)),
                        (8, [63, 52, 11, 0, 52], 1023) => plain(F64, numbers(None)),
                        (..=4, ..) => Self::converted(Datatype::from_type::<f32>()?, stored)?,
                        _ => None,
                    }
                }
                // h5py stores booleans as these.
                H5T_class_t::H5T_ENUM => {
                    let base = Self::of(&from_id(h5check(H5Tget_super(id))?)?)?
                        .filter(|base| base.is_plain);
                    let is_bool = size == 1 && H5Tget_member_index(id, c"TRUE".as_ptr()) >= 0;
                    base.and_then(|base| {
                        plain(if is_bool { U8 } else { base.data_type }, base.numbers)
                    })
                }
                H5T_class_t::H5T_COMPOUND if H5Tget_nmembers(id) == 2 => {
                    let member =
                        |number| from_id::<Datatype>(h5check(H5Tget_member_type(id, number))?);
                    let real = member(0)?;
                    let imaginary = member(1)?;
                    let names = [c"r", c"re", c"real", c"Real"];
                    let is_pair = names
                        .iter()
                        .any(|name| H5Tget_member_index(id, name.as_ptr()) == 0)
                        && H5Tequal(real.id(), imaginary.id()) > 0
                        && [0, 1].map(|number| H5Tget_member_offset(id, number)) == [0, size / 2]
                        && real.size() * 2 == size;
                    Self::of(&real)?
                        .filter(|part| is_pair && part.is_plain && part.numbers.narrow.is_none())
                        .and_then(|part| {
                            let (data_type, narrow) = match part.data_type {
                                F32 => (C64, None),
                                F64 => (C128, None),
                                I16 => (C64, Some(Narrow::Short)),
                                I32 => (C128, Some(Narrow::Long)),
                                _ => return None,
                            };
                            plain(data_type, NumberFormat { narrow, ..part.numbers })
                        })
                }
                _ => None,
            })
        }
    }

    /// Values of `stored`, as the library converts them to `memory`.
    fn converted(memory: Datatype, stored: &Datatype) -> Result<Option<Self>> {
        if memory == *stored || stored.size() > 8 {
            return Ok(None);
        }
        Ok(Self::of(&memory)?.map(|kind| Self { is_plain: false, ..kind }))
    }
}
