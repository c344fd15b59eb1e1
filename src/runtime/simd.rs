//! Run-time choice of the processor's wider vectors.
#![allow(unsafe_code)]

/// Runs `work`, compiled for AVX2 if the processor has it. That reaches only what is inlined, so
/// the closure and its loops need `#[inline(always)]`. Results are the same either way.
#[inline]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(work) };
    }
    work()
}

/// Asks for `len` values from `start` on, if there are any. The processor foresees no short rows.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], start: usize, len: usize) {
    for _value in
        values.get(start..start + len).unwrap_or_default().iter().step_by(64 / size_of::<T>())
    {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(_value).cast());
        }
    }
}

/// Copies equally long slices. For the short rows of small chunks it spares the call to `memcpy`.
#[inline(always)]
pub(crate) fn copy_row(from: &[u8], to: &mut [u8]) {
    let len = to.len();
    if !(16..=128).contains(&len) {
        return to.copy_from_slice(from);
    }
    // Steps that overlap take the place of a tail.
    let mut step = |at: usize| to[at..at + 16].copy_from_slice(&from[at..at + 16]);
    for at in (0..112).step_by(16) {
        if at + 16 < len {
            step(at);
        }
    }
    step(len - 16);
}
