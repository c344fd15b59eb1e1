//! Finds the one array that a group stands for.

use std::collections::HashSet;

use super::Variable;
use crate::error::{Result, bail, listing};

/// The most arrays and groups that are searched for the one that a group stands for.
const MAX_MEMBERS: usize = 1000;

/// Fails if the search of a group, having found `count` members, may not take another.
pub(crate) fn check_members(count: usize) -> Result<()> {
    if count >= MAX_MEMBERS {
        bail!(
            Config,
            "has over {MAX_MEMBERS} members, too many to search; add the path of an array to its \
             name"
        );
    }
    Ok(())
}

/// The array that a group stands for, given the paths of those in it.
pub(crate) fn only_one(arrays: &[String]) -> Result<&str> {
    match arrays {
        [array] => Ok(array),
        [] => bail!(Data, "holds no array of two or more axes; check the path"),
        _ => bail!(
            Data,
            "holds several arrays; add one of these to the path: {}",
            listing(arrays, 20)
        ),
    }
}

/// The paths of those with two or more axes that are no other's coordinates, bounds or mapping.
pub(crate) fn data_variables(variables: &[(String, Variable)]) -> Vec<String> {
    fn name(path: &str) -> &str {
        path.rsplit('/').next().unwrap_or(path)
    }
    let lists = variables.iter().flat_map(|(_, variable)| {
        let keys = ["coordinates", "bounds", "climatology", "grid_mapping"];
        keys.into_iter().filter_map(|key| variable.attributes.get(key)?.as_str())
    });
    let auxiliary: HashSet<&str> =
        lists.flat_map(|list| list.split([' ', ':'])).map(name).collect();
    let is_data =
        |(path, it): &&(String, Variable)| it.shape.len() >= 2 && !auxiliary.contains(name(path));
    variables.iter().filter(is_data).map(|(path, _)| path.clone()).collect()
}
