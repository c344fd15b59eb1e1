//! Keeps outputs away from what a job reads.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use crate::error::{Result, bail};

/// Files and folders that no output may touch.
pub(crate) struct Inputs(BTreeSet<PathBuf>);

impl Inputs {
    pub(crate) fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self(paths.into_iter().flat_map(|path| spellings(path.as_ref())).collect())
    }

    /// Fails if `output` is one of them, holds one, or lies inside one.
    pub(crate) fn keep_from(&self, output: &Path) -> Result<()> {
        for path in spellings(output) {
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
fn spellings(path: &Path) -> [PathBuf; 2] {
    let link =
        path.parent().zip(path.file_name()).map(|(folder, name)| resolved(folder).join(name));
    [resolved(path), link.unwrap_or_else(|| resolved(path))]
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
