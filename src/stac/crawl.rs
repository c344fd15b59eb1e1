//! Follows a source's links to its items.

use std::cell::OnceCell;
use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::filter::Filter;
use super::item::hrefs;
use super::link::{Link, as_href, as_text, is_post, links};
use super::{Item, Stac, alternate, geoparquet};
use crate::error::{Result, bail, error};
use crate::runtime::report;
use crate::storage::{self, Address, Document, Documents, Remote, Secret};

const TASK: &str = "reading the catalogue";
const MAX_ITEMS: usize = 2_000_000;
const MAX_DOCUMENTS: usize = 2_000_000;
const MAX_DEPTH: usize = 32;
/// Pages in a row that bring no new item.
const MAX_IDLE_PAGES: usize = 20;
const LINKS_AT_ONCE: usize = 256;
const EXTENSIONS: &str = "json geojson ndjson parquet geoparquet";

pub(super) fn items(
    stac: &Stac,
    extra_assets: &[String],
    base: &Path,
    remote: &Arc<Remote>,
) -> Result<Vec<Item>> {
    let mut crawl = Crawl {
        stac,
        extra_assets,
        remote,
        filter: Filter::new(stac)?,
        origin: OnceCell::new(),
        is_local: true,
        queue: VecDeque::new(),
        visited: HashSet::new(),
        seen: HashSet::new(),
        items: Vec::new(),
    };
    for file in storage::find(&stac.source, base, remote, None)? {
        if let Some(origin) = file.address.origin() {
            (crawl.origin, crawl.is_local) = (origin.to_owned().into(), false);
        }
        let is_search = file.address.name().eq_ignore_ascii_case("search");
        if file.named && file.address.is_remote() && is_search {
            crawl.search(Link::to(file.address, 1))?;
        } else if file.named || file.address.has_extension(EXTENSIONS) {
            crawl.follow(Link::to(file.address, 0))?;
        }
    }
    let mut documents = Documents::new(TASK);
    while let Some(first) = crawl.queue.front().filter(|_| !crawl.has_enough()) {
        // What a catalogue links to is small, but a source may be a large table.
        let count = if first.depth == 0 && !first.address.is_remote() { 1 } else { LINKS_AT_ONCE };
        let links: Vec<Link> = crawl.queue.drain(..count.min(crawl.queue.len())).collect();
        let wanted: Vec<_> = links.iter().map(Link::request).collect();
        for (link, document) in links.iter().zip(documents.read(&wanted)?) {
            crawl.read(link, document).map_err(|error| error.at(&link.address))?;
        }
    }
    if crawl.items.is_empty() {
        let cause = crawl.filter.misspelling().unwrap_or_else(|| match crawl.seen.len() {
            0 => "gives no STAC items; check the source and the search".into(),
            seen => format!("none of its {seen} items passes; widen the search or `where`"),
        });
        bail!(NotFound, "{stac}: {cause}");
    }
    crawl.items.sort_by(|a, b| (&a.id, &a.assets[0].address).cmp(&(&b.id, &b.assets[0].address)));
    Ok(crawl.items)
}

/// An address with its query, headers and body.
type Visit = (Address, Option<Secret>, Vec<(String, Secret)>, Option<String>);

struct Crawl<'a> {
    stac: &'a Stac,
    extra_assets: &'a [String],
    remote: &'a Arc<Remote>,
    filter: Filter<'a>,
    /// The host that the user named: the source's, or the one that a local source links to.
    origin: OnceCell<String>,
    is_local: bool,
    queue: VecDeque<Link>,
    visited: HashSet<Visit>,
    /// Collections and ids.
    seen: HashSet<[String; 2]>,
    items: Vec<Item>,
}

