"""What every public function that takes shared options does with them."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from inspect import Signature, signature
from typing import cast
lazy from difflib import get_close_matches

from tmpp_scale.docstrings import parameter_names, with_shared_docs
from tmpp_scale.options import resources, split_options
from tmpp_scale.runtime.storage.locations import SCHEMES, locate

_PLACES = ("edges", "features", "store", "path", "output", "scratch", "nodes", "like", "after")


def public[Function: Callable[..., object]](function: Function) -> Function:
    """Spell out its `**options` in its signature and docs, and give URLs its `storage_options`."""
    spelt = _SpeltOut(function)

    @wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        for name in sorted(keywords.keys() - spelt.names):
            close = get_close_matches(name, spelt.names, 1)
            hint = f". Did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"{call.__name__}() got an unexpected keyword argument {name!r}{hint}")
        if not isinstance(options := keywords.get("storage_options"), Mapping):
            return function(*arguments, **keywords)
        bound = signature(call).bind(*arguments, **keywords)
        for name in bound.arguments.keys() & _PLACES:
            bound.arguments[name] = _located(bound.arguments[name], options)
        return function(*bound.args, **bound.kwargs)

    vars(call)["__wrapped__"] = spelt
    return with_shared_docs(cast(Function, call), spelt.names)


class _SpeltOut:
    """Gives `inspect` the signature only when it asks, since annotations load what they name."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.__wrapped__, called = function, function.__code__.co_names
        self._groups: list[Callable[..., object]] = [split_options] * ("split_options" in called)
        self._groups += [resources] * bool(self._groups or "resources" in called)
        shared = (*(group.__kwdefaults__ or ()) for group in self._groups)
        self.names = [*parameter_names(function), *shared]

    @cached_property
    def __signature__(self) -> Signature:
        own = signature(self.__wrapped__)
        known = {**signature(group).parameters for group in self._groups} | dict(own.parameters)
        return own.replace(parameters=[known[name] for name in self.names])


def _located(value: object, options: Mapping[str, object]) -> object:
    if isinstance(value, list | tuple) and value and isinstance(value[0], str):
        return [_located(each, options) for each in value]
    in_a_bucket = isinstance(value, str) and value.lower().partition("://")[0] in SCHEMES
    return locate(str(value), options) if in_a_bucket and "://" in str(value) else value
