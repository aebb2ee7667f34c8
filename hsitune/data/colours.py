"""The colour of each class, the same in every map and plot."""

import colorsys
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

Colour = tuple[int, int, int]
WHITE = (255, 255, 255)

# Okabe and Ito's colours for colour-blind readers, without black; then from Paul Tol's muted and light schemes.
PALETTE = (
    *("0072B2", "E69F00", "009E73", "CC79A7", "F0E442", "56B4E9", "D55E00"),
    *("332288", "882255", "117733", "DDCC77", "AA4499", "999933", "44AA99", "CC6677"),
    *("99DDFF", "FFAABB", "BBCC33", "777777", "663333"),
)
GOLDEN_TURN = 0.618034


def class_colours(ids: Iterable[int], known: Mapping[int, Colour] | None = None) -> dict[int, Colour]:
    """The labels' own colours where they are `known`, and for the other ids, in rising order, unused ones."""
    known = known or {}
    ordered = sorted(set(map(int, ids)))
    taken = {known[id_] for id_ in ordered if id_ in known}
    spare = (colour for colour in _colours() if colour not in taken)
    return {id_: known[id_] if id_ in known else next(spare) for id_ in ordered}


def _colours() -> Iterator[Colour]:
    for code in PALETTE:
        red, green, blue = bytes.fromhex(code)
        yield red, green, blue
    for turn in count():
        shares = colorsys.hls_to_rgb(turn * GOLDEN_TURN % 1, (0.35, 0.55, 0.75)[turn % 3], 0.65)
        red, green, blue = (round(255 * share) for share in shares)
        yield red, green, blue
