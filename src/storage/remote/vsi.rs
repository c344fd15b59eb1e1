//! Lends our requests to GDAL, as the file system `/vsiquadrat/`.
//!
//! GDAL's own network code would know nothing of the options, the hook, the disk cache, ETags or
//! cancellation. This way it sees no key and no signed URL either.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::{Arc, Once};

#[cfg(not(target_os = "linux"))]
use libc::stat as Status;
#[cfg(target_os = "linux")]
use libc::stat64 as Status;

use super::fetch::{Fetcher, File};
use super::http::errors::is_refusal;
use crate::error::{Error, Result};
use crate::runtime::{with_gdal, with_local};
use crate::storage::object::{Object, Scheme};
use crate::storage::url_text::decode;
use crate::storage::{FileVersion, HEAD_BYTES};

const PREFIX: &CStr = c"/vsiquadrat/";
/// Drivers read a few bytes at a time. What is read ahead doubles while they read in order.
const MOST_AHEAD: usize = 512 << 10;

/// The file that GDAL was given on this thread. Files beside it are reached the same way.
struct Context {
    fetcher: Arc<Fetcher>,
    object: Arc<Object>,
    version: Option<FileVersion>,
    failure: Option<Error>,
}

thread_local! {
    static CONTEXT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

pub(crate) fn gdal_name(object: &Object) -> String {
    PREFIX.to_string_lossy().into_owned() + &inner_name(object)
}

fn inner_name(object: &Object) -> String {
    let path =
        if object.scheme == Scheme::Web { decode(object.path()) } else { object.path().into() };
    format!("{}/{path}", object.root().replace("://", "/"))
}

impl Fetcher {
    /// A failed request fails `work` too, since some drivers take a short read for empty pixels.
    pub(crate) fn serve_gdal<T>(
        self: Arc<Self>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        install();
        let context = Context {
            fetcher: self,
            object: object.clone(),
            version: version.cloned(),
            failure: None,
        };
        with_local(&CONTEXT, context, || {
            let result = work();
            CONTEXT.take().and_then(|context| context.failure).map_or(result, Err)
        })
    }
}

/// Runs a step for GDAL, unless an earlier one failed.
fn attempt<T>(step: impl FnOnce(&Context) -> Result<Option<T>>) -> Option<T> {
    // Taken out for the step, as an observer of progress may itself call the crate.
    let mut context = CONTEXT.take()?;
    let result = context.failure.take().map_or_else(|| step(&context), Err);
    context.failure = result.as_ref().err().cloned();
    CONTEXT.set(Some(context));
    result.ok().flatten()
}

struct Stream {
    object: Arc<Object>,
    version: FileVersion,
    position: u64,
    is_at_end: bool,
    ahead: Vec<u8>,
    ahead_start: u64,
}

impl Stream {
    fn open(context: &Context, name: &str) -> Result<Option<Self>> {
        let is_own = name == inner_name(&context.object);
        let top = context.object.with_path("");
        let object = match name.strip_prefix(&inner_name(&top)) {
            _ if is_own => context.object.clone(),
            Some(path) => Arc::new(top.join(path)),
            None => return Ok(None),
        };
        let version = context.version.as_ref().filter(|_| is_own);
        let file = match File::open(context.fetcher.clone(), &object, version) {
            // GDAL looks for sidecars, and a store may refuse to say whether one exists.
            Err(error) if !is_own && is_refusal(&error) => return Ok(None),
            file => file?,
        };
        let mut ahead =
            vec![0; if version.is_none() { HEAD_BYTES.min(file.version.len) as usize } else { 0 }];
        file.read_rows(&[0], &mut ahead)?;
        let version = file.version.clone();
        Ok(Some(Self { object, version, position: 0, is_at_end: false, ahead, ahead_start: 0 }))
    }

    /// Reads up to the end of the file, and returns how much that was.
    fn read(&mut self, context: &Context, out: &mut [u8]) -> Result<usize> {
        let len = self.version.len.saturating_sub(self.position).min(out.len() as u64) as usize;
        self.is_at_end = len < out.len();
        let file = File::open(context.fetcher.clone(), &self.object, Some(&self.version))?;
        let mut out = &mut out[..len];
        while !out.is_empty() {
            let within = self.position.checked_sub(self.ahead_start);
            let ready = within.and_then(|at| self.ahead.get(at as usize..));
            let part = match ready {
                Some(ready @ [_, ..]) => {
                    let part = ready.len().min(out.len());
                    out[..part].copy_from_slice(&ready[..part]);
                    part
                }
                _ if out.len() >= MOST_AHEAD => {
                    file.read_rows(&[self.position], out).map(|()| out.len())?
                }
                _ => {
                    let doubled = ready.map_or(0, |_| 2 * self.ahead.len()).min(MOST_AHEAD);
                    let size = doubled.max(out.len()).max(HEAD_BYTES as usize) as u64;
                    let mut ahead = vec![0; size.min(self.version.len - self.position) as usize];
                    file.read_rows(&[self.position], &mut ahead)?;
                    (self.ahead, self.ahead_start) = (ahead, self.position);
                    0
                }
            };
            self.position += part as u64;
            out = &mut out[part..];
        }
        Ok(len)
    }
}

fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: GDAL allocates the callbacks, at the size that its version has, and copies them. It
    // keeps the prefix, which is static.
    let install = || unsafe {
        let callbacks = gdal_sys::VSIAllocFilesystemPluginCallbacksStruct();
        (*callbacks).stat = Some(stat);
        (*callbacks).open = Some(open);
        (*callbacks).tell = Some(tell);
        (*callbacks).seek = Some(seek);
        (*callbacks).read = Some(read);
        (*callbacks).eof = Some(eof);
        (*callbacks).flush = Some(flush);
        (*callbacks).close = Some(close);
        gdal_sys::VSIInstallPluginHandler(PREFIX.as_ptr(), callbacks);
        gdal_sys::VSIFreeFilesystemPluginCallbacksStruct(callbacks);
    };
    with_gdal(|| INSTALLED.call_once(install));
}

