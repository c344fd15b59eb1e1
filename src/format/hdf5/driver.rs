//! The file driver through which the HDF5 library reads.
//!
//! It serves a remote file from our own storage, so the library sees no URL or key. It also tells
//! where a chunk is: the library's own call for that goes through all the chunks before it, and in
//! some versions gives wrong addresses.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::fs::TryLockError;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use hdf5_metno::h5check;
use hdf5_metno::plist::FileAccess;
use hdf5_metno_sys::h5fd::{H5FD_FEAT_DATA_SIEVE, H5FDregister};
use hdf5_metno_sys::h5i::hid_t;
use hdf5_metno_sys::h5p::H5Pset_driver;

use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{catch_panic, with_local};
use crate::storage::{File, FileVersion};

/// The name under which the library opens the remote file that is being served.
pub(super) const REMOTE_NAME: &CStr = c"remote file";
/// Longer reads are of values, which should not push tables out of their cache.
const MAX_TABLE_BYTES: usize = 128 << 10;

struct Served {
    /// It outlives the call of `serve`, and so its place here.
    file: *mut File<'static>,
    failure: Option<Error>,
}

thread_local! {
    static SERVED: RefCell<Option<Served>> = const { RefCell::new(None) };
    /// A buffer that is not to be filled, and the offset from which that was last asked for.
    static PROBE: Cell<(*const u8, Option<u64>)> = const { Cell::new((null(), None)) };
}

/// Runs `work`, in which the library can read the remote `file` and no other. A failed request
/// fails it too, whatever the library makes of that.
pub(super) fn serve<T>(file: &mut File<'_>, work: impl FnOnce() -> T) -> Result<T> {
    let served = Served { file: std::ptr::from_mut(file).cast(), failure: None };
    with_local(&SERVED, served, || {
        let result = work();
        SERVED.take().and_then(|served| served.failure).map_or(Ok(result), Err)
    })
}

/// The offset from which `read` would have filled `buffer`. Nothing is read into it.
pub(super) fn probe<T>(buffer: *const u8, read: impl FnOnce() -> T) -> (T, Option<u64>) {
    PROBE.set((buffer, None));
    let result = read();
    (result, PROBE.replace((null(), None)).1)
}

/// Makes files that are opened with `access` use this driver. It is called inside the lock.
pub(super) fn select(access: &FileAccess) -> hdf5_metno::Result<()> {
    static DRIVER: OnceLock<hid_t> = OnceLock::new();
    let driver = *DRIVER.get_or_init(|| match hdf5_metno::library_version() {
        (1, ..14, _) => Class::<0>::register(),
        _ => Class::<1>::register(),
    });
    // SAFETY: the driver takes no settings.
    h5check(unsafe { H5Pset_driver(access.id(), driver, null()) }).map(drop)
}

type Unused<const N: usize> = [usize; N];

/// `H5FD_class_t`, which the bindings have wrong. `NEW` is 1 from version 1.14 on, and else 0.
#[repr(C)]
struct Class<const NEW: usize> {
    version_and_value: [[c_uint; 2]; NEW],
    name: *const c_char,
    max_address: u64,
    close_degree: c_int,
    /// From `terminate` to `dxpl_free`.
    settings: Unused<11>,
    open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, u64) -> *mut Open,
    close: unsafe extern "C" fn(*mut Open) -> c_int,
    compare: unsafe extern "C" fn(*const Open, *const Open) -> c_int,
    query: unsafe extern "C" fn(*const Open, *mut c_ulong) -> c_int,
    type_map_alloc_and_free: Unused<3>,
    get_end: unsafe extern "C" fn(*const Open, c_int) -> u64,
    set_end: unsafe extern "C" fn(*mut Open, c_int, u64) -> c_int,
    get_len: unsafe extern "C" fn(*const Open, c_int) -> u64,
    get_handle: Unused<1>,
    read: unsafe extern "C" fn(*mut Open, c_int, hid_t, u64, usize, *mut c_void) -> c_int,
    write: extern "C" fn(*mut Open, c_int, hid_t, u64, usize, *const c_void) -> c_int,
    vectors_and_selections: [Unused<4>; NEW],
    flush_and_truncate: Unused<2>,
    lock: unsafe extern "C" fn(*mut Open, bool) -> c_int,
    unlock: Unused<1>,
    delete_and_control: [Unused<2>; NEW],
    free_lists: [c_int; 7],
}

impl<const NEW: usize> Class<NEW> {
    fn register() -> hid_t {
        let class = Self {
            // Values from 256 to 511 are for drivers that are not registered with the HDF Group.
            version_and_value: [[1, 473]; NEW],
            name: c"quadrat".as_ptr(),
            max_address: i64::MAX as u64,
            // A file stays open until all that is in it has been closed.
            close_degree: 1,
            settings: [0; _],
            open,
            close,
            compare,
            query,
            type_map_alloc_and_free: [0; _],
            get_end,
            set_end,
            get_len,
            get_handle: [0],
            read,
            write,
            vectors_and_selections: [[0; _]; NEW],
            flush_and_truncate: [0; _],
            lock,
            unlock: [0],
            delete_and_control: [[0; _]; NEW],
            free_lists: [0; _],
        };
        // SAFETY: it has the layout of this version, and the library copies it.
        unsafe { H5FDregister((&raw const class).cast()) }
    }
}

