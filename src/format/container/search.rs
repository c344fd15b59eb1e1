//! Finds the arrays in a file that a path or a pattern stands for.

use std::collections::HashSet;

use super::file::{Container, Node, joined};
use crate::error::{Result, bail, suggestion};
use crate::format::array::{Variable, groups};
use crate::runtime::check_cancel;
use crate::storage::NamePattern;

/// The path of the array that `inner` stands for: itself, or the only data in that group.
pub(crate) fn find(file: &dyn Container, inner: &str) -> Result<String> {
    match file.node(inner)? {
        Some(Node::Group(_)) => Ok(joined(inner, groups::only_one(&data(file, inner)?)?)),
        Some(_) => Ok(inner.into()),
        None => {
            let advice = match data(file, "") {
                Ok(known) => suggestion(inner, known.iter().map(String::as_str)),
                Err(_) => "check its path with h5ls or ncdump".into(),
            };
            bail!(NotFound, "no such array in the file; {advice}")
        }
    }
}

/// The paths from `group` of the arrays in it that hold data of two or more axes.
fn data(file: &dyn Container, group: &str) -> Result<Vec<String>> {
    // xarray lists there the coordinates that no variable has.
    let own = Variable { attributes: file.attributes(group)?, ..Variable::default() };
    let mut variables = vec![(String::new(), own)];
    let mut count = 0;
    walk(file, group, &mut |path, node| {
        groups::check_members(count)?;
        count += 1;
        if node == Node::Numbers {
            let relative = path[group.len()..].trim_start_matches('/');
            variables.extend(file.variable(path)?.map(|found| (relative.to_owned(), found)));
        }
        Ok(())
    })?;
    let mut data = groups::data_variables(&variables);
    data.sort();
    Ok(data)
}

/// Visits all that lies below `group`. Links may dangle, or lead in a circle.
fn walk(
    file: &dyn Container,
    group: &str,
    visit: &mut dyn FnMut(&str, Node) -> Result<()>,
) -> Result<()> {
    let Some(Node::Group(own)) = file.node(group)? else { return Ok(()) };
    let mut seen = HashSet::from([own]);
    let mut pending = vec![group.to_owned()];
    while let Some(group) = pending.pop() {
        for path in file.members(&group)?.iter().map(|name| joined(&group, name)) {
            check_cancel()?;
            match file.node(&path)? {
                Some(Node::Group(number)) if !seen.insert(number) => {}
                Some(node) => {
                    visit(&path, node)?;
                    pending.extend(matches!(node, Node::Group(_)).then_some(path));
                }
                None => {}
            }
        }
    }
    Ok(())
}

/// The paths in the file that match the parts of a glob.
pub(crate) fn matching(file: &dyn Container, parts: &[String]) -> Result<Vec<String>> {
    let mut current = vec![String::new()];
    for part in parts {
        let pattern = NamePattern::new(part);
        let mut next = Vec::new();
        for group in current {
            check_cancel()?;
            let literal = joined(&group, part);
            if part == "**" {
                walk(file, &group, &mut |path, node| {
                    next.extend(matches!(node, Node::Group(_)).then(|| path.to_owned()));
                    Ok(())
                })?;
                next.push(group);
            } else if file.node(&literal)?.is_some() {
                next.push(literal);
            } else if let Some(pattern) = &pattern
                && matches!(file.node(&group)?, Some(Node::Group(_)))
            {
                let names = file.members(&group)?.into_iter().filter(|it| pattern.matches(it));
                next.extend(names.map(|name| joined(&group, &name)));
            }
        }
        current = next;
    }
    Ok(current)
}
