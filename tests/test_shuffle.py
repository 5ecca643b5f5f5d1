"""The shuffle gives what one stable sort of all senders' records would."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmpp_scale.runtime import rounds, shuffle
from tmpp_scale.runtime.job import start_job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.storage.folder import Folder

senders = st.lists(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 3)), max_size=25), max_size=9
)


@pytest.fixture(params=[0, 10**6], ids=["on disk", "in memory"])
def scratch(request, tmp_path, monkeypatch):
    monkeypatch.setattr(shuffle, "_INDEXED_KEYS", 4)
    return Scratch(Folder(tmp_path), request.param)


def send_all(scratch, sent):
    """Each record's rows hold its own serial number. Also return the keys and rows, sorted."""
    segments, listed = [], []
    for records in sent:
        keys, lengths = np.array(records, np.int64).reshape(-1, 2).T
        serials = len(listed) + np.arange(len(keys))
        listed += zip(keys.tolist(), serials.tolist(), lengths.tolist(), strict=True)
        segments.append(
            shuffle.send(scratch, shuffle.Records(keys, (serials.repeat(lengths),), lengths))
        )
    listed.sort()
    return segments, [key for key, *_ in listed], [n for _, n, size in listed for _ in range(size)]


@given(senders, st.integers(1, 30), st.booleans())
def test_ranges_cover_all_records_in_order(scratch, sent, size, split_ties):
    segments, keys, rows = send_all(scratch, sent)
    ranges = shuffle.choose_ranges(segments, size, split_ties=split_ties)
    merged = [shuffle.merge(segments, *bounds) for bounds in ranges]
    assert [key for part in merged for key in part.keys] == keys
    assert [row for part in merged for row in part.columns[0]] == rows
    if not split_ties:
        assert sum(len(set(part.keys)) for part in merged) == len(set(keys))


@given(senders, st.integers(1, 200))
def test_rounds_keep_the_records_and_their_order(scratch, monkeypatch, sent, size):
    monkeypatch.setattr(rounds, "_LOCAL_FAN_IN", 2)
    monkeypatch.setattr(rounds, "_LARGEST_SEGMENT", 8 * size)
    segments, keys, rows = send_all(scratch, sent)
    with start_job(None, {"workers": 1}) as job, rounds.in_rounds(job, segments, 99) as merged:
        found = [*shuffle.gather_partition(merged, key) for key in range(-9, 10)]
        assert len(found) == len(keys)
        assert [*part for part in found] == rows