/// An open file.
#[repr(C)]
struct Open {
    /// Room to spare for the library's `H5FD_t`, which only the library touches.
    shared: [u64; 32],
    /// `None` if it is remote.
    local: Option<std::fs::File>,
    /// The library shares what it knows between files that are the same in this.
    identity: (u64, u64, i64),
    len: u64,
    /// Where the library takes the file to end.
    end: u64,
}

impl Open {
    fn new(name: &CStr) -> Option<Self> {
        let remote = SERVED.with_borrow(|served| {
            // SAFETY: the file is alive while it is served.
            served.as_ref().map(|served| unsafe { &*served.file }.version().len)
        });
        let (local, identity, len) = match remote {
            // A link in a remote file must not lead to a local one.
            Some(len) => (name == REMOTE_NAME).then_some((None, (0, 0, 0), len))?,
            None => {
                let path = Path::new(OsStr::from_bytes(name.to_bytes()));
                // Opening a pipe would wait for a writer.
                let file = path.is_file().then(|| std::fs::File::open(path))?.ok()?;
                let status = file.metadata().ok()?;
                let FileVersion { len, modified, .. } = FileVersion::of(&status);
                (Some(file), (status.dev(), status.ino(), modified), len)
            }
        };
        Some(Self { shared: [0; _], local, identity, len, end: 0 })
    }
}

fn read_served(offset: u64, out: &mut [u8]) -> bool {
    // Taken out for the read, as an observer of progress may itself call the crate.
    let Some(mut served) = SERVED.take() else { return false };
    // SAFETY: the file is alive while it is served, and nothing else uses it meanwhile.
    let file = unsafe { &mut *served.file };
    let read = || match out.len() {
        ..=MAX_TABLE_BYTES => file.read_table(offset, out),
        _ => file.read(offset, out),
    };
    served.failure = served.failure.or_else(|| catch_panic(ErrorKind::Read, read).err());
    let is_read = served.failure.is_none();
    SERVED.set(Some(served));
    is_read
}

fn status(is_done: bool) -> c_int {
    if is_done { 0 } else { -1 }
}

// The library calls these with the files that `open` made, and with valid names and buffers.

unsafe extern "C" fn open(name: *const c_char, _: c_uint, _: hid_t, _: u64) -> *mut Open {
    // SAFETY: the name is a C string.
    Open::new(unsafe { CStr::from_ptr(name) }).map_or(null_mut(), |it| Box::into_raw(Box::new(it)))
}

unsafe extern "C" fn close(file: *mut Open) -> c_int {
    // SAFETY: `open` made it, and it is not used again.
    drop(unsafe { Box::from_raw(file) });
    0
}

unsafe extern "C" fn compare(a: *const Open, b: *const Open) -> c_int {
    let key = |pointer: *const Open| {
        // SAFETY: it is open.
        let file = unsafe { &*pointer };
        (file.identity, file.len, file.local.is_none().then_some(pointer))
    };
    key(a).cmp(&key(b)) as c_int
}

unsafe extern "C" fn query(_: *const Open, flags: *mut c_ulong) -> c_int {
    // SAFETY: it is valid for writing unless it is null.
    if let Some(flags) = unsafe { flags.as_mut() } {
        *flags = H5FD_FEAT_DATA_SIEVE.into();
    }
    0
}

unsafe extern "C" fn get_end(file: *const Open, _: c_int) -> u64 {
    // SAFETY: it is open.
    unsafe { (*file).end }
}

unsafe extern "C" fn set_end(file: *mut Open, _: c_int, end: u64) -> c_int {
    // SAFETY: it is open.
    unsafe { (*file).end = end };
    0
}

unsafe extern "C" fn get_len(file: *const Open, _: c_int) -> u64 {
    // SAFETY: it is open.
    unsafe { (*file).len }
}

/// Unlike the library's own driver, it does not make up zeros beyond the end of a file.
unsafe extern "C" fn read(
    file: *mut Open,
    _: c_int,
    _: hid_t,
    offset: u64,
    len: usize,
    buffer: *mut c_void,
) -> c_int {
    let buffer = buffer.cast::<u8>();
    if len == 0 {
        return 0;
    }
    if PROBE.get().0 == buffer {
        PROBE.set((buffer, Some(offset)));
        return 0;
    }
    // SAFETY: it is open, and the buffer has room for `len` bytes, which are set before use.
    let (file, out) = unsafe {
        buffer.write_bytes(0, len);
        (&*file, std::slice::from_raw_parts_mut(buffer, len))
    };
    status(match &file.local {
        Some(local) => local.read_exact_at(out, offset).is_ok(),
        None => read_served(offset, out),
    })
}

extern "C" fn write(_: *mut Open, _: c_int, _: hid_t, _: u64, _: usize, _: *const c_void) -> c_int {
    status(false)
}

/// Fails while a writer holds the file. No lock is kept, since a later change is noticed anyway.
unsafe extern "C" fn lock(file: *mut Open, _: bool) -> c_int {
    // SAFETY: it is open.
    let Some(local) = (unsafe { &(*file).local }) else { return 0 };
    let is_held = matches!(local.try_lock_shared(), Err(TryLockError::WouldBlock));
    _ = local.unlock();
    status(!is_held)
}
