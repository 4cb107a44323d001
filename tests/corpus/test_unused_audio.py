"""Audio in a listing's folder that no row names."""

import pytest

from tests.listings import notices, write_files


@pytest.mark.parametrize(
    "listings",
    [
        {"train.txt": "a|Hi.", "val.txt": "wavs/b.wav|Ho."},
        {"wav.scp": "a wavs/a.wav\nb ./wavs/../wavs/b.wav", "text": "a Hi.\nb Ho."},
        {"etc/txt.done.data": '( a "Hi." )\n( b "Ho." )'},
    ],
)
def test_it_is_counted(tmp_path, listings):
    audio = "wav" if "etc/txt.done.data" in listings else "wavs"
    write_files(tmp_path, {**listings, f"{audio}/a.wav": 0.1, f"{audio}/b.wav": 0.1, f"{audio}/._a.wav": "litter"})
    assert "not read" not in str(notices(tmp_path))
    write_files(tmp_path, {f"{audio}/c.webm": "video"})
    assert notices(tmp_path)[-1] == f"{tmp_path}/{audio}/c.webm is not read, as no usable row names it"
    write_files(tmp_path, {"more/takes/d.wav": 0.1})
    assert notices(tmp_path)[-1].startswith("2 audio files are not read")
    assert "not read" not in str(notices(tmp_path, limit=1))


def test_links_are_followed_once(tmp_path):
    write_files(tmp_path, {"corpus/metadata.csv": "a|Hi.", "disk/a.wav": 0.1, "disk/b.wav": 0.1, "apart.wav": 0.1})
    for name, target in {"wavs": "../disk", "again": "../disk", "up": "..", "loop": "loop"}.items():
        (tmp_path / "corpus" / name).symlink_to(target)
    (tmp_path / "link").symlink_to("corpus")
    assert notices(tmp_path / "link")[1:] == [f"{tmp_path}/disk/b.wav is not read, as no usable row names it"]


def test_nothing_is_said_where_it_is_not_known_or_a_listing_was_chosen(tmp_path):
    write_files(tmp_path, {"wav.scp": "a cat a.wav |", "text": "a Hi.", "a.wav": 0.1, "b.wav": 0.1, "b.list": "b|Ho."})
    assert "not read" not in str(notices(tmp_path, allow_commands=True))
    assert "not read" not in str(notices(tmp_path / "b.list"))
