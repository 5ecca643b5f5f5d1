"""Ready MULCH models. The scenarios are those of the paper that introduced motif profiles."""

from typing import Any

import numpy as np

DEMO_BLOCKS = ("broadcasters", "listeners", "collectors", "contributors", "talkers")


def _demo_table(
    broadcast: float = 0, collect: float = 0, talk: float = 0, elsewhere: float = 0
) -> np.ndarray:
    table = np.full((len(DEMO_BLOCKS),) * 2, float(elsewhere))
    table[0, 1], table[3, 2], table[4, 4] = broadcast, collect, talk
    return table


PRESETS: dict[str, dict[str, Any]] = {
    "demo": {
        "sizes": [30, 90, 20, 80, 80],
        "mu": _demo_table(broadcast=6e-4, collect=8e-4, talk=2e-4, elsewhere=4e-5),
        "alpha": {
            "self": _demo_table(broadcast=0.1, collect=0.1, talk=0.2, elsewhere=0.2),
            "reciprocal": _demo_table(talk=0.6, elsewhere=0.1),
            "turn_continuation": _demo_table(broadcast=0.7 / 89),
            "allied_continuation": _demo_table(collect=0.7 / 79),
        },
    },
    "scenario1": {
        "sizes": [10, 10],
        "mu": 0.001,
        "alpha": {"self": 0.8, "reciprocal": [[0, 0], [0.8, 0]]},
    },
    "scenario2": {
        "sizes": [10, 10],
        "mu": 0.001,
        "alpha": {
            "self": [[0, 0.09], [0.09, 0]],
            "turn_continuation": [[0, 0], [0.09, 0]],
            "allied_continuation": [[0, 0.09], [0, 0]],
        },
    },
}
