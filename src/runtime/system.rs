//! What the operating system allows this process, and what it has used.
#![allow(unsafe_code)]

/// The cores that this process may use, within its affinity and its container's quota.
pub(crate) fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The cores on which a process may run, whatever its quota. This one has the number 0.
#[cfg(target_os = "linux")]
pub(super) fn allowed_cores(process: u32) -> Option<usize> {
    // SAFETY: the set is plain data, valid for writing, and of the size that is claimed.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        let status = libc::sched_getaffinity(process as _, size_of_val(&set), &raw mut set);
        (status == 0).then(|| libc::CPU_COUNT(&set) as usize)
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn allowed_cores(_: u32) -> Option<usize> {
    None
}

/// The bytes of the machine's memory.
pub(super) fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let sizes =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    sizes.into_iter().map(|size| u64::try_from(size).unwrap_or(0)).product()
}

/// The nanoseconds for which this thread has run.
pub(crate) fn thread_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The soft limit on open files.
pub(crate) fn open_file_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 256, rlim_max: 256 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// Whether the process was started with a signal ignored, as `nohup` does.
#[cfg(feature = "cli")]
pub(crate) fn ignores(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, valid for writing, and no new action is given.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The most memory that this program has had resident, in bytes.
#[cfg(feature = "cli")]
pub(crate) fn peak_resident() -> u64 {
    // On Linux `getrusage` also counts what the parent had when it forked.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    if let Some(kib) = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok()) {
        return kib << 10;
    }
    // SAFETY: `rusage` is plain data, and valid for writing.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    (usage.ru_maxrss as u64) << if cfg!(target_os = "macos") { 0 } else { 10 }
}

/// Hands freed heap memory back to the system, which glibc otherwise keeps.
pub(crate) fn release_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
