//! Outputs that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::staging::Staging;
use super::{anchored, sidecars};
use crate::error::{Error, Result, bail, error};

/// Whether a folder's kind of output has the file at these names below it. With no names, whether
/// it is such an output at all.
type IsOwn = Box<dyn Fn(&Path, &[&str]) -> bool + Send + Sync>;

/// Tells a file or a folder from one that took its place.
type Identity = (u64, i64, i64);

/// What an output may take the place of.
#[derive(Clone, Copy)]
enum Replaces {
    Nothing,
    /// What was there when it began, and so not the work of another writer since.
    Earlier(Identity),
    Anything,
}

/// A file or folder that is made in a hidden folder beside its place, and moved there when done.
/// Dropping it before then removes it.
pub(crate) struct Output {
    /// As it was given, for messages.
    name: PathBuf,
    target: PathBuf,
    staging: Staging,
    replaces: Replaces,
    /// `None` for a file.
    is_own: Option<IsOwn>,
}

impl Output {
    /// Begins a file. It fails at once if `target` exists and may not be replaced.
    pub(crate) fn file(target: &Path, force: bool) -> Result<Self> {
        match target.symlink_metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_dir() => {
                bail!(Write, "{}: already exists, as a folder; name a file", target.display())
            }
            Ok(kind) if !kind.is_file() && !kind.is_symlink() => {
                bail!(Write, "{}: is a device or a pipe; name a file", target.display())
            }
            _ => Self::begin(target, force, None),
        }
    }

    /// The same for a file that, with `force`, all ranks of a job may write at once, all alike.
    pub(crate) fn shared_file(target: &Path, force: bool) -> Result<Self> {
        let output = Self::file(target, force)?;
        Ok(if force { Self { replaces: Replaces::Anything, ..output } } else { output })
    }

    /// The same for a folder. It replaces only one in which everything passes `is_own`.
    pub(crate) fn folder(
        target: &Path,
        force: bool,
        is_own: impl Fn(&Path, &[&str]) -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::begin(target, force, Some(Box::new(is_own)))
    }

    fn begin(target: &Path, force: bool, is_own: Option<IsOwn>) -> Result<Self> {
        if target.to_string_lossy().contains("://") {
            // It is not shown, as it may hold a signature.
            bail!(
                Config,
                "an output or an index is a URL, but must be local; write it to a folder"
            );
        }
        let replaces = identity(target).map_or(Replaces::Nothing, Replaces::Earlier);
        if let Replaces::Earlier(_) = replaces {
            Self::check(target, force)?;
            is_own.iter().try_for_each(|is_own| refuse_foreign(target, is_own))?;
        }
        let Some(folder) = target.parent().filter(|_| target.file_name().is_some()) else {
            bail!(Config, "{}: cannot be an output; give it a name of its own", target.display());
        };
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        let staging =
            Staging::new_in(folder).map_err(|cause| Error::writing(target.display(), cause))?;
        Ok(Self { name: target.into(), target: anchored(target), staging, replaces, is_own })
    }

    /// Fails if `target` exists and may not be replaced.
    pub(crate) fn check(target: &Path, force: bool) -> Result<()> {
        if !force && target.symlink_metadata().is_ok() && !is_empty_folder(target) {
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
        Error::writing(self.name.display(), cause)
    }

    /// The error for files that went missing before it was done.
    pub(crate) fn lost_files(&self) -> Error {
        error!(
            Write,
            "{}: is not written, as files in {} were deleted meanwhile; run the job again, and \
             leave that folder alone",
            self.name.display(),
            self.staging.path().display()
        )
    }

    /// Puts it in its place, unless another writer has got there first.
    pub(crate) fn finish(self) -> Result<()> {
        use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty};
        if !self.staging.is_intact() {
            return Err(self.lost_files());
        }
        match &self.is_own {
            Some(is_own) if matches!(self.replaces, Replaces::Earlier(_)) => {
                refuse_foreign(&self.target, is_own)?;
            }
            Some(_) => {}
            None => {
                let synced = File::open(self.path()).and_then(|file| file.sync_all());
                synced.map_err(|cause| self.failed(cause))?;
            }
        }
        self.take_place().map_err(|cause| match cause.kind() {
            AlreadyExists | DirectoryNotEmpty => error!(
                Write,
                "{}: already exists, as another job wrote it meanwhile; give each job its own name",
                self.name.display()
            ),
            _ => self.failed(cause),
        })?;
        sidecars::remove_stale(&self.target).map_err(|cause| {
            let target = self.name.display();
            error!(
                Write,
                "{target}: is written, but its old sidecars remain ({cause}); delete them"
            )
        })
    }

    fn take_place(&self) -> io::Result<()> {
        let (made, target) = (self.path(), &self.target);
        match (self.replaces, identity(target)) {
            (Replaces::Anything, _) => fs::rename(made, target),
            (Replaces::Earlier(earlier), Some(_)) => {
                // Of two that would replace it at once, the one that holds this does.
                let held = if target.is_symlink() { None } else { File::open(target).ok() };
                let is_busy =
                    |file: &File| matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock));
                if held.as_ref().is_some_and(is_busy) || identity(target) != Some(earlier) {
                    return Err(io::ErrorKind::AlreadyExists.into());
                }
                if self.is_own.is_none() {
                    return fs::rename(made, target);
                }
                // A folder cannot be renamed over one that has contents.
                let old = self.scratch("replaced");
                fs::rename(target, &old)?;
                fs::rename(made, target).inspect_err(|_| _ = fs::rename(&old, target))
            }
            _ if self.is_own.is_some() => fs::rename(made, target),
            _ => Ok(tempfile::TempPath::try_from_path(made)?.persist_noclobber(target)?),
        }
    }

    /// Writes a small file in one go.
    #[cfg(feature = "cli")]
    pub(crate) fn write(target: &Path, force: bool, bytes: &[u8]) -> Result<()> {
        let output = Self::shared_file(target, force)?;
        fs::write(output.path(), bytes).map_err(|cause| output.failed(cause))?;
        output.finish()
    }
}

