//! Lists the folders of a bucket, many at once and each page by page.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use object_store::list::PaginatedListResult;

use super::http::{Client, RetriedRequest, Session};
use crate::error::{Result, bail};
use crate::storage::address::{FileVersion, ListEntry};
use crate::storage::object::Object;

const FOLDERS_AT_ONCE: usize = 32;
/// A hundred million keys, at the usual thousand a page.
const MAX_PAGES: usize = 100_000;

/// Keeps its connections from one level of folders to the next.
#[derive(Default)]
pub(crate) struct Lister(Session);

impl Lister {
    /// The entries of each folder whose names start with `lead`.
    pub(crate) fn read(
        &mut self,
        folders: Vec<Arc<Object>>,
        lead: &str,
    ) -> Result<Vec<Vec<ListEntry>>> {
        self.0.run("listing", FOLDERS_AT_ONCE, folders, |network, folder, seen| {
            let lead = lead.to_owned();
            async move { entries(&*network.client(&folder.remote)?, &folder, &lead, &seen).await }
        })
    }
}

async fn entries(
    client: &Client,
    folder: &Arc<Object>,
    lead: &str,
    seen: &AtomicU64,
) -> Result<Vec<ListEntry>> {
    let prefix: String =
        if folder.path().is_empty() { lead.into() } else { format!("{}/{lead}", folder.path()) };
    let prefix = Some(prefix.as_str()).filter(|prefix| !prefix.is_empty());
    let mut entries = Vec::new();
    let mut token = None;
    for _ in 0..MAX_PAGES {
        let PaginatedListResult { result, page_token } = {
            let _slot = client.in_flight.take(0).await;
            RetriedRequest::new(client, folder).list(prefix, token.clone()).await?
        };
        seen.fetch_add((result.objects.len() + result.common_prefixes.len()) as u64, Relaxed);
        let folders = result.common_prefixes.into_iter().map(|path| (path, None, true));
        let files = result.objects.into_iter().map(|file| {
            (file.location, file.e_tag.map(|etag| FileVersion::of_etag(file.size, &etag)), false)
        });
        for (path, version, is_folder) in folders.chain(files) {
            let object = folder.with_path(path.as_ref());
            // Some tools mark a folder with an empty object of its own name.
            if object.parent().as_ref() == Some(folder) {
                entries.push(ListEntry { address: object.into(), version, is_folder });
            }
        }
        match page_token.filter(|next| !next.is_empty()) {
            None => return Ok(entries),
            next if next == token => break,
            next => token = next,
        }
    }
    bail!(Read, "{folder}: the listing does not end; check the server, or name the files")
}
