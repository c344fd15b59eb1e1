//! A dataset: the index of its files, and the limits that make it a part.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use super::{
    Asset, FileLimit, Format, Limit, Manifest, OpenLayer, Placement, Repeats, Scene, StackGroup,
    Timeline,
};
use crate::budget::Budget;
use crate::dataset::config::{Config, Kind, Overlap};
use crate::error::{Result, error, suggestion};
use crate::geometry::{Bounds, CellGrid, Grid, Window};
use crate::parse::period::Period;
use crate::runtime::{Digest, lock};
use crate::storage::Address;
use crate::vector::Features;

/// The ground and time that all layers of a [`Config`] cover, or a part of it.
///
/// It holds no open file and no pixel, and clones share one index.
#[derive(Clone)]
pub struct Dataset {
    pub(in crate::dataset) index: Arc<DatasetIndex>,
    pub(in crate::dataset) limits: Vec<Arc<Limit>>,
    part: Option<String>,
    lineage: String,
}

/// What all parts of a dataset share.
#[derive(Clone, Default)]
pub(in crate::dataset) struct DatasetIndex {
    pub config: Config,
    pub layers: Vec<OpenLayer>,
    /// The first image layer.
    pub primary: usize,
    pub is_volume: bool,
    pub manifest: Option<Manifest>,
    pub region: Option<Features>,
    pub scenes: Vec<Scene>,
    /// As [`Scene::distinct`] gives them.
    pub distinct_scenes: Vec<(usize, usize)>,
    /// Scene by scene.
    pub placements: Vec<Placement>,
    pub repeats: Repeats,
    pub stacks: Vec<StackGroup>,
    /// For each asset of the first image layer, if any layer has `steps`.
    pub timelines: Vec<Arc<Timeline>>,
    pub warnings: Vec<String>,
    pub formats: OnceLock<Vec<Format>>,
    pub memos: Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>,
}

impl Dataset {
    pub(in crate::dataset) fn new(index: DatasetIndex) -> Self {
        Self { index: Arc::new(index), limits: Vec::new(), part: None, lineage: String::new() }
    }

    pub(in crate::dataset) fn index_mut(&mut self) -> &mut DatasetIndex {
        Arc::get_mut(&mut self.index).expect("a dataset is not shared while it is being opened")
    }

    /// The same part of the same ground, with layers that give other values.
    pub(in crate::dataset) fn with_layers(&self, layers: Vec<OpenLayer>) -> Self {
        let (formats, memos) = Default::default();
        let index = Arc::new(DatasetIndex { layers, formats, memos, ..(*self.index).clone() });
        Self { index, ..self.clone() }
    }

    /// The config that it was opened from.
    pub fn config(&self) -> &Config {
        &self.index.config
    }

    /// The budget that it was given to share, or else a new one of its config's size.
    pub fn budget(&self) -> Budget {
        self.config().budget.clone().unwrap_or_else(|| Budget::new(self.config().usual_memory()))
    }

    /// The names of the layers, in the config's order.
    pub fn layer_names(&self) -> impl Iterator<Item = &str> {
        self.layers().iter().map(|layer| layer.name.as_str())
    }

    /// Its name, if it is a part of a split.
    pub fn part(&self) -> Option<&str> {
        self.part.as_deref()
    }

    /// What was found while indexing that could silently hurt a model. Show it to the user.
    pub fn warnings(&self) -> &[String] {
        &self.index.warnings
    }

    /// The same data within one more limit.
    pub(crate) fn limited(&self, limit: Limit) -> Self {
        let limits = self.limits.iter().cloned().chain([Arc::new(limit)]).collect();
        Self { limits, ..self.clone() }
    }

    /// Names it as a part. `fingerprint` tells that part from all others.
    pub(crate) fn named(self, name: &str, fingerprint: &str) -> Self {
        Self { part: Some(name.into()), lineage: self.lineage + fingerprint, ..self }
    }

