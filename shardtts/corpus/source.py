"""A corpus as a user names it. The command line takes its flags from here, so this imports nothing heavy."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, TypeAlias

from shardtts.errors import require

if TYPE_CHECKING:
    from shardtts.corpus.utterance import Utterance

MAX_LINE_CHARS = 1 << 20


@dataclass(frozen=True)
class Corpus:
    """A corpus, with what cannot be told from it.

    Args:
        path: A folder or a listing, or tars or Parquet files, which may be behind a URL.
        layout: Such as ljspeech, kaldi or sidecar. By default it is detected.
        columns: The order of a listing's cells, such as audio,speaker,text, or other names, such as text=caption.
        encoding: The listing's, if it is not UTF-8 and has no byte order mark.
        audio_root: The folder with the audio, if it is not where the listing says.
        speaker: For utterances that name none.
        language: For utterances that name none, such as de or zh.
        name: Put before each id and speaker. With several corpora, by default the name of each one's folder.
        limit: Read only this many rows of each corpus, for a trial.
        exclude: A file with an id on each line, such as a report's suspects, to leave out.
        allow_commands: Run the shell commands in a Kaldi or Lhotse listing.
        max_line_chars: The longest line of a listing.
        max_json_depth: The deepest nesting in JSON.
        max_member_bytes: The largest member of a tar, or mean cell of a Parquet row group.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    layout: str | None = None
    columns: Sequence[str] | None = None
    encoding: str | None = None
    audio_root: str | os.PathLike[str] | None = None
    speaker: str | None = None
    language: str | None = None
    name: str | None = None
    limit: int | None = None
    exclude: str | os.PathLike[str] | None = None
    allow_commands: bool = False
    max_line_chars: int = MAX_LINE_CHARS
    max_json_depth: int = 64
    max_member_bytes: int = 1 << 30

    def __post_init__(self) -> None:
        require(isinstance(self.path, str | os.PathLike), "the corpus", self.path, "a path or a URL")
        require(isinstance(self.exclude, str | os.PathLike | None), "exclude", self.exclude, "the path of a file")
        require(not isinstance(self.columns, str), "columns", self.columns, "a list of names")
        require(isinstance(self.allow_commands, bool), "allow_commands", self.allow_commands, "True or False")
        for key in ("speaker", "language", "name"):
            value = getattr(self, key)
            require(value is None or (isinstance(value, str) and value != ""), key, value, "text that is not empty")
        counts = ["max_line_chars", "max_json_depth", "max_member_bytes"]
        if self.limit is not None:
            counts.append("limit")
        for key in counts:
            value = getattr(self, key)
            require(isinstance(value, int) and 0 < value < 2**62, key, value, "a whole number above 0")


OneCorpus: TypeAlias = str | os.PathLike[str] | Corpus
CorpusSource: TypeAlias = OneCorpus | Iterable[OneCorpus] | Iterable["Utterance"]