/// # Safety
/// `name` must end in NUL.
unsafe fn open_named(name: *const c_char) -> Option<Stream> {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    attempt(|context| Stream::open(context, name))
}

/// # Safety
/// `file` must come from `open`, and be used by one thread at a time.
unsafe fn stream<'a>(file: *mut c_void) -> &'a mut Stream {
    // SAFETY: the caller's promise.
    unsafe { &mut *file.cast() }
}

unsafe extern "C" fn stat(
    _: *mut c_void,
    name: *const c_char,
    status: *mut gdal_sys::VSIStatBufL,
    _: c_int,
) -> c_int {
    // SAFETY: GDAL passes a C string, and this system's own structure, whatever the bindings say.
    unsafe {
        let Some(stream) = open_named(name) else { return -1 };
        let status = status.cast::<Status>();
        status.write_bytes(0, 1);
        (*status).st_mode = libc::S_IFREG | 0o444;
        (*status).st_size = stream.version.len as _;
    }
    0
}

unsafe extern "C" fn open(_: *mut c_void, name: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: GDAL passes C strings.
    let stream = unsafe {
        let only_reads = !CStr::from_ptr(mode).to_bytes().iter().any(|flag| b"wa+".contains(flag));
        only_reads.then(|| open_named(name)).flatten()
    };
    stream.map_or(ptr::null_mut(), |stream| Box::into_raw(Box::new(stream)).cast())
}

unsafe extern "C" fn tell(file: *mut c_void) -> gdal_sys::vsi_l_offset {
    // SAFETY: GDAL passes what `open` gave it.
    unsafe { stream(file) }.position
}

unsafe extern "C" fn seek(file: *mut c_void, offset: gdal_sys::vsi_l_offset, from: c_int) -> c_int {
    // SAFETY: GDAL passes what `open` gave it.
    let stream = unsafe { stream(file) };
    let origin = match from {
        libc::SEEK_CUR => stream.position,
        libc::SEEK_END => stream.version.len,
        _ => 0,
    };
    (stream.position, stream.is_at_end) = (origin.wrapping_add(offset), false);
    0
}

unsafe extern "C" fn read(file: *mut c_void, out: *mut c_void, size: usize, count: usize) -> usize {
    let Some(len) = size.checked_mul(count).filter(|len| *len > 0) else { return 0 };
    // SAFETY: GDAL passes what `open` gave it, and room for `len` bytes.
    let (stream, out) = unsafe { (stream(file), std::slice::from_raw_parts_mut(out.cast(), len)) };
    let read = attempt(|context| stream.read(context, out).map(Some));
    // A driver that reads until the end must stop after a failure too.
    stream.is_at_end |= read.is_none();
    read.unwrap_or(0) / size
}

unsafe extern "C" fn eof(file: *mut c_void) -> c_int {
    // SAFETY: GDAL passes what `open` gave it.
    unsafe { stream(file) }.is_at_end.into()
}

extern "C" fn flush(_: *mut c_void) -> c_int {
    0
}

unsafe extern "C" fn close(file: *mut c_void) -> c_int {
    // SAFETY: GDAL passes what `open` gave it, and never uses it again.
    drop(unsafe { Box::from_raw(file.cast::<Stream>()) });
    0
}
