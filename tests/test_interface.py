"""The Python interface: its signatures, its docstrings and their examples, and its results."""

import doctest
import inspect
import re
from annotationlib import Format, get_annotations

import jedi
import numpy as np
import polars as pl
import pytest
import xarray
from support import random_edges, run, write_edges

import tmpp_scale as ts
from benchmarks.features import FEATURES
from tmpp_scale.cli import tmpp
from tmpp_scale.options import EdgeOptions, ReadOptions, Resources, resources, split_options

PUBLIC = [
    thing
    for module in (ts, ts.plots)
    for name in module.__all__
    if callable(thing := getattr(module, name))
]
METHODS = [
    method
    for kind in PUBLIC
    if inspect.isclass(kind)
    for name, method in vars(kind).items()
    if inspect.isfunction(method) and not name.startswith("_") and method.__doc__
]
EDGES = random_edges(0, 300, 9, 90)


def each(things):
    return pytest.mark.parametrize("thing", things, ids=lambda thing: thing.__qualname__)


def parameters(thing):
    found = inspect.signature(thing).parameters
    return {name: parameter for name, parameter in found.items() if name != "self"}


@each(PUBLIC)
def test_the_example_runs(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(thing.__doc__, {}, thing.__name__, None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried and not failed


@each([thing for thing in PUBLIC + METHODS if thing is not ts.TmppError])
def test_every_parameter_is_named_typed_and_described(thing):
    described = re.findall(r"(?m)^(\w+) : ", thing.__doc__.partition("Parameters\n---")[2])
    found = parameters(thing)
    assert described[: len(found)] == list(found)
    for parameter in found.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.annotation is not parameter.empty
        assert not re.search(r"\bAny\b", str(parameter.annotation))


@each([thing for thing in PUBLIC + METHODS if inspect.isfunction(thing)])
def test_shared_options_come_whole(thing):
    names = parameters(thing).keys()
    for group, sign in ((ReadOptions, "time_format"), (Resources, "memory")):
        assert sign not in names or not group.__annotations__.keys() - names


@each([thing for thing in PUBLIC + METHODS if "memory : " in thing.__doc__])
def test_an_editor_shows_every_option_with_its_type(thing):
    """Jedi reads the source without running it. Type checkers read the class that is unpacked."""
    owner, _, name = thing.__qualname__.rpartition(".")
    script = jedi.Script(f"import tmpp_scale as ts\nts.{owner}{'().' * bool(owner)}{name}(")
    for shown in script.get_signatures() or [None]:
        assert sorted(each.name for each in shown.params) == sorted(parameters(thing))
        assert all(": " in each.to_string() for each in shown.params)


def test_a_group_of_options_has_the_same_types_as_a_class_and_as_keywords():
    def types(*things):
        return {**get_annotations(thing, format=Format.STRING) for thing in things}

    keywords = types(split_options, resources)
    assert types(EdgeOptions).items() <= keywords.items()
    assert keywords.keys() - types(EdgeOptions).keys() == {"force", "running", "return"}


@pytest.mark.parametrize("wrong", ["colums", "memroy", "force"])
def test_an_unknown_keyword_names_the_function_that_was_called(wrong):
    with pytest.raises(TypeError, match=f"^scales.. got an unexpected keyword argument '{wrong}'"):
        ts.scales(EDGES, **{wrong: 1})


def test_help_groups_the_commands_by_job():
    groups = run("--help").stdout.split("\n\n")[3:]
    listed = [re.findall(r"(?m)^  (\w+)", group) for group in groups]
    assert sorted(name for names in listed for name in names) == sorted(tmpp.commands)
    assert len(listed) > 3 and not any({"count", "roles"} <= set(names) for names in listed)


def test_every_command_has_a_benchmark():
    assert {feature.command.split()[0] for feature in FEATURES.values()} == tmpp.commands.keys()


@pytest.fixture(scope="module")
def results():
    counts = ts.count([(f"<{u}>", f"<{v}>", time) for u, v, time in EDGES], [2, 6], every=30)
    features = ts.features(EDGES, 30)
    return {
        "counts": counts.select(min_count=40),
        "overall": counts.at(6).overall().select(positionless=True),
        "profiles": counts.at(2).profiles(min_count=15),
        "errors": counts.errors(),
        "clusters": counts.at(2).profiles(min_count=15).cluster(2),
        "significance": ts.significance(EDGES, [1, 2], replicates=2).select("p", min_count=30),
        "features": features,
        "roles": ts.regrole(features, 2),
    }


def test_arrays_hold_the_tables_values(results):
    for result in results.values():
        table, array = result.to_polars(), result.to_xarray()
        np.testing.assert_array_equal(result.to_numpy(), array)
        assert array["node"].values.tolist() == result.nodes().to_list()
        assert result.to_pandas().shape == table.shape
        found = array.sel({name: xarray.Variable("row", table[name]) for name in array.dims[:-1]})
        np.testing.assert_array_equal(found, table.select(result.columns))
    assert (
        results["counts"].to_numpy().sum()
        == results["counts"].to_polars()[ts.COLUMNS].sum_horizontal().sum()
    )
    assert results["clusters"].to_numpy().min() == -1
    assert np.isnan(results["significance"].to_numpy()).any()


def test_the_values_of_events_are_labelled_by_their_rows():
    events = ts.events(EDGES, 6, since=30)
    table = events.to_polars().reverse()
    found = events.to_xarray().sel(row=table["row"].to_list(), column="source_sent")
    assert found.values.tolist() == table["source_sent"].to_list()


def test_a_notebook_gets_a_short_view_in_which_ids_are_text(results):
    for result in results.values():
        page = result._repr_html_()
        assert "<table" in page and len(page) < 8000 and "<0>" not in page
    assert "&lt;0&gt;" in results["overall"]._repr_html_()


@pytest.mark.parametrize("job", ["cluster", "unusual", "similar 1", "top M11_1"])
def test_python_and_the_command_have_the_same_defaults(tmp_path, job):
    edges = [*EDGES, (20, 21, 0), (22, 21, 1), (20, 21, 2)]
    edges = write_edges(tmp_path / "edges.txt", edges)
    counts, (name, *arguments) = ts.count(edges, 6, output=tmp_path / "counts"), job.split()
    run(name, counts.path, *arguments, "-o", tmp_path / "table.parquet")
    found = getattr(counts.profiles(), name)(*arguments)
    table = found.to_polars() if name == "cluster" else found
    assert table.equals(pl.read_parquet(tmp_path / "table.parquet"))
    assert (20 in table["node"]) == (name in ("top", "unusual"))
