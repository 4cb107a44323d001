"""SNAC and the codecs with one codebook give what their own libraries give for a clip alone."""

import json
import shutil

import numpy as np
import pytest
import snac
import soundfile
import soxr
import torch
import transformers

import shardtts
from shardtts.fields.builtin.pretrained import Codec
from shardtts.models.running import place, run_batch
from tests.corpora import add, cli, manifest, pack, voice
from tests.corpora_of_codes import keys, pack_codes
from tests.devices import on_every_device
from tests.small_models import SINGLE_CODEBOOK_KINDS, SNAC_KINDS, audio_at, save_model, share_equal, values_of

ONE_OF_EACH = ["snac", "neucodec", "wavtokenizer"]


def orpheus_frame(i, a, b, c):
    return [a[i], b[2 * i], c[4 * i], c[4 * i + 1], b[2 * i + 1], c[4 * i + 2], c[4 * i + 3]]


def rows_of(levels):
    """Written out for each number of levels."""
    a, *finer = (level[0].tolist() for level in levels)

    def frame(i):
        if len(finer) == 3:
            return [a[i], *orpheus_frame(2 * i, *finer), *orpheus_frame(2 * i + 1, *finer)]
        if len(finer) == 2:
            return orpheus_frame(i, a, *finer)
        return [a[i], *(code for b in finer for code in (b[2 * i], b[2 * i + 1]))]

    return np.array([frame(i) for i in range(len(a))]).T


@torch.no_grad()
def snac_levels(folder, dataset):
    codec = snac.SNAC.from_pretrained(str(folder))
    clips = audio_at(shardtts.Dataset(dataset, fields=["audio"]), codec.sampling_rate)
    return {name: codec.encode(torch.tensor(audio)[None, None]) for name, audio in clips}


@torch.no_grad()
def own_codes(kind, folder, dataset):
    if kind in SNAC_KINDS:
        return {name: rows_of(levels) for name, levels in snac_levels(folder, dataset).items()}
    codec = transformers.AutoModel.from_pretrained(folder)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    rate, codes = extractor.sampling_rate, {}
    for name, audio in audio_at(shardtts.Dataset(dataset, fields=["audio"]), rate):
        inputs = extractor(audio=audio, sampling_rate=rate, return_tensors="pt")
        codes[name] = codec.encode(**inputs).audio_codes[0].numpy()
    return codes


def pack_lengths(lengths, rate, folder, codec=None):
    """Clips of so many samples, which reach a codec of that rate as they are."""
    for seed, length in enumerate(lengths):
        soundfile.write(folder / f"{length}.wav", voice(length / rate, seed, rate), rate)
    corpus = [shardtts.Utterance(id=str(length), audio=folder / f"{length}.wav") for length in lengths]
    keys = {"limits.min_seconds": 0, "audio.sample_rate": rate, **({"codes.model": codec} if codec else {})}
    pack(corpus, folder / "out", fields=["audio", "codes"] if codec else ["audio"], overrides=keys)
    return folder / "out"


@pytest.mark.parametrize(
    ("kind", "shape", "classes", "dtype"),
    [
        ("snac", (7, 12), 4096, np.int16),
        ("snac-attention", (15, 12), 4096, np.int16),
        ("xcodec2", (1, 51), 65536, np.int32),
        ("neucodec", (1, 50), 65536, np.int32),
        ("wavtokenizer", (1, 40), 4096, np.int16),
    ],
)
@on_every_device
def test_codes_equal_the_codecs_own_for_the_clip_alone(model, kind, shape, classes, dtype, device, tmp_path):
    clips = pack_lengths([22050, 66000, 9122, 15435, 28226, 33075], 22050, tmp_path)
    add("codes", clips, device=device, model=model(kind))
    found, expected = values_of(clips, "codes"), own_codes(kind, model(kind), clips)
    assert min(len(np.unique(row)) for row in expected["66000"]) > 20
    assert share_equal(found, expected) > 0.998  # Rounding may tip a tie.
    assert share_equal(*({name: codes[:, -1] for name, codes in each.items()} for each in (found, expected))) == 1
    assert (found["22050"].shape, found["22050"].dtype) == (shape, dtype)  # One second.
    assert shardtts.Dataset(clips).num_classes == {"codes": classes}

    assert found["66000"].max() > classes * 0.9
    for batch in shardtts.Loader(clips, fields=["codes"]):
        for name, codes, length in zip(batch["id"], batch["codes"], batch["codes_lengths"], strict=True):
            np.testing.assert_array_equal(codes[:, :length], found[name])


