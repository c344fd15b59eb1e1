"""A caller's arrays and tensors, as the crate can read them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def values_of(values: Any) -> NDArray[Any]:
    """It copies only what is on a device, misaligned, or of a type that no output has."""
    import numpy as np

    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
        values = values.numpy()
    array = np.asarray(values)
    data_type = {"b1": "u1", "f2": "f4"}.get(array.dtype.str[1:], array.dtype.newbyteorder("="))
    return np.require(array, data_type, "A")


def flags_of(flags: Any) -> NDArray[np.uint8] | None:
    return None if flags is None else values_of(values_of(flags) != 0)