impl Crawl<'_> {
    fn has_enough(&self) -> bool {
        self.stac.max_items.is_some_and(|most| self.items.len() >= most)
    }

    fn follow(&mut self, link: Link) -> Result<()> {
        if link.depth > MAX_DEPTH || self.visited.len() >= MAX_DOCUMENTS {
            bail!(
                Data,
                "the catalogue is over {MAX_DEPTH} deep or has over {MAX_DOCUMENTS} documents; \
                 start from a part of it"
            );
        }
        // `..` and links give one local file many names.
        let file =
            link.address.path().and_then(|path| path.canonicalize().ok()).map(Address::local);
        let request = link.request();
        let address = file.unwrap_or(request.address);
        if self.visited.insert((address, link.address.query(), request.headers, request.json)) {
            self.queue.push_back(link);
        }
        Ok(())
    }

    /// Where `href` leads from `base`. The `sign` hook is not for every host that a catalogue names.
    fn locate(&self, base: &Address, href: &str) -> Result<Address> {
        let target = base.link(href, self.remote)?;
        let is_implied = self.remote.sign.is_some() && self.remote.sign_hosts.is_empty();
        let Some(origin) = target.origin().filter(|_| is_implied) else { return Ok(target) };
        match self.origin.get_or_init(|| origin.into()) {
            named if named == origin => Ok(target),
            first if self.is_local => bail!(
                Config,
                "links to both {first} and {origin}; name the hosts that the `sign` hook is meant \
                 for in `sign_hosts`"
            ),
            _ => Ok(target.foreign()),
        }
    }

    fn search(&mut self, link: Link) -> Result<()> {
        self.follow(link.with_fields(self.filter.parameters()))
    }

    fn read(&mut self, link: &Link, document: Document) -> Result<()> {
        let base = &document.base.clone();
        let bytes = document.into_bytes()?;
        if bytes.starts_with(geoparquet::MAGIC) {
            for item in geoparquet::items(bytes)? {
                self.listed_item(base, &item?)?;
                if self.has_enough() {
                    break;
                }
            }
            return Ok(());
        }
        let text = crate::parse::text::decode(&bytes)?;
        drop(bytes);
        let not_json = |cause| error!(Read, "is not STAC JSON ({cause}); check the source");
        let documents = serde_json::Deserializer::from_str(&text).into_iter();
        let mut documents = documents.map(|document| document.map_err(not_json)).peekable();
        let Some(first) = documents.next() else { bail!(Read, "is empty; copy or write it again") };
        if first.is_err() || documents.peek().is_none() {
            return self.document(link, base, &first?);
        }
        // The file holds an item a line.
        [first].into_iter().chain(documents).try_for_each(|item| self.listed_item(base, &item?))
    }

    fn document(&mut self, link: &Link, base: &Address, document: &Value) -> Result<()> {
        if let Some(features) = document["features"].as_array() {
            let before = self.seen.len();
            features.iter().try_for_each(|item| self.listed_item(base, item))?;
            return self.next_page(link, base, document, self.seen.len() > before);
        }
        if document["type"] == "Feature" {
            return self.item(base, document);
        }
        if !document["links"].is_array() {
            bail!(Read, "is not a STAC item, collection or catalogue; check the source");
        }
        let locate = |target: &Value| -> Result<Link> {
            let address = self.locate(base, as_href(target))?;
            Ok(Link::described(target, address, link.depth + 1))
        };
        let is_wanted =
            document["type"] != "Collection" || self.filter.wants_collection(&document["id"]);
        let is_json =
            |target: &&Value| target["type"].as_str().is_none_or(|kind| kind.contains("json"));
        if link.address.is_remote() && is_wanted {
            let searches = links(document, "search").filter(|_| document["type"] != "Collection");
            let search = searches.filter(is_json).max_by_key(|search| is_post(search));
            if let Some(search) = search.or_else(|| links(document, "items").find(is_json)) {
                return self.search(locate(search)?);
            }
        }
        let targets = links(document, "child").chain(links(document, "item").filter(|_| is_wanted));
        let targets = targets.filter(is_json).map(locate).collect::<Result<Vec<_>>>()?;
        targets.into_iter().try_for_each(|target| self.follow(target))
    }

    fn next_page(
        &mut self,
        page: &Link,
        base: &Address,
        document: &Value,
        had_news: bool,
    ) -> Result<()> {
        let Some(next) = links(document, "next").next() else { return Ok(()) };
        let idle_pages = if had_news { 0 } else { page.idle_pages + 1 };
        if idle_pages > MAX_IDLE_PAGES {
            bail!(Read, "its pages go on without new items; check the server, or set `max_items`");
        }
        let address = self.locate(base, as_href(next))?;
        self.follow(Link { idle_pages, ..page.next(next, address, || self.filter.parameters()) })
    }

    /// An item that was copied into a list keeps the links of the place that it came from.
    fn listed_item(&mut self, list: &Address, item: &Value) -> Result<()> {
        let home = links(item, "self").map(as_href).find(|href| href.contains("://"));
        let home = home.and_then(|href| list.link(href, self.remote).ok());
        self.item(home.as_ref().unwrap_or(list), item)
    }

    fn item(&mut self, home: &Address, item: &Value) -> Result<()> {
        // An id is unique only within a collection. Without one, its files tell an item apart.
        let scope = item["collection"].as_str().map_or_else(
            || {
                let files = hrefs(item, &self.stac.assets);
                let files = files.filter_map(|href| home.link(href, self.remote).ok());
                files.map(|file| format!("{file}\n")).collect()
            },
            String::from,
        );
        if self.has_enough() || !self.seen.insert([scope, as_text(&item["id"])]) {
            return Ok(());
        }
        if self.seen.len() > MAX_ITEMS {
            bail!(Data, "has over {MAX_ITEMS} items; narrow the search, or set `max_items`");
        }
        if self.seen.len().is_multiple_of(1024) {
            report(TASK, self.seen.len() as u64, 0)?;
        }
        if self.filter.passes(item) {
            let locate = |href: &str| {
                self.locate(home, alternate::href(item, href, self.stac.alternate.as_deref())?)
            };
            let item = Item::read(item, &self.stac.assets, self.extra_assets, locate)?;
            self.items.push(item);
        }
        Ok(())
    }
}
