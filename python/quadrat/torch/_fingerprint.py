"""Tells one model from another, by its code, its weights and the values that it refers to."""

from __future__ import annotations

import functools
import hashlib
import inspect
import logging
import sys
import uuid
from collections.abc import Mapping
from enum import Enum
from os import PathLike
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

# Their functions are known by name. Their versions, like the hardware, are no part of a model.
LIBRARIES = {"torch", "numpy", *sys.stdlib_module_names}
PLAIN = (type(None), type(...), int, float, complex, str, bytes, range, slice, Enum, np.generic)
# What every module has, such as its hooks and its mode.
COMMON = set(vars(torch.nn.Module()))


def fingerprint(model: object) -> str:
    """The same in any process. A model that cannot be looked into gets one that matches none."""
    digest = Digest()
    try:
        digest.add(model)
    except (OpaqueError, RecursionError, RuntimeError, TypeError, ValueError):
        return uuid.uuid4().hex
    return digest.sum.hexdigest()


class OpaqueError(Exception):
    """Something that the outputs may depend on has no state that Python can see."""


class Digest:
    def __init__(self) -> None:
        self.sum = hashlib.sha256()
        # The objects are kept, so that no other gets the same `id`.
        self.seen: dict[int, object] = {}

    def note(self, *items: object) -> None:
        self.sum.update(repr(items).encode())

    def add(self, value: Any) -> None:
        if isinstance(value, (*PLAIN, PathLike, torch.dtype, np.dtype)):
            self.note(value)
        elif isinstance(value, torch.device | logging.Logger):
            self.note("no part of it")
        elif isinstance(value, tuple):
            self.note(len(value))
            for item in value:
                self.add(item)
        elif isinstance(value, set | frozenset):
            self.add(tuple(sorted(value, key=repr)))
        elif id(value) in self.seen:
            self.note("again")
        else:
            self.seen[id(value)] = value
            self.add_object(value)

    def add_object(self, value: Any) -> None:
        if isinstance(value, torch.Tensor):
            self.add_tensor(value)
        elif isinstance(value, np.ndarray):
            self.note(value.dtype, value.shape)
            self.sum.update(
                repr(value.tolist()).encode() if value.dtype.hasobject else value.tobytes()
            )
        elif isinstance(value, torch.nn.Module):
            self.add_module(value)
        elif isinstance(value, list):
            self.add(tuple(value))
        elif isinstance(value, Mapping):
            self.add(tuple(value.items()))
        elif isinstance(value, MethodType):
            self.add((value.__func__, value.__self__))
        elif isinstance(value, functools.partial):
            self.add((value.func, value.args, value.keywords))
        elif isinstance(value, FunctionType):
            self.add_function(value)
        elif isinstance(value, CodeType):
            self.add((value.co_code, value.co_consts, value.co_names))
        elif isinstance(value, type | ModuleType | np.ufunc) or inspect.isroutine(value):
            self.add((value.__name__, getattr(value, "__self__", None)))
        elif getattr(value, "__dict__", None) or is_written_in_python(type(value)):
            call = inspect.getattr_static(value, "__call__", None)
            self.add((type(value), call, vars(value)))
        else:
            raise OpaqueError

    def add_tensor(self, tensor: torch.Tensor) -> None:
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise OpaqueError
        values = tensor.detach().cpu()
        values = values.dequantize() if values.is_quantized else values.to_dense()
        self.note(values.dtype, tuple(values.shape))
        self.sum.update(values.contiguous().reshape(-1).view(torch.uint8).numpy().data)

    def add_function(self, function: FunctionType) -> None:
        held = tuple(cell.cell_contents for cell in function.__closure__ or ())
        if function.__globals__.get("__name__", "").partition(".")[0] in LIBRARIES:
            self.add(getattr(function, "__wrapped__", (function.__qualname__, held)))
            return
        names = [name for name in names_in(function.__code__) if name in function.__globals__]
        used = tuple(function.__globals__[name] for name in names)
        self.add((function.__code__, function.__defaults__, function.__kwdefaults__, held, used))

    def add_module(self, module: torch.nn.Module) -> None:
        # Wrappers that only distribute or compile.
        if isinstance(module, torch.nn.parallel.DistributedDataParallel | torch.nn.DataParallel):
            self.add(module.module)
            return
        if hasattr(module, "_orig_mod"):
            self.add(module._orig_mod)
            return
        self.add((tuple(module.state_dict().items()), tuple(module.buffers())))
        for name, part in module.named_modules():
            forward = inspect.getattr_static(type(part), "forward")
            is_python = isinstance(forward, FunctionType)
            self.add((name, type(part).__name__, forward if is_python else None))
            # Other objects that it holds, such as a trainer, change from run to run.
            used = names_in(inspect.unwrap(forward).__code__) if is_python else []
            for key, held in sorted(vars(part).items()):
                if key not in COMMON and held is not None and (key in used or is_setting(held)):
                    self.add((key, held))
        # TorchScript keeps its code here.
        self.add(getattr(module, "code", None))


def is_setting(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(is_setting, value.values() if isinstance(value, dict) else value))
    arrays = (torch.Tensor, np.ndarray, torch.nn.Module)
    return isinstance(value, (*PLAIN, *arrays, functools.partial)) or inspect.isroutine(value)


def is_written_in_python(kind: type) -> bool:
    return "__dict__" in dir(kind) and isinstance(vars(kind).get("__call__"), FunctionType)


def names_in(code: CodeType) -> list[str]:
    inner = (names_in(it) for it in code.co_consts if isinstance(it, CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]
