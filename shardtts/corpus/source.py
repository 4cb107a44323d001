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
    """A corpus to pack, with whatever cannot be told from its files.

    Give one in place of a path wherever a corpus is asked for. Nothing is read until then.

    Args:
        path: A folder or a listing, or tars or Parquet files, which may be behind a URL.
        layout: How the files are arranged. Without it, that is detected. It is one of aishell3, audio, audiofolder,
            baker, common_voice, export, festvox, filelist, gigaspeech, hifitts, jsonl, jsut, kaldi, lhotse,
            librispeech, libritts, ljspeech, mls, parquet, sidecar, table, vctk and webdataset.
        columns: The order of a listing's cells, such as audio,speaker,text, or other names for its columns, such as
            text=caption. Without it, they are detected.
        encoding: The encoding of the listings, such as cp1252. Without it, they are UTF-8 or have a byte order mark.
        audio_root: The folder with the audio. Without it, the audio is where the listing says.
        speaker: The speaker of utterances that name none. Without it, the speaker is named after the clip's folder, or
            else is called "default".
        language: The language of utterances that name none, such as de or zh. Without it, theirs is undetermined.
        name: A name to put before each id and speaker. Without it, each of several corpora is named after its folder.
        limit: Read only this many rows of each corpus, for a trial. Without it, all are read.
        exclude: A file with the id of an utterance to leave out on each line, such as a report's suspects.
        allow_commands: Run the shell commands in a Kaldi or Lhotse listing. Allow this only for a listing you trust.
        max_line_chars: The longest line of a listing, in characters.
        max_json_depth: The deepest nesting in JSON, in levels.
        max_member_bytes: The largest member of a tar, or mean cell of a Parquet row group, in bytes.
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
