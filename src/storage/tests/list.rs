use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use crate::error::{ErrorKind, Result};
use crate::storage::{Address, Containers, find};

/// A folder with wildcards in its own name.
fn tree() -> tempfile::TempDir {
    let root = tempfile::Builder::new().prefix("data[1]*").tempdir().unwrap();
    for file in [
        "a.tif",
        "b[1].tif",
        "b1.tif",
        ".hidden.tif",
        ".git/c.tif",
        "x/c.tif",
        "x/y/d é.tif",
        "x/notes.txt",
        "v/1.h5",
        "v/2.h5",
        "v/notes.txt",
        "z/p.zarr/raw/0",
        "z/q.zarr/raw/0",
        "z/q.zarr/labels/0",
    ] {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    symlink("..", root.path().join("x/y/up")).unwrap();
    root
}

/// Files that hold whatever they are asked for.
struct AnyArray;

impl Containers for AnyArray {
    fn is_leaf(&self, address: &Address) -> bool {
        [".zarr", ".h5/"].iter().any(|ending| address.to_string().contains(ending))
    }

    fn matching(&self, files: &[Address], parts: &[String]) -> Result<Vec<Address>> {
        Ok(files.iter().map(|file| file.join(&parts.join("/"))).collect())
    }
}

fn names(text: &str, base: &Path) -> Result<String> {
    let found = find(text, base, &Arc::default(), Some(&AnyArray))?;
    let names = found.iter().map(|found| {
        let name = found.address.path().unwrap().strip_prefix(base).unwrap().display();
        format!("{name}{}", if found.named { "!" } else { "" })
    });
    Ok(names.collect::<Vec<_>>().join(","))
}

#[test]
fn paths_folders_and_globs_give_their_files_in_order() {
    let root = tree();
    for (text, expected) in [
        ("a.tif", "a.tif!"),
        ("b[1].tif", "b[1].tif!"),
        ("b[12].tif", "b1.tif"),
        ("*.tif", "a.tif,b1.tif,b[1].tif"),
        (".h*", ".hidden.tif"),
        ("x", "x/c.tif,x/notes.txt,x/y/d é.tif"),
        ("x/**", "x/c.tif,x/notes.txt,x/y/d é.tif"),
        ("**/[cd]*.tif", "x/c.tif,x/y/d é.tif"),
        ("*/c.tif", "x/c.tif"),
        ("[v]", "v/1.h5,v/2.h5,v/notes.txt"),
        ("z", "z/p.zarr,z/q.zarr"),
        ("**/p.zarr", "z/p.zarr"),
        ("z/*.zarr/labels/0", "z/q.zarr/labels/0"),
        ("z/p.zarr/r*", "z/p.zarr/raw"),
        ("v/*/kspace", "v/1.h5/kspace,v/2.h5/kspace"),
        ("v/1.h5/kspace", "v/1.h5/kspace!"),
    ] {
        assert_eq!(names(text, root.path()).unwrap(), expected, "{text}");
    }
}

#[test]
fn no_match_is_an_error_that_names_the_path() {
    let root = tree();
    fs::create_dir(root.path().join("empty")).unwrap();
    for text in ["c.tif", "*.png", "empty", "none/*.tif", "a.tif/*", "a["] {
        let error = names(text, root.path()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{text}");
        assert!(error.to_string().contains(text), "{error}");
    }
}

#[test]
fn an_empty_base_is_the_current_folder() {
    assert_eq!(names("Cargo.t*", Path::new("")).unwrap(), "Cargo.toml");
}

#[test]
fn bad_urls_are_refused_without_their_secrets() {
    for text in [
        "ftp://h/a?k=SECRET",
        "https://me:SECRET@h/a",
        "https:///a?k=SECRET",
        "https://h/*?k=SECRET",
        "az://c/a.tif?sig=SECRET",
    ] {
        let error = names(text, Path::new("")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(!error.to_string().contains("SECRET"), "{error}");
    }
}
