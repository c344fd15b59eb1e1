//! Links the detections of neighbouring windows, and gives out each object once no window that is
//! yet to come can change it.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::ObjectOptions;
use super::agreement::{agreement, piece_sides};
use super::detection::{Detection, affine_between};
use super::object::{Member, fused};
use crate::dataset::Scene;
use crate::error::Result;
use crate::geometry::{PIXEL_TOLERANCE, Point};

/// A detection's window, and its place among those of the window.
type Id = (u64, usize);

/// Two detections that may be one object.
struct Link {
    rank: f64,
    ends: [Id; 2],
}

/// Detections that links connect. They are divided into objects all at once, so that the order in
/// which windows come does not matter.
struct Cluster {
    members: Vec<Id>,
    links: Vec<Link>,
    /// The members whose windows still await a neighbour.
    open: usize,
}

/// A window that has detections, and awaits a neighbour.
struct OpenWindow {
    scene: usize,
    boxes: RTree<GeomWithData<Rectangle<Point>, usize>>,
    awaited: usize,
}

pub(super) struct Merger {
    min_iou: f64,
    tolerance: f64,
    windows: HashMap<u64, OpenWindow>,
    /// For each window that is yet to come, those that await it.
    waiting: HashMap<u64, Vec<u64>>,
    /// Each with the key of its cluster.
    members: HashMap<Id, (Member, Id)>,
    clusters: HashMap<Id, Cluster>,
}

impl Merger {
    pub(super) fn new(options: &ObjectOptions) -> Self {
        Self {
            min_iou: options.min_iou,
            tolerance: options.tolerance,
            windows: HashMap::new(),
            waiting: HashMap::new(),
            members: HashMap::new(),
            clusters: HashMap::new(),
        }
    }

    /// Takes a window's detections, and the neighbours that are yet to come. It returns the objects
    /// that are now complete.
    pub(super) fn add(
        &mut self,
        number: u64,
        detections: Vec<Detection>,
        awaited: &[u64],
        scenes: &[Scene],
    ) -> Result<Vec<Detection>> {
        let mut served = self.waiting.remove(&number).unwrap_or_default();
        if !detections.is_empty() {
            self.open(number, detections, awaited);
            for &other in &served {
                self.link(other.min(number), other.max(number), scenes)?;
            }
            served.push(number);
        }
        let mut objects = Vec::new();
        for number in served {
            let window = self.windows.get_mut(&number).expect("a window is open while it waits");
            window.awaited -= 1;
            if window.awaited == 0 {
                self.close(number, scenes, &mut objects)?;
            }
        }
        Ok(objects)
    }

    fn open(&mut self, number: u64, detections: Vec<Detection>, awaited: &[u64]) {
        let leaves = detections.iter().enumerate();
        let leaves = leaves.map(|(at, it)| GeomWithData::new(it.bounds.envelope().into(), at));
        let (scene, boxes) = (detections[0].scene, RTree::bulk_load(leaves.collect()));
        // It awaits itself too.
        self.windows.insert(number, OpenWindow { scene, boxes, awaited: awaited.len() + 1 });
        awaited.iter().for_each(|&other| self.waiting.entry(other).or_default().push(number));
        for (at, detection) in detections.into_iter().enumerate() {
            let id = (number, at);
            self.members.insert(id, (Member { detection, piece_sides: 0 }, id));
            self.clusters.insert(id, Cluster { members: vec![id], links: Vec::new(), open: 1 });
        }
    }

