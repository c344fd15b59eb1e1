//! The other local files that hold an array's values. The library fills in for what they lack.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hdf5_metno::dataset::Layout;
use serde::{Deserialize, Serialize};

use super::library::{self, OpenArray, Outcome};
use crate::error::{Result, error};
use crate::storage::{Address, FileVersion};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sources(Vec<(PathBuf, FileVersion)>);

impl Sources {
    /// Those of an array that was found in `file`. It fails if one lacks its part.
    pub(super) fn of(array: &OpenArray, file: &str) -> Outcome<Self> {
        let mut paths = BTreeSet::new();
        gather(array, &mut paths, &mut BTreeSet::new())?;
        paths.remove(Path::new(file));
        let with_version = |path: PathBuf| {
            let version = FileVersion::of_path(&path)?;
            Ok((std::path::absolute(path)?, version))
        };
        paths.into_iter().map(with_version).collect::<Outcome<_>>().map(Self)
    }

    pub(super) fn verify(&self) -> Result<()> {
        let same = |(path, version): &(PathBuf, FileVersion)| {
            version.expect(&FileVersion::of_path(path)?, path.display())
        };
        self.0.iter().try_for_each(same)
    }
}

fn gather(
    array: &OpenArray,
    paths: &mut BTreeSet<PathBuf>,
    seen: &mut BTreeSet<(PathBuf, String)>,
) -> Outcome<()> {
    let dataset = array.dataset();
    let own = PathBuf::from(dataset.filename());
    let mut left = (dataset.size() * dataset.dtype()?.size()) as u64;
    for external in dataset.dcpl()?.get_external()? {
        let part = left.min(Some(external.size as u64).filter(|&size| size > 0).unwrap_or(left));
        left -= part;
        let name = external.name;
        if FileVersion::of_path(name.as_ref())?.len < external.offset as u64 + part {
            return Err(error!(Read, "draws on {name}, which is truncated; copy it again").into());
        }
        paths.insert(name.into());
    }
    let sources = if dataset.layout() == Layout::Virtual { array.sources()? } else { Vec::new() };
    // A name with a % stands for as many files as there are.
    for source in sources.into_iter().filter(|it| !(it.file.clone() + &it.array).contains('%')) {
        let (name, folder) = (Path::new(&source.file), own.parent().unwrap_or(Path::new("")));
        let places =
            [folder.join(name), name.into(), folder.join(name.file_name().unwrap_or_default())];
        let is_own = source.file == ".";
        let Some(path) = is_own.then(|| own.clone()).or(places.into_iter().find(|it| it.is_file()))
        else {
            let name = name.display();
            return Err(error!(
                NotFound,
                "draws on the file {name}, which is missing; put it back"
            )
            .into());
        };
        let address = Address::local(&path);
        let file = if is_own { dataset.file()? } else { library::open(&address)? };
        let found = OpenArray::open(&file, &address, &source.array).ok().filter(|found| {
            let shape = found.dataset().shape();
            source.end.iter().zip(&shape).all(|(end, side)| *end <= *side as u64)
                && found.dataset().size() as u64 >= source.count
        });
        let Some(found) = found else {
            let (array, path) = (source.array, path.display());
            let advice = "put the right file back";
            return Err(error!(
                Data,
                "draws on `{array}` in {path}, which is missing or too small; {advice}"
            )
            .into());
        };
        if seen.insert((path.canonicalize().unwrap_or(path), source.array)) {
            gather(&found, paths, seen)?;
        }
    }
    paths.insert(own);
    Ok(())
}
