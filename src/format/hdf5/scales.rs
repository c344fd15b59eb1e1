//! Dimension scales: the coordinates that HDF5 attaches to an array's axes, and on which netCDF
//! builds its dimensions. All of it is called inside `library::call`.
#![allow(unsafe_code)]

use std::collections::{HashMap, HashSet};

use hdf5_metno::types::VarLenArray;
use hdf5_metno::{Dataset, File, ObjectReference1, ReferencedObject};

use super::library::Outcome;
use crate::format::container::joined;

/// The paths of a file's objects by their addresses, as far as they are known. The library finds a
/// path by reading every object, which in a remote file takes a request for each.
#[derive(Default)]
pub(super) struct Paths {
    listed: HashSet<String>,
    known: HashMap<u64, String>,
}

fn address(reference: ObjectReference1) -> u64 {
    // SAFETY: it is a transparent wrapper of the address.
    unsafe { std::mem::transmute(reference) }
}

impl Paths {
    /// The path of the first scale of each axis of `array`, which is at `path`.
    pub(super) fn scales(
        &mut self,
        file: &File,
        array: &Dataset,
        path: &str,
    ) -> Outcome<Vec<Option<String>>> {
        let mut scales = vec![None; array.ndim()];
        if array.attr_names()?.iter().any(|name| name == "DIMENSION_LIST")
            // Tools that copy attributes blindly leave lists that lead nowhere.
            && let Ok(lists) = array.attr("DIMENSION_LIST")?.read_raw::<VarLenArray<_>>()
        {
            for (scale, list) in scales.iter_mut().zip(lists) {
                if let Some(&reference) = list.first() {
                    *scale = self.find(file, reference, path)?;
                }
            }
        }
        Ok(scales)
    }

    /// Looks first in the groups around `near`, where netCDF keeps dimensions.
    fn find(
        &mut self,
        file: &File,
        reference: ObjectReference1,
        near: &str,
    ) -> Outcome<Option<String>> {
        let groups = near.rmatch_indices('/').map(|(slash, _)| &near[..slash]).chain([""]);
        for group in groups {
            if !self.known.contains_key(&address(reference)) && self.listed.insert(group.into()) {
                let open = file.group(&format!("/{group}"))?;
                for name in open.member_names()? {
                    if let Ok(member) = open.reference(&name) {
                        self.known.entry(address(member)).or_insert_with(|| joined(group, &name));
                    }
                }
            }
        }
        if let Some(path) = self.known.get(&address(reference)) {
            return Ok(Some(path.clone()));
        }
        let Ok(ReferencedObject::Dataset(scale)) = file.dereference(&reference) else {
            return Ok(None);
        };
        let path = scale.name().trim_start_matches('/').to_owned();
        Ok(Some(self.known.entry(address(reference)).or_insert(path).clone()))
    }
}
