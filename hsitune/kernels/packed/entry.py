"""How a network asks for the kernels. Numba loads only once a batch needs it."""

from torch import Tensor

from hsitune.kernels.dispatch import packable


def packed(batch: Tensor) -> Tensor:
    """The same maps or tokens. On a processor, the layers that they meet run as kernels."""
    if batch.ndim not in (3, 4) or not packable(batch):
        return batch
    from hsitune.kernels.packed import map_functions, token_functions  # noqa: F401 (they register their kernels)
    from hsitune.kernels.packed.tensor import Packed

    return Packed.of(batch)
