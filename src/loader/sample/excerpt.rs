//! The pixels that wait for one small sample of a list.

/// A sample, and where a date goes in its excerpt.
pub(super) type Want = (u32, u32);

/// The values and then the states of each date that a sample reads.
#[derive(Default)]
pub(in crate::loader) struct Excerpt {
    pub(super) bytes: Vec<u8>,
    /// Where each date starts.
    pub(super) starts: Vec<u32>,
}

impl Excerpt {
    /// The most that one takes, with its share of the tables, for so many bytes in so many dates.
    pub(in crate::loader) fn bytes(bytes: usize, dates: usize) -> usize {
        bytes + dates * (size_of::<u32>() + size_of::<Want>()) + 256
    }

    pub(super) fn copy(&self, date: usize, values: &mut [u8], states: Option<&mut [u8]>) {
        let (own, rest) = self.bytes[self.starts[date] as usize..].split_at(values.len());
        values.copy_from_slice(own);
        states.into_iter().for_each(|states| states.copy_from_slice(&rest[..states.len()]));
    }
}
