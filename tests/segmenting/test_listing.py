"""The listing follows each run, but never at the cost of a user's correction, and `pack` reads it."""

import itertools
import json
import os
import shutil

import numpy as np
import pytest

import shardtts
from shardtts.audio.io.stretches import open_recording
from shardtts.audio.pcm import to_pcm
from shardtts.errors import CorpusError
from shardtts.segmenting.listing import check_listing, write_listing
from tests.audio.media import encode, sweep
from tests.in_process import run


@pytest.fixture
def corpus(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.wav").touch()
    return tmp_path / "corpus"


def write(corpus, **texts):
    """Two clips and a dropped stretch for each recording. Returns the notices."""
    clips, dropped, notices = {}, {}, []
    for name, text in texts.items():
        place = {"audio": f"../{name}.wav", "duration": 2.0}
        clips[name] = [
            {"id": f"{name}{n}", **place, "offset": 2.0 * n, "text": text, "recording": name} for n in (0, 1)
        ]
        dropped[name] = [{**place, "offset": 4.0, "reason": text}]
    write_listing(corpus, clips, dropped, notices.append)
    return notices


def rows_of(corpus, name="metadata.jsonl"):
    return [json.loads(line) for line in (corpus / name).read_text().splitlines()]


def texts_of(corpus):
    return [row["text"] for row in rows_of(corpus)]


def edit(corpus, change):
    (corpus / "metadata.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in change(rows_of(corpus))))


def test_untouched_recordings_are_replaced_added_and_kept(corpus):
    assert write(corpus, c="old", b="old") + write(corpus, b="new", a="new") == []
    assert texts_of(corpus) == ["new"] * 4 + ["old"] * 2
    assert [row["reason"] for row in rows_of(corpus, "dropped.jsonl")] == ["new", "new", "old"]


CORRECTIONS = {
    "changed": lambda rows: [rows[0] | {"text": "mended"}, *rows[1:]],
    "labelled": lambda rows: [rows[0] | {"mood": "glad"}, *rows[1:]],
    "one deleted": lambda rows: rows[1:],
    "all deleted": lambda rows: rows[2:],
    "added": lambda rows: [{"audio": "../a.wav", "offset": 9, "text": "mine"}, *rows],
}


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_a_corrected_recording_keeps_the_users_rows_until_they_take_the_new(corpus, correction):
    write(corpus, a="old", b="old")
    edit(corpus, CORRECTIONS[correction])
    theirs = rows_of(corpus)[:-2]
    assert len(write(corpus, a="old", b="old")) == (correction == "all deleted")
    for text in ("new", "newer"):
        (notice,) = write(corpus, a=text, b=text)
        assert "corrections to a," in notice
        assert rows_of(corpus)[:-2] == theirs
        assert texts_of(corpus)[-2:] == [text] * 2
        assert [row["reason"] for row in rows_of(corpus, "dropped.jsonl")] == ["old", text]
    edit(corpus, lambda rows: rows_of(corpus, notice.split()[-1]) + rows[-2:])
    assert write(corpus, a="newer") + write(corpus, a="newest") == []
    assert texts_of(corpus) == ["newest", "newest", "newer", "newer"]


def test_rows_for_other_audio_stay_and_those_of_lost_audio_go(corpus):
    write(corpus, a="old", b="old", c="old")
    edit(corpus, lambda rows: [{"audio": "own.wav", "text": "own"}, rows[0] | {"text": "mended"}, *rows[1:]])
    for name in "ab":
        (corpus.parent / f"{name}.wav").unlink()
    (notice,) = write(corpus, c="new")
    assert "the audio of b is gone" in notice
    assert texts_of(corpus) == ["mended", "old", "new", "new", "own"]
    assert [row["audio"] for row in rows_of(corpus, "dropped.jsonl")] == ["../a.wav", "../c.wav"]


def test_rows_that_the_user_wrote_before_a_recording_was_segmented_are_not_doubled(corpus):
    write(corpus, a="old")
    edit(corpus, lambda rows: [*rows, {"audio": "../b.wav", "text": "own"}])
    (notice,) = write(corpus, a="old", b="new")
    assert "corrections to b," in notice
    assert texts_of(corpus) == ["old", "old", "own"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saving_it_another_way_is_no_correction(corpus, encoding):
    write(corpus, a="déjà")
    lines = [json.dumps(row, sort_keys=True, separators=(",", ":")) for row in reversed(rows_of(corpus))]
    (corpus / "metadata.jsonl").write_bytes("\r\n\r\n".join(lines).replace("2.0", "2").encode(encoding))
    assert write(corpus, a="new") == []
    assert texts_of(corpus) == ["new", "new"]


def append(line):
    return lambda corpus: (corpus / "metadata.jsonl").write_bytes((corpus / "metadata.jsonl").read_bytes() + line)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (append(b'{"text": "a "quote""}'), r"metadata\.jsonl:3: .*not JSON"),
        (append(b'{"text": "caf\xe9"}'), r"metadata\.jsonl:3: .*save it as UTF-8"),
        (lambda corpus: shutil.rmtree(corpus / ".segment"), "not written by shardtts segment"),
        (lambda corpus: (corpus / ".segment/metadata.written").write_text("[1"), "is damaged"),
    ],
)
def test_a_listing_that_cannot_be_judged_is_left_as_it_is(corpus, spoil, cause):
    write(corpus, a="old")
    spoil(corpus)
    before = {path: path.read_bytes() for path in corpus.glob("*.jsonl")}
    for attempt in (check_listing, lambda corpus: write(corpus, a="new")):
        with pytest.raises(CorpusError, match=cause):
            attempt(corpus)
    assert {path: path.read_bytes() for path in corpus.glob("*.jsonl")} == before


def test_deleting_the_listing_starts_it_afresh(corpus):
    write(corpus, a="old")
    (corpus / "metadata.jsonl").unlink()
    assert write(corpus, a="new") == []
    assert texts_of(corpus) == ["new", "new"]


class Killed(BaseException):
    pass


def killed_at(step, monkeypatch, action):
    """Stops before that sync or rename. Returns whether it got so far."""
    steps = itertools.count()

    def mortal(function):
        def call(*arguments):
            if next(steps) == step:
                raise Killed
            function(*arguments)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", mortal(os.replace))
        patch.setattr(os, "fsync", mortal(lambda descriptor: None))
        try:
            action()
        except Killed:
            return True
    return False


@pytest.mark.parametrize("first_kill", range(8))
def test_kills_at_any_moment_lose_nothing(corpus, monkeypatch, first_kill):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for second_kill in range(9):
        shutil.rmtree(corpus, ignore_errors=True)
        write(corpus, a="old", b="old")
        assert killed_at(first_kill, monkeypatch, lambda: write(corpus, a="new", b="new", c="new"))
        has_c = len(rows_of(corpus)) == 6
        edit(corpus, lambda rows: [rows[0] | {"text": "mended"}, *rows[1:4]])
        theirs = texts_of(corpus)[:2]
        killed_at(second_kill, monkeypatch, lambda: write(corpus, a="newer", b="newer", c="newer"))
        write(corpus, a="last", b="last", c="last")
        assert texts_of(corpus) == theirs + ["last"] * (2 if has_c else 4)


@pytest.mark.parametrize("kill", range(8))
def test_a_kill_during_the_first_run_does_not_block_the_next(corpus, monkeypatch, kill):
    assert killed_at(kill, monkeypatch, lambda: write(corpus, a="old"))
    assert write(corpus, a="new") == []
    assert texts_of(corpus) == ["new", "new"]


@pytest.mark.parametrize("folder", ["corpus", "recordings"])
def test_pack_reads_each_clip_at_its_offset_and_nothing_that_was_dropped(tmp_path, folder):
    rate, corpus, recordings = 24000, tmp_path / folder, tmp_path / "recordings"
    recordings.mkdir()
    (recordings / "transcripts.txt").write_text("The book, which is no listing.\nIt has lines.\n")
    (recordings / "a.mp3").write_bytes(encode(sweep(8, rate), rate, "mp3", "libmp3lame", write_xing="0"))
    place = {"audio": os.path.relpath(recordings / "a.mp3", corpus), "duration": 1.5}
    clips = [{"id": f"a{start}", **place, "offset": start, "text": "Hello.", "recording": "a"} for start in (0, 5.125)]
    write_listing(corpus, {"a": clips}, {"a": [{**place, "offset": 2, "reason": "pause"}]}, print)

    output = run(f"pack {corpus} {tmp_path}/out --fields audio --audio.sample_rate {rate} --workers 0")

    assert "dropped" not in output
    with open_recording(str(recordings / "a.mp3")) as sound:
        whole = to_pcm(sound.read(0, sound.frames, "float32")[:, 0])
    packed = {item["id"]: np.asarray(item["audio"]) for item in shardtts.Dataset(tmp_path / "out")}
    assert len(packed) == len(clips)
    for clip in clips:
        expected = whole[round(clip["offset"] * rate) :][: round(1.5 * rate)]
        np.testing.assert_allclose(packed[clip["id"]] * 32768, expected, atol=1)
