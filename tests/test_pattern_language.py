import pytest

from tmpp_scale import TmppError
from tmpp_scale.motifs.families import choose, family
from tmpp_scale.motifs.patterns import Pattern


def test_positions_number_the_names_as_they_first_appear():
    (ring,) = choose("ring = payer -> mule [amount > 9000], boss>mule  boss>payer")
    assert ring.edges == ((1, 2), (3, 2), (3, 1))
    assert ring.conditions == ("amount > 9000", None, None)
    assert ring.columns == ("ring_1", "ring_2", "ring_3")
    assert Pattern.parse("ring", ring.text) == ring


def test_a_condition_may_hold_brackets_and_equals_signs():
    condition = """kind = ']' and "a [b]" in ['x', 'y']"""
    assert choose(f"p=a>b[{condition}] b>c")[0].conditions == (condition, None)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("a>b b", "<c", "expected >"),
        ("a>b b>", "", "name of a node"),
        ("a>b", ">c", "each edge by itself"),
        ("a>b ", "b>b", "self-loops"),
        ("a>b ", "c>d b>a", "connected"),
        ("a>b", "", "at least 2"),
        ("a>b " * 8, "a>b", "at most 8"),
        ("a>b", "[x > 1 b>c", "no closing"),
        ("a>b", "[ ] b>c", "empty"),
    ],
)
def test_a_bad_pattern_is_pointed_at(before, after, reason):
    with pytest.raises(TmppError, match=reason) as raised:
        choose(f"p={before}{after}")
    _, line, pointer = str(raised.value).split("\n")
    assert line[pointer.index("^") :] == after.rstrip()


@pytest.mark.parametrize(
    ("motifs", "message"),
    [
        ("a>b b>c", "a name for its columns"),
        ("a>b[x = 1] b>c", "a name for its columns"),
        ("cycle", "did you mean cycle"),
        ("=1+1=a>b b>c", "cannot name"),
        ("node=a>b b>c", "a column of that name"),
        (["x=a>b b>c", "X=a>b b>a"], "another name"),
        (["x=a>b b>c", "x_1=a>b b>a"], "another name"),
        (["cycles", "cycle4=a>b b>a"], "another name"),
        ([f"p{n}=a>b[x > {n}] b>c" for n in range(9)], "9 different conditions"),
        ({}, "takes families"),
        ([3], "takes families"),
    ],
)
def test_a_bad_choice_is_refused(motifs, message):
    with pytest.raises(TmppError, match=message):
        choose(motifs)


def test_families_overlap_and_their_members_can_be_named():
    names = [pattern.name for pattern in choose(["M24", "fans", "Laundering"])]
    assert names[:4] == ["M24", "fan_out", "fan_in", "cycle3"]
    assert len(names) == 10
    assert choose({"x": "a>b b>c"}) == choose("x=a>b b>c")


def test_the_sizes_of_the_families():
    def size(patterns):
        return len({pattern.shape for pattern in patterns}), sum(len(p.columns) for p in patterns)

    assert size(family("three-edge")) == (36, 104)
    assert size(family("three-edge", directed=False)) == (5, 13)
    assert size(family("four-edge")) == (696, 2560)
    assert size([pattern for pattern in family("four-edge") if pattern.nodes < 4]) == (216, 640)
    assert size(family("butterflies")) == (6, 24)
    assert [pattern.name for pattern in family("fans", directed=False)] == ["fan"]
