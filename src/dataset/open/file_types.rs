//! Which of the files in a folder are a layer's data, and whether they are rasters or vectors.

use std::collections::HashSet;

use crate::dataset::config::{Kind, Layer};
use crate::error::{Result, bail};
use crate::format::{RASTER_EXTENSIONS, is_container_path};
use crate::storage::{Address, Found, archive};
use crate::vector::{Contents, SHARED_EXTENSIONS, VECTOR_EXTENSIONS, is_annotation};

/// What lies beside data without being data.
const SIDECARS: &str = "ovr msk aux rrd tfw tifw jgw pgw j2w wld prj hdr rpb imd dbf shx cpg qix \
                        sbn sbx qml qmd gfs xsd gpkg-wal gpkg-shm md pdf html toml yaml yml log \
                        md5 safe names cache";
/// Sidecars too, unless they are YOLO's or VOC's labels.
pub(super) const TEXTS: &str = "txt xml";
/// How the names start of the text files that lie among YOLO's labels.
const NOTES: [&str; 4] = ["classes.", "readme", "license", "licence"];

#[derive(Clone, Copy, PartialEq)]
enum FileType {
    Raster,
    Vector,
    Both,
    Unknown,
}

impl FileType {
    /// `None` if only a look inside can tell.
    fn by_name(file: &Address) -> Option<Self> {
        match () {
            () if file.has_extension(SHARED_EXTENSIONS) => None,
            () if file.has_extension(RASTER_EXTENSIONS) || file.is_supplied() => Some(Self::Raster),
            () if file.has_extension(VECTOR_EXTENSIONS) => Some(Self::Vector),
            () => is_container_path(file).then_some(Self::Raster),
        }
    }

    fn of(contents: &Contents) -> Self {
        match (contents.has_pixels, contents.has_features) {
            (true, true) => Self::Both,
            (true, false) => Self::Raster,
            (false, true) => Self::Vector,
            (false, false) => Self::Unknown,
        }
    }
}

pub(super) fn is_sidecar(file: &Address) -> bool {
    let is_mapinfo = |path: &std::path::Path| {
        ["tab", "TAB", "mif", "MIF"].iter().any(|ending| path.with_extension(ending).exists())
    };
    file.has_extension(SIDECARS)
        || (file.has_extension("dat id ind map mid") && file.path().is_some_and(is_mapinfo))
}

/// The path less its extensions, which a file shares with its sidecars.
fn stem(file: &Address) -> String {
    let path = file.to_string();
    path[..path.rfind('.').filter(|&dot| !path[dot..].contains('/')).unwrap_or(path.len())].into()
}

/// Of what one path names: the layer's data, and the files of unknown type.
pub(super) fn choose(layer: &Layer, found: Vec<Found>) -> (Vec<Found>, Vec<Address>) {
    let is_sure = |file: &Found| {
        file.named || (layer.preset.is_some() && file.address.has_extension(archive::EXTENSIONS))
    };
    if found.iter().all(is_sure) || found.iter().all(|it| it.address.has_extension("gpkg")) {
        return (found, Vec::new());
    }
    let mut types = Vec::from_iter(found.iter().map(|file| FileType::by_name(&file.address)));
    // A product's other files are its own business.
    if layer.preset.is_none() && types.contains(&None) {
        look_inside(&found, &mut types);
    }
    let has = |wanted| types.contains(&Some(wanted));
    let wanted = match layer.kind {
        Some(Kind::Image) if has(FileType::Raster) || has(FileType::Both) => FileType::Raster,
        Some(Kind::Mask) if has(FileType::Raster) => FileType::Raster,
        Some(Kind::Image) => FileType::Unknown,
        _ if has(FileType::Vector) || has(FileType::Both) => FileType::Vector,
        // Reading them will say what is wrong with them.
        _ => FileType::Unknown,
    };
    let (mut kept, mut unknown) = (Vec::new(), Vec::new());
    for (file, own) in found.into_iter().zip(types) {
        let own = own.or(layer.preset.map(|_| FileType::Unknown));
        if is_sure(&file) || own == Some(wanted) || own == Some(FileType::Both) {
            kept.push(file);
        } else if own == Some(FileType::Unknown) {
            unknown.push(file.address);
        }
    }
    (kept, unknown)
}

