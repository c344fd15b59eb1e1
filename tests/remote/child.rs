//! Work in a process of its own, for tests that need an environment, a fork or an exit.
#![allow(unsafe_code)]

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use quadrat::{Config, Result, WithSecrets};

use crate::data::{digest, digest_of, loader};

const MARK: &str = "outcome: ";

/// Starts `job` with these variables, and with no keys or proxy of the user's.
pub fn start(job: &str, config: &Config, variables: &[(&str, &str)]) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["AWS_", "AZURE_", "GOOGLE_", "GS_", "_PROXY"].iter().any(|mark| upper.contains(mark)) {
            command.env_remove(name);
        }
    }
    command.env("HOME", "/nonexistent").envs(variables.iter().copied());
    command.env("QUADRAT_TEST_JOB", serde_json::to_string(&(job, WithSecrets(config))).unwrap());
    command.args(["child::work", "--exact", "--ignored", "--nocapture"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// Closes the child's input, and returns its digest or its error.
pub fn outcome(mut child: Child) -> Result<u64, String> {
    drop(child.stdin.take());
    let ends = (0..12_000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        child.try_wait().unwrap().is_some()
    });
    let _ = child.kill();
    let output = child.wait_with_output().unwrap();
    assert!(ends && output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let line = text.split(MARK).nth(1).and_then(|rest| rest.lines().next()).unwrap();
    line.parse().map_err(|_| line.into())
}

pub fn digest_with(config: &Config, variables: &[(&str, &str)]) -> Result<u64, String> {
    outcome(start("digest", config, variables))
}

#[test]
#[ignore = "other tests start it"]
fn work() {
    let job = std::env::var("QUADRAT_TEST_JOB").expect("only other tests can start this one");
    let (job, config): (String, Config) = serde_json::from_str(&job).unwrap();
    let outcome = match job.as_str() {
        "exit" => exit_while_reading(&config),
        "fork" => fork_while_reading(&config),
        "full" => with_a_full_disk(&config),
        #[cfg(feature = "zarr")]
        "jobs" => crate::jobs::run(&config),
        "leftovers" => leftovers(&config),
        _ => digest(&config),
    };
    println!(
        "{MARK}{}",
        outcome.map_or_else(|error| error.to_string(), |number| number.to_string())
    );
}

fn exit_while_reading(config: &Config) -> Result<u64> {
    let _batches = loader(config, 1000)?.iter()?;
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    println!("{MARK}0");
    std::process::exit(0)
}

fn fork_while_reading(config: &Config) -> Result<u64> {
    let (expected, loader) = (digest(config)?, loader(config, 24)?);
    let mut running = loader.iter()?;
    let first = running.next();
    // SAFETY: the child only uses the crate, which must allow it, and ends with `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        drop(running);
        let again = loader.iter().and_then(Iterator::collect::<Result<Vec<_>>>);
        let is_same = again.is_ok_and(|batches| digest_of(&batches) == expected);
        drop(loader);
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit((!is_same).into()) };
    }
    let batches = first.into_iter().chain(running).collect::<Result<Vec<_>>>()?;
    let mut status = -1;
    // SAFETY: `status` is valid for writing.
    unsafe { libc::waitpid(child, &raw mut status, 0) };
    assert_eq!(status, 0);
    Ok(digest_of(&batches))
}

/// A limit on the size of files makes writes stop half-way, as a full disk does.
fn with_a_full_disk(config: &Config) -> Result<u64> {
    let limit = libc::rlimit { rlim_cur: 100_000, rlim_max: 100_000 };
    // SAFETY: `limit` is valid for reading, and ignoring a signal runs no code.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit);
    }
    digest(config)
}

/// The threads and descriptors that abandoned iterators leave, while their loader lives.
fn leftovers(config: &Config) -> Result<u64> {
    let count = || {
        ["task", "fd"].map(|kind| std::fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
    };
    // PROJ keeps its database open from its first use.
    digest(config)?;
    let (before, loader) = (count(), loader(config, 1000)?);
    for _ in 0..20 {
        loader.iter()?.next().transpose()?;
    }
    let left = || -> usize {
        count().into_iter().zip(before).map(|(now, then)| now.saturating_sub(then)).sum()
    };
    // A thread that was joined may be listed for a moment longer.
    let deadline = Instant::now() + Duration::from_secs(10);
    while left() > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(left() as u64)
}
