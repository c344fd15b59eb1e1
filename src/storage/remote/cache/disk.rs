//! The disk cache: a folder of segments under a size cap, which processes share.
//!
//! Readers take no lock. Writers lock a file that holds the folder's size, and add to it before
//! they write, so a kill leaves it too high, never too low. Whatever fails here is only a miss.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::buffer::Buffer;
use super::segment::Segment;
use crate::error::{Result, error};
use crate::storage::FileVersion;

/// The stretch of an object that one file covers, and so the unit of eviction.
const SEGMENT: u64 = 2 << 20;
/// What a file may take on disk beyond its records.
const FILE_OVERHEAD: u64 = 8 << 10;
/// How long a writer waits for another, which may be suspended.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const CONCURRENT_JOBS: usize = 4;

pub(crate) struct Disk {
    folder: PathBuf,
    cap: u64,
    jobs: Semaphore,
}

/// The segments of one version of an object, by number.
struct StoredObject {
    version: FileVersion,
    segments: BTreeMap<u64, Segment>,
}

impl Disk {
    pub(crate) fn open(folder: &Path, cap: u64) -> Result<Self> {
        // Eviction stays inside a folder that is ours alone.
        let own = folder.join("quadrat-1");
        match fs::create_dir_all(&own) {
            Err(cause) if !is_full(&cause) => Err(error!(
                Config,
                "{}: cannot hold the cache: {cause}; choose another `cache_dir`",
                folder.display()
            )),
            _ => Ok(Self { folder: own, cap, jobs: Semaphore::new(CONCURRENT_JOBS) }),
        }
    }

    /// Each range that is held whole, cut at the object's end, if any is.
    pub(crate) async fn read(
        self: &Arc<Self>,
        name: String,
        ranges: &[Range<u64>],
    ) -> Option<(FileVersion, Vec<Option<Buffer>>)> {
        let _turn = self.jobs.acquire().await;
        let disk = self.clone();
        let mut ranges = ranges.to_vec();
        let (stored, held) = spawn_blocking(move || {
            let mut stored = ranges.iter().find_map(|range| disk.stored(&name, range.start))?;
            ranges.iter_mut().for_each(|range| range.end = range.end.min(stored.version.len));
            let held = ranges.into_iter().map(|range| disk.find(&name, &mut stored, range));
            let held: Vec<_> = held.collect();
            held.iter().any(Option::is_some).then_some((stored, held))
        })
        .await
        .ok()??;
        let room =
            |range: Range<u64>| (Buffer::with_room((range.end - range.start) as usize), range);
        let wanted: Vec<_> = held.into_iter().map(|range| range.map(room)).collect();
        spawn_blocking(move || {
            let fill = |(mut buffer, range): (Buffer, Range<u64>)| {
                let total = (range.end - range.start) as usize;
                for (number, part) in split(range) {
                    stored.segments.get(&number)?.read(&part, &mut buffer, total)?;
                }
                Some(buffer)
            };
            let buffers = wanted.into_iter().map(|wanted| wanted.and_then(fill)).collect();
            stored.segments.values().for_each(Segment::touch);
            (stored.version, buffers)
        })
        .await
        .ok()
    }

    fn stored(&self, name: &str, offset: u64) -> Option<StoredObject> {
        let number = offset / SEGMENT;
        let first = Segment::open(&self.path(name, number)).ok()?;
        Some(StoredObject { version: first.version.clone(), segments: [(number, first)].into() })
    }

    /// Opens the segments of `range`, and returns it if they hold all of it.
    fn find(&self, name: &str, stored: &mut StoredObject, range: Range<u64>) -> Option<Range<u64>> {
        for (number, part) in split(range.clone()) {
            if !stored.segments.contains_key(&number) {
                let segment = Segment::open(&self.path(name, number)).ok();
                stored.segments.insert(number, segment.filter(|s| s.version == stored.version)?);
            }
            stored.segments[&number].holds(&part).then_some(())?;
        }
        (!range.is_empty()).then_some(range)
    }

