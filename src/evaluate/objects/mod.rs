//! Scores predicted objects against labelled ones.
//!
//! Objects are matched on all the ground, and only then given to the part that holds their centre.
//! So one that crosses a border is counted once.

mod classes;
mod files;
mod ground;
mod matching;
mod pass;
mod predictions;
mod scores;
mod shape;

pub(super) use files::find_layers;
pub(super) use pass::ObjectPass;
pub use scores::{ObjectClassScores, ObjectScores};
