//! Fingerprints that no later release may change.

/// A 64-bit FNV-1a fingerprint, for telling whether a stored file belongs to the same data.
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) fn new() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }

    pub(crate) fn add(&mut self, item: impl std::fmt::Display) -> &mut Self {
        self.add_bytes(format!("{item}\0").as_bytes());
        self
    }

    pub(crate) fn add_bytes(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }

    pub(crate) fn finish(&self) -> String {
        format!("{:016x}", self.0)
    }
}
