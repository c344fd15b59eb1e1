//! The metadata documents of Zarr arrays and groups.

use std::collections::BTreeSet;
use std::mem::replace;

use serde_json::{Value, json};

use crate::error::{Error, Result, bail, error};
use crate::format::Attributes;
use crate::format::array::groups::check_members;
use crate::storage::{Address, FileVersion, Storage, if_found};

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// How far up the groups around an array are searched for what they say of it.
pub(super) const MAX_ANCESTORS: usize = 2;

/// An array or a group.
pub(super) struct Node {
    pub address: Address,
    /// The name and the version of the file that holds `document`.
    pub file: &'static str,
    pub version: FileVersion,
    pub document: Value,
    pub attributes: Attributes,
}

impl Node {
    pub(super) fn read(storage: &Storage, address: &Address) -> Result<Option<Self>> {
        Self::read_any(storage, address, &["zarr.json", ".zarray", ".zgroup"])
    }

    fn read_any(
        storage: &Storage,
        address: &Address,
        names: &[&'static str],
    ) -> Result<Option<Self>> {
        for &name in names {
            let Some((version, mut document)) = json(storage, &address.join(name))? else {
                continue;
            };
            let attributes = match name {
                "zarr.json" => document.get_mut("attributes").map(|own| replace(own, json!({}))),
                _ => json(storage, &address.join(".zattrs"))?.map(|found| found.1),
            };
            let attributes =
                attributes.and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
            return Ok(Some(Self {
                address: address.clone(),
                file: name,
                version,
                document,
                attributes,
            }));
        }
        Ok(None)
    }

    pub(super) fn expect(storage: &Storage, address: &Address) -> Result<Self> {
        let missing = || {
            error!(
                NotFound,
                "{address}: is no Zarr array or group, as it has no zarr.json, .zarray or \
                 .zgroup; check the path"
            )
        };
        Self::read(storage, address)?.ok_or_else(missing)
    }

    pub(super) fn is_array(&self) -> bool {
        self.document["node_type"] == "array" || self.document.get("shape").is_some()
    }

    pub(super) fn rank(&self) -> usize {
        self.document["shape"].as_array().map_or(0, Vec::len)
    }

    pub(super) fn attribute(&self, key: &str) -> &Value {
        self.attributes.get(key).unwrap_or(&Value::Null)
    }

    /// What the array itself calls its axes.
    pub(super) fn axis_names(&self) -> Vec<String> {
        let lists = [
            &self.document["dimension_names"],
            self.attribute("_ARRAY_DIMENSIONS"),
            self.attribute("axis_names"),
        ];
        let names = lists.into_iter().find_map(Value::as_array).into_iter().flatten();
        names.map(|name| name.as_str().unwrap_or_default().to_owned()).collect()
    }

    /// The array called `name` beside it, in the same version of Zarr.
    pub(super) fn sibling(&self, storage: &Storage, name: &str) -> Result<Option<Self>> {
        let is_plain =
            !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && name.len() < 256;
        let group =
            self.address.parent().filter(|_| is_plain && !self.address.has_extension("zarr"));
        let Some(address) = group.map(|group| group.join(name)) else { return Ok(None) };
        if address.path().is_some_and(|path| !path.is_dir()) {
            return Ok(None);
        }
        Ok(Self::read_any(storage, &address, &[self.file])?.filter(Self::is_array))
    }

    /// The names of the arrays that may hold its coordinates, its CRS and its mask.
    pub(super) fn companions(&self) -> BTreeSet<String> {
        let lists = ["grid_mapping", "coordinates", "ancillary_variables"]
            .map(|key| self.attribute(key).as_str().unwrap_or_default());
        let listed = lists.into_iter().flat_map(|list| list.split([' ', ':']));
        listed.chain(["spatial_ref", "crs"]).map(String::from).chain(self.axis_names()).collect()
    }

    /// The groups around it, from the nearest, each with the path from there to here.
    pub(super) fn ancestors(&self, storage: &Storage) -> Result<Vec<(Self, String)>> {
        let mut found = Vec::new();
        let mut address = self.address.clone();
        let mut path = String::new();
        while found.len() < MAX_ANCESTORS
            && !address.has_extension("zarr")
            && let Some(parent) = address.parent()
            && let Some(group) = Self::read(storage, &parent)?
        {
            path = joined(&address.name(), &path).trim_end_matches('/').to_owned();
            found.push((group, path.clone()));
            address = parent;
        }
        Ok(found)
    }

    /// The arrays and groups in a local group, at any depth, each with its path from here.
    pub(super) fn members(&self, storage: &Storage) -> Result<Vec<(Self, String)>> {
        let mut members = Vec::new();
        let mut groups = vec![String::new()];
        while let Some(group) = groups.pop()
            && let Some(folder) = self.address.path().map(|path| path.join(&group))
        {
            for entry in folder
                .read_dir()
                .map_err(|cause| Error::reading(folder.display(), &cause))?
                .flatten()
            {
                let path = joined(&group, &entry.file_name().to_string_lossy());
                if entry.path().is_dir()
                    && let Some(node) = Self::read(storage, &self.address.join(&path))?
                {
                    check_members(members.len()).map_err(|error| error.at(&self.address))?;
                    groups.extend((!node.is_array()).then(|| path.clone()));
                    members.push((node, path));
                }
            }
        }
        members.sort_by(|a, b| a.1.cmp(&b.1));
        Ok(members)
    }
}

/// `name` inside `folder`, which may be the empty path.
pub(super) fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { format!("{folder}/{name}") }
}

fn json(storage: &Storage, address: &Address) -> Result<Option<(FileVersion, Value)>> {
    let Some(mut file) = if_found(storage.open(address, None))? else { return Ok(None) };
    if file.version().len > MAX_DOCUMENT_BYTES {
        bail!(Read, "{address}: is larger than 64 MiB, the limit for metadata; check the store");
    }
    let mut bytes = vec![0; file.version().len as usize];
    file.read_table(0, &mut bytes)?;
    let text = crate::parse::text::decode(&bytes).map_err(|error| error.at(address))?;
    let parsed = serde_json::from_str::<Attributes>(&text)
        .or_else(|_| serde_json::from_str(&quote_non_finite(&text)));
    let parsed = parsed.map_err(|cause| {
        error!(Read, "{address}: is not a JSON object ({cause}); write it again")
    })?;
    Ok(Some((file.version().clone(), parsed.into())))
}

/// Python writes NaN and Infinity bare, which JSON does not allow.
fn quote_non_finite(mut text: &str) -> String {
    let mut out = String::new();
    let mut in_string = false;
    let mut escaped = false;
    while let Some(letter) = text.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"]
            .into_iter()
            .find(|word| !in_string && text.starts_with(word));
        match word {
            Some(word) => out.extend(["\"", word, "\""]),
            None => out.push(letter),
        }
        in_string ^= letter == '"' && !escaped;
        escaped = letter == '\\' && !escaped;
        text = &text[word.map_or(letter.len_utf8(), str::len)..];
    }
    out
}