    /// The fingerprints of the parts that it came through.
    pub(crate) fn lineage(&self) -> &str {
        &self.lineage
    }

    pub(crate) fn is_limited(&self) -> bool {
        !self.limits.is_empty()
    }

    /// Whether the part has any of a placement's windows, as far as files and times decide.
    pub(crate) fn includes(&self, placement: &Placement) -> bool {
        let has_file = |limit: &Limit| match limit {
            Limit::Files(files) => files.included[placement.asset as usize],
            _ => true,
        };
        self.limits.iter().all(|limit| has_file(limit))
            && self.is_during(self.scene(placement).time)
    }

    pub(in crate::dataset) fn is_during(&self, time: Option<Period>) -> bool {
        self.limits.iter().all(|limit| match (&**limit, time) {
            (Limit::Time(periods), Some(time)) => {
                periods.iter().any(|period| (period.start..period.end).contains(&time.start))
            }
            _ => true,
        })
    }

    /// Whether any of a period's time is the part's.
    pub(crate) fn meets_time(&self, time: &Period) -> bool {
        self.limits.iter().all(|limit| match &**limit {
            Limit::Time(periods) => periods.iter().any(|period| period.overlaps(time)),
            _ => true,
        })
    }

    /// Whether a split by time can take positions from one date and not from its neighbours.
    pub(in crate::dataset) fn has_dates_across_parts(&self) -> bool {
        let is_split = self.limits.iter().any(|limit| matches!(**limit, Limit::Time(_)));
        is_split
            && !self.primary().is_stack()
            && self.layers().iter().any(OpenLayer::has_other_dates)
    }

    /// How files were assigned to it, unless it was split by cells since.
    pub(crate) fn file_limit(&self) -> Option<&FileLimit> {
        let last = self.limits.iter().rev().find_map(|limit| match &**limit {
            Limit::Files(files) => Some(Some(files)),
            Limit::Ground { cells: Some(_), .. } => Some(None),
            _ => None,
        });
        last.flatten()
    }

    /// The cells of the last split by cells that it is a part of.
    pub(crate) fn cells(&self) -> Option<&CellGrid> {
        self.limits.iter().rev().find_map(|limit| match &**limit {
            Limit::Ground { cells, .. } => cells.as_ref(),
            _ => None,
        })
    }

    /// Whether a sample has a layer of this kind.
    pub(crate) fn has(&self, kind: Kind) -> bool {
        self.layers().iter().any(|layer| layer.kind == kind)
    }

    pub(crate) fn has_dates(&self) -> bool {
        self.layers().iter().any(|layer| !layer.periods().is_empty())
    }

    /// Whether each file of the primary layer gives samples of its own.
    pub(crate) fn is_separate(&self) -> bool {
        self.config().overlap == Some(Overlap::Separate) && !self.primary().is_stack()
    }

    /// Whether its files have no place beside each other, and were given one.
    pub(crate) fn has_own_spaces(&self) -> bool {
        self.scenes()[0].grid.crs.is_none() && self.primary().assets()[0].row.is_some()
    }

    /// The dataset that this is a part of.
    pub(crate) fn whole(&self) -> Self {
        let region = self.limits.iter().take(usize::from(self.config().region.is_some()));
        Self {
            index: self.index.clone(),
            limits: region.cloned().collect(),
            part: None,
            lineage: String::new(),
        }
    }

    /// `the dataset`, or ``part `train` ``.
    pub(crate) fn title(&self) -> String {
        self.part.as_ref().map_or("the dataset".into(), |part| format!("part `{part}`"))
    }

    pub(crate) fn layer_number(&self, name: &str) -> Result<usize> {
        self.layer_names().position(|known| known == name).ok_or_else(|| {
            error!(Config, "there is no layer `{name}`; {}", suggestion(name, self.layer_names()))
        })
    }

    pub(crate) fn layers(&self) -> &[OpenLayer] {
        &self.index.layers
    }

    pub(crate) fn scenes(&self) -> &[Scene] {
        &self.index.scenes
    }

