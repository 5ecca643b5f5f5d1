"""The docs of the parameters that many public functions share, written once."""

import re
from collections.abc import Callable, Iterable

_SHARED = """\
edges : path, list of paths or table
    Files, globs, folders, a prepared store, or a Polars, pandas, Arrow, Dask or DuckDB table.
delta : length, or list of lengths
    The longest time from an instance's first edge to its last, as 3600, "7d" or a timedelta.
ties : {"strict", "order"}
    Edges at equal times never share an instance, or they follow the order of their rows.
origin : number, date or str, optional
    A time at which a snapshot begins. By default the first begins with the first edge, or with
    its month, quarter or year.
undirected : bool
    Ignore direction, which leaves 13 of the 104 columns.
motifs : str, list of str or mapping, optional
    What to count in place of the 36 three-edge motifs: families such as "laundering", their
    members, and patterns such as "ring=a>b[amount > 9000] b>c c>d d>a". See `list_motifs`.
max_gap : length, optional
    The longest time from one edge of an instance to the next.
consecutive : bool
    Keep an instance only if no other edge of any of its nodes falls between that node's own.
allow_slow : bool
    Search for the motifs even if that is expected to take over an hour.
output : path, optional
    Where to keep the result as a Zarr store. Without it, the result is temporary.
keep : str or sequence of str, optional
    Further columns of the input to give for each event, such as its id and amount.
node : str or int
    The node's id.
n : int
    How many to list.
metric : {"hellinger", "euclidean"}
    The distance between profiles: one that heeds small shares too, or the paper's.
k : int, optional
    The number of clusters. Without it, the tree suggests one.
min_count : int, optional
    Leave out the rows that are in fewer instances.
min_events : int, optional
    Leave out the nodes that take part in fewer events, over the whole time.
min_evidence : float, optional
    Leave out the estimated rows that have less evidence. For profiles the default is 10.
positionless : bool, optional
    Sum each motif's positions.
columns : str or sequence, optional
    The source, the target and the time, by name or by number from 1.
separator : str, optional
    What parts the fields of text.
header : bool, optional
    Whether the first row has names.
skip_rows : int, optional
    Pass over so many lines at the start of each file.
bipartite : bool, optional
    Whether sources and targets are two kinds of node, with ids of their own.
split_targets : str, optional
    What parts several targets in one field.
time_unit : str, optional
    What numeric times count: "s", "ms", "us", "ns" and so on.
time_format : str, optional
    A strftime pattern, as "%d/%m/%Y".
decimal : {".", ","}, optional
    The decimal mark of numbers in text.
encoding : str, optional
    The encoding of text that is not UTF-8.
missing : sequence of str, optional
    The ids that mean no value, in place of the usual NULL and others.
skip_bad_rows : bool
    Drop and count the rows that cannot be read.
where : str or polars.Expr, optional
    Read only the rows that meet this condition, as "amount > 10000 AND kind = 'wire'".
since : str, number or datetime, optional
    Read only the rows from this time on. It is written like the data's times, or as an ISO date.
until : str, number or datetime, optional
    Read only the rows before this time.
largest_scc : bool
    Keep only the largest strongly connected component.
memory : str or int, optional
    The peak memory, as "2GB" or in bytes. The default is half of the machine's.
workers : int, optional
    The number of threads. The default is one per core.
scheduler : str, optional
    The address of a Dask scheduler to run on.
client : distributed.Client, optional
    A Dask client to run on.
scratch : path, optional
    The folder for temporary files. By default they go beside the output.
tail : bool
    Keep the last edges in the store, from which `update` goes on.
storage_options : dict, optional
    Credentials and settings for s3://, gs:// and az:// URLs, in place of the environment's.
force : bool
    Replace an existing result.
"""
_PARTS = re.compile(r"(?s)(.*?)(?:Parameters\n-+\n(.*?))?((?:Returns|Examples)\n-+\n.*)?")


def _entries(section: str) -> dict[str, str]:
    return {entry.split()[0]: entry for entry in re.findall(r"(?m)^\S.*(?:\n .*)*", section)}


_ENTRIES = _entries(_SHARED)


def parameter_names(function: Callable[..., object]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def with_shared_docs[Function: Callable[..., object]](
    function: Function, names: Iterable[str] = ()
) -> Function:
    """Complete a numpydoc docstring with the shared parameters that it leaves out."""
    if function.__doc__ and (parts := _PARTS.fullmatch(function.__doc__)):
        head, own, tail = parts.groups("")
        entries, names = _ENTRIES | _entries(own), names or parameter_names(function)
        listed = "\n".join(entries[name] for name in names if name in entries)
        function.__doc__ = f"{head.rstrip()}\n\nParameters\n----------\n{listed}\n\n{tail}"
    return function
