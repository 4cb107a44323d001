"""A recipe says which fields a dataset has and how each is computed."""

import importlib
import os
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardtts.audio.stft import Stft
from shardtts.errors import UsageError, require, unknown_name
from shardtts.fields.base import AUDIO, FIELDS, Field
from shardtts.fields.settings import AudioSettings, Limits, as_table, parse_settings

Tables = Mapping[str, Any]
RecipeSource = str | os.PathLike[str]

DEFAULT_RECIPE = "vits"

_BUILT_IN = Path(__file__).with_name("recipes")
_SHARED_TABLES = (AUDIO, "stft", "limits")


@dataclass(frozen=True)
class Recipe:
    fields: tuple[str, ...]
    audio: AudioSettings
    stft: Stft
    limits: Limits
    configured: Mapping[str, Field]  # Fields that are listed or have a table.

    def field(self, name: str) -> Field:
        if name not in FIELDS:
            raise unknown_name("field", name, [AUDIO, *FIELDS])
        return self.configured.get(name) or parse_settings(FIELDS[name], {}, name)

    def to_tables(self) -> dict[str, Any]:
        """Every setting spelt out, as the manifest stores it."""
        settings = {AUDIO: self.audio, "stft": self.stft, "limits": self.limits, **self.configured}
        return {"fields": list(self.fields), **{name: as_table(value) for name, value in settings.items()}}


def load_recipe(
    source: RecipeSource | None = None,
    *,
    fields: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    dataset_tables: Tables | None = None,
) -> Recipe:
    """A built-in recipe by name or a TOML file, then `overrides` such as `{"mel.bands": 100}`, then `fields`.

    A file that names no `base`, or no source at all, builds on `dataset_tables`, else on the default recipe.
    """
    base = _read_tables(DEFAULT_RECIPE, {}) if dataset_tables is None else dataset_tables
    tables = dict(base) if source is None else _read_tables(source, base)
    for section in base.keys() - {"fields", *_SHARED_TABLES, *FIELDS}:
        tables.pop(section, None)  # The dataset has a field whose code is not loaded, and need not be.
    for dotted_key, value in (overrides or {}).items():
        section, _, key = dotted_key.partition(".")
        require(bool(key), "the recipe key", dotted_key, "a table and a key, such as mel.bands")
        tables = _merge(tables, {section: {key: value}})
    if fields is not None:
        tables["fields"] = fields
    return _parse(tables)


def _parse(tables: Tables) -> Recipe:
    for section in tables:
        if section not in (known := ("fields", *_SHARED_TABLES, *FIELDS)):
            raise unknown_name("recipe key", section, [*known, "base", "imports"])
    names = _strings(tables, "fields")
    require(len(names) > 0, "fields", names, "a list of at least one field")
    for name in names:
        if name != AUDIO and name not in FIELDS:
            raise unknown_name("field", name, [AUDIO, *FIELDS])
    return Recipe(
        fields=tuple(sorted(set(names))),
        audio=parse_settings(AudioSettings, tables.get(AUDIO, {}), AUDIO),
        stft=parse_settings(Stft, tables.get("stft", {}), "stft"),
        limits=parse_settings(Limits, tables.get("limits", {}), "limits"),
        configured={
            name: parse_settings(FIELDS[name], tables.get(name, {}), name)
            for name in sorted(FIELDS)
            if name in tables or name in names
        },
    )


def _read_tables(source: RecipeSource, default_base: Tables, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe merged over its bases. `children` are the files that led here, the nearest last."""
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    name = os.fspath(source)
    path = built_in.get(name) or (children[-1].parent if children else Path()) / name
    if not path.is_file():
        if path.suffix or os.sep in name:
            raise UsageError(f"no recipe file at {path}")
        raise unknown_name("recipe", name, built_in)
    if any(path.samefile(child) for child in children):
        raise UsageError(f"{path} is its own base")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the recipe {path}: {error}") from None
    for module in _strings(tables, "imports"):
        _import_beside(module, path)
    tables.pop("imports", None)
    if "base" in tables:
        return _merge(_read_tables(str(tables.pop("base")), default_base, (*children, path)), tables)
    return tables if name in built_in else _merge(default_base, tables)


def _import_beside(module: str, recipe_path: Path) -> None:
    """Import a module that registers fields. The recipe's folder stays on the path, for the workers."""
    if (folder := str(recipe_path.parent.resolve())) not in sys.path:
        sys.path.append(folder)
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(f"{recipe_path} imports {module!r}: {error}") from None


def _strings(tables: Tables, key: str) -> list[str]:
    value = tables.get(key, [])
    holds = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    require(holds, key, value, "a list of names")
    return list(value)


def _merge(base: Tables, changes: Tables) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(name), dict)
        merged[name] = {**base[name], **value} if both_tables else value
    return merged
