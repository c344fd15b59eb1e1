"""This process's place among those of a distributed job."""

import os

import torch
import torch.distributed as dist

from ..errors import ConfigError


def rank_and_world_size() -> tuple[int, int]:
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    # torchrun sets these before there is a process group.
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # Only srun sets this. A job's own shell has SLURM_NTASKS too, but is just one process, and so
    # is a shell from `srun --pty`.
    if "SLURM_STEP_NUM_TASKS" in os.environ and "SLURM_PTY_PORT" not in os.environ:
        return int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_STEP_NUM_TASKS"])
    return 0, 1


def ranks_on_this_machine() -> int:
    """One for each GPU. It counts only where no launcher says."""
    _, world_size = rank_and_world_size()
    is_spread = "SLURM_STEP_NUM_TASKS" in os.environ and "LOCAL_RANK" not in os.environ
    return 1 if is_spread else min(world_size, torch.cuda.device_count() or world_size)


def task_and_count() -> tuple[int, int]:
    """The same, with each task of a Slurm array as further ranks."""
    rank, world_size = rank_and_world_size()
    if "SLURM_ARRAY_TASK_ID" not in os.environ:
        return rank, world_size
    task, first, last, count = (
        int(os.environ[f"SLURM_ARRAY_TASK_{name}"]) for name in ("ID", "MIN", "MAX", "COUNT")
    )
    step = int(os.environ.get("SLURM_ARRAY_TASK_STEP", 1))
    if last - first != (count - 1) * step:
        raise ConfigError(
            "the tasks of the Slurm array are no range, so they cannot share the jobs; submit "
            f"it with --array=0-{count - 1}, which does only the jobs that remain"
        )
    return (task - first) // step * world_size + rank, count * world_size
