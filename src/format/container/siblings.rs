//! The variables that an array can name, found as netCDF finds them.

use super::file::{Container, joined};
use crate::error::Result;
use crate::format::Attributes;
use crate::format::array::{Group, Values, Variable};

pub(super) struct Siblings<'a> {
    file: &'a dyn Container,
    array: &'a Variable,
    scales: Vec<Option<String>>,
    may_lag: bool,
    /// The array's own group, and then those around it.
    groups: Vec<&'a str>,
    attributes: Attributes,
}

impl<'a> Siblings<'a> {
    pub(super) fn of(file: &'a dyn Container, path: &'a str, array: &'a Variable) -> Result<Self> {
        let inner = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
        let groups: Vec<&str> = inner.chain([""]).collect();
        let mut attributes = Attributes::new();
        for group in groups.iter().rev() {
            attributes.extend(file.attributes(group)?);
        }
        let (scales, may_lag) = (file.scales(path)?, file.may_lag(path)?);
        Ok(Self { file, array, scales, may_lag, groups, attributes })
    }

    /// The path that `name` stands for, and the variable there.
    fn find(&self, name: &str) -> Result<Option<(String, Variable)>> {
        let axis = self.array.dimensions.iter().position(|axis| axis == name);
        let paths = match (axis.and_then(|dim| self.scales.get(dim)?.clone()), name) {
            (Some(scale), _) => vec![scale],
            (_, "") => Vec::new(),
            _ if name.contains('/') => vec![followed(self.groups[0], name)],
            _ => self.groups.iter().map(|group| joined(group, name)).collect(),
        };
        for path in paths {
            if let Some(variable) = self.file.variable(&path)? {
                return Ok(Some((path, variable)));
            }
        }
        Ok(None)
    }

    /// The shape of `variable`, less the steps that have yet to be written of the array.
    fn shared_shape(&self, variable: &Variable) -> Vec<u64> {
        let mut shape = variable.shape.clone();
        let first = variable.dimensions.first().filter(|name| self.may_lag && !name.is_empty());
        let axis = self.array.dimensions.iter().position(|axis| Some(axis) == first);
        if let Some((side, &own)) =
            shape.first_mut().zip(axis.and_then(|it| self.array.shape.get(it)))
        {
            *side = own.min(*side);
        }
        shape
    }
}

/// Where an absolute or relative path leads from `group`.
fn followed(group: &str, path: &str) -> String {
    let start = if path.starts_with('/') { "" } else { group };
    let mut parts = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

impl Group for Siblings<'_> {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn variable(&self, name: &str) -> Result<Option<Variable>> {
        let found = self.find(name)?;
        Ok(found.map(|(_, found)| Variable { shape: self.shared_shape(&found), ..found }))
    }

    fn values(&self, name: &str) -> Result<Option<Values>> {
        fn keep<T>(values: &mut Vec<T>, [kept, all]: [u64; 2]) {
            values.truncate(values.len() / all as usize * kept as usize);
        }
        let Some((path, variable)) = self.find(name)? else { return Ok(None) };
        let mut values = self.file.values(&path)?;
        let shape = self.shared_shape(&variable);
        if let Some(values) = values.as_mut().filter(|_| shape != variable.shape) {
            let steps = [shape[0], variable.shape[0]];
            match values {
                Values::Integers(values) => keep(values, steps),
                Values::Singles(values) => keep(values, steps),
                Values::Doubles(values) => keep(values, steps),
                Values::Texts(values) => keep(values, steps),
            }
        }
        Ok(values)
    }
}
