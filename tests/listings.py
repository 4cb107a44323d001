"""Short ways to write a corpus's files and to see how they are read."""

import shardtts
from shardtts.corpus.combine import read_rows
from shardtts.format.rejects import LeftOut
from tests.corpora import write_wav


def write_files(folder, files):
    """`files` has a text for each name, or a number of seconds for audio."""
    for seed, (name, content) in enumerate(files.items()):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            write_wav(path, content, seed)
    return folder


def listed(path, **described):
    return list(read_rows(shardtts.Corpus(path, **described)))


def notices(path, **described):
    said = []
    list(read_rows(shardtts.Corpus(path, **described), said.append))
    return said


def texts(rows):
    """By id: the transcript, or the kind of reason for which it is left out."""
    return {row.id: f"<{row.kind}>" if isinstance(row, LeftOut) else row.text for row in rows}
