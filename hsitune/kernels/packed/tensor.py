"""A packed batch as a torch tensor, so that a network is written once, in torch's layers, and still runs on kernels.

Torch hands each function that is called on it to `__torch_function__`. Where no kernel fits, the batch is unpacked for
good and torch does the work: an unforeseen layer, a hook or a change in place costs time, and is never passed over.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from hsitune.kernels.packed.layout import pack, unpack

TOKENS, MAP, VOLUME = 3, 4, 5  # their axes: N × T × D, N × channels × rows × columns, and with bands after the channels
_KERNELS: dict[Any, Callable[..., Any]] = {}


def instead_of(function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a function of the same arguments. Kernels check no bounds, so it returns None unless they all fit."""
    return partial(_KERNELS.setdefault, function)


class Packed(Tensor):
    """Its values are in `lanes`, as `layout.py` lays them out; those of tokens are D × groups × T × LANES.

    They may be given as the `work` that yields them, which the next function's kernel can then take into its own pass.
    """

    def __new__(cls, *_: Any) -> "Packed":
        return super().__new__(cls)

    def __init__(self, source: Tensor | partial[Tensor], sizes: tuple[int, ...], samples: int) -> None:
        self.sizes, self.samples, self.channels, self.kind = sizes, samples, sizes[0], len(sizes) - 1
        self.work = source if isinstance(source, partial) else None
        self._lanes = source if isinstance(source, Tensor) else None
        self._plain: Tensor | None = None
        self._learning = torch.is_grad_enabled()  # whoever first asks for the values may have that off

    @staticmethod
    def of(batch: Tensor) -> "Packed":
        lanes = pack(batch.mT[:, :, None])[:, :, 0] if batch.ndim == TOKENS else pack(batch)
        return Packed(lanes, lanes.shape, len(batch))

    def holding(self, lanes: Tensor) -> "Packed":
        return Packed(lanes, lanes.shape, self.samples)

    def awaiting(self, work: partial[Tensor], channels: int | None = None) -> "Packed":
        return Packed(work, (channels or self.channels, *self.sizes[1:]), self.samples)

    def awaited(self, function: Callable[..., Tensor]) -> partial[Tensor] | None:
        return self.work if self.work and self.work.func is function else None

    @property
    def lanes(self) -> Tensor:
        if self._lanes is None:
            assert self.work
            with torch.set_grad_enabled(self._learning):
                self._lanes = self.work()
        return self._lanes

    def unpacked(self) -> Tensor:
        if self._plain is None:
            with torch.set_grad_enabled(self._learning):
                if self.kind == TOKENS:
                    plain = unpack(self.lanes[:, :, None], self.samples)[:, :, 0].mT
                else:
                    plain = unpack(self.lanes, self.samples)
                self._plain = plain.clone(memory_format=torch.contiguous_format)  # other work may await the lanes
        return self._plain

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, kernel = kwargs or {}, _KERNELS.get(function)
        leads = args and isinstance(args[0], Packed | list | tuple)
        if kernel and leads and _suit([*args, *kwargs.values()]) and (result := kernel(*args, **kwargs)) is not None:
            return result
        return function(*map(_unpacked, args), **{name: _unpacked(value) for name, value in kwargs.items()})


def alike(*batches: Any, axes: slice = slice(None)) -> bool:
    """Whether all are packed, with the same samples and the same sizes along those axes of their lanes."""
    return all(isinstance(x, Packed) for x in batches) and len({(x.samples, x.sizes[axes]) for x in batches}) == 1


def lanes_like(x: Packed, other: Any) -> Tensor | None:
    """The lanes of a second operand, if it has the shape of `x` or, for tokens, broadcasts to that."""
    if x.kind != TOKENS or not isinstance(other, Tensor) or not 0 < other.dim() <= TOKENS:
        return other.lanes if alike(x, other) else None
    if any(size not in (1, full) for size, full in zip(other.shape[::-1], x.shape[::-1], strict=False)):
        return None
    if isinstance(other, Packed):
        return other.lanes if other.samples == x.samples else None
    tokens = other[(None,) * (TOKENS - other.ndim)]
    return tokens.permute(2, 0, 1)[..., None] if len(tokens) == 1 else Packed.of(tokens).lanes


def _suit(values: Iterable[Any]) -> bool:
    for value in values:
        if isinstance(value, Packed):
            if value._plain is not None:
                return False
        elif isinstance(value, Tensor):
            if not value.is_cpu or value.dtype != torch.float32:
                return False
        elif type(value) in (list, tuple) and not _suit(value):
            return False
    return True


def _unpacked(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unpacked, value))
    return value.unpacked() if isinstance(value, Packed) else value


@instead_of(Tensor.dim)
def _dim(x: Packed) -> int:
    return x.kind


@instead_of(Tensor.__len__)
def _len(x: Packed) -> int:
    return x.samples


@instead_of(Tensor.contiguous)
def _contiguous(x: Packed, **memory_format: Any) -> Packed:
    return x.holding(x.lanes.contiguous())


@instead_of(Tensor.mT.__get__)  # type: ignore[attr-defined]
def _transposed(x: Packed) -> Packed:
    return x.holding(x.lanes.transpose(0 if x.kind == TOKENS else -3, -2))


@instead_of(Tensor.shape.__get__)  # type: ignore[attr-defined]
def _shape(x: Packed) -> torch.Size:
    sizes = (x.sizes[2], x.channels) if x.kind == TOKENS else (*x.sizes[:-4], *x.sizes[-3:-1])
    return torch.Size((x.samples, *sizes))


@instead_of(Tensor.device.__get__)
def _device(x: Packed) -> torch.device:
    return torch.device("cpu")
