//! What a map's numbers mean, and the class or value that they give each pixel.

use super::labels::{Labels, widen};
use super::{Evaluate, Holds, Missing};
use crate::dataset::{Format, Kind};
use crate::error::{Result, bail};
use crate::format::{DataType, UNSCALED, Value, for_type};
use crate::parse::text::counted;
use crate::read::VALID;

pub(super) struct Decoder {
    pub holds: Holds,
    /// For scores, the classes that they can give.
    pub classes: Vec<i64>,
    threshold: Option<f64>,
    data_type: DataType,
    bands: usize,
    scaling: Vec<[f64; 2]>,
    title: String,
}

impl Decoder {
    pub(super) fn new(
        settings: &Evaluate,
        labels: &Labels,
        (format, scaling): (Format, Vec<[f64; 2]>),
        title: &str,
    ) -> Result<Self> {
        let Format { bands, data_type, .. } = format;
        if data_type.is_complex() {
            bail!(Data, "{title}: holds complex values, which cannot be scored; write real ones");
        }
        let is_packed = scaling.iter().any(|own| *own != UNSCALED);
        let is_for_scores = settings.threshold.is_some() || !settings.classes.is_empty();
        let holds = match settings.holds {
            Some(holds) => holds,
            None if is_for_scores => Holds::Scores,
            None => inferred(labels, format, is_packed, title)?,
        };
        let count = bands.max(2);
        match holds {
            Holds::Classes | Holds::Values if bands > 1 => bail!(
                Data,
                "{title}: has {bands} bands, but a map of {holds} has one; write a map of one band"
            ),
            Holds::Classes | Holds::Values if is_for_scores => {
                bail!(
                    Config,
                    "`threshold` and `classes` apply to scores, not to {holds}; remove them"
                )
            }
            Holds::Values if settings.missing == Missing::Wrong => bail!(
                Config,
                "`missing` is `wrong`, but a missing value has no error to count; use `skip`"
            ),
            Holds::Scores if bands > 1 && settings.threshold.is_some() => {
                bail!(Config, "`threshold` applies to one band, but {title} has {bands}; remove it")
            }
            Holds::Scores if ![0, count].contains(&settings.classes.len()) => bail!(
                Config,
                "`classes` lists {}, but the {} of {title} tell {count} apart; list that many",
                settings.classes.len(),
                counted(bands, "band")
            ),
            _ if settings.threshold.is_some_and(|threshold| !threshold.is_finite()) => {
                bail!(Config, "`threshold` must be a finite number")
            }
            _ => {}
        }
        let classes = match settings.classes.is_empty() && holds == Holds::Scores {
            true => (0..count as i64).collect(),
            false => settings.classes.clone(),
        };
        let threshold = settings.threshold;
        Ok(Self { holds, classes, threshold, data_type, bands, scaling, title: title.into() })
    }

    /// Fills `out` with each pixel's class or value, or NaN where it has none.
    pub(super) fn decode(
        &self,
        (values, states): (&[u8], &[u8]),
        best: &mut Vec<f64>,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        out.clear();
        out.resize(states.len(), f64::NAN);
        if self.holds != Holds::Scores {
            widen(self.data_type, (values, states), self.scaling[0], out);
            return Ok(());
        }
        // One band has to beat the threshold, as a band of the first class would.
        let is_binary = self.bands == 1;
        let least = if is_binary { self.threshold.unwrap_or(0.5) } else { f64::NEG_INFINITY };
        best.clear();
        best.resize(states.len(), least);
        for (class, _) in out.iter_mut().zip(states).filter(|(_, state)| **state == VALID) {
            *class = self.classes[0] as f64;
        }
        let needs_chances = is_binary && self.threshold.is_none();
        let planes = values.chunks_exact(states.len() * self.data_type.size());
        for (band, plane) in planes.enumerate() {
            let [scale, offset] = self.scaling[band];
            let class = self.classes[band + usize::from(is_binary)] as f64;
            for_type!(self.data_type, T => {
                let pixels = out.iter_mut().zip(best.iter_mut()).zip(bytemuck::cast_slice::<_, T>(plane));
                for ((winner, best), score) in pixels.filter(|((winner, _), _)| !winner.is_nan()) {
                    let score = score.to_f64() * scale + offset;
                    if needs_chances && !(-1e-3..=1.0 + 1e-3).contains(&score) {
                        bail!(
                            Config,
                            "{}: has scores that are not from 0 to 1; set `threshold`, which is 0 \
                             for logits",
                            self.title
                        );
                    }
                    if score > *best {
                        *winner = class;
                        *best = score;
                    }
                }
            });
        }
        Ok(())
    }
}

/// What the types alone tell. Labels that turn out not to fit are refused once they are read.
fn inferred(labels: &Labels, format: Format, is_packed: bool, title: &str) -> Result<Holds> {
    let data_type = format.data_type;
    let has_names = labels.layer.labels().is_some_and(|labels| !labels.classes.is_empty());
    let has_classes = (labels.layer.kind == Kind::Mask && !labels.holds_values) || has_names;
    match format.bands {
        2..=4 if data_type == DataType::U8 => bail!(
            Config,
            "{title}: its bands of bytes may be colours or scores; set `holds` to `scores`, or \
             give a map of class numbers"
        ),
        2.. => Ok(Holds::Scores),
        _ if has_classes && data_type.is_integer() && !is_packed => Ok(Holds::Classes),
        _ if labels.holds_values || !labels.data_type.is_integer() => Ok(Holds::Values),
        _ => bail!(
            Config,
            "{title}: its one band of {data_type} may be classes, scores or values; say which with \
             `holds`"
        ),
    }
}
