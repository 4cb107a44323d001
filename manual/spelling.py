"""Types and defaults as a reader sees them. None goes through `repr`, which differs between versions of Python."""

import json
import typing
from collections.abc import Collection, Iterator
from types import NoneType, UnionType
from typing import Any, Literal

from manual.explanations import DocumentationError, is_own_class
from manual.markdown import code, link
from shardtts.reading.conditions import Conditions
from shardtts.storage.origins import Indirect

# Only shardtts itself passes these, so a union is shown without them.
_INTERNAL_TYPES = (Conditions, *typing.get_args(Indirect))
# What users know these classes as.
_SHOWN_AS = {
    "DatasetReader": "Dataset",
    "ListEntry": "dict",
    "NDArray": "ndarray",
    "Stft": "settings",
    "device": "torch.device",
}
_WITHOUT_ARGUMENTS = ("ndarray", "PathLike")
_TOML_TYPES = {bool: "true or false", int: "whole number", float: "number", str: "text", dict: "table"}
_TOML_LISTS = {int: "list of whole numbers", float: "list of numbers", str: "list of texts"}


def python_type(hint: Any, linked: Collection[str]) -> str:
    """An annotation without the modules' names. The classes in `linked` become links to their headings."""
    if isinstance(hint, list):  # The parameters of a callable.
        return f"[{', '.join(python_type(each, linked) for each in hint)}]"
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return " | ".join(python_type(each, linked) for each in arguments if each not in _INTERNAL_TYPES)
    if origin is Literal:
        return " | ".join(code(python_value(choice)) for choice in arguments)
    name = _name_of(origin or hint)
    if name in linked:
        return link(name, name)
    if is_own_class(hint) and hint.__name__ not in _SHOWN_AS:
        raise DocumentationError(f"the reference names {name} without describing it; list it in manual/pages/python.py")
    if arguments and name not in _WITHOUT_ARGUMENTS:
        return name + python_type(list(arguments), linked)
    return name


def _name_of(hint: Any) -> str:
    if hint is None or hint is NoneType:
        return "None"
    if hint is Ellipsis:
        return "..."
    name: str = hint if isinstance(hint, str) else hint.__name__
    return _SHOWN_AS.get(name, name)


def types_in(hint: Any) -> Iterator[Any]:
    """An annotation and all that is nested in it."""
    yield hint
    for argument in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from types_in(argument)


def toml_type(hint: Any) -> str:
    """In words, what a recipe's key takes. TOML has no None, so that is left out."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return ", or ".join(toml_type(each) for each in arguments if each is not NoneType)
    if origin is Literal:
        *others, last = [code(toml_value(choice)) for choice in arguments]
        return f"{', '.join(others)} or {last}" if others else last
    if origin is tuple:
        return _TOML_LISTS.get(arguments[0]) or f"list of {toml_type(arguments[0])}"
    return _TOML_TYPES[origin or hint]


def python_value(value: object) -> str:
    if isinstance(value, str):
        return toml_value(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(python_value, value))}{',' if len(value) == 1 else ''})"
    if value is None or isinstance(value, int | float) or value == {}:
        return str(value)
    raise DocumentationError(f"the reference cannot spell the default {value!r}; add its type to manual/spelling.py")


def toml_value(value: object) -> str:
    return "None" if value is None else json.dumps(value, ensure_ascii=False)


def default_of(name: str, spelt: str) -> str:
    """The words for a default. A number of bytes is also given in a unit that can be read."""
    if name.endswith("_bytes") and spelt.isdigit():
        for unit, size in ("GiB", 2**30), ("MiB", 2**20):
            if int(spelt) >= size:
                return f"default {code(spelt)}, which is {int(spelt) / size:g} {unit}"
    return f"default {code(spelt)}"
