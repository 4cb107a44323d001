"""Matches docstrings with what they should explain. Whatever is missing on either side is an error."""

import dataclasses
import inspect
import typing
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from shardtts.cli.docstrings import Docstring, parse_docstring


class DocumentationError(Exception):
    """Something public is not explained, or something that is explained does not exist."""


class Setting(NamedTuple):
    """A key of a recipe's table, or an option of a collate."""

    name: str
    hint: Any
    default: Any  # `dataclasses.MISSING` if it must be given.
    explanation: str


def docstring_of(documented: object, title: str) -> Docstring:
    """The object's own docstring. `title` is what an error calls it."""
    text = documented.__doc__ or ""
    # `dataclass` gives a class that has no docstring its signature as one.
    is_signature = inspect.isclass(documented) and text.startswith(f"{documented.__name__}(")
    if not text.strip() or is_signature:
        raise DocumentationError(f"{title} has no docstring")
    return parse_docstring(documented)


def require_explained(title: str, names: Collection[str], explanations: Mapping[str, str], section: str) -> None:
    """Require that the entries of a docstring's section explain exactly these names."""
    missing = [name for name in names if not explanations.get(name)]
    if missing:
        raise DocumentationError(f"{title} does not explain {', '.join(missing)} under `{section}:`")
    unknown = [name for name in explanations if name not in names]
    if unknown:
        raise DocumentationError(f"{title} explains {', '.join(unknown)} under `{section}:`, but has no such thing")


def settings_of(cls: type, title: str) -> list[Setting]:
    """The fields of a dataclass, its own before those that it inherits. The nearest class that explains one wins."""
    explanations: dict[str, str] = {}
    for base in own_classes(cls):
        for name, explanation in parse_docstring(base).args.items():
            explanations.setdefault(name, explanation)
    defaults, hints = defaults_of(cls), typing.get_type_hints(cls)
    require_explained(title, defaults, explanations, "Args")
    return [Setting(name, hints[name], defaults[name], explanation) for name, explanation in explanations.items()]


def defaults_of(cls: Any) -> dict[str, Any]:
    """The default of each field of a dataclass, which is `dataclasses.MISSING` if it has none."""
    return {
        field.name: field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        for field in dataclasses.fields(cls)
    }


def own_classes(cls: type) -> list[type]:
    """The class and those of its bases that shardtts defines, the nearest first."""
    return [base for base in cls.__mro__ if is_own_class(base)]


def is_own_class(thing: object) -> bool:
    return inspect.isclass(thing) and thing.__module__.startswith("shardtts.")
