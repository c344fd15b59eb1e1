//! A few bytes of a file that GDAL has open, wherever that is.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::ptr::NonNull;

/// It is used only inside `with_gdal`.
pub(super) struct VsiFile {
    file: NonNull<gdal_sys::VSILFILE>,
    pub len: u64,
}

impl VsiFile {
    pub(super) fn open(name: &str) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: both are C strings, and the file is used only if it opened.
        unsafe {
            let file = NonNull::new(gdal_sys::VSIFOpenL(name.as_ptr(), c"rb".as_ptr()))?;
            gdal_sys::VSIFSeekL(file.as_ptr(), 0, libc::SEEK_END);
            Some(Self { file, len: gdal_sys::VSIFTellL(file.as_ptr()) })
        }
    }

    /// `None` if the file ends before they do.
    pub(super) fn bytes(&self, offset: u64, count: usize) -> Option<Vec<u8>> {
        offset.checked_add(count as u64).filter(|&end| end <= self.len)?;
        let mut bytes = vec![0; count];
        // SAFETY: the file is open, and `bytes` has room for what is asked for.
        let read = unsafe {
            gdal_sys::VSIFSeekL(self.file.as_ptr(), offset, libc::SEEK_SET);
            gdal_sys::VSIFReadL(bytes.as_mut_ptr().cast(), 1, count, self.file.as_ptr())
        };
        (read == count).then_some(bytes)
    }

    pub(super) fn array<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        self.bytes(offset, N)?.try_into().ok()
    }
}

impl Drop for VsiFile {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { gdal_sys::VSIFCloseL(self.file.as_ptr()) };
    }
}
