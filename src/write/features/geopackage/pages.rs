//! Fills empty tables of an SQLite file by appending their pages, which is many times faster than
//! SQL. The layout is that of <https://www.sqlite.org/fileformat.html>.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The page that holds this byte is kept for locks.
const LOCK_BYTE: u64 = 1 << 30;
const LEAF: u8 = 13;
const INTERIOR: u8 = 5;
/// The longest cell of an interior page, with its pointer.
const CHILD_BYTES: usize = 4 + 9 + 2;

/// The end of a database that nothing else has open.
pub(super) struct Pages {
    out: BufWriter<File>,
    pub size: usize,
    /// Pages count from 1.
    last: u32,
}

impl Pages {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).write(true).open(path)?;
        let mut header = [0; 100];
        file.read_exact_at(&mut header, 0)?;
        let size = usize::from(u16::from_be_bytes([header[16], header[17]]));
        let has_spare_bytes = header[20] != 0;
        let has_pointer_maps = header[52..56] != [0; 4];
        if size < 512 || has_spare_bytes || has_pointer_maps || header[56..60] != [0, 0, 0, 1] {
            return Err(io::Error::other("SQLite has unusual settings; unset OGR_SQLITE_PRAGMA"));
        }
        let last = (file.seek(SeekFrom::End(0))? / size as u64) as u32;
        Ok(Self { out: BufWriter::with_capacity(1 << 20, file), size, last })
    }

    /// The page that is appended after `page`.
    fn after(&self, page: u32) -> io::Result<u32> {
        let step = 1 + u32::from(u64::from(page) * self.size as u64 == LOCK_BYTE);
        page.checked_add(step).ok_or_else(|| io::Error::other("it is too large for SQLite"))
    }

    fn append(&mut self, page: &[u8]) -> io::Result<u32> {
        let number = self.after(self.last)?;
        if number - self.last > 1 {
            self.out.write_all(&vec![0; self.size])?;
        }
        self.last = number;
        self.out.write_all(page).map(|()| number)
    }

    /// Writes `bytes` over the last ones of a page.
    pub(super) fn replace_end(&mut self, page: u32, bytes: &[u8]) -> io::Result<()> {
        self.out.flush()?;
        let end = u64::from(page) * self.size as u64;
        self.out.get_ref().write_all_at(bytes, end - bytes.len() as u64)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.out.flush()?;
        self.out.get_ref().write_all_at(&self.last.to_be_bytes(), 28)
    }
}

/// A page that is being filled: pointers from its start, and cells from its end.
struct Page {
    bytes: Vec<u8>,
    pointers: usize,
    cells: usize,
    count: u16,
}

impl Page {
    fn new(kind: u8, size: usize) -> Self {
        let mut bytes = vec![0; size];
        bytes[0] = kind;
        Self { bytes, pointers: if kind == LEAF { 8 } else { 12 }, cells: size, count: 0 }
    }

    fn has_room(&self, len: usize) -> bool {
        self.pointers + 2 + len <= self.cells
    }

    fn cell(&mut self, len: usize) -> &mut [u8] {
        self.cells -= len;
        self.bytes[self.pointers..][..2].copy_from_slice(&(self.cells as u16).to_be_bytes());
        self.pointers += 2;
        self.count += 1;
        &mut self.bytes[self.cells..][..len]
    }

    fn finished(mut self) -> Vec<u8> {
        self.bytes[3..5].copy_from_slice(&self.count.to_be_bytes());
        self.bytes[5..7].copy_from_slice(&(self.cells as u16).to_be_bytes());
        self.bytes
    }
}

/// A number below 2⁵⁶ in seven bits a byte, highest first.
pub(super) fn push_varint(out: &mut Vec<u8>, value: u64) {
    let more = (value | 1).ilog2() / 7;
    out.extend((1..=more).rev().map(|group| (value >> (7 * group)) as u8 | 0x80));
    out.push(value as u8 & 0x7f);
}

/// A page, and the highest key below it.
type Child = (u32, u64);

/// A table whose rows are added in the order of their keys.
pub(super) struct Table {
    root: u32,
    leaf: Page,
    key: u64,
    /// The pages that have no parent yet, level by level from the leaves.
    waiting: Vec<Vec<Child>>,
    prefix: Vec<u8>,
    overflow: Vec<u8>,
}

impl Table {
    pub(super) fn new(pages: &Pages, root: u32) -> Self {
        let (waiting, prefix, overflow) = Default::default();
        Self { root, leaf: Page::new(LEAF, pages.size), key: 0, waiting, prefix, overflow }
    }

