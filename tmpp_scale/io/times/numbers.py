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
    """Times as `whole + fraction / 10^digits`, rounded down, where they are `valid`."""

    whole: np.ndarray
    fraction: np.ndarray | None
    digits: int
    valid: np.ndarray
    zoned: np.ndarray
    """Which dates had an offset from UTC."""

    @classmethod
    def of(
        cls,
        whole: pl.Series,
        fraction: np.ndarray | None = None,
        digits: int = 0,
        zoned: np.ndarray | bool = False,
    ) -> Times:
        valid = whole.is_not_null().to_numpy() if whole.has_nulls() else np.ones(len(whole), bool)
        return cls(
            whole.fill_null(0).to_numpy(),
            fraction,
            digits,
            valid,
            np.broadcast_to(zoned, len(whole)),
        )

    def __getitem__(self, rows: np.ndarray) -> Times:
        fraction = None if self.fraction is None else self.fraction[rows]
        return Times(self.whole[rows], fraction, self.digits, self.valid[rows], self.zoned[rows])

    def ticks(self) -> tuple[np.ndarray, int]:
        """Return the times in the coarsest ticks that hold them, and their decimals."""
        whole, fraction = self.whole, self.fraction
        if fraction is None or not len(whole):
            return np.require(whole, np.int64, ["C", "W"]), 0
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


def rescale[Ticks: (int, np.ndarray)](shift: int, ticks: Ticks) -> Ticks:
    """Give ticks `shift` more decimals."""
    return ticks * 10**shift if shift >= 0 else ticks // 10**-shift


def largest_exact(kind: pl.DataType) -> int:
    """Beyond this, neighbouring floats are more than 1 apart."""
    return 2 ** {"Float16": 11, "Float32": 24}.get(str(kind), 53)


def read_numbers(values: pl.Series, mark: str | None = None) -> Times:
    """Read integers, floats, decimals or text. With a decimal `mark`, digits may be grouped."""
    if values.dtype.is_float():
        rounded = values.filter(values.is_finite() & (values.abs() > largest_exact(values.dtype)))
        if len(rounded):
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
        values = ungroup(values, mark) if mark else values
        whole = values.cast(pl.Int64, strict=False)
        if whole.has_nulls():
            whole = values.str.strip_chars().str.replace(_ROUNDED_BY_A_SPREADSHEET, "")
        values = whole
    if values.dtype.is_integer():
        return Times.of(values.cast(pl.Int64, strict=False))
    exact = values.cast(pl.Decimal(38, MOST_DECIMALS), strict=False).to_physical()
    scale = pl.Series([10**MOST_DECIMALS], dtype=pl.Int128)
    whole = (exact // scale).cast(pl.Int64, strict=False)
    fraction = (exact - whole * scale).cast(pl.Int64).fill_null(0).to_numpy()
    return Times.of(whole, fraction, MOST_DECIMALS)


def ungroup(text: pl.Series, mark: str) -> pl.Series:
    group = "." if mark == "," else ","
    value = pl.first().str.strip_chars()
    plain = value.str.replace_all(f"[{group} '\u00a0\u202f]", "").str.replace(
        ",", ".", literal=True
    )
    regular = value.str.contains(_GROUPED.format(group=group, mark=mark))
    return text.to_frame().select(pl.when(regular).then(plain)).to_series()
