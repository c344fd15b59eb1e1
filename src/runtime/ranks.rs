//! This process's share of a machine on which a launcher has started several ranks.

use super::system;

/// What the launchers say of this machine.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub ranks: usize,
    /// The cores that this process may run on, and those that all ranks may.
    own: usize,
    all: usize,
}

impl Share {
    /// `ranks` serves where no launcher says how many there are.
    pub(crate) fn of(ranks: Option<usize>) -> Self {
        let own = system::usable_cores();
        let variable = |name: &str| std::env::var(name).ok();
        // A quota binds all ranks together, and otherwise their launcher has the cores of all.
        let all = match system::allowed_cores(0).is_some_and(|allowed| allowed > own) {
            true => own,
            false => system::allowed_cores(std::os::unix::process::parent_id()).unwrap_or(own),
        };
        Self::told(variable, ranks, own, all.max(own))
    }

    fn told(
        variable: impl Fn(&str) -> Option<String>,
        ranks: Option<usize>,
        own: usize,
        all: usize,
    ) -> Self {
        let number = |name| variable(name)?.parse::<usize>().ok().filter(|&number| number > 0);
        // Only srun sets this, so a job's own shell is one task.
        let tasks = variable("SLURM_STEP_TASKS_PER_NODE").and_then(|list| {
            let node = variable("SLURM_NODEID").and_then(|it| it.parse().ok()).unwrap_or(0);
            tasks_on(&list, node).filter(|_| variable("SLURM_PTY_PORT").is_none())
        });
        let in_task = number("LOCAL_WORLD_SIZE").or(number("OMPI_COMM_WORLD_LOCAL_SIZE"));
        match tasks.filter(|&tasks| tasks > 1) {
            Some(tasks) => {
                let of_tasks = number("SLURM_CPUS_PER_TASK").map(|each| each.saturating_mul(tasks));
                let all = of_tasks.or(number("SLURM_CPUS_ON_NODE")).unwrap_or(all);
                Self { ranks: tasks.saturating_mul(in_task.unwrap_or(1)), own, all }
            }
            None => Self { ranks: in_task.or(ranks).unwrap_or(1).max(1), own, all },
        }
    }

    /// A rank that is bound to cores of its own keeps them all.
    pub(crate) fn cores(&self) -> usize {
        (self.all / self.ranks).clamp(1, self.own)
    }
}

/// The cores that are this process's share of its machine, under `srun`, `torchrun`, `mpirun` and a
/// container's quota. `ranks` says how many share the machine, where no launcher does.
pub fn cores(ranks: Option<usize>) -> usize {
    Share::of(ranks).cores()
}

/// The count for one node in a list such as `4(x2),3`.
fn tasks_on(list: &str, mut node: usize) -> Option<usize> {
    for item in list.split(',') {
        let (count, nodes) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return count.parse().ok(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_divided_among_ranks_just_once() {
        let srun = "SLURM_STEP_TASKS_PER_NODE=8(x2),2";
        for (variables, own, all, wanted) in [
            (String::new(), 64, 64, (1, 64)),
            ("LOCAL_WORLD_SIZE=4".into(), 64, 64, (4, 16)),
            ("LOCAL_WORLD_SIZE=4".into(), 16, 64, (4, 16)),
            ("LOCAL_WORLD_SIZE=4".into(), 2, 2, (4, 1)),
            ("SLURM_NTASKS_PER_NODE=8 SLURM_CPUS_PER_TASK=8".into(), 64, 64, (1, 64)),
            (format!("{srun} SLURM_CPUS_PER_TASK=8"), 8, 8, (8, 8)),
            (format!("{srun} SLURM_CPUS_PER_TASK=8"), 64, 128, (8, 8)),
            (format!("{srun} SLURM_NODEID=2 SLURM_CPUS_ON_NODE=32"), 32, 128, (2, 16)),
            ("SLURM_STEP_TASKS_PER_NODE=1(x4) LOCAL_WORLD_SIZE=8".into(), 64, 64, (8, 8)),
        ] {
            let variable = |name: &str| {
                let mut all = variables.split(' ').filter_map(|it| it.split_once('='));
                all.find(|it| it.0 == name).map(|it| it.1.to_owned())
            };
            let share = Share::told(variable, None, own, all);
            assert_eq!((share.ranks, share.cores()), wanted, "{variables}");
        }
    }
}
