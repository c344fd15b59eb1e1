//! How an array is cut into levels and blocks.

use std::array::from_fn;

use super::compress::{Compression, FileFormat};
use crate::error::{Result, bail};
use crate::format::DataType;
use crate::geometry::{Index, Size, Window, X, Y, Z};
use crate::write::contents::Contents;
use crate::write::{Codec, Reduction, WriteOptions};

/// A default block is halved until it is no larger.
const USUAL_BLOCK_BYTES: usize = 8 << 20;
const MAX_BLOCK_BYTES: usize = 1 << 30;
const MAX_BLOCKS: usize = 1 << 28;
const MAX_BLOCKS_IN_SHARD: usize = 1 << 20;

/// One block of one level, at one step in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BlockId {
    /// 0 for the array itself, then its overviews.
    pub level: usize,
    pub step: usize,
    /// The whole block, even where it passes the edge.
    pub block: Window,
}

/// In memory a block is whole, with one band after another, and then a byte a pixel of mask.
#[derive(Clone)]
pub(crate) struct BlockLayout {
    pub contents: Contents,
    pub format: FileFormat,
    pub block: Index,
    pub shard: Option<Index>,
    pub compression: Compression,
    pub predictor: bool,
    pub reduction: Reduction,
    /// The shape of each level.
    pub shapes: Vec<Index>,
    /// By how much a level is smaller than the last.
    pub factor: Index,
    /// Whether the array itself is stored already, and only its overviews are wanted.
    pub only_overviews: bool,
}

impl BlockLayout {
    /// `bytes` is what a pixel takes while it is being made, if that is more than it is stored in.
    pub(crate) fn new(
        contents: Contents,
        format: FileFormat,
        options: &WriteOptions,
        bytes: usize,
    ) -> Result<Self> {
        contents.check()?;
        if options.threads == Some(0) {
            bail!(Config, "threads is 0; use at least 1");
        }
        let sides = |name, size: &Option<Size>| {
            size.as_ref().map(|size| sides_of(name, size, &contents)).transpose()
        };
        let block =
            sides("block", &options.block)?.unwrap_or_else(|| usual_block(&contents, bytes));
        let compression = Compression::new(options.codec, options.level, format)?;
        let data_type = contents.data_type;
        // Few readers undo the predictor on the other types.
        let can_predict = format == FileFormat::Cog
            && compression.codec != Codec::None
            && !(data_type.is_complex() || matches!(data_type, DataType::I64 | DataType::U64));
        let mut layout = Self {
            format,
            block,
            shard: sides("shard", &options.shard)?,
            compression,
            predictor: can_predict
                && options.predictor.unwrap_or(contents.metadata.colours.is_none()),
            reduction: match options.resampling {
                Some(Reduction::Average) if data_type.is_complex() => {
                    bail!(Config, "complex values are not averaged; set resampling to nearest")
                }
                Some(reduction) => reduction,
                None if data_type.is_complex() => Reduction::Nearest,
                None if contents.may_be_classes => Reduction::Mode,
                None => Reduction::Average,
            },
            shapes: vec![contents.shape],
            factor: block.map(|side| 2 - side % 2),
            only_overviews: false,
            contents,
        };
        layout.add_overviews(match format {
            FileFormat::Cog => options.overviews.unwrap_or(usize::MAX),
            _ => options.overviews.unwrap_or(0),
        });
        layout.check()?;
        Ok(layout)
    }

    fn add_overviews(&mut self, most: usize) {
        let mut shape = self.contents.shape;
        while self.shapes.len() <= most
            && (0..3)
                .any(|axis| shape[axis] > self.block[axis] && (axis != Z || self.factor[Z] == 2))
        {
            shape = from_fn(|axis| (shape[axis] + 1) / 2);
            if self.factor[Z] == 1 {
                shape[Z] = self.contents.shape[Z];
            }
            self.shapes.push(shape);
        }
    }

