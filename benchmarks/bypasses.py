"""What the public way would cost, in the two places where a library is bypassed."""

import argparse
import sys

from benchmarks import harness
from benchmarks.harness import Table, process, tmpp, versus
from benchmarks.workloads import CM160, DAY

PUBLIC_WAYS = {
    "Numba's own cache": """
from numba.core.caching import FunctionCache
from tmpp_scale.runtime.compiled import jit
jit._QuickCache = FunctionCache
""",
    "Zarr for prepared edges": """
from tmpp_scale.io.zarr_array import ZarrArray
ZarrArray._is_quick = False
""",
}
_COMMAND = """
import gc
gc.disable()
{}
from tmpp_scale.cli import main
main()
"""


def main(flags: argparse.Namespace) -> None:
    prepared = flags.work / "cm160.zarr"
    tmpp("prepare", CM160.file(flags), "-o", prepared, "--force")
    words = ["count", prepared, "--delta", DAY, "-o", flags.work / "out.zarr", "--force"]
    table = Table("A count of prepared edges", ["with", "time", "against the bypass"])
    usual = process(sys.executable, "-c", _COMMAND.format(""), *words, repeat=3)
    for name, code in PUBLIC_WAYS.items():
        public = process(sys.executable, "-c", _COMMAND.format(code), *words, repeat=3)
        table.row(name, public, versus(public.seconds / usual.seconds, at_least=1.05))


if __name__ == "__main__":
    main(harness.parser(__doc__).parse_args())
