//! Blends windows into any number of maps, within one budget.

use std::sync::Arc;

use super::StitchOptions;
use super::blend::MapBlender;
use super::overlaps::Extents;
use super::plan::OutputPlan;
use super::spec::{InputSpec, OutputSpec};
use crate::budget::Resources;
use crate::error::Result;
use crate::geometry::Window;
use crate::runtime::{MemoryPlan, Scratch};
use crate::write::blocks::{BlockId, BufferPool, Fragment, Merge, Workspace};
use crate::write::queue::StoreQueue;
use crate::write::target::Target;

/// What the maps of a job share.
pub(super) struct BlendWriter {
    pub spec: OutputSpec,
    queue: StoreQueue,
    workspace: Arc<Workspace>,
    scratch: Scratch,
}

/// A map that is under way.
pub(super) struct OpenMap {
    target: Arc<Target>,
    blender: MapBlender,
    /// For each block, the windows that are still to come.
    awaited: Vec<u32>,
}

impl OpenMap {
    pub(super) fn report(&self) -> Result<()> {
        self.target.report()
    }

    pub(super) fn blocks_in(&self, window: &Window) -> impl Iterator<Item = BlockId> + use<> {
        self.target.layout.blocks_in(0, window)
    }
}

impl BlendWriter {
    /// `reading` is what the job needs to read its windows, if it does so itself.
    pub(super) fn new(
        input: InputSpec,
        maps: &[OutputPlan],
        options: &StitchOptions,
        resources: &Resources,
        reading: Option<usize>,
    ) -> Result<Self> {
        let spec = OutputSpec::new(input, options)?;
        let mut layout = spec.layout(&maps[0])?;
        let mut blocks = layout.blocks_before(1);
        for map in &maps[1..] {
            let own = spec.layout(map)?;
            blocks += own.blocks_before(1);
            layout = std::cmp::max_by_key(layout, own, |layout| layout.block_count());
        }
        let len = layout.pixels() * spec.blender.pixel_bytes();
        let divide = |plan: &mut MemoryPlan| {
            // The sums of the block that is being finished, and the counts of awaited windows.
            plan.require(BufferPool::charge(len) + layout.block_count() * size_of::<u32>());
            plan.require(reading.unwrap_or(0));
            let limits = StoreQueue::plan(plan, &layout, &options.write, (len, blocks));
            if reading.is_some() {
                plan.take_rest();
            }
            limits
        };
        let chip = if reading.is_some() { "a chip, and " } else { "" };
        let purpose = format!("{chip}a few blocks of the map; smaller ones need less");
        let (limits, lease) = resources.lease(&purpose, divide)?;
        let workspace = Workspace::new(&layout, limits, lease, &maps[0].path);
        let queue = StoreQueue::new(limits.threads);
        Ok(Self { spec, queue, workspace, scratch: Scratch::default() })
    }

    /// Begins a map that will get each of `windows` once.
    pub(super) fn open(
        &self,
        plan: &OutputPlan,
        windows: impl Iterator<Item = Result<Window>>,
    ) -> Result<OpenMap> {
        let layout = self.spec.layout(plan)?;
        let mut awaited = vec![0; layout.blocks_before(1)];
        let mut extents = Extents::default();
        for window in windows {
            let window = window?;
            extents.add(&window);
            layout.blocks_in(0, &window).for_each(|id| awaited[layout.serial(&id)] += 1);
        }
        let force = self.spec.write.force;
        let target = Arc::new(Target::begin(&plan.path, layout, self.workspace.clone(), force)?);
        let (number, overlaps) = (target.number(), extents.overlaps());
        let blender = MapBlender { number, blender: self.spec.blender, overlaps };
        Ok(OpenMap { target, blender, awaited })
    }

    /// Adds what a window has of one block.
    pub(super) fn add(
        &mut self,
        map: &mut OpenMap,
        id: BlockId,
        fragment: &Fragment<'_>,
    ) -> Result<()> {
        let fragment = fragment.cut(&map.target.layout.inside(&id));
        self.spec.blender.check(&fragment)?;
        self.workspace.partial.add(&map.blender, id, &fragment, &mut self.scratch)?;
        let awaited = &mut map.awaited[map.target.layout.serial(&id)];
        *awaited -= 1;
        if *awaited == 0 { self.store(map, id) } else { Ok(()) }
    }

    /// Puts a map that has had all its windows in its place.
    pub(super) fn finish(&mut self, map: OpenMap) -> Result<()> {
        for id in map.target.unfinished() {
            self.store(&map, id)?;
        }
        self.queue.finish(map.target)
    }

    fn store(&mut self, map: &OpenMap, id: BlockId) -> Result<()> {
        let sums = self.workspace.partial.take(&map.blender, id, &mut self.scratch)?;
        let mut block = map.target.claim(&id)?;
        self.spec.blender.resolve(&map.target.layout, &sums, &mut block);
        self.queue.store(&map.target, id, block)
    }
}
