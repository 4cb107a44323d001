"""A recipe says which fields a dataset has and how each is computed."""

import dataclasses
import importlib
import os
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from shardtts.audio.dsp.stft import Stft
from shardtts.audio.settings import AudioSettings
from shardtts.errors import UsageError, require, unknown_name
from shardtts.fields.base import AUDIO, FIELDS, Field
from shardtts.fields.kinds import companion_of, field_class, names_tokenizer, source_key, unknown_field
from shardtts.fields.settings import as_table, dotted_keys, parse_settings, wants_text
from shardtts.recipes.configs import CONFIG_SUFFIXES, read_config
from shardtts.recipes.corrections import KNOWN_CORRECTIONS, FrontEndCorrection, keeping_front_end, keeping_unnormalized
from shardtts.recipes.files import with_files
from shardtts.recipes.overrides import TypedOverrides
from shardtts.recipes.tables import Limits, LoaderDefaults
from shardtts.text.imported import UNTRUSTED, is_import_path

Tables = Mapping[str, Any]
RecipeSource = str | os.PathLike[str]

DEFAULT_RECIPE = "vits"

_BUILT_IN = Path(__file__).with_name("builtin")
SHARED_TABLES: dict[str, type] = {AUDIO: AudioSettings, "stft": Stft, "limits": Limits, "loader": LoaderDefaults}
# Each of these keys chooses another class for some field.
_SOURCE_KEYS = ("factory", "model", "clusters", "column", "file", "tokenizer")


@dataclass(frozen=True)
class Recipe:
    """The fields of a dataset, and the checked settings that they are computed with."""

    fields: tuple[str, ...]
    audio: AudioSettings
    stft: Stft
    limits: Limits
    loader: LoaderDefaults
    configured: Mapping[str, Field]  # Fields that are listed or have a table.
    notices: tuple[str, ...] = ()  # What a trainer's config asks for and the recipe does not do.

    def field(self, name: str) -> Field:
        if name not in FIELDS and name not in self.configured:
            raise unknown_name("field", name, [AUDIO, *FIELDS, *self.configured])
        return self.configured.get(name) or parse_settings(FIELDS[name], {}, name)

    def to_tables(self) -> dict[str, Any]:
        """Every setting spelt out, as the manifest stores it."""
        settings = {
            AUDIO: self.audio,
            "stft": self.stft,
            "limits": self.limits,
            "loader": self.loader,
            **self.configured,
        }
        tables = {"fields": list(self.fields), **{name: as_table(value) for name, value in settings.items()}}
        return _renaming_functions(tables, lambda path: path.removeprefix(UNTRUSTED))


class _Remarks(NamedTuple):
    """What reading a recipe's files gathers besides their tables."""

    notices: list[str]
    corrections: list[FrontEndCorrection]


def load_recipe(
    source: RecipeSource | None = None,
    *,
    fields: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    dataset_tables: Tables | None = None,
    replaced_tables: Tables | None = None,
) -> Recipe:
    """Read a recipe from a built-in name, a TOML file or a trainer's config.

    `overrides`, such as `{"mel.bands": 9}`, are applied next, and then `fields`. A file that names no `base`, or no
    source at all, builds on `dataset_tables`, else on the default recipe. `replaced_tables` are those of a dataset that
    is packed again. Either dataset keeps its front end, if that has been corrected since.
    """
    remarks = _Remarks([], list(KNOWN_CORRECTIONS))
    base = _read_tables(DEFAULT_RECIPE, {}, remarks) if dataset_tables is None else untrusted(dataset_tables)
    tables = dict(base) if source is None else _read_tables(source, base, remarks)
    for section in base.keys() & tables.keys() - {"fields", *SHARED_TABLES}:
        if field_class(section, tables[section]) is None:
            del tables[section]  # The dataset has a field whose code is not loaded, and need not be.
    if isinstance(overrides, TypedOverrides):
        overrides = _with_texts_as_typed(overrides, tables)
    overrides = overrides or {}
    tables = _merge_recipes(tables, with_files(_as_tables(overrides), Path()))
    earlier = dataset_tables or replaced_tables or {}
    tables, kept_front_end = keeping_front_end(tables, earlier, overrides, remarks.corrections)
    tables = keeping_unnormalized(tables, earlier, overrides)
    if fields is not None:
        tables["fields"] = fields
    recipe, notices = _parse(tables), remarks.notices
    if kept_front_end and "tokens" in recipe.fields:
        notices.append(kept_front_end)
    notices += _idle_step_notices(overrides, recipe.audio)
    return dataclasses.replace(recipe, notices=tuple(notices))


