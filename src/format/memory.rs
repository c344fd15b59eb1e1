//! Arrays in the caller's memory, which are described as netCDF's and Zarr's are.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;

use super::array::{ArrayDescription, Cf, Group, Tiling, Values, Variable};
use super::metadata::Attributes;
use super::values::NumberFormat;
use super::{
    DataType, Decoder, Element, Encoding, Header, Hints, Metadata, Pixels, Raster, Request,
    product, split_buffers,
};
use crate::error::{Result, bail};
use crate::geometry::{Affine, Grid, X};
use crate::storage::Storage;

/// The side of the blocks in which surveys go over it.
const BLOCK_SIDE: u64 = 512;

/// An array that a layer reads where it is, with no copy. Give it to
/// [`Layer::array`](crate::Layer::array). Its memory is outside the budget.
///
/// Its axes, attributes and coordinates mean what they mean in a netCDF file.
///
/// ```
/// use quadrat::{Config, Kind, Layer, MemoryArray};
///
/// let heights = MemoryArray::new(vec![0.0f32; 100 * 200], &[100, 200])
///     .transform([10.0, 0.0, 500_000.0, 0.0, -10.0, 5_000_000.0]);
/// let layer = Layer::of_kind(Kind::Image).array("heights", heights).assume_crs("EPSG:32633");
/// let data = Config::new().layer("image", layer).open()?;
/// # Ok::<(), quadrat::Error>(())
/// ```
#[derive(Clone)]
pub struct MemoryArray {
    bytes: Arc<dyn AsRef<[u8]> + Send + Sync>,
    data_type: DataType,
    /// The values from one to the next along each axis.
    strides: Vec<usize>,
    variable: Variable,
    coordinates: IndexMap<String, (Variable, Values)>,
    transform: Option<[f64; 6]>,
    no_attributes: Attributes,
}

struct Typed<T>(Vec<T>);

impl<T: Element> AsRef<[u8]> for Typed<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

fn variable(dimensions: &[&str], shape: &[usize], attributes: Attributes) -> Variable {
    let dimensions = dimensions.iter().map(|&name| name.into()).collect();
    Variable { dimensions, shape: shape.iter().map(|&side| side as u64).collect(), attributes }
}

impl MemoryArray {
    /// Values in row-major order.
    pub fn new<T: Element>(values: Vec<T>, shape: &[usize]) -> Self {
        let strides = (1..=shape.len()).map(|after| product(shape[after..].iter().copied()));
        Self::strided(Typed(values), T::TYPE, shape, &Vec::from_iter(strides))
    }

    /// Values in native byte order, which lie `strides` values apart along each axis.
    pub fn strided(
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
        data_type: DataType,
        shape: &[usize],
        strides: &[usize],
    ) -> Self {
        Self {
            bytes: Arc::new(bytes),
            data_type,
            strides: strides.to_vec(),
            variable: variable(&[], shape, Attributes::new()),
            coordinates: IndexMap::new(),
            transform: None,
            no_attributes: Attributes::new(),
        }
    }

    /// Names its axes, such as `time`, `band`, `y` and `x`, and gives its attributes.
    #[must_use]
    pub fn described(
        mut self,
        dimensions: &[&str],
        attributes: serde_json::Map<String, serde_json::Value>,
    ) -> Self {
        self.variable =
            Variable { shape: self.variable.shape, ..variable(dimensions, &[], attributes) };
        self
    }

    /// Adds a coordinate along some of its axes. One of time has `units` such as
    /// `days since 2020-01-01` among its attributes.
    #[must_use]
    pub fn coordinate(
        mut self,
        name: &str,
        (dimensions, shape): (&[&str], &[usize]),
        values: Values,
        attributes: serde_json::Map<String, serde_json::Value>,
    ) -> Self {
        self.coordinates.insert(name.into(), (variable(dimensions, shape, attributes), values));
        self
    }

    /// Places it by the `[a, b, c, d, e, f]` of rasterio, in place of its coordinates.
    #[must_use]
    pub fn transform(self, transform: [f64; 6]) -> Self {
        Self { transform: Some(transform), ..self }
    }

