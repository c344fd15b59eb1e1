"""The value of a mask that a Lightning task leaves out of its loss and its metrics."""

from __future__ import annotations

import torch
from torch.nn.modules.loss import _Loss

from ..errors import ConfigError

# PyTorch's cross-entropy leaves it out unless it is told otherwise.
NO_LABEL = -100


def _declared(task: torch.nn.Module) -> set[int | None]:
    """The `ignore_index` of the task and of its metrics. A loss has one even if nobody chose it."""
    owners = [module for module in task.modules() if not isinstance(module, _Loss)]
    owners.append(getattr(task, "hparams", task))
    return {getattr(owner, "ignore_index") for owner in owners if hasattr(owner, "ignore_index")}  # noqa: B009


def _losses_that_count(task: torch.nn.Module, value: int | None) -> list[str]:
    losses = (module for module in task.modules() if isinstance(module, _Loss))
    return [type(loss).__name__ for loss in losses if getattr(loss, "ignore_index", None) != value]


def ignore_of(task: torch.nn.Module | None) -> int | None:
    """The value on which the task, its metrics and its losses all agree, if there is one."""
    if task is None or len(declared := _declared(task)) != 1:
        return None
    (value,) = declared
    return None if _losses_that_count(task, value) else value


def no_label_of(task: torch.nn.Module | None) -> int | None:
    """The value that its losses leave out, or else the task itself, if there is just one."""
    if task is None:
        return None
    losses = (module for module in task.modules() if isinstance(module, _Loss))
    values = {getattr(loss, "ignore_index", None) for loss in losses} - {None}
    values = values or _declared(task) - {None}
    return values.pop() if len(values) == 1 else None


def counts_every_value(task: torch.nn.Module | None) -> bool:
    """Whether the task shows that it leaves no value out, as with a binary cross-entropy alone."""
    if task is None or no_label_of(task) is not None:
        return False
    return bool(_declared(task) or _losses_that_count(task, NO_LABEL))


def required_ignore(task: torch.nn.Module | None, given: int | None, is_training: bool) -> int:
    """The value for pixels that must not count. It fails if the task would count them."""
    if task is None:
        return NO_LABEL if given is None else given
    declared = _declared(task)
    if given is not None and declared <= {given}:
        return given
    if given is None and (found := ignore_of(task)) is not None:
        return found

    name = type(task).__name__
    values = " and ".join(sorted(map(str, declared)))
    if given is not None:
        problem = f"`ignore` is {given}, but {name} has ignore_index={values}; make them the same"
    elif len(declared) > 1:
        problem = f"{name} and its metrics have ignore_index={values}; make them the same"
    elif declared - {None}:
        problem = (
            f"the {_losses_that_count(task, *declared)[0]} of {name} does not have its "
            f"ignore_index={values}; use a loss that has, or set `ignore` to it if your step "
            "leaves that value out"
        )
    else:
        problem = (
            f"{name} has no `ignore_index` to leave them out; give it one that is no class, such "
            "as ignore_index=-100, or set `ignore` to the value that your step leaves out"
        )
    if is_training:
        raise ConfigError(
            f"some pixels of the grid are padding, and {problem}. To train on whole windows alone, "
            "give the grid pad=False"
        )
    raise ConfigError(
        f"some pixels come twice or are padding, and {problem}. A step that weighs each pixel by "
        "`counted` needs only counted=True"
    )
