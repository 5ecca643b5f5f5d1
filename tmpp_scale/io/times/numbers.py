"""Read times that are numbers, exactly."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError

MOST_DECIMALS = 18
_GROUPED = (
    r"^[+-]?(\d+|[1-9]\d{{0,2}}([{group} '\u00a0\u202f]\d{{3}})+)?([{mark}]\d+)?([eE][+-]?\d+)?$"
)
_ROUNDED_BY_A_SPREADSHEET = r"^\d\.\d{1,5}E\+(09|1\d)$"


@dataclass
class Times:
    """Times as `whole + fraction / 10^digits`, rounded down; `valid` is None if all are."""

    whole: np.ndarray
    fraction: np.ndarray | None = None
    digits: int = 0
    valid: np.ndarray | None = None
    zoned: np.ndarray | None = None
    """For dates: which of them had an offset from UTC."""

    def all_valid(self) -> bool:
        return self.valid is None or bool(self.valid.all())

    def ticks(self, keep: np.ndarray | slice) -> tuple[np.ndarray, int]:
        """Return the chosen times in the coarsest ticks that hold them, and their decimals."""
        whole = self.whole[keep]
        if self.fraction is None or not len(whole):
            return np.require(whole, np.int64, ["C", "W"]), 0
        fraction = self.fraction[keep]
        common, needed = int(np.gcd.reduce(fraction, initial=10**self.digits)), self.digits
        while needed and common % 10 ** (self.digits - needed + 1) == 0:
            needed -= 1
        decimals = choose_decimals(needed, int(whole.min()), int(whole.max()))
        return whole * 10**decimals + fraction // 10 ** (self.digits - decimals), decimals


def choose_decimals(needed: int, least: int, greatest: int) -> int:
    """How many decimals int64 ticks carry for times with these whole parts.

    Floats near zero are written with more digits than fit, so those past the ninth may be cut.
    """
    largest = max(-least, greatest + 1, 1)
    decimals = min(needed, len(str(2**63 // largest)) - 1)
    if decimals < min(needed, 9):
        raise TmppError(
            f"times as large as {largest:.3g} leave room for {decimals} decimals, but some have"
            f" {needed}; round the times, or drop the stray ones"
        )
    return decimals


def validity(parsed: pl.Series) -> np.ndarray | None:
    return parsed.is_not_null().to_numpy() if parsed.has_nulls() else None


def read_numbers(values: pl.Series, mark: str | None = None) -> Times:
    """Read integers, floats, decimals or text. With a decimal `mark`, digits may be grouped."""
    if values.dtype.is_float():
        # Beyond this, neighbouring floats are more than one unit apart.
        exact = 2 ** {"Float16": 11, "Float32": 24}.get(str(values.dtype), 53)
        if len(rounded := values.filter(values.is_finite() & (values.abs() > exact))):
            raise TmppError(
                f"times as large as {rounded[0]} were rounded when they were saved as"
                f" {values.dtype}; save them as integers or dates"
            )
        if (values.eq(values.floor()) & (values.abs() < 2**53)).all():
            values = values.cast(pl.Int64)
        else:
            # The shortest text for a float is the decimal that its author meant.
            values = values.cast(pl.String)
    if values.dtype == pl.String:
        values = _ungroup(values, mark) if mark else values
        whole = values.cast(pl.Int64, strict=False)
        if whole.has_nulls():
            whole = values.str.strip_chars().str.replace(_ROUNDED_BY_A_SPREADSHEET, "")
        values = whole
    if values.dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return Times(whole.fill_null(0).to_numpy(writable=True), valid=validity(whole))
    exact = values.cast(pl.Decimal(38, MOST_DECIMALS), strict=False).to_physical()
    scale = pl.Series([10**MOST_DECIMALS], dtype=pl.Int128)
    whole = (exact // scale).cast(pl.Int64, strict=False)
    fraction = (exact - whole * scale).cast(pl.Int64).fill_null(0).to_numpy()
    return Times(whole.fill_null(0).to_numpy(), fraction, MOST_DECIMALS, validity(whole))


def _ungroup(text: pl.Series, mark: str) -> pl.Series:
    group = "." if mark == "," else ","
    value = pl.first().str.strip_chars()
    plain = value.str.replace_all(f"[{group} '\u00a0\u202f]", "").str.replace(
        ",", ".", literal=True
    )
    regular = value.str.contains(_GROUPED.format(group=group, mark=mark))
    return text.to_frame().select(pl.when(regular).then(plain)).to_series()
