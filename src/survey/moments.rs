//! The mean, the spread and the percentiles of more numbers than fit in memory.

/// The bits of a float's fraction that tell its bin: whole numbers up to 8,192 are exact, and all
/// others are within 0.025%.
const FRACTION_BITS: u32 = 12;
const BINS: usize = 1 << FRACTION_BITS;

#[derive(Clone, Copy)]
pub(crate) struct Moments {
    pub count: u64,
    pub mean: f64,
    squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Moments {
    pub(crate) const NONE: Self =
        Self { count: 0, mean: 0.0, squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    pub(crate) fn of(numbers: &[f64]) -> Self {
        let mean = numbers.iter().sum::<f64>() / numbers.len().max(1) as f64;
        let start = Self { count: numbers.len() as u64, mean, ..Self::NONE };
        numbers.iter().fold(start, |all, &number| Self {
            squares: all.squares + (number - mean) * (number - mean),
            min: if number < all.min { number } else { all.min },
            max: if number > all.max { number } else { all.max },
            ..all
        })
    }

    pub(crate) fn joined(self, other: Self) -> Self {
        let count = self.count + other.count;
        let gap = other.mean - self.mean;
        let share = other.count as f64 / count.max(1) as f64;
        Self {
            count,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * gap * self.count as f64 * share,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub(crate) fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1) as f64).sqrt()
    }
}

/// Counts in bins of equal relative width, with a page for each sign and power of two that occurs.
pub(super) struct Histogram(Vec<Option<Box<[u64; BINS]>>>);

impl Histogram {
    /// What it holds for data that spans sixteen powers of two.
    pub(super) const USUAL_BYTES: usize = 16 * BINS * size_of::<u64>();

    pub(super) fn new() -> Self {
        Self(vec![None; 512])
    }

    pub(super) fn add(&mut self, numbers: &[f64]) {
        for &number in numbers {
            let bin = ((number as f32).to_bits() >> (23 - FRACTION_BITS)) as usize;
            self.0[bin / BINS].get_or_insert_with(|| Box::new([0; BINS]))[bin % BINS] += 1;
        }
    }

    /// The number that has `rank` smaller ones before it.
    pub(super) fn at_rank(&self, rank: u64) -> f64 {
        let page = |page: usize| {
            self.0[page]
                .iter()
                .flat_map(|bins| bins.iter().enumerate())
                .map(move |(bin, count)| (page * BINS + bin, *count))
        };
        let mut ascending = (256..512).flat_map(page).rev().chain((0..256).flat_map(page));
        let mut seen = 0;
        let found = ascending.find(|(_, count)| {
            seen += count;
            seen > rank
        });
        found.map_or(f64::NAN, |(bin, _)| {
            f32::from_bits((bin as u32) << (23 - FRACTION_BITS)).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Purpose, Random};

    #[test]
    fn pieces_add_up_to_what_sorting_gives() {
        let mut random = Random::new(Purpose::Sample, 0, 0, 0);
        let mut numbers: Vec<f64> = (0..5000).map(|_| random.below(9000) as f64 - 4000.0).collect();
        let mut histogram = Histogram::new();
        numbers.chunks(77).for_each(|piece| histogram.add(piece));
        let moments = numbers.chunks(77).map(Moments::of).fold(Moments::NONE, Moments::joined);

        numbers.sort_by(f64::total_cmp);
        let mean = numbers.iter().sum::<f64>() / 5000.0;
        let variance = numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / 5000.0;
        assert!(
            (moments.mean - mean).abs() < 1e-9
                && (moments.deviation() - variance.sqrt()).abs() < 1e-9
        );
        assert_eq!([moments.min, moments.max], [numbers[0], numbers[4999]]);
        for rank in (0..5000).step_by(97) {
            assert_eq!(histogram.at_rank(rank as u64), numbers[rank]);
        }
    }
}
