"""How a network asks for the kernels. Numba loads only once a batch needs it."""

from torch import Tensor

from hsitune.kernels.dispatch import packable


def packed(maps: Tensor) -> Tensor:
    """The same N × channels × rows × columns values. On a processor, the layers that they meet run as kernels."""
    if maps.ndim != 4 or not packable(maps):
        return maps
    from hsitune.kernels.packed import map_functions, token_functions  # noqa: F401 (they register their kernels)
    from hsitune.kernels.packed.tensor import Packed

    return Packed.of(maps)
