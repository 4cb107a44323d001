"""Text to ids at inference, exactly as in training."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE
from shardtts.errors import UsageError, require
from shardtts.fields.builtin.subwords import SubwordTokens
from shardtts.fields.builtin.tokens import Tokens
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format.members import Label
from shardtts.format.tokenizer import symbols_in
from shardtts.format.versions import VersionName, read_version
from shardtts.reasons import Reason
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_stored_tokenizer
from shardtts.storage import Location, StorageOptions, open_store


class Tokenizer:
    """Turns text into the ids that a model was trained on, for inference.

    It applies the same cleaners, phonemizer and symbols as `pack`. Make one with `from_dataset` or `from_recipe`.
    """

    def __init__(self, recipe: Recipe) -> None:
        graph = resolve_fields(recipe, ["tokens"])
        field = graph.code["tokens"]
        assert isinstance(field, Tokens | SubwordTokens)
        if isinstance(field, SubwordTokens):
            self._symbols = symbols_in(field.subwords.content)
        elif field.symbols == FROM_CORPUS:
            raise UsageError("this recipe learns its symbols from the corpus; use Tokenizer.from_dataset")
        else:
            self._symbols = field.all_symbols()
        self._field, self._fingerprint = field, graph.specs["tokens"].fingerprint
        self._languages = [UNKNOWN_LANGUAGE]
        self._speakers: list[str] = []

    @classmethod
    def from_recipe(cls, recipe: RecipeSource, overrides: Mapping[str, Any] | None = None) -> Self:
        """Make the tokenizer of a recipe, without a dataset.

        A recipe that learns its symbols from the corpus has none yet, so that needs `from_dataset`.

        Args:
            recipe: A built-in recipe's name, or the path of a TOML file or of a trainer's config.
            overrides: Recipe keys to change, such as `{"tokens.language": "de"}`. None changes nothing.

        Returns:
            The tokenizer.
        """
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
        """Make the tokenizer that a dataset's `tokens` were made with.

        It warns if the settings or the phonemizer's version here are not those that made the tokens.

        Args:
            url: The dataset's folder or URL.
            recipe: The recipe's file. It is needed only if the tokens were made with your own functions, since shardtts
                imports nothing that a dataset names. None uses the dataset's own recipe.
            storage: Time-outs, retries and credentials for a URL. None uses the default options.
            version: A version's number or a tag. None means the current version.

        Returns:
            The tokenizer.
        """
        store = open_store(url, storage)
        manifest = read_version(store, version)
        if "tokens" not in manifest.fields:
            raise UsageError(f"{store.url()} has no tokens; pack it with them, or use Tokenizer.from_recipe")
        key = "tokenizer" if manifest.tokenizer else "symbols"
        own = {f"tokens.{key}": manifest.recipe["tokens"][key]}
        loaded = load_recipe(recipe, fields=["tokens"], overrides=own, dataset_tables=manifest.recipe)
        tokenizer = cls(with_stored_tokenizer(loaded, store, manifest))
        if tokenizer._fingerprint != manifest.fields["tokens"].fingerprint:
            warnings.warn(
                f"the tokens of {store.url()} were made with other settings, or another version of the phonemizer",
                stacklevel=2,
            )
        tokenizer._languages, tokenizer._speakers = list(manifest.languages), list(manifest.speakers)
        return tokenizer

    @property
    def symbols(self) -> list[str]:
        """The symbol of each id. Its length is the size of the vocabulary."""
        return list(self._symbols)

    @property
    def pad_id(self) -> int:
        """What batches of these ids are padded with. For F5-TTS it is -1, which is no symbol's id."""
        return self._field.pad_id

    def encode(
        self, text: str, language: str | None = None, *, speaker: str | None = None, **labels: Label
    ) -> list[int]:
        """Turn one text into ids.

        An unknown symbol gives a warning or raises `Rejected`, as the recipe says.

        Args:
            text: The text, as a corpus would have it.
            language: The text's language. None means the dataset's only language, or the recipe's.
            speaker: The speaker's name, for a template that names it. None means the dataset's only speaker.
            **labels: The value of each label that the recipe's template names.

        Returns:
            The ids, as the field `tokens` would hold them.
        """
        require(isinstance(text, str), "text", text, "one string")
        field = self._field
        if not language:
            is_clear = len(self._languages) == 1 or not field.depends_on_language
            require(is_clear, "language", language, f"one of the dataset's: {', '.join(self._languages)}")
            language = self._languages[0]
        _require_labels(labels, field.template_labels if isinstance(field, SubwordTokens) else [])
        reasons: list[Reason] = []
        if isinstance(field, SubwordTokens):
            ids = field.encode(text, speaker or self._only_speaker(field), language, labels, reasons.append)
        else:
            ids = field.framed(field.bare_ids(text, language, reasons.append))
        for reason in dict.fromkeys(reasons):
            warnings.warn(reason.message, stacklevel=2)
        return ids

    def _only_speaker(self, field: SubwordTokens) -> str:
        if len(self._speakers) == 1:
            return self._speakers[0]
        if field.depends_on_speaker:
            raise UsageError(f"the template {field.template!r} names the speaker; give encode speaker=")
        return DEFAULT_SPEAKER

    def decode(self, ids: Iterable[int]) -> str:
        """Turn ids back into symbols, to see what a model reads.

        Args:
            ids: One sequence of ids, which may be padded.

        Returns:
            The symbols as one string, without padding, blanks, and the marks of the beginning and the end. Phones are
            set apart by spaces. For a Hugging Face tokenizer it is the text, without the special tokens.
        """
        field = self._field
        ids = [int(number) for number in ids]
        if field.pad_id < 0:  # It stands for no symbol.
            ids = [number for number in ids if number != field.pad_id]
        for number in ids:
            require(0 <= number < len(self._symbols), "an id", number, f"from 0 to {len(self._symbols) - 1}")
        if isinstance(field, SubwordTokens):
            return field.subwords.decode(ids)
        hidden = {field.pad, field.blank, field.bos, field.eos} - {" "}
        symbols = [symbol for symbol in (field.table.symbols[number] for number in ids) if symbol not in hidden]
        if field.knows_words or field.phonemizer in ("split", "japanese"):
            return " ".join(symbols)
        if not field.braces:
            return "".join(symbols)
        shown = [
            "{" + symbol.removeprefix(field.brace_prefix) + "}" if len(symbol) > 1 else symbol for symbol in symbols
        ]
        return "".join(shown).replace("}{", " ")  # Phones in a row share one pair of braces.


def _require_labels(given: Mapping[str, Label], named: list[str]) -> None:
    if lacking := [name for name in named if name not in given]:
        raise UsageError(f"the template names the label {lacking[0]}; give encode {lacking[0]}=")
    if unused := [name for name in given if name not in named]:
        raise UsageError(f"encode was given {unused[0]}=, which no template of the recipe names")
