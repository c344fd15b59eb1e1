//! The variables of an open classic netCDF file.

use std::cell::RefCell;
use std::sync::Arc;

use super::encoding::NetcdfEncoding;
use super::header::{self, BIG_ENDIAN, ClassicHeader, Entry, size};
use crate::error::{Result, bail, error};
use crate::format::array::{Axes, Tiling, Values, Variable};
use crate::format::container::{
    Container, Contiguous, InnerArray, Node, Storing, default_fill, no_numbers, rows_of_text,
};
use crate::format::rows::{Rows, STAGE_BYTES};
use crate::format::{Attributes, product};
use crate::runtime::check_cancel;
use crate::storage::File;

/// The records of a coordinate that are asked for at once.
const BATCH: usize = 4096;

pub(crate) struct Classic<'a> {
    file: RefCell<File<'a>>,
    header: ClassicHeader,
}

impl<'a> Classic<'a> {
    pub(crate) fn open(mut file: File<'a>) -> Result<Self> {
        let header = ClassicHeader::read(&mut file)?;
        Ok(Self { file: RefCell::new(file), header })
    }

    fn entry(&self, name: &str) -> Result<&Entry> {
        self.header.variables.get(name).ok_or_else(|| error!(NotFound, "has no variable `{name}`"))
    }
}

impl Container for Classic<'_> {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        let node = |entry: &Entry| match entry.data_type {
            Some(_) => Node::Numbers,
            None => Node::Other,
        };
        Ok(match path {
            "" => Some(Node::Group(0)),
            _ => self.header.variables.get(path).map(node),
        })
    }

    fn members(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.header.variables.keys().cloned().collect())
    }

    fn attributes(&self, _: &str) -> Result<Attributes> {
        Ok(self.header.json(&self.header.attributes))
    }

    fn variable(&self, path: &str) -> Result<Option<Variable>> {
        let header = &self.header;
        Ok(header.variables.get(path).map(|entry| {
            // The last axis of characters runs along each text.
            let rank = entry.dimensions.len().saturating_sub(entry.data_type.is_none().into());
            let axes = entry.dimensions[..rank].iter().map(|&id| header.dimensions[id].clone());
            let (dimensions, shape) = axes.unzip();
            Variable { dimensions, shape, attributes: header.json(&entry.attributes) }
        }))
    }

    fn values(&self, path: &str) -> Result<Option<Values>> {
        let entry = self.entry(path)?;
        let shape = self.header.shape(entry);
        let Contiguous { offset, gap } = entry.place;
        // The header has checked that the file holds as much.
        let len = product(shape.iter().chain(&[size(entry.data_type)]).map(|&it| it as usize));
        if len > 256 << 20 {
            bail!(Data, "`{path}` takes over 256 MiB, the limit for coordinates; leave it out");
        }
        let mut bytes = vec![0; len];
        let file = &mut *self.file.borrow_mut();
        if gap == 0 && len > 0 {
            file.read_table(offset, &mut bytes)?;
        } else if len > 0 {
            let row = len / shape[0] as usize;
            let mut stage = vec![0; STAGE_BYTES];
            for (out, first) in bytes.chunks_mut(row * BATCH).zip((0..).step_by(BATCH)) {
                check_cancel()?;
                let records = (first..).take(out.len() / row);
                let offsets =
                    Vec::from_iter(records.map(|it: u64| offset + it * (row as u64 + gap)));
                Rows { offsets: &offsets, len: row }.read(file, out, row, &mut stage)?;
            }
        }
        Ok(match entry.data_type {
            Some(data_type) => header::values(data_type, &bytes),
            None => Some(rows_of_text(&bytes, shape.last().map_or(1, |&side| side as usize))),
        })
    }

    fn tiling(&self, path: &str, axes: Axes) -> Result<Tiling> {
        let entry = self.entry(path)?;
        let data_type = entry.data_type.ok_or_else(no_numbers)?;
        let shape = self.header.shape(entry);
        Ok(Tiling {
            chunk: Contiguous::block(&axes, &shape),
            order: (0..shape.len()).collect(),
            axes,
            shape,
            data_type,
            numbers: BIG_ENDIAN,
            fill: default_fill(data_type).map_or([0; 2], |(words, _)| words),
        })
    }

    fn storing(&self, array: InnerArray) -> Result<Storing> {
        let place = self.entry(&array.path)?.place;
        Ok(Storing { encoding: Arc::new(NetcdfEncoding { array, place }), is_direct: true })
    }
}
