import shutil

import pytest

import shardtts
from tests.corpora import pack, write_wav
from tests.review.served import CLIPS, Client


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """For the pending changes. With no screen, no browser is opened."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def _reviewed_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    corpus = [
        shardtts.Utterance(
            id=clip_id,
            audio=write_wav(folder / f"{number}.wav", seconds, number),
            text=text,
            speaker=speaker,
            labels={"snr": 10 * number, "mood": ["calm", "<b>glad</b>"][number % 2]} if number else {},
            split="val" if number == 4 else "train",
        )
        for number, (clip_id, (text, speaker, seconds)) in enumerate(CLIPS.items())
    ]
    pack(corpus, folder / "out", fields=["audio", "tokens"], overrides={"tokens.unknown": "reject"})
    return folder / "out"


@pytest.fixture
def dataset(_reviewed_once, tmp_path):
    """A copy of `CLIPS`, packed. Its recipe rejects what it cannot spell."""
    return shutil.copytree(_reviewed_once, tmp_path / "voice")


@pytest.fixture
def client(dataset):
    return Client(dataset)
