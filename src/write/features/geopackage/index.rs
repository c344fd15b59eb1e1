//! A GeoPackage's spatial index: the three tables of SQLite's R-tree, packed a batch at a time.

use std::io::{self, Write};

use super::pages::{Pages, Table, push_varint};
use crate::geometry::Bounds;

const ROOT: u64 = 1;
const ENTRY_BYTES: usize = 24;
/// The top node of each batch is written last, so it is numbered from here, above all others.
const FIRST_TOP: u64 = 1 << 40;

/// A feature or a node, with its least and greatest x, and then y.
#[derive(Clone, Copy)]
struct Entry {
    id: u64,
    sides: [f32; 4],
}

impl Entry {
    fn around(id: u64, entries: &[Self]) -> Self {
        let hull = |a: [f32; 4], b: [f32; 4]| {
            [a[0].min(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].max(b[3])]
        };
        Self { id, sides: entries.iter().map(|it| it.sides).reduce(hull).unwrap_or_default() }
    }

    /// Rises with its centre along x or y.
    fn order(&self, axis: usize) -> i32 {
        let bits = (self.sides[2 * axis] + self.sides[2 * axis + 1]).to_bits() as i32;
        bits ^ ((bits >> 31) & i32::MAX)
    }
}

pub(super) struct SpatialIndex {
    nodes: Table,
    /// The node of each feature, and the parent of each node.
    owners: [Table; 2],
    node_bytes: usize,
    next_node: u64,
    /// The page that ends with the root, once there are other nodes.
    root_page: Option<u32>,
    features: Vec<Entry>,
    /// The entries of each batch's top node.
    tops: Vec<Vec<Entry>>,
}

impl SpatialIndex {
    /// Takes the root pages of the tables `node`, `rowid` and `parent`.
    pub(super) fn new(pages: &Pages, roots: [u32; 3]) -> Self {
        let [nodes, rowid, parent] = roots.map(|root| Table::new(pages, root));
        Self {
            nodes,
            owners: [rowid, parent],
            // SQLite chooses it so.
            node_bytes: (pages.size - 64).min(4 + 51 * ENTRY_BYTES),
            next_node: ROOT + 1,
            root_page: None,
            features: Vec::new(),
            tops: Vec::new(),
        }
    }

    fn fanout(&self) -> usize {
        (self.node_bytes - 4) / ENTRY_BYTES
    }

    pub(super) fn add(&mut self, pages: &mut Pages, id: u64, bounds: &Bounds) -> io::Result<()> {
        let below =
            |at: f64| if f64::from(at as f32) > at { (at as f32).next_down() } else { at as f32 };
        let Bounds { min, max } = *bounds;
        let sides = [below(min[0]), -below(-max[0]), below(min[1]), -below(-max[1])];
        self.features.push(Entry { id, sides });
        // Half a batch stays behind, so that no node is nearly empty.
        let batch = self.fanout().pow(3);
        if self.features.len() == batch + batch / 2 { self.pack(pages, batch) } else { Ok(()) }
    }

    /// Makes three levels of the first `count` features.
    fn pack(&mut self, pages: &mut Pages, count: usize) -> io::Result<()> {
        let mut features = std::mem::take(&mut self.features);
        let mut leaves = self.level(pages, &mut features[..count], 0)?;
        let top = self.level(pages, &mut leaves, 1)?;
        let number = FIRST_TOP + self.tops.len() as u64;
        top.iter().try_for_each(|entry| self.add_owner(pages, 1, entry.id, number))?;
        self.tops.push(top);
        features.drain(..count);
        self.features = features;
        Ok(())
    }