    /// Stores the buffers and hands them back. Waiting for that keeps memory from piling up
    /// behind a slow disk.
    pub(crate) async fn write(
        self: &Arc<Self>,
        name: String,
        version: &FileVersion,
        ranges: &[Range<u64>],
        buffers: Vec<Buffer>,
    ) -> Vec<Buffer> {
        let _turn = self.jobs.acquire().await;
        let disk = self.clone();
        let version = version.clone();
        let ranges = ranges.to_vec();
        let write = move || {
            let mut segments: BTreeMap<u64, Vec<(u64, &[u8])>> = BTreeMap::new();
            for (range, buffer) in ranges.iter().zip(&buffers) {
                let mut at = range.start;
                for chunk in buffer.chunks() {
                    for (number, part) in split(at..at + chunk.len() as u64) {
                        let bytes = &chunk[(part.start - at) as usize..(part.end - at) as usize];
                        segments.entry(number).or_default().push((part.start, bytes));
                    }
                    at += chunk.len() as u64;
                }
            }
            let _ = segments.iter().try_for_each(|(number, parts)| {
                disk.append(&disk.path(&name, *number), &version, parts)
            });
            buffers
        };
        spawn_blocking(write).await.unwrap_or_default()
    }

    fn append(&self, path: &Path, version: &FileVersion, parts: &[(u64, &[u8])]) -> io::Result<()> {
        let growth = Segment::growth(parts) + FILE_OVERHEAD;
        let Some(room) = self.cap.checked_sub(growth) else { return Ok(()) };
        let size_file = SizeFile::lock(&self.folder)?;
        let size = match size_file.size().filter(|size| *size <= room) {
            Some(size) => size,
            // With room to spare, so that the folder is not scanned for each write.
            None => self.shrink(room.min(self.cap - self.cap / 10))?,
        };
        size_file.set_size(size + growth)?;
        Segment::append(path, version, parts)
    }

    /// Removes the segments that were used longest ago, and returns the size of the rest.
    fn shrink(&self, target: u64) -> io::Result<u64> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let id = entry.file_name().to_str().and_then(|id| u128::from_str_radix(id, 16).ok());
            if let (Some(id), Ok(file)) = (id, entry.metadata()) {
                files.push((
                    FileVersion::of(&file).modified,
                    file.len().max(file.blocks() * 512),
                    id,
                ));
            }
        }
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|(_, size, _)| size).sum();
        for (_, size, id) in files {
            if total > target && fs::remove_file(self.file(id)).is_ok() {
                total -= size;
            }
        }
        if total > target { Err(io::ErrorKind::StorageFull.into()) } else { Ok(total) }
    }

    /// A hash that changes with a release of Rust costs only misses.
    fn path(&self, name: &str, number: u64) -> PathBuf {
        let [high, low] = [0u8, 1].map(|half| {
            let mut hasher = DefaultHasher::new();
            (half, name, number).hash(&mut hasher);
            u128::from(hasher.finish())
        });
        self.file(high << 64 | low)
    }

    fn file(&self, id: u128) -> PathBuf {
        self.folder.join(format!("{id:032x}"))
    }
}

/// The parts of `range` in each segment.
fn split(range: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    let Range { start, end } = range;
    (start / SEGMENT..end.div_ceil(SEGMENT))
        .map(move |number| (number, start.max(number * SEGMENT)..end.min((number + 1) * SEGMENT)))
}

fn is_full(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

struct SizeFile(File);

impl SizeFile {
    fn lock(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).open(folder.join("size"))?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_TIMEOUT => {
                    std::thread::sleep(Duration::from_micros(500));
                }
                Err(cause) => return Err(cause.into()),
            }
        }
    }

    fn size(&self) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, 0).ok().map(|()| u64::from_le_bytes(bytes))
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.0.write_all_at(&size.to_le_bytes(), 0)
    }
}

impl Drop for SizeFile {
    fn drop(&mut self) {
        // Closing alone would leave it locked by a child that was forked meanwhile.
        let _ = self.0.unlock();
    }
}
