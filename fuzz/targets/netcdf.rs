//! The headers, coordinates and windows of classic netCDF files.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    #[cfg(fuzzing)]
    quadrat::fuzzing::netcdf(quadrat_fuzz::folder(), bytes);
    #[cfg(not(fuzzing))]
    panic!("build this with cargo fuzz, to try {bytes:?}");
});
