//! The outline of a set of cells.

use std::collections::{BTreeMap, BTreeSet};

use crate::geometry::Ring;

/// Rings around the cells, given as column and row, with no edge between two of them.
pub(super) fn trace(cells: &BTreeSet<[i64; 2]>) -> Vec<Ring> {
    // Edges run with their cell on the right, so each corner has as many arriving as leaving.
    let mut leaving = BTreeMap::<[i64; 2], Vec<[i64; 2]>>::new();
    for &[x, y] in cells {
        let corners = [[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1]];
        for (side, neighbour) in [[x, y - 1], [x + 1, y], [x, y + 1], [x - 1, y]].iter().enumerate()
        {
            if !cells.contains(neighbour) {
                leaving.entry(corners[side]).or_default().push(corners[(side + 1) % 4]);
            }
        }
    }
    let mut rings = Vec::new();
    while let Some(start) = leaving.keys().next().copied() {
        let mut corners = vec![start];
        let mut at = start;
        while let Some(next) = leaving.get_mut(&at).and_then(Vec::pop) {
            if leaving[&at].is_empty() {
                leaving.remove(&at);
            }
            if let [.., before, last] = corners[..]
                && (0..2).any(|axis| before[axis] == last[axis] && last[axis] == next[axis])
            {
                corners.pop();
            }
            if next == start {
                break;
            }
            corners.push(next);
            at = next;
        }
        rings.push(corners.into_iter().map(|corner| corner.map(|at| at as f64)).collect());
    }
    rings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{Window, scan};
    use crate::runtime::{Purpose, Random};

    #[test]
    fn filling_the_outline_gives_the_cells_back() {
        for seed in 0..100 {
            let mut random = Random::new(Purpose::Split, seed, 0, 0);
            let cells: BTreeSet<[i64; 2]> =
                (0..40).map(|_| [(); 2].map(|()| random.below(8) as i64)).collect();
            let filled = scan::fill(&trace(&cells), &Window::of_shape([1, 8, 8]));
            let pixels = filled.windows().flat_map(|window| window.tiles([1; 3]));
            assert_eq!(
                pixels.map(|pixel| [pixel.start[2], pixel.start[1]]).collect::<BTreeSet<_>>(),
                cells
            );
        }
    }
}
