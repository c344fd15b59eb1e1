//! Fetches ranges of one object, from the disk cache or else with a request.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures::StreamExt;
use object_store::client::HttpResponse;

use crate::error::{Result, bail};
use crate::storage::FileVersion;
use crate::storage::object::Object;
use crate::storage::remote::cache::Buffer;
use crate::storage::remote::http::errors::{Failure, explain};
use crate::storage::remote::http::{Client, Method, Network, RetriedRequest, date, header};

/// The most bytes that are dropped to reach a range, when a server sends more than was asked.
const MAX_SKIP: u64 = 1 << 20;

pub(crate) struct Transfer {
    pub network: Arc<Network>,
    pub object: Arc<Object>,
    /// The version that the caller expects. Whoever reads the bytes checks it.
    pub expected: Option<FileVersion>,
    pub bytes_read: Arc<AtomicU64>,
}

pub(crate) struct Fetched {
    /// The version that all the bytes are of.
    pub version: FileVersion,
    /// `Last-Modified`, in nanoseconds since 1970.
    pub modified: Option<i64>,
    /// One for each range, cut at the object's end.
    pub buffers: Vec<Buffer>,
}

impl Transfer {
    /// What the disk cache holds of each range, if it is of the version that the server has.
    pub(crate) async fn cached(
        &self,
        client: &Client,
        ranges: &[Range<u64>],
    ) -> Result<Option<(FileVersion, Vec<Option<Buffer>>)>> {
        let Some(disk) = &client.disk else { return Ok(None) };
        let Some((version, buffers)) = disk.read(self.cache_name(), ranges).await else {
            return Ok(None);
        };
        let is_current = match &self.expected {
            Some(expected) if *expected != version => false,
            Some(_) if self.network.confirms(&self.object, &version) => true,
            _ => self.version(client).await? == version,
        };
        if is_current {
            let bytes: usize = buffers.iter().flatten().map(Buffer::len).sum();
            self.bytes_read.fetch_add(bytes as u64, Relaxed);
        }
        Ok(is_current.then_some((version, buffers)))
    }

    /// Fetches ascending ranges with one request, and drops what lies between them.
    pub(crate) async fn fetch(&self, client: &Client, ranges: &[Range<u64>]) -> Result<Fetched> {
        let Fetched { version, modified, buffers } = match self.download(client, ranges).await? {
            Some(fetched) => fetched,
            None => Fetched {
                version: self.version(client).await?,
                modified: None,
                buffers: Vec::new(),
            },
        };
        let mut buffers = match &client.disk {
            Some(disk) if version.has_etag() => {
                disk.write(self.cache_name(), &version, ranges, buffers).await
            }
            _ => buffers,
        };
        if buffers.is_empty() && ranges[0].start < version.len {
            bail!(Read, "{}: the server refuses a range inside the file; check it", self.object);
        }
        buffers.resize_with(ranges.len(), Buffer::default);
        Ok(Fetched { version, modified, buffers })
    }

    /// Asks for a byte, since a URL that is signed for GET refuses HEAD.
    async fn version(&self, client: &Client) -> Result<FileVersion> {
        let fetched = self.download(client, std::slice::from_ref(&(0..1))).await?;
        Ok(fetched.map(|fetched| fetched.version).unwrap_or_default())
    }

    /// Two servers may have buckets of one name.
    fn cache_name(&self) -> String {
        format!("{} {}", self.object, self.object.remote.endpoint.as_deref().unwrap_or_default())
    }

