//! Control points, and what GDAL fits through them.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

use gdal::cpl::CslStringList;
use gdal::{Dataset, Metadata};
use gdal_sys::GDAL_GCP;

use crate::error::{Result, error};
use crate::geometry::{Affine, Bounds, Crs, Point};
use crate::runtime::with_gdal;

/// RPCs are sampled at the corners of this many squares along each side of a scene.
const RPC_STEPS: usize = 16;
const RPC_TOLERANCE_PIXELS: f64 = 0.01;

/// A place in a scene as column and row, and where that is.
pub(super) type Tie = [Point; 2];

pub(crate) struct ControlPoints {
    pub(super) ties: Vec<Tie>,
    pub(super) crs: Option<Crs>,
}

impl ControlPoints {
    /// Those of a dataset, or else points that stand for its RPCs at the scene's mean height.
    pub(crate) fn of(dataset: &Dataset) -> Result<Option<Self>> {
        let ties = dataset.gcps().iter().map(|it| [[it.pixel(), it.line()], [it.x(), it.y()]]);
        let ties = Vec::from_iter(ties);
        if !ties.is_empty() {
            let wkt = dataset.gcp_projection().filter(|wkt| !wkt.is_empty());
            return Ok(Some(Self { ties, crs: wkt.map(|wkt| wkt.parse()).transpose()? }));
        }
        let Some(items) = dataset.metadata_domain("RPC").filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let unusable = || error!(Data, "has RPCs that cannot be used; correct or remove them");
        let mut list = CslStringList::new();
        items.iter().try_for_each(|item| list.add_string(item)).map_err(|_| unusable())?;
        // SAFETY: the struct is plain numbers, and the list outlives the calls.
        let (transformer, height) = unsafe {
            let mut rpcs: gdal_sys::GDALRPCInfoV2 = std::mem::zeroed();
            if gdal_sys::GDALExtractRPCInfoV2(list.as_ptr(), &raw mut rpcs) == 0 {
                return Err(unusable());
            }
            let made =
                gdal_sys::GDALCreateRPCTransformerV2(&rpcs, 0, RPC_TOLERANCE_PIXELS, null_mut());
            (Transformer(NonNull::new(made).ok_or_else(unusable)?), rpcs.dfHEIGHT_OFF)
        };
        let (width, rows) = dataset.raster_size();
        let scene = Bounds { min: [0.0; 2], max: [width as f64, rows as f64] };
        let pixels = Vec::from_iter(scene.lattice(RPC_STEPS));
        let ground = transformer.apply(&pixels, false, height);
        if ground.as_flattened().iter().any(|term| !term.is_finite()) {
            return Err(unusable());
        }
        let ties = pixels.into_iter().zip(ground).map(Tie::from).collect();
        Ok(Some(Self { ties, crs: Some(Crs::lon_lat()?) }))
    }
}

fn for_gdal(ties: &[Tie]) -> Vec<GDAL_GCP> {
    let nothing = c"".as_ptr().cast_mut();
    let point = |&[[column, row], [x, y]]: &Tie| GDAL_GCP {
        pszId: nothing,
        pszInfo: nothing,
        dfGCPPixel: column,
        dfGCPLine: row,
        dfGCPX: x,
        dfGCPY: y,
        dfGCPZ: 0.0,
    };
    ties.iter().map(point).collect()
}

/// The transform that fits best, unless the points lie on one line.
pub(super) fn best_affine(ties: &[Tie]) -> Option<Affine> {
    let (points, mut terms) = (for_gdal(ties), [0.0; 6]);
    // SAFETY: GDAL only reads the points, and writes six terms.
    let status = with_gdal(|| unsafe {
        gdal_sys::GDALGCPsToGeoTransform(
            points.len() as c_int,
            points.as_ptr(),
            terms.as_mut_ptr(),
            1,
        )
    });
    Some(Affine::from_gdal(terms)).filter(|it| status != 0 && ties.len() > 2 && it.is_invertible())
}

pub(super) struct Transformer(NonNull<c_void>);

// SAFETY: a transformer belongs to no thread, and is not shared.
unsafe impl Send for Transformer {}

impl Transformer {
    /// The thin plate spline through the points.
    pub(super) fn spline(ties: &[Tie]) -> Option<Self> {
        let points = for_gdal(ties);
        // SAFETY: GDAL copies the points.
        let made = with_gdal(|| unsafe {
            gdal_sys::GDALCreateTPSTransformer(points.len() as c_int, points.as_ptr(), 0)
        });
        NonNull::new(made).map(Self)
    }

    /// From the scene to the ground at `height`, or back. A point that has no place becomes NaN.
    pub(super) fn apply(&self, points: &[Point], to_scene: bool, height: f64) -> Vec<Point> {
        let (mut xs, mut ys): (Vec<f64>, Vec<f64>) = points.iter().map(|&[x, y]| (x, y)).unzip();
        let (mut zs, mut done) = (vec![height; points.len()], vec![0; points.len()]);
        let (count, [x, y, z]) =
            (xs.len() as c_int, [&mut xs, &mut ys, &mut zs].map(|it| it.as_mut_ptr()));
        // SAFETY: the four arrays have `count` items.
        with_gdal(|| unsafe {
            gdal_sys::GDALUseTransformer(
                self.0.as_ptr(),
                to_scene.into(),
                count,
                x,
                y,
                z,
                done.as_mut_ptr(),
            )
        });
        let point = |at: usize| if done[at] == 0 { [f64::NAN; 2] } else { [xs[at], ys[at]] };
        (0..points.len()).map(point).collect()
    }
}

impl Drop for Transformer {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        with_gdal(|| unsafe { gdal_sys::GDALDestroyTransformer(self.0.as_ptr()) });
    }
}
