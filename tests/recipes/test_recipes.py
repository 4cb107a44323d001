"""Recipes, and fields of the user's own."""

import numpy as np
import pytest

import shardtts
from shardtts.recipes.recipe import load_recipe
from tests.corpora import make_corpus, pack, python, rejects

SCRIPT_WITHOUT_A_MAIN_GUARD = """
import sys
import numpy as np
import shardtts

@shardtts.register_field("peaks")
class Peaks(shardtts.Field):
    gain: float = 1.0

    def compute(self, mel):
        return self.gain * mel.max(axis=0)

shardtts.pack_corpus(sys.argv[1], sys.argv[2], fields=["mel", "peaks"], overrides={"peaks.gain": 2}, workers=2)
"""


def test_a_file_builds_on_its_bases_and_overrides_come_last(tmp_path):
    (tmp_path / "base.toml").write_text('base = "coqui_vits"\n[audio]\nsample_rate = 16000\n[mel]\nbands = 64')
    (tmp_path / "mine.toml").write_text('base = "base.toml"\nfields = ["mel"]\n[mel]\nfmin = 60', encoding="utf-8-sig")
    recipe = load_recipe(tmp_path / "mine.toml", overrides={"mel.bands": 40})
    assert (recipe.fields, recipe.audio.sample_rate, recipe.stft.epsilon) == (("mel",), 16000, 1e-6)
    assert (recipe.field("mel").bands, recipe.field("mel").fmin, recipe.field("prior").variant) == (40, 60, "coqui")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mel]\nband = 80", "unknown recipe key 'mel.band'; did you mean 'mel.bands'"),
        ("[mell]\nbands = 80", "did you mean 'mel'"),
        ('feilds = ["mel"]', "did you mean 'fields'"),
        ('fields = ["mell"]', "unknown field 'mell'; did you mean 'mel'"),
        ('fields = "mel"', "a list of names"),
        ("fields = []", "at least one field"),
        ('base = "vitz"', "did you mean 'vits'"),
        ('base = "r.toml"', "its own base"),
        ('base = "gone.toml"', "no recipe file at"),
        ('imports = ["no_such_module"]', "No module named 'no_such_module'"),
        ("mel = 80", "must be a table"),
        ("[mel", r"cannot read the recipe .*r\.toml"),
        ('[mel]\nbands = "many"', "mel.bands is 'many'"),
        ("[mel]\nfmax = 12000", "mel.fmax is 12000.0; it must be at most half the sample rate, 11025"),
        ("[mel]\nfloor = nan", "mel.floor is nan"),
        ("[stft]\nhop_samples = 0", "stft.hop_samples is 0"),
        ('[loader]\nbalance = ["speakr"]', "did you mean 'speaker'"),
        ("[loader]\nmin_utterance_seconds = 9\nmax_utterance_seconds = 1", "it must be above 9"),
        ('[tokens]\ncharacters = "abc"', "left out unless symbols is"),
        ("[audio.trim]\ndecibels = 3", "unknown recipe key 'audio.trim.decibels'"),
        ('[audio]\nsteps = ["trimm"]', "choose from trim"),
        ("[mulaw]\nbits = 0", "mulaw.bits is 0"),
        ('[prior]\nvariant = "x"', "choose from nemo, coqui, innnky"),
        ('[tokens]\ncleaners = ["lower_case"]', "did you mean 'lowercase'"),
        ('[tokens]\nlanguage = "enn-us"', "did you mean 'en-us'"),
        ('[tokens]\nblank = "#"', "tokens.blank is '#'"),
    ],
)
def test_a_wrong_recipe_is_refused_before_any_work(corpus, tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(shardtts.UsageError, match=message):
        pack(corpus, tmp_path / "out", tmp_path / "r.toml")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_field_from_a_plain_script_runs_on_workers_and_is_read_without_its_code(corpus, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT_WITHOUT_A_MAIN_GUARD)
    result = python(tmp_path / "script.py", corpus, tmp_path / "out")
    assert result.returncode == 0, result.stderr
    item = shardtts.Dataset(tmp_path / "out")["u000"]
    assert np.array_equal(item["peaks"], 2 * item["mel"].max(axis=0))
    batch = next(iter(shardtts.Loader(tmp_path / "out")))
    assert batch["peaks_lengths"].tolist() == batch["mel_lengths"].tolist()


EDITABLE_FIELD = """
OFFSET = 10

def helper(value):
    return value + OFFSET + 20

class Loud(shardtts.Field):
    gain: float = 30
    WEIGHTS = {"a": (40, np.array([50]))}

    def scaled(self, value, by=60):
        return value * by

    def compute(self, audio):  # A comment.
        return helper(self.scaled(audio.max())) + self.gain + sum(self.WEIGHTS["a"]) + 70
"""


@pytest.mark.parametrize("edited", ["10", "20", "30", "40", "50", "60", "70", "comment"])
def test_editing_a_field_recomputes_it(tmp_path, register_field, edited):
    corpus = make_corpus(tmp_path, 3)
    for source in (EDITABLE_FIELD, EDITABLE_FIELD.replace(edited, "99")):
        exec(source, module := {"shardtts": shardtts, "np": np, "__name__": __name__})
        register_field("loud")(module["Loud"])
        computed = pack(corpus, tmp_path / "out", fields=["audio", "loud"]).computed
    assert computed == ({} if edited == "comment" else {"loud": 3})


def test_only_finite_values_are_stored(tmp_path, register_field):
    @register_field("ratio")
    class Ratio(shardtts.Field):
        def compute(self, id):
            return np.inf if id == "u001" else 1.0

    pack(make_corpus(tmp_path, 3), tmp_path / "out", fields=["ratio"], max_rejected=0.5)
    assert list(rejects(tmp_path / "out")) == ["u001"]


def test_mistakes_in_a_field_are_named(corpus, tmp_path, register_field):
    for name in ("mel", "text", "Upper", "a.b", "pitch_lengths", "speaker_id"):
        with pytest.raises(shardtts.UsageError, match=name):
            register_field(name)

    @register_field("typo")
    class Typo(shardtts.Field):
        def compute(self, audoi):
            return audoi

    @register_field("circle")
    class Circle(shardtts.Field):
        def compute(self, circle):
            return circle

    @register_field("objects")
    class Objects(shardtts.Field):
        def compute(self, text):
            return {"text": text}

    with pytest.raises(shardtts.UsageError, match="did you mean 'audio'"):
        pack(corpus, tmp_path, fields=["typo"])
    with pytest.raises(shardtts.UsageError, match="circle -> circle"):
        pack(corpus, tmp_path, fields=["circle"])
    with pytest.raises(TypeError, match="must return an array"):
        pack(corpus, tmp_path, fields=["objects"])