    /// Adds a row whose record `write` gives in `len` bytes.
    pub(super) fn add(
        &mut self,
        pages: &mut Pages,
        (key, len): (u64, usize),
        write: impl FnOnce(&mut Record) -> io::Result<()>,
    ) -> io::Result<()> {
        let (most, least) = (pages.size - 35, (pages.size - 12) * 32 / 255 - 23);
        let local = match len <= most {
            true => len,
            false => Some(least + (len - least) % (pages.size - 4))
                .filter(|&local| local <= most)
                .unwrap_or(least),
        };
        self.prefix.clear();
        push_varint(&mut self.prefix, len as u64);
        push_varint(&mut self.prefix, key);
        let cell_len = self.prefix.len() + local + if local < len { 4 } else { 0 };
        if !self.leaf.has_room(cell_len) {
            self.end_leaf(pages)?;
        }
        self.key = key;
        let (prefix, rest) = self.leaf.cell(cell_len).split_at_mut(self.prefix.len());
        prefix.copy_from_slice(&self.prefix);
        let (local, link) = rest.split_at_mut(local);
        if !link.is_empty() {
            link.copy_from_slice(&pages.after(pages.last)?.to_be_bytes());
        }
        write(&mut Record { left: len - local.len(), local, overflow: &mut self.overflow, pages })
    }

    /// Stores the leaf that is being filled, and returns its page.
    pub(super) fn end_leaf(&mut self, pages: &mut Pages) -> io::Result<u32> {
        let leaf = std::mem::replace(&mut self.leaf, Page::new(LEAF, pages.size));
        let page = pages.append(&leaf.finished())?;
        self.adopt(pages, 0, (page, self.key)).map(|()| page)
    }

    /// Two children stay behind a full page, so that the last page of a level has enough.
    fn adopt(&mut self, pages: &mut Pages, level: usize, child: Child) -> io::Result<()> {
        self.waiting.resize(self.waiting.len().max(level + 1), Vec::new());
        self.waiting[level].push(child);
        let full = (pages.size - 12) / CHILD_BYTES - 1;
        if self.waiting[level].len() < full + 2 {
            return Ok(());
        }
        let children = Vec::from_iter(self.waiting[level].drain(..full));
        let page = pages.append(&interior(&children, pages.size))?;
        self.adopt(pages, level + 1, (page, children[full - 1].1))
    }

    /// If [`end_leaf`](Self::end_leaf) was called, a row must have been added since.
    pub(super) fn finish(mut self, pages: &mut Pages) -> io::Result<()> {
        if self.waiting.is_empty() {
            return pages.replace_end(self.root, &self.leaf.finished());
        }
        self.end_leaf(pages)?;
        let mut level = 0;
        while level + 1 < self.waiting.len() {
            let page = pages.append(&interior(&self.waiting[level], pages.size))?;
            level += 1;
            self.adopt(pages, level, (page, self.key))?;
        }
        pages.replace_end(self.root, &interior(&self.waiting[level], pages.size))
    }
}

fn interior(children: &[Child], size: usize) -> Vec<u8> {
    let (mut page, mut cell) = (Page::new(INTERIOR, size), Vec::new());
    let last = children.len() - 1;
    for &(child, key) in &children[..last] {
        cell.clear();
        cell.extend(child.to_be_bytes());
        push_varint(&mut cell, key);
        page.cell(cell.len()).copy_from_slice(&cell);
    }
    page.bytes[8..12].copy_from_slice(&children[last].0.to_be_bytes());
    page.finished()
}

/// Takes a row's bytes: first into its cell, and then into a chain of pages.
pub(super) struct Record<'a> {
    local: &'a mut [u8],
    /// What the chain has yet to get.
    left: usize,
    overflow: &'a mut Vec<u8>,
    pages: &'a mut Pages,
}

impl Write for Record<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.local.is_empty() || self.left == 0 {
            return self.local.write(bytes);
        }
        let Self { left, overflow, pages, .. } = self;
        if overflow.is_empty() {
            let is_last = *left <= pages.size - 4;
            let next = if is_last { 0 } else { pages.after(pages.after(pages.last)?)? };
            overflow.extend(next.to_be_bytes());
        }
        let len = bytes.len().min(pages.size - overflow.len()).min(*left);
        overflow.extend(&bytes[..len]);
        *left -= len;
        if *left == 0 || overflow.len() == pages.size {
            overflow.resize(pages.size, 0);
            pages.append(overflow)?;
            overflow.clear();
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
