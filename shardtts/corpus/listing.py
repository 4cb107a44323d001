"""A text file that lists utterances, read line by line however it was saved."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shardtts.errors import CorpusError, UsageError

MAX_LINE_CHARS = 1 << 20

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",  # Before UTF-16, whose mark it starts with.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Listing:
    path: Path
    split: str | None = None
    encoding: str | None = None  # None: by its byte order mark, else UTF-8.
    columns: tuple[str, ...] | None = None  # None: by its header or its content.

    def source(self, line_number: int) -> str:
        return f"{self.path}:{line_number}"

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, stripped, with its number. Lines end in LF, CRLF or CR, and nothing else."""
        number = 0
        try:
            encoding = self._encoding()
            with open(self.path, encoding=encoding, errors="surrogateescape") as file:
                while line := file.readline(MAX_LINE_CHARS + 1):
                    number += 1
                    if len(line) > MAX_LINE_CHARS:
                        raise CorpusError(f"{self.source(number)}: the line is over {MAX_LINE_CHARS:,} characters long")
                    if _UNDECODED.search(line):
                        raise self._wrong_encoding(number, encoding)
                    # Joining files leaves their marks in the middle.
                    if line := line.removeprefix("\ufeff").strip():
                        yield number, line
        except UnicodeError:
            raise self._wrong_encoding(number + 1, encoding) from None
        except OSError as error:
            raise CorpusError(f"cannot read {self.path}: {error.strerror}") from None

    def _encoding(self) -> str:
        with open(self.path, "rb") as file:
            start = file.read(4)
        for mark, encoding in _BOMS.items():
            if start.startswith(mark):
                return encoding
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"unknown encoding {self.encoding!r}; give a name such as cp1252 or gbk") from None
        return self.encoding or "utf-8"

    def _wrong_encoding(self, line_number: int, encoding: str) -> CorpusError:
        return CorpusError(
            f"{self.source(line_number)}: this is not {encoding} text; "
            "name the file's encoding with --encoding, such as cp1252, gbk or utf-16-le"
        )