def _idle_step_notices(overridden: Iterable[str], audio: AudioSettings) -> Iterator[str]:
    for dotted_key in overridden:
        table, step, *rest = dotted_key.split(".")
        if table == AUDIO and rest and step not in audio.steps:
            yield f"audio.{step}.{rest[0]} has no effect, as audio.steps does not name {step}"


def recipe_keys() -> list[str]:
    """Every dotted key of the shared tables and the registered fields, in each way that they can be made."""
    classes = list(SHARED_TABLES.items())
    for name, usual in FIELDS.items():
        classes += [(name, cls) for cls in (usual, *other_ways(name).values())]
    return sorted({key for name, cls in classes for key in dotted_keys(cls, name)})


def other_ways(name: str) -> dict[str, type[Field]]:
    """The classes that make a registered field in another way than its own class, by the key that chooses each."""
    classes = {key: field_class(name, {key: "given"}) for key in _SOURCE_KEYS}
    return {key: cls for key, cls in classes.items() if cls is not None and cls is not FIELDS[name]}


def untrusted(dataset_tables: Tables) -> dict[str, Any]:
    """A dataset's tables with their functions marked, so that using one is an error. A manifest must never run code."""
    return _renaming_functions(dataset_tables, lambda path: UNTRUSTED + path)


def _as_tables(overrides: Mapping[str, Any]) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for dotted_key, value in overrides.items():
        require("." in dotted_key, "the recipe key", dotted_key, "a table and a key, such as mel.bands")
        for key in reversed(dotted_key.split(".")):
            value = {key: value}
        tables = _merge(tables, value)
    return tables


def _with_texts_as_typed(overrides: TypedOverrides, base: Tables) -> dict[str, Any]:
    """The overrides, where a setting that is text gets the text, even if that looks like a number or a date."""
    tables = _merge_recipes(base, _as_tables(overrides))  # The overrides may choose a table's class.
    values = dict(overrides)
    for dotted_key, value in overrides.items():
        section, *keys = dotted_key.split(".")
        cls = SHARED_TABLES.get(section) or field_class(section, tables[section])
        if cls is not None and wants_text(cls, keys, value):
            values[dotted_key] = overrides.texts[dotted_key]
    return values


def _renaming_functions(tables: Tables, rename: Callable[[str], str]) -> dict[str, Any]:
    def renamed(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(renamed, value))
        return rename(value) if isinstance(value, str) and is_import_path(value) else value

    tokens = tables.get("tokens", {})
    changes = {key: renamed(tokens[key]) for key in ("cleaners", "phonemizer") if key in tokens}
    factories = {
        name: {"factory": rename(str(table["factory"]))}
        for name, table in tables.items()
        if source_key(name, table) == "factory"
    }
    return _merge(tables, factories | ({"tokens": changes} if changes else {}))


