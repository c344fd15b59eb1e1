//! Finds the one array that a group stands for.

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