    /// Scene by scene.
    pub(crate) fn placements(&self) -> &[Placement] {
        &self.index.placements
    }

    pub(crate) fn is_volume(&self) -> bool {
        self.index.is_volume
    }

    pub(crate) fn manifest(&self) -> Option<&Manifest> {
        self.index.manifest.as_ref()
    }

    pub(crate) fn region(&self) -> Option<&Features> {
        self.index.region.as_ref()
    }

    /// The number of the first image layer.
    pub(crate) fn primary_number(&self) -> usize {
        self.index.primary
    }

    pub(crate) fn primary(&self) -> &OpenLayer {
        &self.layers()[self.primary_number()]
    }

    pub(crate) fn scene(&self, placement: &Placement) -> &Scene {
        &self.scenes()[placement.scene as usize]
    }

    /// The grid of a placement's scene.
    pub(crate) fn grid(&self, placement: &Placement) -> &Grid {
        &self.scene(placement).grid
    }

    pub(crate) fn asset(&self, placement: &Placement) -> &Asset {
        &self.primary().assets()[placement.asset as usize]
    }

    /// The layers that choose among their dates, in groups that share them.
    pub(crate) fn stacks(&self) -> &[StackGroup] {
        &self.index.stacks
    }

    /// The numbers of the placements that have the grid and the ground of this one, ascending.
    pub(crate) fn repeats_of(&self, placement: usize) -> &[u32] {
        self.index.repeats.of(placement)
    }

    /// The scenes, less those that repeat the grid and the hull of earlier ones.
    pub(crate) fn distinct_scenes(&self) -> impl Iterator<Item = &Scene> {
        self.counted_scenes().map(|(scene, _)| scene)
    }

    /// The same, each with the number of scenes that it stands for.
    pub(crate) fn counted_scenes(&self) -> impl Iterator<Item = (&Scene, usize)> {
        self.index.distinct_scenes.iter().map(|&(first, count)| (&self.scenes()[first], count))
    }

    /// Such sets, for the placements that may meet a window.
    pub(crate) fn repeats_near(&self, grid: &Grid, window: &Window) -> Result<Vec<&[u32]>> {
        self.repeats_around(grid, &Bounds::of_window(window).grown(0.5))
    }

    pub(crate) fn repeats_around(&self, grid: &Grid, bounds: &Bounds) -> Result<Vec<&[u32]>> {
        self.index.repeats.around(grid, bounds)
    }

    /// The placements that may meet a window, with their numbers.
    pub(crate) fn placements_near<'a>(
        &'a self,
        grid: &Grid,
        window: &Window,
    ) -> Result<impl Iterator<Item = (usize, &'a Placement)> + use<'a>> {
        let numbers = self.repeats_near(grid, window)?.into_iter().flatten();
        Ok(numbers.map(|&number| (number as usize, &self.placements()[number as usize])))
    }

    /// The address of every file, some more than once.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Address> {
        self.layers().iter().flat_map(|layer| layer.addresses())
    }

    /// Tells this arrangement of files from another, wherever their folder is.
    pub(crate) fn layout_fingerprint(&self) -> String {
        let mut digest = Digest::new();
        for placement in self.placements() {
            digest
                .add(self.asset(placement).address().name())
                .add(format_args!("{:?}", [placement.window.start, placement.window.end]));
        }
        digest.finish()
    }

    /// A result that is costly to make, kept for as long as the dataset under `key`.
    pub(crate) fn memo<T: Any + Send + Sync>(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let known = lock(&self.index.memos).get(key).cloned();
        if let Some(known) = known.and_then(|known| known.downcast().ok()) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        lock(&self.index.memos).insert(key.into(), made.clone());
        Ok(made)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers: Vec<&str> = self.layer_names().collect();
        f.debug_struct("Dataset")
            .field("layers", &layers)
            .field("part", &self.part)
            .finish_non_exhaustive()
    }
}
