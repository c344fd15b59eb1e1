//! Outputs that appear whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, bail};

/// A file or folder that is made in a hidden folder beside its place, and moved there when done.
/// Dropping it before then removes it.
pub(crate) struct Output {
    target: PathBuf,
    staging: tempfile::TempDir,
    replace: bool,
}

impl Output {
    /// Fails at once if `target` exists and may not be replaced.
    pub(crate) fn begin(target: &Path, replace: bool) -> Result<Self> {
        Self::check(target, replace)?;
        let failed = |cause| Error::writing(target.display(), cause);
        let Some(folder) = target.parent().filter(|_| target.file_name().is_some()) else {
            bail!(Config, "{}: cannot be an output; give it a name of its own", target.display());
        };
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        fs::create_dir_all(folder).map_err(failed)?;
        let staging =
            tempfile::Builder::new().prefix(".quadrat-").suffix(".partial").tempdir_in(folder);
        Ok(Self { target: target.into(), staging: staging.map_err(failed)?, replace })
    }

    /// The same for a file, which cannot take the place of a folder.
    pub(crate) fn begin_file(target: &Path, replace: bool) -> Result<Self> {
        if target.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            bail!(Write, "{}: already exists, as a folder; name a file", target.display());
        }
        Self::begin(target, replace)
    }

    /// Fails if `target` exists and may not be replaced.
    pub(crate) fn check(target: &Path, replace: bool) -> Result<()> {
        let is_empty_folder =
            fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none());
        if !replace && target.symlink_metadata().is_ok() && !is_empty_folder {
            bail!(
                Write,
                "{}: already exists; choose another name, or replace it with `force`",
                target.display()
            );
        }
        Ok(())
    }

    /// Where to make the file or folder.
    pub(crate) fn path(&self) -> PathBuf {
        self.scratch("output")
    }

    /// A place for a file that is needed only until the output is done.
    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.staging.path().join(name)
    }

    /// An error that names the output by its final name.
    pub(crate) fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::writing(self.target.display(), cause)
    }

    pub(crate) fn finish(self) -> Result<()> {
        Self::check(&self.target, self.replace)?;
        let made = self.path();
        let old = self.scratch("replaced");
        if made.is_file() {
            fs::File::open(&made)
                .and_then(|file| file.sync_all())
                .map_err(|cause| self.failed(cause))?;
            return fs::rename(made, &self.target).map_err(|cause| self.failed(cause));
        }
        // A folder cannot be renamed over one that has contents.
        let moved_aside = fs::rename(&self.target, &old).is_ok();
        fs::rename(made, &self.target).map_err(|cause| {
            if moved_aside {
                let _ = fs::rename(&old, &self.target);
            }
            self.failed(cause)
        })
    }

    /// Writes a small file in one go.
    pub(crate) fn write(target: &Path, replace: bool, bytes: &[u8]) -> Result<()> {
        let output = Self::begin_file(target, replace)?;
        fs::write(output.path(), bytes).map_err(|cause| output.failed(cause))?;
        output.finish()
    }
}

/// Small files that belong together: none appears before all are written.
#[cfg(feature = "cli")]
pub(crate) struct Outputs<const N: usize>([Option<Output>; N]);

#[cfg(feature = "cli")]
impl<const N: usize> Outputs<N> {
    pub(crate) fn begin(targets: [Option<&PathBuf>; N], replace: bool) -> Result<Self> {
        let mut outputs = Self(std::array::from_fn(|_| None));
        for (place, target) in targets.into_iter().enumerate() {
            let Some(target) = target else { continue };
            if outputs.targets().any(|earlier| earlier == target) {
                let target = target.display();
                bail!(Config, "{target}: is named for two outputs; give each its own name");
            }
            outputs.0[place] = Some(Output::begin_file(target, replace)?);
        }
        Ok(outputs)
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().flatten().map(|output| output.target.as_path())
    }

    pub(crate) fn finish(self, contents: [Option<Vec<u8>>; N]) -> Result<()> {
        for (output, bytes) in
            self.0.iter().zip(contents).filter_map(|(output, bytes)| output.as_ref().zip(bytes))
        {
            fs::write(output.path(), bytes).map_err(|cause| output.failed(cause))?;
        }
        self.0.into_iter().flatten().try_for_each(Output::finish)
    }
}