    fn check(&self) -> Result<()> {
        let Variable { shape, .. } = &self.variable;
        let reach = shape
            .iter()
            .zip(&self.strides)
            .map(|(&side, &by)| product([side.saturating_sub(1) as usize, by]));
        let bytes = product([reach.fold(1, usize::saturating_add), self.data_type.size()]);
        let is_whole =
            self.coordinates.values().all(|(own, values)| own.count() == values.len() as u64);
        if shape.contains(&0) {
            bail!(Data, "is empty: its shape is {shape:?}; give an array that has values");
        }
        if shape.len() != self.strides.len() || bytes > (*self.bytes).as_ref().len() || !is_whole {
            bail!(
                Config,
                "it or a coordinate has fewer values than its shape needs; make them agree"
            );
        }
        Ok(())
    }

    pub(super) fn describe(self: &Arc<Self>, hints: &Hints) -> Result<Header> {
        self.check()?;
        let cf = Cf::new(&self.variable, &**self, hints.axes.as_deref())?;
        let shape = self.variable.shape.clone();
        let side = |(letter, &side): (char, &u64)| {
            if "yx".contains(letter) { side.min(BLOCK_SIDE) } else { 1 }
        };
        let mut tiling = Tiling {
            chunk: cf.axes.letters().zip(&shape).map(side).collect(),
            order: (0..shape.len()).collect(),
            axes: cf.axes.clone(),
            shape,
            data_type: self.data_type,
            numbers: NumberFormat::default(),
            fill: [0; 2],
        };
        let mut array = ArrayDescription { is_direct: true, ..cf.describe(&mut tiling)? };
        if let Some(terms) = self.transform {
            if !Affine(terms).is_invertible() || tiling.axes.find('z').is_some() {
                bail!(
                    Config,
                    "its transform gives pixels no size, or it is a volume; correct that, or set `axes`"
                );
            }
            array.grid = Some(Grid::new(Affine(terms), array.grid.and_then(|own| own.crs)));
            (array.shares_plane, array.irregular, array.grid_unit) = (true, None, None);
        }
        array.header(Arc::new(MemoryEncoding { array: self.clone(), tiling }))
    }
}

impl Group for MemoryArray {
    fn attributes(&self) -> &Attributes {
        &self.no_attributes
    }

    fn variable(&self, name: &str) -> Result<Option<Variable>> {
        Ok(self.coordinates.get(name).map(|own| own.0.clone()))
    }

    fn values(&self, name: &str) -> Result<Option<Values>> {
        Ok(self.coordinates.get(name).map(|own| own.1.clone()))
    }
}

/// It is never stored in a saved index.
#[derive(Serialize)]
struct MemoryEncoding {
    #[serde(skip)]
    array: Arc<MemoryArray>,
    tiling: Tiling,
}

impl Encoding for MemoryEncoding {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn codec(&self) -> &str {
        "none"
    }

    fn fits(&self, _: &Header, _: u64) -> bool {
        true
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let (Self { array, tiling }, window) = (self, request.window);
        let size = tiling.data_type.size();
        let first = |&band: &usize| {
            tiling
                .start(&request, band)
                .iter()
                .zip(&array.strides)
                .map(|(&at, by)| at as usize * by)
                .sum()
        };
        let strides = Vec::from_iter(array.strides.iter().map(|&by| by as u64));
        let own = tiling.pixels(
            request,
            (*array.bytes).as_ref(),
            &strides,
            request.bands.iter().map(first).collect(),
        );
        let len = product([window.volume(), request.bands.len(), size]);
        let [bytes] = split_buffers(&mut decoder.scratch, [len])?;
        let mut rows = bytes.chunks_exact_mut(window.len(X) * size);
        for band in 0..request.bands.len() {
            for (z, y) in window.rows() {
                let Some(row) = rows.next() else { break };
                match own.strides[X] {
                    // A value that is broadcast along x.
                    0 => row
                        .chunks_exact_mut(size)
                        .for_each(|value| own.copy_value(band, [z, y, window.start[X]], value)),
                    _ => own.copy_rows(band, [z, y, window.start[X]], [row]),
                }
            }
        }
        request.storage.count(len);
        Ok(Pixels::planar(bytes, window, size))
    }

    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        product([pixels, bands.len(), header.data_type.size()])
    }

    fn metadata(&self, _: &Storage, _: &Raster) -> Result<Metadata> {
        Ok(Metadata::of_attributes(self.array.variable.attributes.clone()))
    }
}
