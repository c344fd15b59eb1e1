//! The rotations, scales and elastic deformations that a sampler draws from.

use std::array::from_fn;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::dataset::{Dataset, Kind, SampleShape, SampleWindows};
use crate::error::{Error, Result, bail, error};
use crate::geometry::{Deformation, Displacement, Index, Vector, X, Y, Z};
use crate::parse::setting::{self, range};
use crate::runtime::{Purpose, Random};

const MAX_SCALE: f64 = 64.0;
const SPACINGS: std::ops::RangeInclusive<f64> = 4.0..=1e6;

/// A smooth random deformation: points that lie `spacing` pixels apart each move by about `sigma`.
///
/// As text it is `32/4`, or `8,32,32/1,4,4` with numbers for z, y and x.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elastic {
    #[serde(deserialize_with = "setting::numbers")]
    spacing: Vec<f64>,
    #[serde(deserialize_with = "setting::numbers")]
    sigma: Vec<f64>,
}

impl Elastic {
    /// The same along all axes. `sigma` may be up to a sixth of `spacing`.
    pub fn new(spacing: f64, sigma: f64) -> Self {
        Self { spacing: vec![spacing], sigma: vec![sigma] }
    }

    /// With numbers for z, y and x.
    pub fn per_axis(spacing: [f64; 3], sigma: [f64; 3]) -> Self {
        Self { spacing: spacing.into(), sigma: sigma.into() }
    }

    fn checked(&self, has_depth: bool) -> Result<[Vector; 2]> {
        let per_axis = |name: &str, numbers: &[f64], unused: f64| match *numbers {
            [all] => Ok([if has_depth { all } else { unused }, all, all]),
            [y, x] => Ok([unused, y, x]),
            [z, y, x] if has_depth => Ok([z, y, x]),
            _ => bail!(
                Config,
                "the elastic {name} is {numbers:?}; give one number, or one for each axis"
            ),
        };
        let spacing = per_axis("spacing", &self.spacing, *SPACINGS.end())?;
        let sigma = per_axis("sigma", &self.sigma, 0.0)?;
        let fits = |axis: usize| {
            SPACINGS.contains(&spacing[axis])
                && (0.0..=spacing[axis] * Displacement::MOST_SIGMA + 1e-9).contains(&sigma[axis])
        };
        if !(0..3).all(fits) {
            bail!(
                Config,
                "`elastic` has the spacing {:?} and the sigma {:?}; give a spacing from 4 to a \
                 million pixels, and a sigma from 0 to a sixth of it, as more would fold the image",
                self.spacing,
                self.sigma
            );
        }
        Ok([spacing, sigma])
    }
}

impl FromStr for Elastic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = |text: &str| -> Option<Vec<f64>> {
            text.split(',').map(|number| number.trim().parse().ok()).collect()
        };
        let parsed = text.split_once('/').and_then(|(a, b)| numbers(a).zip(numbers(b)));
        let wrong = || error!(Config, "`{text}` is not a spacing and a sigma like 32/4");
        parsed.map(|(spacing, sigma)| Self { spacing, sigma }).ok_or_else(wrong)
    }
}

/// The settings, checked.
#[derive(Clone, Debug)]
pub(crate) struct Deformations {
    rotate: [f64; 2],
    tilt: [f64; 2],
    scale: [f64; 2],
    /// The spacing and the sigma.
    elastic: Option<[Vector; 2]>,
    has_depth: bool,
}