    /// Compares the detections of two windows, on the grid of the first.
    fn link(&mut self, first: u64, second: u64, scenes: &[Scene]) -> Result<()> {
        let [ours, theirs] = [first, second].map(|number| &self.windows[&number]);
        let detection = |id: Id| &self.members[&id].0.detection;
        let mut affine = None;
        if ours.scene != theirs.scene {
            let at = detection((second, 0)).sight.centre();
            affine = affine_between(&scenes[theirs.scene], &scenes[ours.scene], at)?;
            if affine.is_none() {
                return Ok(());
            }
        }
        let (mut links, mut pieces) = (Vec::new(), Vec::new());
        for other in (0..theirs.boxes.size()).map(|at| (second, at)) {
            let b = detection(other);
            let bounds = affine.map_or(b.bounds, |affine| b.bounds.mapped(&affine));
            let reach = bounds.grown(self.tolerance + PIXEL_TOLERANCE).envelope();
            let mut moved = None;
            for own in ours.boxes.locate_in_envelope_intersecting(reach).map(|it| (first, it.data))
            {
                let a = detection(own);
                if a.class != b.class {
                    continue;
                }
                let b = moved.get_or_insert_with(|| {
                    affine.map_or(Cow::Borrowed(b), |affine| Cow::Owned(b.moved(&affine)))
                });
                let found = agreement(a, b, self.tolerance).filter(|it| it.iou >= self.min_iou);
                links.extend(found.map(|found| Link { rank: found.rank, ends: [own, other] }));
                pieces.push((own, piece_sides(a, b, self.tolerance)));
                pieces.push((other, piece_sides(b, a, self.tolerance)));
            }
        }
        for (id, sides) in pieces {
            self.members.entry(id).and_modify(|(member, _)| member.piece_sides |= sides);
        }
        links.into_iter().for_each(|link| self.connect(link));
        Ok(())
    }

    fn connect(&mut self, link: Link) {
        let mut keys = link.ends.map(|id| self.members[&id].1);
        keys.sort_by_key(|key| self.clusters[key].members.len());
        let [small, large] = keys;
        let joining = if small == large { None } else { self.clusters.remove(&small) };
        let cluster = self.clusters.get_mut(&large).expect("each member has a cluster");
        cluster.links.push(link);
        if let Some(Cluster { members, links, open }) = joining {
            for &id in &members {
                self.members.entry(id).and_modify(|(_, key)| *key = large);
            }
            cluster.members.extend(members);
            cluster.links.extend(links);
            cluster.open += open;
        }
    }

    fn close(&mut self, number: u64, scenes: &[Scene], objects: &mut Vec<Detection>) -> Result<()> {
        let count = self.windows.remove(&number).map_or(0, |window| window.boxes.size());
        for at in 0..count {
            let key = self.members[&(number, at)].1;
            self.clusters.entry(key).and_modify(|cluster| cluster.open -= 1);
            if self.clusters[&key].open > 0 {
                continue;
            }
            for group in self.clusters.remove(&key).into_iter().flat_map(Cluster::divided) {
                let members = group.into_iter().filter_map(|id| self.members.remove(&id));
                objects.extend(fused(&Vec::from_iter(members.map(|it| it.0)), scenes)?);
            }
        }
        Ok(())
    }
}

impl Cluster {
    /// Follows the best links first, and none that would give an object two detections of a window.
    fn divided(mut self) -> impl Iterator<Item = BTreeMap<u64, usize>> {
        self.members.sort_unstable();
        self.links.sort_by(|a, b| b.rank.total_cmp(&a.rank).then(a.ends.cmp(&b.ends)));
        let place = |id: &Id| self.members.partition_point(|other| other < id);
        let mut groups = Vec::from_iter(self.members.iter().map(|&id| BTreeMap::from([id])));
        let mut group_of = Vec::from_iter(0..groups.len());
        for link in &self.links {
            let mut ends = link.ends.map(|id| group_of[place(&id)]);
            ends.sort_by_key(|&group| groups[group].len());
            let [small, large] = ends;
            if groups[small].keys().all(|window| !groups[large].contains_key(window)) {
                for id in std::mem::take(&mut groups[small]) {
                    group_of[place(&id)] = large;
                    groups[large].insert(id.0, id.1);
                }
            }
        }
        groups.into_iter().filter(|group| !group.is_empty())
    }
}
