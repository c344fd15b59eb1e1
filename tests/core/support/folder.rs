//! A folder for one test, and the programs that run in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use quadrat::{Config, Dataset, Layer, Overlap};

use super::{Patch, Raster};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a coordinate raster in `image` for each patch.
    pub fn of_patches(patches: &[Patch]) -> Self {
        let folder = Self::new();
        for (number, &patch) in patches.iter().enumerate() {
            Raster::of(patch).tiled().coordinates(folder.at(&format!("image/{number:02}.tif")));
        }
        folder
    }

    pub fn of_square(side: i64) -> Self {
        Self::of_patches(&[Patch::square([0, 0], side)])
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.at(name)).unwrap()
    }

    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.at(name), contents).unwrap();
        self.at(name)
    }

    /// The layer `image`, and `mask` if there is such a folder.
    pub fn config(&self) -> Config {
        let config = Config::new().base(self.path()).layer("image", Layer::image(["image"]));
        if self.at("mask").exists() { config.layer("mask", Layer::mask(["mask"])) } else { config }
    }

    pub fn open(&self) -> Dataset {
        self.config().open().unwrap()
    }

    /// For files that may hide each other.
    pub fn mosaic(&self) -> Dataset {
        self.config().overlap(Overlap::Mosaic).open().unwrap()
    }

    /// The words of `line` as a command, in which `quadrat` is the one that was built.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line
            .split_whitespace()
            .map(|word| if word == "quadrat" { env!("CARGO_BIN_EXE_quadrat") } else { word });
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Standard output and standard error of a command that must end with `status`.
    #[track_caller]
    pub fn ends_with(&self, status: i32, line: &str) -> (String, String) {
        let output = self.command(line).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{out}\n{error}");
        (out, error)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.ends_with(0, line).0
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    /// The source and the first column and row of each chip in a folder of them.
    pub fn windows(&self, chips: &str) -> Vec<(PathBuf, [i64; 2])> {
        let mut table = csv::Reader::from_path(self.at(chips).join("windows.csv")).unwrap();
        assert_eq!(table.headers().unwrap(), vec!["index", "source", "time", "z", "y", "x"]);
        let rows = table.records().map(Result::unwrap);
        rows.map(|row| (self.at(&row[1]), [5, 4].map(|at| row[at].parse().unwrap()))).collect()
    }

    /// Replaces a file's bytes with zeros, and keeps its length and time.
    pub fn blank(&self, name: &str) {
        let before = self.at(name).metadata().unwrap();
        self.put(name, vec![0; before.len() as usize]);
        self.set_time(name, before.modified().unwrap());
    }

    pub fn set_time(&self, name: &str, time: std::time::SystemTime) {
        std::fs::File::open(self.at(name)).unwrap().set_modified(time).unwrap();
    }
}

/// The names in a folder, hidden ones too, in order.
pub fn entries(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap().flatten();
    let mut names: Vec<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
    names.sort();
    names
}

/// Runs the body of the test `name` in a process that runs no other.
pub fn alone(name: &str, body: impl FnOnce()) {
    const MARK: &str = "QUADRAT_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args([name, "--exact"]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}
