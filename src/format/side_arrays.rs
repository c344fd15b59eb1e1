//! Reads the small arrays that lie beside a large one.

use super::array::{Group, Values};
use super::container::joined;
use super::registry::{inner_path, open_container};
use super::{DataType, Number};
use crate::error::{Result, bail, suggestion};
use crate::storage::{Address, Storage};

const MAX_VALUES: u64 = 1 << 18;

pub(crate) struct SideArray {
    pub shape: Vec<usize>,
    pub data_type: DataType,
    /// As they are stored, in C order.
    pub values: Vec<Number>,
}

/// The arrays of these names, in the group of the one at `address`. `variable` is its path from
/// there, if it was taken as the only one.
pub(crate) fn side_arrays(
    storage: &Storage,
    address: &Address,
    variable: &str,
    names: &[String],
) -> Result<Vec<SideArray>> {
    let read = |name: &String| {
        let (shape, values) = match open_container(storage, address).transpose()? {
            Some(file) => {
                let own = if variable.is_empty() { inner_path(address) } else { variable.into() };
                let group = own.rsplit_once('/').map_or("", |(group, _)| group);
                let path = joined(group, name);
                let Some(found) = file.variable(&path)? else {
                    let known = file.members(group)?;
                    bail!(
                        NotFound,
                        "has no array `{name}` beside it; {}",
                        suggestion(name, known.iter().map(String::as_str))
                    );
                };
                check(name, &found.shape)?;
                (found.shape, file.values(&path)?)
            }
            None => in_zarr(storage, address, variable, name)?,
        };
        let (data_type, values) = match values {
            Some(Values::Integers(all)) => {
                (DataType::I64, all.into_iter().map(|it| i128::from(it).into()).collect())
            }
            Some(Values::Singles(all)) => {
                (DataType::F32, all.into_iter().map(|it| f64::from(it).into()).collect())
            }
            Some(Values::Doubles(all)) => {
                (DataType::F64, all.into_iter().map(Number::from).collect())
            }
            _ => bail!(Data, "`{name}` beside it holds no real numbers; choose another array"),
        };
        Ok(SideArray {
            shape: shape.into_iter().map(|side| side as usize).collect(),
            data_type,
            values,
        })
    };
    names.iter().map(read).collect::<Result<_>>().map_err(|error| error.at(address))
}

fn check(name: &str, shape: &[u64]) -> Result<()> {
    if shape.iter().fold(1u64, |count, &side| count.saturating_mul(side)) > MAX_VALUES {
        bail!(Data, "`{name}` beside it has over {MAX_VALUES} values, the limit; make it a layer");
    }
    Ok(())
}

#[cfg_attr(not(feature = "zarr"), allow(unused_variables))]
fn in_zarr(
    storage: &Storage,
    address: &Address,
    variable: &str,
    name: &str,
) -> Result<(Vec<u64>, Option<Values>)> {
    let read = |group: &dyn Group| -> Result<Option<_>> {
        let Some(found) = group.variable(name)? else { return Ok(None) };
        check(name, &found.shape)?;
        Ok(Some((found.shape, group.values(name)?)))
    };
    let own = if variable.is_empty() { address.clone() } else { address.join(variable) };
    #[cfg(feature = "zarr")]
    if let Some(found) = super::zarr::with_siblings(storage, &own, read)?.flatten() {
        return Ok(found);
    }
    bail!(
        NotFound,
        "has no array `{name}` beside it; side arrays lie in the same group of an HDF5, netCDF or Zarr file"
    )
}
