//! The list of sources in a VRT.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    #[cfg(fuzzing)]
    quadrat::fuzzing::vrt(bytes);
    #[cfg(not(fuzzing))]
    panic!("build this with cargo fuzz, to try {bytes:?}");
});
