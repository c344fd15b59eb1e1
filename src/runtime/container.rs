//! The memory limit that control groups set on this process.

use std::path::Path;
use std::sync::OnceLock;

use super::{Bytes, system};

const USUAL_BUDGET_MIB: u64 = 512;
const LEAST_BUDGET_MIB: u64 = 32;
/// The model and the interpreter need most of a container.
const SHARE_DIVISOR: u64 = 4;
/// The first version of control groups writes "no limit" as a number near 2^63.
const UNLIMITED: u64 = 1 << 60;

/// The container's limit in bytes, if it has one.
pub(crate) fn memory_limit() -> Option<u64> {
    static LIMIT: OnceLock<Option<u64>> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        tightest_limit(&groups, Path::new("/sys/fs/cgroup"))
    })
}

/// The budget where the user sets none, for a job that needs no more.
pub(crate) fn default_budget() -> Bytes {
    budget_within(memory_limit())
}

/// The same for a job that could use `wanted` bytes, as one of `ranks` on this machine.
pub(crate) fn budget_for(wanted: usize, ranks: usize) -> Bytes {
    let all = system::physical_memory().min(memory_limit().unwrap_or(u64::MAX));
    let most = (all / SHARE_DIVISOR / ranks as u64) >> 20;
    Bytes(Bytes::mib((wanted as u64).div_ceil(1 << 20).min(most)).0.max(default_budget().0))
}

fn budget_within(limit: Option<u64>) -> Bytes {
    let share = limit.map_or(u64::MAX, |limit| (limit / SHARE_DIVISOR) >> 20);
    Bytes::mib(share.clamp(LEAST_BUDGET_MIB, USUAL_BUDGET_MIB))
}

/// Each line of `groups` is `id:controllers:path`, and the second version names no controllers.
/// A parent's limit binds too, and a container may see only the root of its path.
fn tightest_limit(groups: &str, mount: &Path) -> Option<u64> {
    let files = groups.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, name) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let ancestors = Path::new(path.trim_start_matches('/')).ancestors();
        Some(ancestors.map(move |group| root.join(group).join(name)))
    });
    let limit = |file| std::fs::read_to_string(file).ok()?.trim().parse::<u64>().ok();
    files.flatten().filter_map(limit).filter(|&limit| limit < UNLIMITED).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_under(groups: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        tightest_limit(groups, mount.path())
    }

    #[test]
    fn the_tightest_limit_on_the_way_to_the_root_counts() {
        let job = [("job/step/memory.max", "max\n"), ("job/memory.max", "900\n")];
        assert_eq!(limit_under("0::/job/step\n", &job), Some(900));
        assert_eq!(limit_under("0::/other\n", &job), None);
        assert_eq!(limit_under("0::/\n", &[("memory.max", "700\n")]), Some(700));

        let old = "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n";
        assert_eq!(limit_under(old, &[("memory/memory.limit_in_bytes", "500\n")]), Some(500));
        let none = [("memory/docker/a/memory.limit_in_bytes", "9223372036854771712\n")];
        assert_eq!(limit_under(old, &none), None);
    }

    #[test]
    fn the_default_budget_is_a_quarter_of_a_small_container() {
        let budgets = [None, Some(8 << 30), Some(1 << 30), Some(64 << 20)].map(budget_within);
        assert_eq!(budgets, [512, 512, 256, 32].map(Bytes::mib));
    }
}