    /// `None` if the ranges start beyond the object's end. A broken body is resumed.
    async fn download(&self, client: &Client, ranges: &[Range<u64>]) -> Result<Option<Fetched>> {
        let mut at = ranges[0].start;
        let mut end = ranges[ranges.len() - 1].end;
        let _slot = client.in_flight.take(end - at).await;
        let mut request = RetriedRequest::new(client, &self.object);
        let mut buffers: Vec<Buffer> = ranges.iter().map(|_| Buffer::default()).collect();
        let mut first_seen: Option<FileVersion> = None;
        loop {
            let response = request.send(&Method::Range(at..end)).await?;
            let status = response.status();
            if status == 416 {
                return Ok(None);
            }
            let usable = contents(&response).filter(|(sent, version)| {
                (at.saturating_sub(MAX_SKIP)..=at).contains(&sent.start)
                    && (sent.end > at || sent.end == version.len)
            });
            let Some((sent, version)) = usable else {
                let cause = format!(
                    "the server answered {status} without the range asked for (it must support \
                     range requests)"
                );
                request.pause(&Failure::Broken(cause)).await?;
                continue;
            };
            self.network.record_version(&self.object, &version);
            first_seen.get_or_insert_with(|| version.clone()).expect(&version, &self.object)?;
            end = end.min(version.len);

            let modified = modified(&response);
            let mut body = response.into_body().bytes_stream();
            let mut offset = sent.start;
            let before = at;
            let mut cause = format!("the server answered {status}, but the body broke off");
            // A body that is read to its end leaves the connection fit for the next request.
            while (at < end || offset == sent.end)
                && let Some(part) = body.next().await
            {
                match part {
                    Ok(part) => {
                        self.bytes_read.fetch_add(part.len() as u64, Relaxed);
                        let next = offset + part.len() as u64;
                        let new = at..next.min(end).min(sent.end).max(at);
                        distribute(&part, offset, &new, ranges, &mut buffers, version.len);
                        (at, offset) = (new.end, next);
                    }
                    Err(error) => {
                        cause = format!("{cause}: {}", explain(&error));
                        break;
                    }
                }
            }
            if at >= end {
                return Ok(Some(Fetched { version, modified, buffers }));
            }
            if at > before {
                request.made_progress();
            }
            if at < sent.end {
                request.pause(&Failure::Broken(cause)).await?;
            }
        }
    }
}

/// Hands the stretch `new` of `part`, which starts at `offset`, to the buffers that want it.
fn distribute(
    part: &[u8],
    offset: u64,
    new: &Range<u64>,
    ranges: &[Range<u64>],
    buffers: &mut [Buffer],
    len: u64,
) {
    let first = ranges.partition_point(|range| range.end <= new.start);
    for (range, buffer) in ranges[first..].iter().zip(&mut buffers[first..]) {
        let (start, end) = (range.start.max(new.start), range.end.min(new.end));
        if start >= end {
            break;
        }
        let total = (range.end.min(len) - range.start) as usize;
        buffer.push(&part[(start - offset) as usize..(end - offset) as usize], total);
    }
}

/// Which bytes of which version a response holds.
fn contents(response: &HttpResponse) -> Option<(Range<u64>, FileVersion)> {
    let number = |text: &str| text.parse::<u64>().ok().filter(|number| *number < 1 << 62);
    let (sent, len) = if response.status() == 206 {
        let range = header(response, "content-range")?.strip_prefix("bytes ")?;
        let (range, len) = range.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        (number(first)?..number(last)? + 1, number(len)?)
    } else {
        let len = number(header(response, "content-length")?)?;
        (0..len, len)
    };
    let version = match header(response, "etag") {
        Some(etag) => FileVersion::of_etag(len, etag),
        None => {
            FileVersion { len, modified: 0, tag: header(response, "last-modified").map(Arc::from) }
        }
    };
    (sent.end <= len).then_some((sent, version))
}

impl FileVersion {
    /// Listings and responses differ in how they quote an ETag.
    pub(crate) fn of_etag(len: u64, etag: &str) -> Self {
        let tag = format!("\"{}\"", etag.trim_start_matches("W/").trim_matches('"'));
        Self { len, modified: 0, tag: Some(tag.into()) }
    }

    /// A date in its place is too coarse to trust a cache to.
    fn has_etag(&self) -> bool {
        self.tag.as_ref().is_some_and(|tag| tag.starts_with('"'))
    }
}

/// When an object was last changed, in nanoseconds by this machine's clock.
fn modified(response: &HttpResponse) -> Option<i64> {
    let time = |name| i64::try_from(date(header(response, name)?)?.as_nanosecond()).ok();
    let modified = time("last-modified")?;
    let Some(sent) = time("date") else { return Some(modified) };
    // A server's times are whole seconds, and a date well in its future tells nothing.
    const SECOND: i128 = 1_000_000_000;
    let [modified, sent] = [modified, sent].map(i128::from);
    let ahead = sent - jiff::Timestamp::now().as_nanosecond();
    let ahead = if ahead > 0 { ahead + SECOND } else { 0 };
    (modified - ahead).try_into().ok().filter(|_| modified < sent + 5 * SECOND)
}
