//! Tells data from the variables that only describe it.

use std::collections::HashSet;

use crate::format::array::Variable;

/// The paths of those with two or more axes that are no other's coordinates, bounds or mapping.
pub(super) fn data_variables(variables: &[(String, Variable)]) -> Vec<String> {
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
