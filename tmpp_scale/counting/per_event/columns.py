"""Name the values of an event, and say to which of them each of the kernel's cells adds."""

from collections.abc import Iterator, Sequence
from itertools import product

from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, column_of, split_column, undirected_column

ACTIVITY = tuple(
    f"{end}_{direction}{measure}"
    for measure in ("", "_distinct")
    for end in ("source", "target")
    for direction in ("sent", "received")
)

type Side = tuple[str, str]


def value_names(undirected: bool, motifs: Sequence[str] = ()) -> tuple[str, ...]:
    """The values at one delta, with the usual motifs unless others are named."""
    return (*(motifs or (UNDIRECTED if undirected else DIRECTED).motifs), *ACTIVITY)


def with_deltas(names: Sequence[str], deltas: Sequence[str]) -> tuple[str, ...]:
    """The values at all deltas, one delta after another."""
    if len(deltas) == 1:
        return tuple(names)
    return tuple(f"{name}_{delta}" for delta in deltas for name in names)


def cell_columns(undirected: bool) -> list[int]:
    """For each cell, the index among `value_names` of the value that it adds to."""
    motifs = []
    for first, second in _earlier_sides():
        for turns in product((1, -1), repeat=2):
            edges = [first[:: turns[0]], second[:: turns[1]], ("u", "v")]
            column = column_of([(edge[0], edge[1]) for edge in edges], "u")
            motifs.append(split_column(undirected_column(column) if undirected else column)[0])
    return [value_names(undirected).index(name) for name in (*motifs, *ACTIVITY)]


def _earlier_sides() -> Iterator[tuple[Side, Side]]:
    """Where the two events before u→v lie, each from the end by which its direction is told."""
    yield ("u", "v"), ("u", "v")
    for centre, leaf in (("u", "v"), ("v", "u")):
        own, other = (centre, leaf), (centre, "w")
        yield from ((other, other), (own, other), (other, own))
    yield ("u", "w"), ("v", "w")
    yield ("v", "w"), ("u", "w")