    /// Puts entries, whose ids follow each other, into nodes of neighbours, and returns those.
    fn level(
        &mut self,
        pages: &mut Pages,
        entries: &mut [Entry],
        height: usize,
    ) -> io::Result<Vec<Entry>> {
        let (first, len, count) =
            (entries[0].id, entries.len(), entries.len().div_ceil(self.fanout()));
        let start = |node: usize| node.min(count) * len / count;
        let [west, east, south, north] = Entry::around(0, entries).sides;
        let in_column = (count as f32 * (north - south) / (east - west)).sqrt() as usize;
        let in_column = in_column.clamp(1, count);
        entries.sort_unstable_by_key(|entry| entry.order(0));
        for node in (0..count).step_by(in_column) {
            entries[start(node)..start(node + in_column)].sort_unstable_by_key(|it| it.order(1));
        }
        if self.root_page.is_none() {
            self.add_node(pages, ROOT, &[], 0)?;
            self.root_page = Some(self.nodes.end_leaf(pages)?);
        }
        let (mut made, mut owners) = (Vec::with_capacity(count), vec![0; len]);
        for node in 0..count {
            let (own, number) = (&entries[start(node)..start(node + 1)], self.next_node);
            self.next_node += 1;
            self.add_node(pages, number, own, 0)?;
            own.iter().for_each(|entry| owners[(entry.id - first) as usize] = number);
            made.push(Entry::around(number, own));
        }
        (first..).zip(owners).try_for_each(|(id, node)| self.add_owner(pages, height, id, node))?;
        Ok(made)
    }

    fn node(&self, entries: &[Entry], depth: usize) -> Vec<u8> {
        let mut node = Vec::with_capacity(self.node_bytes);
        node.extend([depth, entries.len()].map(|it| (it as u16).to_be_bytes()).as_flattened());
        for entry in entries {
            node.extend(entry.id.to_be_bytes());
            node.extend(entry.sides.map(f32::to_be_bytes).as_flattened());
        }
        node.resize(self.node_bytes, 0);
        node
    }

    fn add_node(
        &mut self,
        pages: &mut Pages,
        number: u64,
        entries: &[Entry],
        depth: usize,
    ) -> io::Result<()> {
        // The record's header: its length, null for the key, and a blob.
        let mut record = vec![0, 0];
        push_varint(&mut record, 12 + 2 * self.node_bytes as u64);
        record[0] = record.len() as u8;
        record.extend(self.node(entries, depth));
        self.nodes.add(pages, (number, record.len()), |out| out.write_all(&record))
    }

    fn add_owner(
        &mut self,
        pages: &mut Pages,
        height: usize,
        id: u64,
        node: u64,
    ) -> io::Result<()> {
        // Null for the key, and an integer of six bytes.
        let [_, _, a, b, c, d, e, f] = node.to_be_bytes();
        let record = [3, 0, 5, a, b, c, d, e, f];
        self.owners[height.min(1)].add(pages, (id, record.len()), |out| out.write_all(&record))
    }

    pub(super) fn finish(mut self, pages: &mut Pages) -> io::Result<()> {
        let (left, batch) = (self.features.len(), self.fanout().pow(3));
        if left > batch {
            self.pack(pages, left / 2)?;
        }
        let (mut entries, mut depth) = (Vec::new(), 0);
        if self.tops.is_empty() {
            entries = std::mem::take(&mut self.features);
        } else {
            self.pack(pages, self.features.len())?;
            for (number, top) in (FIRST_TOP..).zip(std::mem::take(&mut self.tops)) {
                self.add_node(pages, number, &top, 0)?;
                entries.push(Entry::around(number, &top));
            }
            (self.next_node, depth) = (FIRST_TOP + entries.len() as u64, 3);
        }
        while entries.len() > self.fanout() {
            entries = self.level(pages, &mut entries, depth)?;
            depth += 1;
        }
        entries.iter().try_for_each(|entry| self.add_owner(pages, depth, entry.id, ROOT))?;
        match self.root_page {
            Some(page) => pages.replace_end(page, &self.node(&entries, depth))?,
            None => self.add_node(pages, ROOT, &entries, depth)?,
        }
        [self.nodes].into_iter().chain(self.owners).try_for_each(|table| table.finish(pages))
    }
}
