//! The curve that fits a variogram best, and the distance at which it levels off.

use std::f64::consts::FRAC_PI_2;

use super::variogram::Lag;

/// At the practical range, a curve has made this share of its rise.
const RISEN: f64 = 0.95;
/// The exponents tried for [`Model::Stable`]: 1 is the exponential model, and 2 the Gaussian. Those
/// below 1 suit ground that varies at many scales. More would only fit the noise.
const EXPONENTS: [f64; 5] = [0.5, 0.7, 1.0, 1.5, 2.0];
/// The ranges tried are this factor apart.
const STEP: f64 = 1.02;
/// Near pairs count as more alike than the rest from this many standard errors.
const SIGNIFICANT: f64 = 3.5;

#[derive(Clone, Copy, Debug)]
enum Model {
    Stable(f64),
    Spherical,
}

impl Model {
    fn correlation(self, distance: f64) -> f64 {
        match self {
            Self::Stable(exponent) => (-distance.powf(exponent)).exp(),
            Self::Spherical => 1.0 - 1.5 * distance.min(1.0) + 0.5 * distance.min(1.0).powi(3),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    model: Model,
    /// Whether it is that of the classes into which a threshold cuts a field of that model.
    is_cut: bool,
    /// The practical range, in the model's own unit of distance.
    range: f64,
}

impl Shape {
    fn new(model: Model, is_cut: bool) -> Self {
        let mut shape = Self { model, is_cut, range: 0.5 };
        while shape.rise(1.0) < RISEN {
            shape.range *= 1.001;
        }
        shape
    }

    /// The share of its rise at a distance, in practical ranges.
    fn rise(&self, distance: f64) -> f64 {
        let correlation = self.model.correlation(distance * self.range);
        1.0 - if self.is_cut { correlation.asin() / FRAC_PI_2 } else { correlation }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Curve {
    shape: Shape,
    pub range: f64,
    /// Where it starts, and how far it rises from there.
    pub nugget: f64,
    pub rise: f64,
}

impl Curve {
    /// The best curve by weighted least squares, or `None` if near pairs are no more alike than
    /// far ones.
    pub(super) fn fit(lags: &[Lag], has_classes: bool) -> Option<Self> {
        let shortest = lags.first()?.distance;
        let longest = lags.last()?.distance;
        let ranges = std::iter::successors(Some(shortest), |range| Some(range * STEP));
        let ranges = ranges.take_while(|range| *range < 8.0 * longest);
        let models = EXPONENTS.map(Model::Stable).into_iter().chain([Model::Spherical]);
        let shapes = models.flat_map(|model| {
            let cut = has_classes.then(|| Shape::new(model, true));
            [Shape::new(model, false)].into_iter().chain(cut)
        });
        let curves = shapes
            .flat_map(|shape| ranges.clone().filter_map(move |range| Self::of(shape, range, lags)));
        let (best, _) = curves.min_by(|a, b| a.1.total_cmp(&b.1))?;
        let rise = best.at(longest) - best.at(shortest);
        (rise > (1.0 - RISEN) * best.at(longest) && has_dependence(lags)).then_some(best)
    }

    pub(super) fn at(&self, distance: f64) -> f64 {
        self.nugget + self.rise * self.shape.rise(distance / self.range)
    }

    /// The nugget and the rise that suit a shape and a range, with the error that remains.
    fn of(shape: Shape, range: f64, lags: &[Lag]) -> Option<(Self, f64)> {
        let mut sums = [0.0; 6];
        for lag in lags {
            let x = shape.rise(lag.distance / range);
            let y = lag.semivariance;
            let weight = weight(lag);
            let terms = [1.0, x, y, x * x, x * y, y * y];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
        let [all, x, y, xx, xy, yy] = sums;
        let free = (all * xy - x * y) / (all * xx - x * x);
        let nugget = ((y - free * x) / all).max(0.0);
        let rise = (xy - nugget * x) / xx;
        let error = yy - nugget * y - rise * xy;
        (free > 0.0 && free.is_finite()).then_some((Self { shape, range, nugget, rise }, error))
    }
}

/// The inverse of a lag's variance, roughly: from its few pairs, from its few tiles, and from the
/// field itself, which never follows a model exactly.
fn weight(lag: &Lag) -> f64 {
    1.0 / (1.0 / lag.pairs as f64 + 0.1 / lag.origins + 0.001)
}

/// Whether the pairs up to some distance are more alike than chance would make them. Between
/// independent values, a correlation from `n` pairs has a variance of `1 / n`.
fn has_dependence(lags: &[Lag]) -> bool {
    let all: f64 = lags.iter().map(|lag| lag.pairs as f64).sum();
    let mean = lags.iter().map(|lag| lag.pairs as f64 * lag.semivariance).sum::<f64>() / all;
    let mut pairs = 0.0;
    let mut likeness = 0.0;
    lags.iter().any(|lag| {
        pairs += lag.pairs as f64;
        likeness += lag.pairs as f64 * (mean - lag.semivariance);
        likeness > SIGNIFICANT * mean * pairs.sqrt()
    })
}
