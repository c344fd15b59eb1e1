"""A pickle names the module of each class, so stored ones need the names of the first release."""

import sys
from importlib import import_module

_MODULES = {
    "_data": "audit dataset layers remote split stac stats summaries",
    "_sampling": "grid random sampler",
    "_loading": "loader meta",
    "_writing": "convert options stitch",
}
_RENAMED = {"grid": "grid_sampler", "random": "random_sampler", "options": "write_options"}


def register() -> None:
    for folder, names in _MODULES.items():
        for name in names.split():
            module = import_module(f"{__package__}.{folder}.{name}")
            sys.modules[f"{__package__}._{_RENAMED.get(name, name)}"] = module