    fn check(&self) -> Result<()> {
        let contents = &self.contents;
        let block = self.contents.spatial(&self.block);
        if self.format == FileFormat::Cog {
            if contents.is_volume || contents.steps.is_some() {
                bail!(Config, "a GeoTIFF has no z or time axis; end the name in .zarr");
            }
            if self.shard.is_some() {
                bail!(Config, "a GeoTIFF has no shards; drop `shard`, or end the name in .zarr");
            }
            if block.iter().any(|side| side % 16 != 0) {
                bail!(Config, "block is {block:?}; in a GeoTIFF its sides are multiples of 16");
            }
        }
        let is_nifti = matches!(self.format, FileFormat::Nifti { .. });
        if is_nifti && (self.shard.is_some() || self.shapes.len() > 1) {
            bail!(Config, "NIfTI has no shards or overviews; drop them, or end the name in .zarr");
        }
        if !is_nifti && contents.orientation.is_oblique() {
            bail!(
                Config,
                "the scan is oblique, which only NIfTI can state; end the name in .nii.gz, or \
                 resample the scan first, such as with nibabel.processing.resample_to_output"
            );
        }
        if self.shapes.len() > 1 && (self.factor[Y], self.factor[X]) != (2, 2) {
            bail!(Config, "block is {block:?}; with overviews its height and width must be even");
        }
        if let Some(shard) = self.shard {
            let blocks = Window::of_shape(shard).tile_numbers(self.block).volume();
            if (0..3).any(|axis| shard[axis] % self.block[axis] != 0)
                || blocks > MAX_BLOCKS_IN_SHARD
            {
                bail!(
                    Config,
                    "shard is {:?}; make it a multiple of the block, {block:?}, that holds at \
                     most {MAX_BLOCKS_IN_SHARD} blocks",
                    contents.spatial(&shard)
                );
            }
        }
        if self.value_bytes() > MAX_BLOCK_BYTES {
            bail!(Config, "block is {block:?}, more than 1 GiB with all bands; make it smaller");
        }
        if self.blocks_before(self.shapes.len()) > MAX_BLOCKS {
            bail!(Config, "block is {block:?}, which makes over {MAX_BLOCKS}; make it larger");
        }
        Ok(())
    }

    pub(crate) fn pixels(&self) -> usize {
        Window::of_shape(self.block).volume()
    }

    /// The bytes of a block's bands.
    pub(crate) fn value_bytes(&self) -> usize {
        self.pixels().saturating_mul(self.contents.bands * self.contents.data_type.size())
    }

    /// The bytes of a block in memory.
    pub(crate) fn block_bytes(&self) -> usize {
        self.value_bytes() + self.pixels() * usize::from(self.contents.has_mask)
    }

    pub(crate) fn extent(&self, level: usize) -> Window {
        Window::of_shape(self.shapes[level])
    }

    /// A level's blocks, each as one pixel.
    pub(crate) fn numbers(&self, level: usize) -> Window {
        self.extent(level).tile_numbers(self.block)
    }

    pub(crate) fn steps(&self) -> usize {
        self.contents.steps.as_ref().map_or(1, |steps| steps.count as usize)
    }

    /// The number of blocks in the levels before `level`.
    pub(crate) fn blocks_before(&self, level: usize) -> usize {
        let count = |level| self.numbers(level).volume().saturating_mul(self.steps());
        (0..level).map(count).fold(0, usize::saturating_add)
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks_before(self.shapes.len())
    }

    /// Counts blocks by level, step and row.
    pub(crate) fn serial(&self, id: &BlockId) -> usize {
        let numbers = self.numbers(id.level);
        let number = from_fn(|axis| id.block.start[axis] / self.block[axis]);
        self.blocks_before(id.level) + id.step * numbers.volume() + numbers.offset(number)
    }

    /// The blocks of the array itself that meet `window`.
    pub(crate) fn blocks_in(
        &self,
        step: usize,
        window: &Window,
    ) -> impl Iterator<Item = BlockId> + use<> {
        let blocks = window.intersection(&self.extent(0)).tiles(self.block);
        blocks.map(move |block| BlockId { level: 0, step, block })
    }

    /// The part of a block that lies inside its level.
    pub(crate) fn inside(&self, id: &BlockId) -> Window {
        id.block.intersection(&self.extent(id.level))
    }

    /// Makes a block in which nothing was written.
    pub(crate) fn clear(&self, block: &mut [u8]) {
        let (values, mask) = block.split_at_mut(self.value_bytes());
        self.contents.data_type.fill(values, self.contents.fill());
        mask.fill(0);
    }
}

fn usual_block(contents: &Contents, least_pixel: usize) -> Index {
    let mut block = if contents.is_volume { [64; 3] } else { [1, 512, 512] };
    let pixel = least_pixel.max(contents.bands * contents.data_type.size());
    while block[X] > 16 && Window::of_shape(block).volume() * pixel > USUAL_BLOCK_BYTES {
        block = block.map(|side| (side / 2).max(1));
    }
    // A long series of a small grid would otherwise be mostly padding.
    if contents.steps.is_some() {
        block = from_fn(|axis| block[axis].min((contents.shape[axis] + 15) / 16 * 16));
    }
    block
}

fn sides_of(name: &str, size: &Size, contents: &Contents) -> Result<Index> {
    let sides = size.resolve(name, contents.is_volume)?;
    if sides.contains(&Size::WHOLE) {
        bail!(Config, "{name} is {size}; give a number for each side");
    }
    Ok(sides)
}
