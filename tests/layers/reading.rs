//! Samples as plain numbers, and assertions on them.

use std::collections::BTreeSet;
use std::fmt::Debug;

use indexmap::IndexMap;
use quadrat::{
    DataType, Dataset, GridSampler, LoaderOptions, Meta, RandomSampler, SampleBoxes, Sampler, Size,
    Tensor,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    /// One sample of a batch.
    fn new(tensor: &Tensor, sample: usize) -> Self {
        let shape = tensor.shape()[1..].to_vec();
        let len = tensor.as_bytes().len() / tensor.shape()[0];
        let bytes = &tensor.as_bytes()[sample * len..][..len];
        macro_rules! widen {
            ($($name:ident $type:ty),+) => {
                match tensor.data_type() {
                    $(DataType::$name => {
                        bytemuck::cast_slice::<_, $type>(bytes).iter().map(|&own| own as f64).collect()
                    })+
                    other => panic!("no test writes {other}"),
                }
            };
        }
        Self { shape, values: widen!(U8 u8, U16 u16, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64) }
    }

    fn sides(&self) -> [usize; 2] {
        *self.shape.last_chunk().unwrap()
    }

    /// Planes count through bands and dates.
    pub fn at(&self, plane: usize, y: usize, x: usize) -> f64 {
        let [height, width] = self.sides();
        self.values[(plane * height + y) * width + x]
    }

    /// The first value of each plane.
    pub fn firsts(&self) -> Vec<f64> {
        self.values.iter().step_by(self.sides().iter().product()).copied().collect()
    }

    pub fn classes(&self) -> Vec<i64> {
        Vec::from_iter(BTreeSet::from_iter(self.values.iter().map(|&value| value as i64)))
    }

    pub fn count(&self, wanted: f64) -> usize {
        self.values.iter().filter(|&&value| value == wanted).count()
    }

    /// Compares every value with `expected(plane, y, x)`. NaN equals NaN.
    #[track_caller]
    pub fn assert_near(&self, tolerance: f64, expected: impl Fn(usize, usize, usize) -> f64) {
        let [height, width] = self.sides();
        for (at, &value) in self.values.iter().enumerate() {
            let (plane, y, x) = (at / width / height, at / width % height, at % width);
            let expected = expected(plane, y, x);
            assert!(
                (value - expected).abs() <= tolerance || (value.is_nan() && expected.is_nan()),
                "plane {plane}, row {y}, column {x} is {value}, not {expected}"
            );
        }
    }

    #[track_caller]
    pub fn assert_is(&self, expected: impl Fn(usize, usize, usize) -> f64) {
        self.assert_near(0.0, expected);
    }
}

pub struct Sample {
    pub meta: Meta,
    pub arrays: IndexMap<String, Array>,
    pub boxes: IndexMap<String, SampleBoxes>,
}

impl Sample {
    /// Its first row and column in its file.
    pub fn origin(&self) -> [usize; 2] {
        [1, 2].map(|axis| usize::try_from(self.meta.origin[axis]).unwrap())
    }

    pub fn file(&self) -> &str {
        self.meta.source.rsplit('/').next().unwrap()
    }
}

impl std::ops::Index<&str> for Sample {
    type Output = Array;

    fn index(&self, name: &str) -> &Array {
        &self.arrays[name]
    }
}

pub fn try_read(sampler: &Sampler, options: LoaderOptions) -> quadrat::Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for batch in options.build(sampler)?.iter()? {
        let batch = batch?;
        for (number, meta) in batch.meta.into_iter().enumerate() {
            let arrays =
                batch.tensors.iter().map(|(name, all)| (name.clone(), Array::new(all, number)));
            let boxes = batch.boxes.iter().map(|(name, all)| (name.clone(), all[number].clone()));
            samples.push(Sample { meta, arrays: arrays.collect(), boxes: boxes.collect() });
        }
    }
    assert_eq!(samples.len() as u64, sampler.len());
    Ok(samples)
}

#[track_caller]
pub fn read(sampler: quadrat::Result<Sampler>, options: LoaderOptions) -> Vec<Sample> {
    try_read(&sampler.unwrap(), options).unwrap()
}

/// Options that add each layer's validity.
pub fn with_valid() -> LoaderOptions {
    LoaderOptions::new().valid(true)
}

#[track_caller]
pub fn draw(sampler: RandomSampler, data: &Dataset) -> Vec<Sample> {
    read(sampler.build(data), LoaderOptions::new().batch_size(50))
}

#[track_caller]
pub fn random(data: &Dataset, size: usize, count: u64) -> Vec<Sample> {
    draw(RandomSampler::new(size).count(count), data)
}

#[track_caller]
pub fn tiles(data: &Dataset, size: impl Into<Size>) -> Vec<Sample> {
    read(GridSampler::new(size).build(data), LoaderOptions::new())
}

/// The one file of a dataset, whole.
#[track_caller]
pub fn whole(data: &Dataset, options: LoaderOptions) -> Sample {
    let mut samples = read(GridSampler::new(Size::all()).build(data), options);
    assert_eq!(samples.len(), 1);
    samples.remove(0)
}

/// The share of the samples that pass a test must be within four standard errors of `expected`.
#[track_caller]
pub fn assert_share(samples: &[Sample], expected: f64, test: impl Fn(&Sample) -> bool) {
    let count = samples.len() as f64;
    let share = samples.iter().filter(|sample| test(sample)).count() as f64 / count;
    let error = (expected * (1.0 - expected) / count).sqrt();
    assert!((share - expected).abs() <= 4.0 * error, "the share is {share}, not {expected}");
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: quadrat::Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} not in: {message}");
}

#[track_caller]
pub fn assert_warns(warnings: &[String], words: &[&str]) {
    let has_all = |warning: &String| words.iter().all(|word| warning.contains(word));
    assert!(warnings.iter().any(has_all), "{words:?} not in {warnings:?}");
}
