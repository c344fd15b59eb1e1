"""What a Lightning trainer needs of a loader. Lightning is not imported, as it may be missing."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal, TypeAlias

from .. import _core
from .._sampling.sampler import Sampler, core_of
from .._settings import to_json
from ._ignore import counts_every_value, ignore_of, no_label_of, required_ignore

Stage: TypeAlias = Literal["train", "score", "predict"]

_LIGHTNING = ("lightning", "pytorch_lightning", "lightning_fabric")


@dataclass
class Use:
    """A trainer, if there is one, and what it wants batches for."""

    trainer: Any
    stage: Stage

    def ranks(self) -> dict[str, Any]:
        """Ranks that each hold a part of one model are one rank here, as they need one batch."""
        if self.trainer is None:
            return {}
        if parallel := getattr(self.trainer, "distributed_sampler_kwargs", None):
            return {"rank": parallel["rank"], "world_size": parallel["num_replicas"]}
        return {"rank": self.trainer.global_rank, "world_size": self.trainer.world_size}

    def settings(self, sampler: Sampler, given: Mapping[str, Any]) -> dict[str, Any]:
        """A loader's `given` settings, with those that the stage needs."""
        settings = dict(given)
        if self.stage != "train":
            settings.setdefault("drop_last", False)
        if self.stage == "predict":
            return settings

        task = getattr(self.trainer, "lightning_module", None)
        if (no_label := no_label_of(task)) is not None:
            settings.setdefault("no_label", no_label)
        if self.stage == "score":
            ignore = ignore_of(task)
            # Whoever asks for `counted` weighs by it, and needs no ignore value.
            if not settings.setdefault("once", ignore is not None or not given.get("counted")):
                return settings
            if ignore is not None:
                settings.setdefault("ignore", ignore)
        if _needs_ignore(sampler, settings):
            settings["ignore"] = required_ignore(task, given.get("ignore"), self.stage == "train")
        return settings

    def would_count_no_label(self, settings: Mapping[str, Any]) -> bool:
        """Whether pixels without a label would reach a task that takes them for a class."""
        is_chosen = "ignore" in settings or "no_label" in settings
        is_weighed = settings.get("valid") or settings.get("counted")
        if self.stage == "predict" or is_chosen or is_weighed or not settings.get("cast"):
            return False
        return counts_every_value(getattr(self.trainer, "lightning_module", None))


def _needs_ignore(sampler: Sampler, settings: Mapping[str, Any]) -> bool:
    names = ("batch_size", "world_size", "once", "ragged")
    deciding = {name: settings[name] for name in names if name in settings}
    return _core.Loader.needs_ignore(core_of(sampler), to_json(deciding))


def use_of(loader: object) -> Use | None:
    """The use that Lightning makes of a loader, if it is Lightning that calls the loader now.

    Lightning tells a loader neither its stage nor its task, and the epoch only after it has made
    an iterator. All of them are at hand in the loop that calls.
    """
    frame: FrameType | None = sys._getframe()
    while frame:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        owner = frame.f_locals.get("self") if "self" in frame.f_code.co_varnames else None
        if package not in ("quadrat", *_LIGHTNING) and owner is not loader:
            break
        if package in _LIGHTNING and (use := _use_by(owner)):
            return use
        frame = frame.f_back
    return None


def _use_by(loop: object) -> Use | None:
    trainer = getattr(loop, "__dict__", {}).get("trainer")
    if trainer is None:
        return None
    if loop in (trainer.fit_loop, trainer.fit_loop.epoch_loop):
        return Use(trainer, "train")
    if loop in (trainer.fit_loop.epoch_loop.val_loop, trainer.validate_loop, trainer.test_loop):
        return Use(trainer, "score")
    return Use(trainer, "predict") if loop is trainer.predict_loop else None