fn identity(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().map(|found| (found.ino(), found.mtime(), found.mtime_nsec()))
}

/// The bytes of a file, or of all files in a folder.
pub(crate) fn size_of_tree(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size_of_tree(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |metadata| metadata.len()),
    }
}

fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Replacing a folder deletes all that is in it.
fn refuse_foreign(target: &Path, is_own: &IsOwn) -> Result<()> {
    fn first_foreign(root: &Path, names: &[&str], is_own: &IsOwn) -> io::Result<Option<String>> {
        for entry in fs::read_dir(root.join(names.join("/")))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let names = [names, &[name.as_str()]].concat();
            let found = match entry.file_type()?.is_dir() {
                true => first_foreign(root, &names, is_own)?,
                false => (name != ".DS_Store" && !is_own(root, &names)).then(|| names.join("/")),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
    if !target.exists() || is_empty_folder(target) {
        return Ok(());
    }
    let problem = match is_own(target, &[]) {
        true => first_foreign(target, &[], is_own)
            .map_err(|cause| Error::reading(target.display(), &cause))?
            .map(|name| format!("holds {name}, which is no part of such an output")),
        false => Some("is not an earlier output of this kind".into()),
    };
    let Some(problem) = problem else { return Ok(()) };
    let target = target.display();
    bail!(Write, "{target}: {problem}, so it is not replaced; choose another name, or delete it")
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
            outputs.0[place] = Some(Output::file(target, replace)?);
        }
        Ok(outputs)
    }

    pub(crate) fn get(&self, place: usize) -> Option<&Output> {
        self.0[place].as_ref()
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().flatten().map(|output| output.name.as_path())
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
