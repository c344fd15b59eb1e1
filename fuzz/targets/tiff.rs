//! TIFF directories, geokeys, descriptions of stacks, block tables and blocks.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    #[cfg(fuzzing)]
    quadrat::fuzzing::tiff(quadrat_fuzz::folder(), bytes);
    #[cfg(not(fuzzing))]
    panic!("build this with cargo fuzz, to try {bytes:?}");
});
