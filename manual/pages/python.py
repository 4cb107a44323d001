"""Every public name, what the functions return, and the built-in collates."""

import inspect
from collections.abc import Iterable, Iterator

import shardtts
from manual.explanations import DocumentationError, Setting, docstring_of, settings_of
from manual.markdown import bullets, code, entry, heading, link, paragraph, paragraphs, table
from manual.objects import class_blocks, function_blocks
from manual.spelling import default_of, python_type, python_value
from shardtts.building.options import BuildResult
from shardtts.exporting.export import ExportResult
from shardtts.loading.collate import COLLATES
from shardtts.loading.collates.base import BuiltInCollate
from shardtts.loading.sequences.layout import SequenceLayout
from shardtts.loading.stats import Stats
from shardtts.maintenance.history import Version
from shardtts.segmenting.segment import SegmentResult

_NAMES_BY_TASK = {
    "Read a dataset": ("Loader", "Dataset", "Tokenizer", "TrainerMixin", "StorageOptions"),
    "Choose what a loader gives": ("Filter", "Balance", "Mix", "Prompts", "Augment", "Collate"),
    "Make a dataset": ("pack_corpus", "Corpus", "Utterance", "segment", "update"),
    "Add fields": ("add_field", "precompute_field", "score", "Field", "register_field"),
    "Correct and export a dataset": ("edit", "remove", "export"),
    "Manage its versions": ("versions", "tag", "restore"),
    "Handle errors": ("Error", "UsageError", "StorageError", "DamageError", "Rejected"),
}
_MADE_BY_THEIR_METHODS = ("Tokenizer",)
_RESULTS = (BuildResult, SegmentResult, ExportResult, Version, Stats, SequenceLayout)

_COLLATES_TITLE, _RESULTS_TITLE = "Built-in collates", "Objects that you get back"


def blocks() -> Iterator[str]:
    placed = [name for names in _NAMES_BY_TASK.values() for name in names]
    unplaced = [name for name in shardtts.__all__ if name not in placed]
    if unplaced:
        raise DocumentationError(f"the reference lacks {', '.join(unplaced)}; list that in manual/pages/python.py")
    results = [cls.__name__ for cls in _RESULTS]
    described = [name for name in placed if inspect.isclass(getattr(shardtts, name))] + results

    yield heading(1, "Python")
    yield paragraph(
        "After `import shardtts`, each class and function here is an attribute of it, such as `shardtts.Loader`. The "
        "collates and the objects that you get back need no import. Whatever is not on this page is internal, and may "
        "change."
    )
    sections = {**_NAMES_BY_TASK, _COLLATES_TITLE: COLLATES, _RESULTS_TITLE: results}
    yield table(["Section", "Names"], [[link(title, title), _links(names)] for title, names in sections.items()])

    for task, names in _NAMES_BY_TASK.items():
        yield heading(2, task)
        for name in names:
            yield heading(3, code(name))
            public = getattr(shardtts, name)
            if inspect.isclass(public):
                yield from class_blocks(public, described, is_made_by_users=name not in _MADE_BY_THEIR_METHODS)
            else:
                yield from function_blocks(public, name, described)

    yield from _collate_blocks()

    yield heading(2, _RESULTS_TITLE)
    for cls in _RESULTS:
        yield heading(3, code(cls.__name__))
        yield from class_blocks(cls, described, is_made_by_users=False)


def _links(names: Iterable[str]) -> str:
    return ", ".join(link(code(name), name) for name in names)


def _collate_blocks() -> Iterator[str]:
    yield heading(2, _COLLATES_TITLE)
    yield paragraph(
        'Give a collate\'s name as `Loader(collate="vits")`, or its name and options as a [`Collate`](#collate). Where '
        "an option is a tuple, a list works too. Every collate takes these options, besides its own:"
    )
    common = settings_of(BuiltInCollate, "BuiltInCollate")
    yield bullets(map(_option_entry, common))
    for name, cls in COLLATES.items():
        title = f"the collate {name}"
        yield heading(3, code(name))
        yield from paragraphs(docstring_of(cls, title).paragraphs)
        yield bullets(_option_entry(option) for option in settings_of(cls, title) if option not in common)


def _option_entry(option: Setting) -> str:
    details = [python_type(option.hint, linked=()), default_of(option.name, python_value(option.default))]
    return entry(option.name, details, option.explanation)
