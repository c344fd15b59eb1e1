//! Keeps outputs away from what a job reads.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use crate::error::{Result, bail};

/// Files and folders that no output may touch.
pub(crate) struct Inputs(BTreeSet<PathBuf>);

impl Inputs {
    pub(crate) fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut folders = HashMap::new();
        let mut all = Vec::new();
        for path in paths {
            all.extend(spellings(path.as_ref(), &mut folders));
        }
        all.dedup();
        Self(all.into_iter().collect())
    }

    /// Fails if `output` is one of them, holds one, or lies inside one.
    pub(crate) fn keep_from(&self, output: &Path) -> Result<()> {
        for path in spellings(output, &mut HashMap::new()) {
            let around = path.ancestors().find_map(|folder| self.0.get(folder));
            let within =
                self.0.range(path.clone()..).next().filter(|input| input.starts_with(&path));
            if let Some(input) = around.or(within) {
                let output = output.display();
                let input = input.display();
                bail!(
                    Config,
                    "{output}: would replace or change the input {input}; write somewhere else"
                );
            }
        }
        Ok(())
    }
}

/// Where a path leads, and where its last part is if that is a link.
fn spellings(path: &Path, folders: &mut HashMap<PathBuf, PathBuf>) -> [PathBuf; 2] {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return [resolved(path), resolved(path)];
    };
    let link = folders.entry(folder.into()).or_insert_with(|| resolved(folder)).join(name);
    [if link.is_symlink() { resolved(&link) } else { link.clone() }, link]
}

/// The same place, whatever the working directory becomes.
pub(crate) fn anchored(path: &Path) -> PathBuf {
    std::env::current_dir().unwrap_or_default().join(path)
}

/// Follows the links in a path whose end need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let mut out = std::env::current_dir().unwrap_or_default();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(out.pop()),
            part => {
                out.push(part);
                if out.is_symlink() {
                    out = out.canonicalize().unwrap_or(out);
                }
            }
        }
    }
    out
}
