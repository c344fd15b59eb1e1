//! Jobs that make one map in a bucket.
#![cfg(feature = "zarr")]

use quadrat::{
    Config, GridSampler, JobOptions, LoaderOptions, Remote, Result, StitchOptions, WriteOptions,
};

use crate::child::{outcome, start};
use crate::data::{Data, digest, image, write_scene};
use crate::servers::{KEY_ID, SECRET_KEY, Server};

/// Runs one of two ranks' jobs as the variables say. It returns how many, plus 100 if the map is whole.
pub fn run(config: &Config) -> Result<u64> {
    let [store, rank] = ["STORE", "SHARE"].map(|name| std::env::var(name).unwrap());
    let sampler = GridSampler::new(128).stride(96).build(&config.clone().open()?)?;
    let write = WriteOptions::new().block(64);
    let stitch = StitchOptions::new().model_name("copy").write(write).world_size(2);
    let options = JobOptions::new().job_size(256).stitch(stitch.rank(rank.parse().unwrap()));
    let jobs = options.build(&sampler, store)?;
    let remaining = jobs.remaining()?;
    for &job in &remaining {
        let mut stitcher = jobs.stitcher(job)?;
        for batch in LoaderOptions::new().valid(true).build(stitcher.sampler().unwrap())?.iter()? {
            let batch = batch?;
            stitcher.add(&batch, batch.array::<u16>("image")?)?;
        }
        stitcher.finish()?;
    }
    Ok(remaining.len() as u64 + 100 * u64::from(jobs.finish()?))
}

#[test]
#[ignore = "needs SeaweedFS"]
fn two_ranks_make_one_map_in_a_bucket() {
    let data = Data::new();
    write_scene(&data.file("small.tif"), 512, 0);
    let server = Server::s3(&[("open/first".into(), data.file("small.tif"))]);
    let (source, endpoint) = (image(data.file("small.tif"), Remote::new()), server.url(""));
    let rank = |rank, secret| {
        let keys = [("AWS_ACCESS_KEY_ID", KEY_ID), ("AWS_SECRET_ACCESS_KEY", secret)];
        let own =
            [("AWS_ENDPOINT_URL", &*endpoint), ("STORE", "s3://open/é m.zarr"), ("SHARE", rank)];
        outcome(start("jobs", &source, &[&keys[..], &own].concat()))
    };
    let read = |array: &str| {
        digest(&image(format!("s3://open/é m.zarr/{array}"), Remote::new().endpoint(&endpoint)))
    };
    assert!(rank("0", "WRONG").unwrap_err().contains("403"));
    assert_eq!(rank("0", SECRET_KEY), Ok(2));
    assert!(read("data").is_err());
    assert_eq!(rank("1", SECRET_KEY), Ok(102));
    assert_eq!(rank("0", SECRET_KEY), Ok(100));
    assert_eq!(read("data").unwrap(), data.local("small.tif"));
    assert!(read("1/data").is_ok());
}