@pytest.mark.parametrize(
    ("kind", "rate", "frames"),
    [
        ("snac", 24000, {600: 1, 2047: 1, 2048: 1, 2049: 2, 9000: 5}),
        ("snac-attention", 32000, {600: 4, 12288: 4, 12289: 8}),
        ("xcodec2", 16000, {639: 2, 640: 3, 641: 3, 9000: 29}),
        ("neucodec", 16000, {639: 1, 640: 2, 641: 2, 9000: 28}),
        ("wavtokenizer", 24000, {599: 1, 600: 1, 601: 2, 9000: 15}),
    ],
)
def test_clips_at_the_edge_of_a_frame(model, kind, rate, frames, tmp_path):
    out = pack_lengths(frames, rate, tmp_path, model(kind))
    found = values_of(out, "codes")
    assert {int(name): codes.shape[1] for name, codes in found.items()} == frames
    assert share_equal(found, own_codes(kind, model(kind), out)) == 1


def test_a_clip_without_a_frame_of_neucodec_is_rejected_alone(model):
    encoder = place(Codec(model=str(model("neucodec"))).family.load_encoder, "cpu")
    short, enough = run_batch(encoder, [np.zeros(319, np.float32), np.zeros(320, np.float32)])
    assert "319 samples at the model's rate, and it needs 320" in str(short)
    assert enough.value.shape == (1, 1)


@pytest.mark.parametrize("kind", SINGLE_CODEBOOK_KINDS)
def test_one_codebook_decodes_at_the_decoders_rate(model, kind, tmp_path):
    out = pack_lengths([11025], 22050, tmp_path, model(kind))
    data, codec = shardtts.Dataset(out), transformers.AutoModel.from_pretrained(model(kind))
    codes = data[0]["codes"]
    with torch.no_grad():
        decoded = codec.decode(audio_codes=torch.tensor(codes)[None].long()).audio_values.ravel().numpy()
    audio = data.to_audio("codes", codes, model=model(kind))
    assert len(audio) / 22050 == pytest.approx(0.52 if kind == "xcodec2" else 0.5, abs=1e-4)
    assert audio.std() > 0.001
    np.testing.assert_allclose(audio, soxr.resample(decoded, 16000 if kind == "xcodec2" else 24000, 22050), atol=1e-5)

    with pytest.raises(shardtts.UsageError, match="number of rows is 2; it must be 1"):
        data.to_audio("codes", np.tile(codes, (2, 1)), model=model(kind))
    with pytest.raises(shardtts.UsageError, match="a code is 65536"):
        data.to_audio("codes", [[65536]], model=model(kind))
    with pytest.raises(shardtts.UsageError, match="is not the codec that"):
        data.to_audio("codes", codes, model=save_model(kind, tmp_path / "other", seed=1))


