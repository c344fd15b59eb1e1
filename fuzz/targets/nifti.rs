//! NIfTI headers and voxels, plain or in gzip.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    #[cfg(fuzzing)]
    quadrat::fuzzing::nifti(quadrat_fuzz::folder(), bytes);
    #[cfg(not(fuzzing))]
    panic!("build this with cargo fuzz, to try {bytes:?}");
});
