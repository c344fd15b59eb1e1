"""This process's place among those of a distributed job."""

import os

import torch
import torch.distributed as dist

from .. import _core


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


def share_of_cores(ranks: int) -> int:
    """The threads for each of `ranks` on one machine."""
    return max(1, _core.cores() // ranks)


def local_ranks() -> int:
    """The ranks on this machine, as the launcher tells it, or else one for each GPU."""
    for name in ("LOCAL_WORLD_SIZE", "SLURM_NTASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE"):
        if os.environ.get(name, "").isdigit():
            return max(1, int(os.environ[name]))
    _, world_size = rank_and_world_size()
    return min(world_size, torch.cuda.device_count() or world_size) if world_size > 1 else 1