@pytest.mark.parametrize(
    ("kind", "classes", "frame_rate"), [("snac", 4096, 12), ("neucodec", 65536, 50), ("wavtokenizer", 4096, 40)]
)
def test_codes_from_a_corpus_decode_with_a_codec_that_fits_them(model, kind, classes, frame_rate, tmp_path):
    extracted = shardtts.Dataset(pack_lengths([11025], 22050, tmp_path, model(kind)))
    codes = extracted[0]["codes"]

    def imported(name, **changes):
        overrides = keys(shape=f"{len(codes)},frames", **{"classes": classes, "frame_rate": frame_rate} | changes)
        pack_codes([shardtts.Utterance(id="a", codes=codes)], tmp_path / name, overrides, fields=["codes"])
        return shardtts.Dataset(tmp_path / name)

    data = imported("fitting")
    audio = data.to_audio("codes", data[0]["codes"], model=model(kind))
    np.testing.assert_array_equal(audio, extracted.to_audio("codes", codes, model=model(kind)))
    with pytest.raises(shardtts.UsageError, match="give the codec as model="):
        data.to_audio("codes", codes)
    with pytest.raises(shardtts.UsageError, match=f"is not the codec .* it has {classes} classes, not 70000"):
        imported("larger", classes=70000).to_audio("codes", codes, model=model(kind))
    with pytest.raises(shardtts.UsageError, match=r"is not the codec .* frames a second, not 25"):
        imported("other rate", frame_rate=25).to_audio("codes", codes, model=model(kind))


@pytest.mark.parametrize("kind", SNAC_KINDS)
def test_snac_decodes_with_the_same_noise_and_leaves_the_callers_random_numbers(model, kind, tmp_path):
    codec = snac.SNAC.from_pretrained(str(model(kind)))
    out = pack_lengths([15000], codec.sampling_rate, tmp_path, model(kind))
    data, [levels] = shardtts.Dataset(out), snac_levels(model(kind), out).values()
    with torch.no_grad():
        torch.manual_seed(0)
        expected, with_other_noise = (codec.decode(levels).ravel().numpy() for _ in range(2))
    assert np.abs(expected - with_other_noise).max() > 0.01

    state = torch.get_rng_state()
    for _ in range(2):
        np.testing.assert_allclose(data.to_audio("codes", data[0]["codes"], model=model(kind)), expected, atol=1e-4)
    assert torch.get_rng_state().equal(state)

    for num_frames in (1, 5):  # A language model stops anywhere, whatever the windows of attention.
        audio = data.to_audio("codes", data[0]["codes"][:, :num_frames], model=model(kind))
        assert len(audio) == num_frames * (2048 if kind == "snac" else 3072)
    with pytest.raises(shardtts.UsageError, match=r"number of rows is 3; it must be \d+, as stored"):
        data.to_audio("codes", data[0]["codes"][:3], model=model(kind))


@pytest.mark.parametrize(("codebooks", "num_rows"), [(1, 1), (2, 3), (3, 7)])
def test_the_codebooks_of_snac_are_its_levels(model, codebooks, num_rows, tmp_path):
    out = pack_lengths([24000], 24000, tmp_path)
    add("codes", out, model=model("snac"), codebooks=codebooks)
    data, levels = shardtts.Dataset(out), snac_levels(model("snac"), out)["24000"]
    assert len(data[0]["codes"]) == num_rows
    np.testing.assert_array_equal(data[0]["codes"], rows_of(levels[:codebooks]))

    codec = snac.SNAC.from_pretrained(str(model("snac")))
    for quantizer in codec.quantizer.quantizers[codebooks:]:
        quantizer.out_proj.register_forward_hook(lambda layer, inputs, output: output * 0)
    with torch.no_grad():
        torch.manual_seed(0)
        expected = codec.decode(levels).ravel()
    np.testing.assert_allclose(data.to_audio("codes", data[0]["codes"], model=model("snac")), expected, atol=1e-4)


