//! Blends windows into any number of maps, within one budget.

use std::path::Path;
use std::sync::Arc;

use super::blend::Blender;
use crate::error::Result;
use crate::geometry::Window;
use crate::runtime::Scratch;
use crate::write::buffers::Pool;
use crate::write::crew::{Crew, WAITING_BLOCKS};
use crate::write::gather::{Gather, Merge};
use crate::write::layout::{Layout, Place};
use crate::write::piece::Piece;
use crate::write::shares::{Needs, room};
use crate::write::target::{Shared, Target};

/// What the maps of a job share. Their blocks must be alike.
pub(super) struct Easel {
    crew: Crew,
    shared: Arc<Shared>,
    gather: Gather,
    blender: Blender,
    scratch: Scratch,
}

/// A map that is under way.
pub(super) struct Canvas {
    target: Arc<Target>,
    blender: Blender,
    /// For each block, the windows that are still to come.
    awaited: Vec<u32>,
}

impl Canvas {
    pub(super) fn report(&self) -> Result<()> {
        self.target.report()
    }

    pub(super) fn places(&self, window: &Window) -> impl Iterator<Item = Place> + use<> {
        self.target.layout.places(0, window)
    }
}

impl Easel {
    /// What it needs for maps up to the size of `layout`.
    pub(super) fn needs(layout: &Layout, blender: &Blender) -> Needs {
        let mut needs = Needs::of(layout);
        // The producer finishes one block, and may copy or spill a piece as large.
        needs.fixed += (WAITING_BLOCKS + 1) * Pool::charge(layout.block_bytes())
            + 3 * Pool::charge(blender.block_bytes(layout))
            + layout.block_count() * size_of::<u32>();
        needs
    }

    /// What does not fit in `budget` is spilled beside `output`.
    pub(super) fn new(
        layout: &Layout,
        blender: Blender,
        budget: usize,
        threads: usize,
        output: &Path,
    ) -> Self {
        let shares = Self::needs(layout, &blender).share(budget, threads);
        let shared = Shared::new(layout, shares.overview_room, output);
        let len = blender.block_bytes(layout);
        Self {
            crew: Crew::new(shares.threads),
            gather: Gather::new(Pool::new(len), room(shares.rest, len), shared.spill(len)),
            shared,
            blender,
            scratch: Scratch::default(),
        }
    }

    /// Begins a map that will get each of `windows` once.
    pub(super) fn open(
        &self,
        path: &Path,
        layout: Layout,
        force: bool,
        windows: impl Iterator<Item = Result<Window>>,
    ) -> Result<Canvas> {
        let mut awaited = vec![0; layout.blocks_before(1)];
        for window in windows {
            layout.places(0, &window?).for_each(|place| awaited[layout.serial(&place)] += 1);
        }
        let target = Arc::new(Target::begin(path, layout, self.shared.clone(), force)?);
        let blender = Blender { id: target.id(), ..self.blender };
        Ok(Canvas { target, blender, awaited })
    }

    /// Adds what a window has of one block.
    pub(super) fn add(
        &mut self,
        canvas: &mut Canvas,
        place: Place,
        piece: &Piece<'_>,
    ) -> Result<()> {
        let piece = piece.cut(&canvas.target.layout.inside(&place));
        self.gather.add(&canvas.blender, place, &piece, &mut self.scratch)?;
        let awaited = &mut canvas.awaited[canvas.target.layout.serial(&place)];
        *awaited -= 1;
        if *awaited == 0 { self.store(canvas, place) } else { Ok(()) }
    }

    /// Puts a map that has had all its windows in its place.
    pub(super) fn finish(&mut self, canvas: Canvas) -> Result<()> {
        for place in canvas.places(&canvas.target.layout.extent(0)) {
            if !canvas.target.is_whole(&place) {
                self.store(&canvas, place)?;
            }
        }
        self.crew.finish(canvas.target)
    }

    fn store(&mut self, canvas: &Canvas, place: Place) -> Result<()> {
        let sums = self.gather.take(&canvas.blender, place, &mut self.scratch)?;
        let mut block = canvas.target.claim(&place)?;
        canvas.blender.resolve(&canvas.target.layout, &sums, &mut block);
        self.crew.store(&canvas.target, place, block)
    }
}