impl Deformations {
    /// `None` if no setting changes a window.
    pub(super) fn new(
        dataset: &Dataset,
        shape: &SampleShape,
        [rotate, tilt, scale]: [&[f64]; 3],
        elastic: Option<&Elastic>,
    ) -> Result<Option<Self>> {
        let has_depth = shape.has_depth;
        let angles = |name, given| range(name, given, 0.0, |most| [-most, most], -360.0..=360.0);
        let own = Self {
            rotate: angles("rotate", rotate)?,
            tilt: angles("tilt", tilt)?,
            scale: range("scale", scale, 1.0, |one| [one; 2], 1.0 / MAX_SCALE..=MAX_SCALE)?,
            elastic: elastic.map(|elastic| elastic.checked(has_depth)).transpose()?,
            has_depth,
        };
        let is_tilted = own.tilt != [0.0; 2];
        if own.rotate == [0.0; 2] && own.scale == [1.0; 2] && !is_tilted && own.elastic.is_none() {
            return Ok(None);
        }
        if is_tilted && !has_depth {
            bail!(Config, "`tilt` needs windows with a z axis; use `rotate` for flat ones");
        }
        if has_depth && (is_tilted || own.elastic.is_some()) && dataset.has(Kind::Boxes) {
            bail!(
                Config,
                "boxes are flat, so they cannot follow `tilt` or `elastic` in a volume; remove those"
            );
        }
        let differs = dataset.layers().iter().any(|layer| layer.mismatched.contains(&true));
        if differs || (shape.follows_files() && !shape.pad) {
            bail!(
                Config,
                "a whole file has no ground around it to be rotated, scaled or bent into view; give \
                 a size in pixels, or set `pad` to leave blanks in layers of one shape"
            );
        }
        Ok(Some(own))
    }

    /// Whether they do more than an affine map of each slice.
    pub(crate) fn bend(&self) -> bool {
        self.elastic.is_some() || self.tilt != [0.0; 2]
    }

    /// That of one view of a sample at position 0. Each setting has its own words of the stream.
    pub(super) fn draw(
        &self,
        dataset: &Dataset,
        windows: &SampleWindows,
        (seed, view): (u64, usize),
    ) -> Deformation {
        let mut random = Random::new(Purpose::Deformation, seed, 0, view as u64);
        let angles = [self.rotate, self.tilt, self.tilt].map(|range| random.between(range));
        let scale = random.factor_between(self.scale);
        let scene = dataset.scene(&windows.placement);
        let depth = self.has_depth.then(|| scene.grid.depth.step.abs() / scene.pixel_size());
        let displacement = |[spacing, sigma]: [Vector; 2]| Displacement {
            seed: random.next(),
            origin: spacing.map(|spacing| -spacing * random.unit()),
            spacing,
            sigma,
        };
        Deformation {
            centre: windows.anchor.shape().map(|side| side as f64 / 2.0),
            matrix: Deformation::matrix(angles, scale, depth),
            elastic: self.elastic.map(displacement),
            has_depth: self.has_depth,
            angles,
            scale,
        }
    }

    /// Neither a window of this shape nor its footprint is larger.
    pub(crate) fn largest(&self, dataset: &Dataset, shape: Index) -> Index {
        let reach = self.elastic.map_or([0.0; 3], |[_, sigma]| sigma.map(Displacement::longest));
        let [depth, height, width]: Vector = from_fn(|axis| shape[axis] as f64 + 2.0 * reach[axis]);
        let most = |range: [f64; 2]| range[0].abs().max(range[1].abs()).min(90.0).to_radians();
        let turned = |along: f64, across: f64| {
            let angle = most(self.rotate).min(across.atan2(along));
            along * angle.cos() + across * angle.sin()
        };
        let mut sides = [depth, turned(height, width), turned(width, height)];
        let (plane, slant) = (height.hypot(width), 2.0 * most(self.tilt).sin());
        let upright = sides;
        for scene in dataset.distinct_scenes().filter(|_| slant > 0.0) {
            let slice = scene.grid.depth.step.abs() / scene.pixel_size();
            let diagonal = plane.hypot(depth * slice);
            sides[Z] = sides[Z].max((depth * slice + slant * plane).min(diagonal) / slice);
            for axis in [Y, X] {
                sides[axis] = sides[axis].max((upright[axis] + slant * diagonal).min(diagonal));
            }
        }
        from_fn(|axis| match axis {
            Z if !self.has_depth => shape[Z],
            _ => shape[axis].max((sides[axis] / self.scale[0]).ceil() as i64 + 3),
        })
    }

    /// The rows of control points that a window of this height can meet.
    pub(crate) fn control_rows(&self, height: i64) -> usize {
        self.elastic.map_or(0, |[spacing, _]| (height as f64 / spacing[Y]) as usize) + 3
    }
}