@pytest.mark.parametrize("extra_frames", [-1, 1])
@pytest.mark.parametrize(
    ("kind", "half", "layer", "time_axis", "step"),
    [
        ("snac", "encoder", "model.encoder", 2, 4),
        ("snac", "decoder", "model.decoder", 2, 2048),
        ("xcodec2", "encoder", "model.acoustic_encoder.conv2", 2, 1),
        ("xcodec2", "encoder", "model.fc_encoder", 1, 1),
        ("neucodec", "encoder", "model.acoustic_encoder.conv2", 2, 1),
        ("neucodec", "encoder", "model.semantic_adapter", 2, 1),
        ("neucodec", "decoder", "model.acoustic_decoder.embed", 2, 1),
        ("wavtokenizer", "encoder", "model.encoder_model.encoder", 2, 1),
    ],
)
def test_an_unexpected_number_of_frames_is_an_error(model, kind, half, layer, time_axis, step, extra_frames):
    def change_length(module, inputs, output):
        frames = torch.arange(output.shape[time_axis] + extra_frames * step).clamp(max=output.shape[time_axis] - 1)
        return output.index_select(time_axis, frames)

    loaded = place(getattr(Codec(model=str(model(kind))).family, f"load_{half}"), "cpu")
    loaded.get_submodule(layer).register_forward_hook(change_length)
    codes = np.zeros((7 if kind == "snac" else 1, 10), np.int16)
    with pytest.raises(shardtts.Error, match=r"returned \d+ frames where its strides give \d+"):
        run_batch(loaded, [codes] if half == "decoder" else [np.ones(8000, np.float32)] * 2)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_half_precision_is_near_and_is_another_layer(model, kind, precision, tmp_path, device):
    out = pack_lengths([9000, 15000], 16000, tmp_path)
    add("codes", out, device=device, model=model(kind))
    exact = values_of(out, "codes")
    result = add("codes", out, device=device, model=model(kind), precision=precision)
    assert (result.computed, manifest(out)["layers"]["codes"]["warnings"]) == ({"codes": 2}, {})
    assert share_equal(values_of(out, "codes"), exact) > 0.25  # By chance, fewer than 1 in 1,000 would be.


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["snac", "neucodec"])
def test_the_command_extracts_in_workers_and_once(model, kind, tmp_path):
    clips = pack_lengths([9000, 15000, 20000], 16000, tmp_path)
    done = cli("extract_latents", clips, "--codes.model", model(kind), "--workers=2", "--device=cpu")
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert share_equal(values_of(clips, "codes"), own_codes(kind, model(kind), clips)) > 0.998
    assert not add("codes", clips, model=model(kind)).computed


@pytest.mark.parametrize(
    ("kind", "file", "changes", "keys", "message"),
    [
        ("snac", "config.json", {}, {"codebooks": 4}, "codes.codebooks is 4; it must be at most the model's 3"),
        ("snac", "config.json", {"vq_strides": [3, 2, 1]}, {}, "each a multiple of the next"),
        ("snac", "config.json", {"vq_strides": [8, 4, 2, 1]}, {}, "cannot load the model .* Missing key"),
        ("snac", "config.json", {"colour": 1}, {}, "cannot load the model .*'colour'"),
        ("xcodec2", "config.json", {}, {"codebooks": 2}, "at most the model's 1"),
        ("xcodec2", "preprocessor_config.json", None, {}, "no preprocessor_config.json.*xcodec2-hf"),
        ("neucodec", "preprocessor_config.json", {"sampling_rate": 24000}, {}, "must be the model's 16000"),
    ],
)
def test_a_codec_that_does_not_fit_is_refused(clips, model, kind, file, changes, keys, message, tmp_path):
    path = shutil.copytree(model(kind), tmp_path / "codec") / file
    if changes is None:
        path.unlink()
    else:
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(shardtts.UsageError, match=message):
        add("codes", clips, model=path.parent, **keys)
    assert manifest(clips)["layers"] == {}


def test_a_checkpoint_of_snac_runs_no_code(clips, model, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # The default of older torch.
    folder = shutil.copytree(model("snac"), tmp_path / "codec")
    torch.save(Trap(), folder / "pytorch_model.bin")
    with pytest.raises(shardtts.UsageError, match="could run code"):
        add("codes", clips, model=folder)
    assert not (tmp_path / "ran").exists()


def test_a_transformers_without_the_codec_is_called_too_old(clips, model, monkeypatch):
    folder = model("neucodec")
    monkeypatch.delitem(transformers.CONFIG_MAPPING._mapping, "neucodec")
    with pytest.raises(shardtts.Error, match=r"'neucodec', for which transformers \S+ is too old; run `pip install"):
        add("codes", clips, model=folder)
