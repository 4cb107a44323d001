"""A user's fields are cropped and filtered by as the built-in ones are."""

import shutil

import numpy as np
import pytest

import shardtts
from tests.corpora import add, all_ids, pack, pack_lengths, write_wav
from tests.in_process import run
from tests.release.pinned import FIXTURES


def selected(dataset, **values):
    return all_ids(shardtts.Loader(dataset, None, ["text"], filters=shardtts.Filter(values=values)))


@pytest.mark.parametrize("is_layer", [False, True])
@pytest.mark.parametrize("is_declared", [False, True])
def test_a_users_frames_are_cropped_with_the_audio(tmp_path, register_field, is_declared, is_layer):
    class FrameNumbers(shardtts.Field):
        def compute(self, num_frames):
            return np.arange(num_frames)

    class Declared(FrameNumbers):
        axis = "frames"

    register_field("numbers")(Declared if is_declared else FrameNumbers)
    out = pack_lengths(tmp_path, [1, 1.5, 2], fields=["audio"] if is_layer else ["audio", "numbers"])
    if is_layer:
        add("numbers", out)

    (batch,) = shardtts.Loader(out, collate=shardtts.Collate("crop", frames=5))

    assert batch["audio"].shape == (3, 5 * 8)
    assert batch["numbers"].tolist() == [list(range(start, start + 5)) for start in batch["start_frame"].tolist()]


@pytest.mark.parametrize("is_layer", [False, True])
@pytest.mark.parametrize("is_declared", [False, True])
def test_a_users_scalar_selects_after_an_append_and_a_merge(tmp_path, register_field, is_declared, is_layer):
    class Tenths(shardtts.Field):
        def compute(self, text):
            return np.float32(len(text) / 10)

    class Declared(Tenths):
        axis = "scalar"

    register_field("tenths")(Declared if is_declared else Tenths)
    corpus = [
        shardtts.Utterance(id=f"u{length}", audio=write_wav(tmp_path / f"{length}.wav", 0.2, length), text="a" * length)
        for length in (1, 3, 5, 2, 4)
    ]
    pack(corpus[:3], out := tmp_path / "out", fields=["audio"] if is_layer else ["audio", "tenths"])
    if is_layer:
        add("tenths", out)
    assert selected(out, tenths=(None, 0.3)) == ["u1", "u3"]
    pack(corpus[3:], out, None, append=True)
    assert selected(out, tenths=(0.2, 0.4)) == ["u2", "u3", "u4"]
    run(f"merge {out} --workers 0")
    for tar in out.rglob("*.tar"):
        tar.unlink()  # The table alone must tell.
    assert len(shardtts.Loader(out, filters=shardtts.Filter(values={"tenths": [0.1, 0.4]}), batch_size=1)) == 2


def test_the_scalars_of_format_1_select_before_and_after_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES, tmp_path / "copy"))
    append = "pack corpora/second own --append --recipe recipes/own.toml --max_rejected 0.5 --workers 0"
    for command in ("info own", append, "merge own --workers 0"):
        run(command)
        for name in ("cer", "peak", "letters"):
            values = {item["id"]: item[name].item() for item in shardtts.Dataset("own", fields=[name])}
            middle = sorted(values.values())[len(values) // 3]
            expected = sorted(key for key, value in values.items() if value <= middle)
            assert len(expected) < len(values)
            assert selected("own", **{name: (None, middle)}) == expected
    with pytest.raises(shardtts.Error, match="not one number for each utterance"):
        selected("own", rms=(0, 1))
