"""A recipe's tables become frozen, checked settings."""

import dataclasses
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar

import msgspec

from shardtts.errors import UsageError, unknown_name

Settings = TypeVar("Settings")


def parse_settings(cls: type[Settings], table: object, section: str) -> Settings:
    """The dataclass `cls` from the recipe's table `[section]`. Errors name the key as `section.key`."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{section} is {table!r}; it must be a table, such as [{section}]")
    hints = typing.get_type_hints(cls)
    declared = _declared(cls)
    values = {}
    for key, value in table.items():
        if key not in declared:
            raise unknown_name("recipe key", f"{section}.{key}", [f"{section}.{name}" for name in declared])
        values[key] = _parse_value(value, hints[key], f"{section}.{key}")
    for name, field in declared.items():
        has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
        if name not in values and not has_default:
            raise UsageError(f"the recipe must set {section}.{name}")
    try:
        return cls(**values)
    except UsageError as error:
        raise UsageError(f"{section}.{error}") from None


def _parse_value(value: object, hint: Any, dotted_key: str) -> Any:
    if _is_table(hint):
        return parse_settings(hint, value, dotted_key)
    is_tuple = typing.get_origin(hint) is tuple
    if is_tuple and isinstance(value, str):  # As on the command line: a,b.
        value = [item.strip() for item in value.split(",") if item.strip()]
    try:
        return msgspec.convert(value, hint)
    except msgspec.ValidationError as error:
        item_hint = typing.get_args(hint)[0] if is_tuple else hint
        choices = typing.get_args(item_hint) if typing.get_origin(item_hint) is Literal else ()
        rule = f"choose from {', '.join(map(str, choices))}" if choices else str(error)
        raise UsageError(f"{dotted_key} is {value!r}; {rule}") from None


def _is_table(hint: Any) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def dotted_keys(cls: type, section: str) -> Iterator[str]:
    """The settings of the dataclass `cls`, and of the tables within it, as `section.key`."""
    hints = typing.get_type_hints(cls)
    for key in _declared(cls):
        if _is_table(hints[key]):
            yield from dotted_keys(hints[key], f"{section}.{key}")
        else:
            yield f"{section}.{key}"


def wants_text(cls: type, keys: Sequence[str], value: object) -> bool:
    """Whether the setting that `keys` lead to in the dataclass `cls` takes text, and cannot take `value`."""
    hint: Any = cls
    for key in keys:
        if dataclasses.is_dataclass(hint) and key in _declared(hint):
            hint = typing.get_type_hints(hint)[key]
        elif typing.get_origin(hint) in (dict, Mapping):
            hint = typing.get_args(hint)[1]
        else:
            return False
    try:
        msgspec.convert(value, hint)
    except msgspec.ValidationError:
        # A list that was typed is never cut at its commas: what is wrong with it is its items.
        return not isinstance(value, str) and _is_text(hint, or_texts=not isinstance(value, list))
    return False


def _is_text(hint: Any, *, or_texts: bool) -> bool:
    """Whether the type takes text. With `or_texts`, so does a tuple of texts, which may be one text with commas."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return any(isinstance(choice, str) for choice in arguments)
    if origin in (typing.Union, types.UnionType) or (origin is tuple and or_texts):
        return any(_is_text(argument, or_texts=or_texts) for argument in arguments)
    return hint is str


def as_table(settings: object) -> dict[str, Any]:
    """The inverse of `parse_settings`, in the types that JSON gives back.

    A class names its settings that are newer than release 0.1 in `added_later`. They are left out while they have
    their defaults, so that packing again finds the recipe of an older dataset unchanged.
    """
    table = dict(msgspec.json.decode(msgspec.json.encode(settings)))
    for name in getattr(settings, "added_later", ()):
        if getattr(settings, name) == _declared(type(settings))[name].default:
            del table[name]
    return table


def changed_settings(settings: object) -> dict[str, Any]:
    """The settings that differ from their defaults, so that a new setting leaves old fingerprints valid."""
    declared = _declared(type(settings))
    table = as_table(settings)
    return {name: table[name] for name in sorted(declared) if getattr(settings, name) != declared[name].default}


def _declared(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(cls)}
