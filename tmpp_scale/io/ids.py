"""Node ids: number them, and keep them as they were written."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.export import unescape
from tmpp_scale.io.table import Locate
from tmpp_scale.io.times.numbers import largest_exact
from tmpp_scale.runtime.compiled.factorize import code_labels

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
CASELESS = (
    r"(?i-u)^(source:|target:)?(0x[0-9a-f]+|[0-9a-f]{32,}"  # addresses and hashes
    r"|\{?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?"  # UUIDs
    r"|([0-9a-f]{2}[:-]){5}[0-9a-f]{2}|([0-9a-f]{0,4}:){3,7}[0-9a-f]{1,4}"  # MAC and IPv6
    r"|[\w.+'=%-]+@[\w-]+(\.[\w-]+)+)$"  # e-mail
)


def normal_form(labels: pl.Series) -> pl.Series:
    """Accents and spaces each have two encodings that look the same."""
    if labels.dtype.is_integer() or labels.str.len_bytes().equals(labels.str.len_chars()):
        return labels
    return labels.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def identity(labels: pl.Series) -> pl.Series:
    """What makes two ids one node: the normal form, in lower case for kinds that have no case."""
    labels = normal_form(labels)
    if labels.dtype.is_integer() or (lower := labels.str.to_lowercase()).equals(labels):
        return labels
    caseless = labels.str.contains(CASELESS)
    return lower.zip_with(caseless, labels) if caseless.any() else labels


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


def code_ids(
    columns: Sequence[pl.Series], words: Sequence[str] | None, padded: bool, escaped: bool
) -> tuple[np.ndarray, pl.Series, np.ndarray]:
    """Return the codes of the columns' ids, the distinct ids, and which stand for no value.

    `words` replaces the usual ones for that. Spaces around `padded` ids are dropped, and so is the
    apostrophe of `escaped` ones.
    """
    if len({column.dtype for column in columns}) > 1 or any(c.has_nulls() for c in columns):
        columns = [column.cast(pl.String).fill_null("") for column in columns]
    codes, labels = code_labels(pl.concat(columns, rechunk=False))
    if labels.dtype == pl.String:
        cleaned = labels.str.strip_chars(PADDING) if padded else labels
        merged, distinct = merge_spellings(unescape(cleaned) if escaped else cleaned)
        codes, labels = merged.take(codes) if len(distinct) < len(labels) else codes, distinct
    elif not words:
        return codes, labels, np.zeros(len(labels), bool)
    text = labels.cast(pl.String)
    missing = text.is_in(["", *(ALWAYS_MISSING if words is None else words)])
    if words is None:
        missing |= text.str.contains(_ROUNDED_BY_A_SPREADSHEET)
    return codes, labels, missing.to_numpy()


def as_ids(values: pl.Series, locate: Locate) -> pl.Series:
    """Return ids as Int64 where they are whole numbers that fit, and else as text."""
    kind = values.dtype
    if kind.is_float():
        # pandas turns integers into floats when one is missing.
        values = values.fill_nan(None)
        for row in (values.abs() > largest_exact(kind)).arg_true()[:1]:
            raise TmppError(
                f"{locate(row)}: the id {values[row]} is a float too large to be exact;"
                " keep ids as integers or text"
            )
        whole = values.eq(values.floor())
        if not whole.all():
            return values.cast(pl.Int64).cast(pl.String).zip_with(whole, values.cast(pl.String))
        return values.cast(pl.Int64)
    if kind.is_integer():
        narrow = values.cast(pl.Int64, strict=False)
        return narrow if narrow.null_count() == values.null_count() else values.cast(pl.String)
    if kind.is_nested() or kind == pl.Object:
        raise TmppError(f"{locate(0)}: {values.name!r} holds {kind}, not integers or text")
    return values.bin.encode("hex") if kind == pl.Binary else values.cast(pl.String)


def words_among_numbers(labels: pl.Series) -> bool | None:
    """Whether integer ids hold a word such as NA; None if there are other words too."""
    if labels.dtype.is_integer():
        return False
    doubtful = labels.is_in(MISSING_AMONG_NUMBERS)
    return None if as_integers(labels.filter(~doubtful)) is None else doubtful.any()


def pack(labels: pl.Series) -> np.ndarray:
    """Turn ids into a flat array for scratch space."""
    if labels.dtype == pl.Int64:
        return labels.to_numpy(writable=True)
    buffer = io.BytesIO()
    # The oldest layout copies the text, so it does not drag along the block that it came from.
    labels.to_frame("node").write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def unpack(packed: np.ndarray) -> pl.Series:
    if packed.dtype == np.int64:
        return pl.Series("node", np.array(packed))
    return pl.read_ipc_stream(packed.tobytes()).to_series()
