"""Text to ids at inference, exactly as in training."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.errors import UsageError, require
from shardtts.fields.builtin.tokens import Tokens
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format.versions import VersionName, read_version
from shardtts.reasons import Reason
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import Recipe, RecipeSource, load_recipe
from shardtts.storage import Location, StorageOptions, open_store


class Tokenizer:
    """Make one with `from_dataset` or `from_recipe`."""

    def __init__(self, recipe: Recipe) -> None:
        graph = resolve_fields(recipe, ["tokens"])
        field = graph.code["tokens"]
        assert isinstance(field, Tokens)
        if field.symbols == FROM_CORPUS:
            raise UsageError("this recipe learns its symbols from the corpus; use Tokenizer.from_dataset")
        self._field, self._fingerprint = field, graph.specs["tokens"].fingerprint
        self._languages = [UNKNOWN_LANGUAGE]

    @classmethod
    def from_recipe(cls, recipe: RecipeSource, overrides: Mapping[str, Any] | None = None) -> Self:
        """`recipe` is a built-in name, a TOML file or a trainer's config."""
        return cls(load_recipe(recipe, fields=["tokens"], overrides=overrides))

    @classmethod
    def from_dataset(
        cls,
        url: Location,
        recipe: RecipeSource | None = None,
        *,
        storage: StorageOptions | None = None,
        version: VersionName | None = None,
    ) -> Self:
        """`recipe` is needed only if the tokens were made with your own functions, which a dataset may not import."""
        store = open_store(url, storage)
        manifest = read_version(store, version)
        if "tokens" not in manifest.fields:
            raise UsageError(f"{store.url()} has no tokens")
        learnt = {"tokens.symbols": manifest.recipe["tokens"]["symbols"]}
        tokenizer = cls(load_recipe(recipe, fields=["tokens"], overrides=learnt, dataset_tables=manifest.recipe))
        if tokenizer._fingerprint != manifest.fields["tokens"].fingerprint:
            warnings.warn(
                f"the tokens of {store.url()} were made with other settings, or another version of the phonemizer",
                stacklevel=2,
            )
        tokenizer._languages = list(manifest.languages)
        return tokenizer

    @property
    def symbols(self) -> list[str]:
        """The symbol of each id."""
        return list(self._field.table.symbols)

    @property
    def pad_id(self) -> int:
        """What batches of these ids are padded with. For F5-TTS it is -1, which is no symbol's id."""
        return self._field.pad_id

    def encode(self, text: str, language: str | None = None) -> list[int]:
        """An unknown symbol is a warning, or raises `Rejected`, as the recipe says.

        `language` is by default the dataset's only one, or the recipe's.
        """
        require(isinstance(text, str), "text", text, "one string")
        if not language:
            is_clear = len(self._languages) == 1 or not self._field.depends_on_language
            require(is_clear, "language", language, f"one of the dataset's: {', '.join(self._languages)}")
            language = self._languages[0]
        reasons: list[Reason] = []
        ids = self._field.framed(self._field.bare_ids(text, language, reasons.append))
        for reason in dict.fromkeys(reasons):
            warnings.warn(reason.message, stacklevel=2)
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """The symbols, less padding, blanks, beginning and end. Phones are set apart by spaces."""
        field = self._field
        ids = [int(number) for number in ids]
        if field.pad_id < 0:  # It stands for no symbol.
            ids = [number for number in ids if number != field.pad_id]
        for number in ids:
            require(
                0 <= number < len(field.table.symbols), "an id", number, f"from 0 to {len(field.table.symbols) - 1}"
            )
        hidden = {field.pad, field.blank, field.bos, field.eos} - {" "}
        symbols = [symbol for symbol in (field.table.symbols[number] for number in ids) if symbol not in hidden]
        if field.knows_words or field.phonemizer == "split":
            return " ".join(symbols)
        prefix = field.brace_prefix if field.braces else ""
        shown = (
            f"{{{symbol.removeprefix(prefix)}}}" if field.braces and len(symbol) > 1 else symbol for symbol in symbols
        )
        return "".join(shown).replace("}{", " ") if field.braces else "".join(shown)
