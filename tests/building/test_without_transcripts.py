"""Adding fields to a dataset in which no utterance has a transcript."""

import numpy as np
import pytest

import shardtts
from tests.corpora import add, cli, pack, snapshot, write_wav


@pytest.fixture
def untranscribed(tmp_path):
    audio = write_wav(tmp_path / "a.wav")
    corpus = [shardtts.Utterance(id=name, audio=audio, labels={"caption": "A fox."}) for name in "ab"]
    pack(corpus, tmp_path / "out", fields=["audio"])
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("field", "recipe", "keys"),
    [
        ("cer", None, {}),
        ("cer", None, {"heard.model": "./absent"}),
        ("word_times", None, {"model": "./absent"}),
        ("durations", None, {"model": "./absent"}),
        ("tokens", None, {}),
        ("prior", None, {}),
        ("words", "natspeech", {}),
        ("ph2word", "natspeech", {}),
    ],
)
def test_a_field_that_needs_them_is_refused_before_its_model_is_looked_for(untranscribed, field, recipe, keys):
    before = snapshot(untranscribed)
    with pytest.raises(shardtts.Error, match=f"^{field} needs transcripts, and no utterance of .* has one"):
        add(field, untranscribed, recipe, **keys)
    assert snapshot(untranscribed) == before


def test_the_refusal_gives_the_steps_that_remain(untranscribed, recogniser):
    refused = cli("extract_cer", untranscribed)
    assert refused.returncode == 2
    assert f"run `shardtts extract_heard {untranscribed} --heard.model " in refused.stderr
    assert f"run `shardtts edit {untranscribed} changes.csv`" in refused.stderr

    add("heard", untranscribed, model=recogniser("ctc"))
    with pytest.raises(shardtts.Error, match=r"from what is heard: write a changes\.csv"):
        add("cer", untranscribed)


def test_tokens_from_a_label_need_none(untranscribed):
    assert add("tokens", untranscribed, label="caption").utterances == 2
    assert add("prior", untranscribed).utterances == 2


def test_a_users_field_may_take_the_text_and_do_without(untranscribed, register_field):
    @register_field("characters")
    class Characters(shardtts.Field):
        needs_transcript: bool = False  # A setting of its own.

        def compute(self, text):
            return np.array([len(text)])

    add("characters", untranscribed)
    assert shardtts.Dataset(untranscribed)["a"]["characters"].tolist() == [0]


@pytest.mark.parametrize("field", ["cer", "word_times"])
def test_a_corpus_without_them_is_refused_before_any_work(tmp_path, recogniser, field):
    corpus = [shardtts.Utterance(id="a", audio=write_wav(tmp_path / "a.wav"))]
    keys = {f"{'heard' if field == 'cer' else field}.model": recogniser("ctc")}
    with pytest.raises(shardtts.Error, match=f"^{field} needs transcripts, and the corpus has none"):
        pack(corpus, tmp_path / "out", fields=["audio", field], overrides=keys)
    with pytest.raises(shardtts.Error, match=f"^{field} needs transcripts, and the corpus has none"):
        shardtts.precompute_field(field, corpus, tmp_path / "out", overrides=keys)
    assert not (tmp_path / "out").exists()
