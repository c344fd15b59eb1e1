//! Trains a net to find the pixels whose mask is not 0, and scores it on ground that it never saw.
//!
//! ```sh
//! cargo run --release -- IMAGES MASKS [EPOCHS]
//! ```
//!
//! `IMAGES` and `MASKS` are files, folders or globs.

mod net;

use std::process::ExitCode;

use candle_core::{DType, Device, Tensor, WithDType};
use candle_nn::{AdamW, Optimizer};
use net::Net;
use quadrat::{
    Batch, Config, Element, GridSampler, Layer, Loader, LoaderOptions, RandomSampler, Splitter,
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZE: usize = 64;
const SAMPLES: u64 = 2400;
const LEARNING_RATE: f64 = 0.01;
/// What masks hold where they or the image have no data.
const IGNORE: i64 = -1;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let epochs = arguments.get(2).map_or(Ok(6), |epochs| epochs.parse());
    let ([images, masks] | [images, masks, _], Ok(epochs @ 1..)) = (&arguments[..], epochs) else {
        eprintln!("usage: train-rust IMAGES MASKS [EPOCHS]");
        return ExitCode::from(2);
    };
    match train(images, masks, epochs) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn train(images: &str, masks: &str, epochs: u64) -> Result<()> {
    let data = Config::new()
        .layer("image", Layer::image([images]))
        .layer("mask", Layer::mask([masks]))
        .open()?;
    data.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    let split = Splitter::cells("train=75,val=25".parse()?).size(SIZE).split(&data)?;
    println!("{}\n", split.summary());
    let (train, val) = (split.part("train")?, split.part("val")?);

    // Both loaders normalise with the train part's figures, so that nothing of val leaks in.
    let stats = train.stats()?;
    let options = LoaderOptions::new().batch_size(8).cast(true).ignore(IGNORE);
    let options = options.normalize_with(&stats);
    let windows = RandomSampler::new(SIZE).count(SAMPLES).build(&train)?;
    let training = options.clone().flips(true).build(&windows)?;
    let validation = options.counted(true).build(&GridSampler::new(SIZE).build(&val)?)?;

    let net = Net::new(stats.layers["image"].bands.len(), 0)?;
    let mut optimizer = AdamW::new_lr(net.variables(), LEARNING_RATE)?;
    let (mut step, steps) = (0.0, (epochs * training.len()) as f64);
    for epoch in 1..=epochs {
        let mut losses = 0.0;
        for batch in training.iter()? {
            let batch = &mut batch?;
            let (image, mask) = (take::<f32>(batch, "image")?, take::<i64>(batch, "mask")?);
            let truth = mask.gt(0i64)?.to_dtype(DType::F32)?;
            let known = mask.ne(IGNORE)?.to_dtype(DType::F32)?;
            let loss = net::loss(&net.logits(&image)?, &truth, &known)?;
            optimizer.set_learning_rate(LEARNING_RATE * (1.0 - step / steps));
            optimizer.backward_step(&loss)?;
            losses += loss.to_scalar::<f32>()?;
            step += 1.0;
        }
        let (loss, (iou, constant)) = (losses / training.len() as f32, score(&net, &validation)?);
        println!("epoch {epoch}: loss {loss:.3}, val IoU {iou:.3} (best constant {constant:.3})");
    }
    Ok(())
}

/// Hands an array of the batch to candle, with its memory.
fn take<T: Element + WithDType>(batch: &mut Batch, name: &str) -> Result<Tensor> {
    let array = batch.take::<T>(name)?;
    let shape = array.shape().to_vec();
    Ok(Tensor::from_vec(array.into_raw_vec_and_offset().0, shape, &Device::Cpu)?)
}

/// The net's IoU, and that of answering yes everywhere. Answering no scores 0.
fn score(net: &Net, loader: &Loader) -> Result<(f64, f64)> {
    // Pixels by truth, then by answer.
    let mut pixels = [[0.0; 2]; 2];
    for batch in loader.iter()? {
        let batch = &mut batch?;
        let logits = net.logits(&take::<f32>(batch, "image")?)?.flatten_all()?.to_vec1::<f32>()?;
        // Grid windows overlap at the borders of a part; `counted` marks each pixel just once.
        let (mask, counted) = (batch.array::<i64>("mask")?, batch.array::<u8>("counted")?);
        for ((&class, &counted), logit) in mask.iter().zip(&counted).zip(logits) {
            if counted == 1 && class != IGNORE {
                pixels[usize::from(class > 0)][usize::from(logit > 0.0)] += 1.0;
            }
        }
    }
    let [[rejected, mistaken], [missed, found]] = pixels;
    let either = found + missed + mistaken;
    Ok((found / either, (found + missed) / (either + rejected)))
}