/// Fills in the types that names do not tell. Sidecars, and archives of files that are there too,
/// stay without one.
fn look_inside(found: &[Found], types: &mut [Option<FileType>]) {
    let known = || found.iter().zip(&*types).filter(|(_, own)| own.is_some()).map(|(it, _)| it);
    let stems: HashSet<String> = known().map(|file| stem(&file.address)).collect();
    let names: HashSet<String> = found.iter().map(|file| file.address.name()).collect();
    for (Found { address, .. }, own) in found.iter().zip(types).filter(|(_, own)| own.is_none()) {
        let has_namesake = stems.contains(&stem(address));
        let contents = Contents::of(address);
        let members = &contents.members;
        let is_copy = !members.is_empty() && members.iter().all(|name| names.contains(name));
        *own = match FileType::of(&contents) {
            _ if is_copy => None,
            // A damaged database is to be reported when it is read.
            FileType::Unknown if address.has_extension("gpkg gdb") => Some(FileType::Vector),
            FileType::Unknown if address.has_extension("tab") => None,
            FileType::Unknown => Some(FileType::Unknown),
            // Such as a preview, or the source that a file was converted from.
            _ if has_namesake && !address.has_extension("gpkg sqlite") => Some(FileType::Unknown),
            found => Some(found),
        };
    }
}

/// Those of a layer's text and XML files that are its labels. `others` is the rest of its data.
pub(super) fn annotations(texts: Vec<Found>, others: &[Found]) -> Result<Vec<Found>> {
    let sure = Vec::from_iter(texts.iter().map(|it| &it.address).filter(|it| is_annotation(it)));
    let is_xml = |file: &Address| file.has_extension("xml");
    let first = sure.first().map(|&first| first.clone());
    let unlike = sure.iter().copied().find(|it| is_xml(it) != is_xml(sure[0]));
    if let (Some(first), Some(other)) = (&first, others.first().map(|it| &it.address).or(unlike)) {
        let extension = if is_xml(first) { "xml" } else { "txt" };
        bail!(
            Config,
            "both {first} and {other} may be its labels; choose with a path like \
             `labels/**/*.{extension}`, or with `filter`"
        );
    }
    if !others.is_empty() {
        return Ok(Vec::new());
    }
    // A file that is wrong from its first line on must not be passed over.
    let folders: HashSet<Option<Address>> = sure.iter().map(|file| file.parent()).collect();
    let is_label = |Found { address, named, .. }: &Found| {
        let name = address.name().to_lowercase();
        let is_empty =
            || address.path().and_then(|it| it.metadata().ok()).is_some_and(|it| it.len() < 4);
        let is_note = NOTES.iter().any(|note| name.starts_with(note)) || name.ends_with(".aux.xml");
        !is_note
            && first.as_ref().map_or(*named || !is_xml(address), |first| {
                is_xml(first) == is_xml(address)
                    && (folders.contains(&address.parent()) || is_empty())
            })
    };
    Ok(texts.into_iter().filter(is_label).collect())
}

/// Whether a layer's files are to be read as vectors.
pub(super) fn are_vectors<'a>(
    layer: &Layer,
    files: impl IntoIterator<Item = &'a Address>,
) -> Result<bool> {
    if layer.kind != Some(Kind::Mask) {
        return Ok(layer.kind != Some(Kind::Image));
    }
    let asks_for_vectors =
        layer.table.is_some() || layer.class_field.is_some() || layer.condition.is_some();
    let (mut vector, mut raster) = (None, None);
    let mut seen = HashSet::new();
    for file in files {
        let own = match FileType::by_name(file) {
            Some(own) => own,
            None if !seen.insert(file) => continue,
            None if asks_for_vectors || file.has_extension(TEXTS) => FileType::Vector,
            None => FileType::of(&Contents::of(file)),
        };
        let is_vector = match own {
            FileType::Both if layer.bands.is_empty() => bail!(
                Config,
                "{file}: holds both vectors and a raster; name the vectors' `table`, or the \
                 raster's `bands`"
            ),
            FileType::Unknown => file.has_extension("gpkg sqlite gdb tab"),
            own => own == FileType::Vector,
        };
        if is_vector { &mut vector } else { &mut raster }.get_or_insert(file);
    }
    if let Some((vector, raster)) = vector.zip(raster) {
        bail!(Config, "mixes vectors ({vector}) with rasters ({raster}); make them two layers");
    }
    Ok(vector.is_some())
}