def _parse(tables: Tables) -> Recipe:
    own_tables = sorted(tables.keys() - {"fields", *SHARED_TABLES} | FIELDS.keys())
    classes = {name: cls for name in own_tables if (cls := field_class(name, tables.get(name)))}
    known = ("fields", *SHARED_TABLES, *classes)
    for section in tables:
        if section not in known:
            raise unknown_name("recipe key", section, [*known, "base", "imports"])
    tokens = tables.get("tokens")
    if isinstance(tokens, Mapping) and "template" in tokens and not names_tokenizer(tokens):
        raise UsageError("tokens.template is for a Hugging Face tokenizer; name one as tokens.tokenizer")
    names = _strings(tables, "fields")
    require(len(names) > 0, "fields", names, "a list of at least one field")
    for name in names:
        if name != AUDIO and name not in classes:
            raise unknown_field("field", name, [AUDIO, *classes])
    names += [companion for name in names if (companion := companion_of(name, tables.get(name)))]
    return Recipe(
        fields=tuple(sorted(set(names))),
        audio=parse_settings(AudioSettings, tables.get(AUDIO, {}), AUDIO),
        stft=parse_settings(Stft, tables.get("stft", {}), "stft"),
        limits=parse_settings(Limits, tables.get("limits", {}), "limits"),
        loader=parse_settings(LoaderDefaults, tables.get("loader", {}), "loader"),
        configured={
            name: parse_settings(cls, tables.get(name, {}), name)
            for name, cls in classes.items()
            if name in tables or name in names
        },
    )


def _read_tables(
    source: RecipeSource, default_base: Tables, remarks: _Remarks, children: tuple[Path, ...] = ()
) -> dict[str, Any]:
    """A recipe merged over its bases. `children` are the files that led here, the nearest last."""
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.toml")}
    name = os.fspath(source)
    if name == "none" and children:
        return {}
    path = built_in.get(name) or (children[-1].parent if children else Path()) / name
    if not path.is_file():
        if path.suffix or os.sep in name:
            raise UsageError(f"no recipe file at {path}")
        raise unknown_name("recipe", name, built_in)
    if any(path.samefile(child) for child in children):
        raise UsageError(f"{path} is its own base; change the key `base` in {children[-1]}")
    tables = _read_file(path, remarks)
    folder = str(path.parent.resolve())
    if name not in built_in and folder not in sys.path:
        sys.path.append(folder)  # For the modules that it names. Workers get the same path.
    for module in _strings(tables, "imports"):
        _import(module, path)
    tables.pop("imports", None)
    tables = with_files(tables, path.parent)
    if "base" in tables:
        return _merge_recipes(_read_tables(str(tables.pop("base")), default_base, remarks, (*children, path)), tables)
    return tables if name in built_in else _merge_recipes(default_base, tables)


def _read_file(path: Path, remarks: _Remarks) -> dict[str, Any]:
    """The tables of one TOML file or trainer's config."""
    if path.suffix.lower() in CONFIG_SUFFIXES:
        tables, ignored, correction = read_config(path)
        remarks.notices.extend(f"{path}: not honoured: {setting}" for setting in ignored)
        if correction:
            remarks.corrections.append(correction)
        return tables
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UsageError(f"cannot read the recipe {path}: {error}") from None


def _import(module: str, recipe_path: Path) -> None:
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{recipe_path} imports {module!r}: {error}; install it, or put it beside the recipe"
        ) from None


def _strings(tables: Tables, key: str) -> list[str]:
    value = tables.get(key, [])
    holds = isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    require(holds, key, value, "a list of names")
    return list(value)


def _merge_recipes(base: Tables, changes: Tables) -> dict[str, Any]:
    """Merge like `_merge`, but a table that makes its field in another way starts afresh, without the old keys."""
    sources = {name: (source_key(name, base.get(name)), source_key(name, table)) for name, table in changes.items()}
    replaced = {name for name, (old, new) in sources.items() if old and new and new != old}
    phones = changes.get("phones")
    if isinstance(phones, dict) and phones.get("textgrids"):
        replaced.add("durations")  # Their other way is named in this table.
    if names_tokenizer(changes.get("tokens")) and not names_tokenizer(base.get("tokens")):
        replaced.add("tokens")
    return _merge({name: table for name, table in base.items() if name not in replaced}, changes)


def _merge(base: Tables, changes: Tables) -> dict[str, Any]:
    merged = dict(base)
    for name, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(name), dict)
        merged[name] = _merge(base[name], value) if both_tables else value
    return merged
