"""Vocabularies that the recipe leaves to the corpus."""

import dataclasses
from collections.abc import Callable, Iterable

from shardtts.fields.graph import FieldGraph
from shardtts.fields.recipe import Recipe
from shardtts.fields.symbolic import FROM_CORPUS, Row, Symbolic
from shardtts.format.manifest import Manifest


def with_vocabularies(graph: FieldGraph, rows: Callable[[], Iterable[Row]], previous: Manifest | None) -> Recipe:
    """The graph's recipe with each such vocabulary spelt out. It extends the dataset's own, so no id moves."""
    configured = dict(graph.recipe.configured)
    for name, field in graph.code.items():
        if isinstance(field, Symbolic) and field.symbols == FROM_CORPUS:
            earlier = previous.vocabularies.get(name) if previous else None
            is_same_kind = earlier is not None and earlier.symbols[0] == field.pad
            configured[name] = field.learn(
                rows(), earlier.symbols if earlier and is_same_kind else (), graph.recipe.field
            )
    return dataclasses.replace(graph.recipe, configured=configured)
