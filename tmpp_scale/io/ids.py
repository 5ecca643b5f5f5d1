"""Node ids: number them, and keep them as they were written."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tmpp_scale.runtime.factorize import code_keys
from tmpp_scale.runtime.jit import kernel

ALWAYS_MISSING = ("\\N", "NULL", "<NA>", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!", "#DIV/0!")
"""What databases and spreadsheets write for no value."""
MISSING_AMONG_NUMBERS = (
    "NA",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "None",
    "null",
    "inf",
    "Infinity",
    "-",
    "?",
)
"""Words that can be names, but not where all other ids are integers."""
PADDING = " \t\r\n\u00a0\ufeff"
SIDES = ("source:", "target:")
"""What the ids of a bipartite network begin with."""
_ROUNDED_BY_A_SPREADSHEET = r"^\d[.,]\d+E\+\d\d$"
_CASELESS = (
    r"(?i-u)^(source:|target:)?(0x[0-9a-f]+|[0-9a-f]{32,}"  # addresses and hashes
    r"|\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?"  # UUIDs
    r"|([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{0,4}:){3,7}[0-9a-f]{1,4}"  # MAC and IPv6
    r"|[\w.+'=%-]+@[\w-]+(\.[\w-]+)+)$"  # e-mail
)


def code_labels(labels: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return each label's code, and the distinct labels. There must be no nulls."""
    if labels.dtype.is_integer():
        codes, firsts = code_keys(labels.to_numpy())
        return codes, labels.gather(firsts)
    seed = 0
    while True:
        codes, firsts = code_keys(labels.hash(seed).to_numpy())
        distinct = labels.gather(firsts).rechunk()
        # Two ids with one hash are all but impossible, and must never be merged.
        if distinct.gather(codes).eq(labels).all():
            return codes, distinct
        seed += 1


def normal_form(labels: pl.Series) -> pl.Series:
    """Accents and spaces each have two encodings that look the same."""
    if labels.dtype.is_integer() or not labels.str.contains(r"[^\x00-\x7f]").any():
        return labels
    return labels.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def identity(labels: pl.Series) -> pl.Series:
    """What makes two ids one node: the normal form, in lower case for kinds that have no case."""
    labels = normal_form(labels)
    if labels.dtype.is_integer() or not (caseless := labels.str.contains(_CASELESS)).any():
        return labels
    return labels.str.to_lowercase().zip_with(caseless, labels)


def merge_spellings(labels: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Like `code_labels`, by `identity`. A node's spelling does not depend on the rows' order."""
    keys = identity(labels)
    codes, distinct = code_labels(keys)
    if keys is labels:
        return codes, distinct
    spellings = pl.DataFrame({"code": codes, "odd": labels != keys, "label": labels})
    best = spellings.sort(spellings.columns).filter(pl.col("code").is_first_distinct())
    return codes, best["label"]


def as_integers(labels: pl.Series) -> pl.Series | None:
    """Return the ids as Int64 if that loses nothing, so not for `007` or `+7`."""
    numbers = labels.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or (
        labels.dtype == pl.String and numbers.cast(pl.String).ne(labels).any()
    ):
        return None
    return numbers


def integers_are_plain(text: bytes, separator: str) -> bool:
    """Whether parsing ids as integers loses nothing: no field starts like `007`, `+7` or `-0`."""
    fields = (np.frombuffer(part, np.uint8) for part in (b"\n" + text[:2], text))
    return not any(_has_padding(part, np.uint8(ord(separator))) for part in fields)


@kernel
def _has_padding(text: np.ndarray, separator: np.uint8) -> bool:
    """A field that starts with a blank counts too, as the padding could follow it."""
    tab, line_feed, carriage_return, space, plus, minus, zero, nine = 9, 10, 13, 32, 43, 45, 48, 57
    found = False
    for at in range(len(text) - 2):
        before, first, second = text[at], text[at + 1], text[at + 2]
        opens = (before == separator) | (before == line_feed) | (before == carriage_return)
        zeros = (first == zero) & (second >= zero) & (second <= nine)
        signed = (first == plus) | ((first == minus) & (second == zero))
        found |= opens & (zeros | signed | (first == space) | (first == tab))
    return found


def find_missing(labels: pl.Series, words: Sequence[str] | None) -> np.ndarray:
    """Mark the text ids that stand for no value. `words` replaces the usual ones."""
    missing = labels.is_in(["", *(ALWAYS_MISSING if words is None else words)])
    if words is None:
        missing |= labels.str.contains(_ROUNDED_BY_A_SPREADSHEET)
    return missing.to_numpy()


def words_among_numbers(labels: pl.Series) -> bool | None:
    """Whether integer ids hold a word such as NA; None if there are other words too."""
    if labels.dtype.is_integer():
        return False
    if labels.head(len(MISSING_AMONG_NUMBERS) + 1).cast(pl.Int64, strict=False).null_count() > len(
        MISSING_AMONG_NUMBERS
    ):
        return None
    doubtful = labels.is_in(MISSING_AMONG_NUMBERS)
    return None if as_integers(labels.filter(~doubtful)) is None else doubtful.any()


def kept_type(types: Iterable[pl.DataType]) -> pl.DataType | None:
    """The type that ids in columns of these types come back in, unless their values decide."""
    kinds = {*types}
    if any(kind in (pl.String, pl.Categorical, pl.Enum) for kind in kinds):
        return pl.String()
    kind = kinds.pop() if len(kinds) == 1 else pl.Null()
    return kind if kind.is_integer() and kind not in (pl.Int128, pl.UInt128) else None


def pack(labels: pl.Series) -> np.ndarray:
    """Turn ids into a flat array that a shelf can hold."""
    if labels.dtype == pl.Int64:
        return labels.to_numpy(writable=True)
    buffer = io.BytesIO()
    # The oldest layout copies the text, so it does not drag along the block that it came from.
    labels.to_frame("node").write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getvalue(), np.uint8)


def unpack(packed: np.ndarray) -> pl.Series:
    if packed.dtype == np.int64:
        return pl.Series("node", np.array(packed))
    return pl.read_ipc_stream(packed.tobytes()).to_series()
