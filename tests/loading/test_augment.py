"""`Augment` on single utterances, and through a loader."""

import multiprocessing
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts import Augment
from tests.audio.test_audio import write_m4a
from tests.coded import make_coded
from tests.corpora import RATE, digest, pack, voice
from tests.servers import FaultyServer

ALWAYS = {"noise_probability": 1, "room_probability": 1, "gain_probability": 1}


def utterance(number=0, seconds=1.0, level=0.3):
    audio = voice(seconds, number).astype(np.float32) * np.float32(level / 32768)
    return {"id": f"u{number}", "audio": audio, "sample_rate": RATE, "seed": (7, number)}


def write(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def hiss(seconds, rate=RATE, seed=0):
    return 0.1 * np.random.default_rng(seed).standard_normal(round(seconds * rate))


def tone(hertz, seconds, rate):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def response(rate, taps):
    """`taps` has the height at each number of seconds."""
    samples = np.zeros(rate)
    samples[[round(seconds * rate) for seconds in taps]] = list(taps.values())
    return samples


def ratio_db(speech, noise):
    return 10 * np.log10(np.sum(speech.astype(float) ** 2) / np.sum(noise.astype(float) ** 2))


def added_to(item, augment):
    return augment(item)["audio"] - item["audio"]


def lag_of(changed, clean):
    return int(np.correlate(changed, clean, "full").argmax()) - (len(clean) - 1)


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    write(folder / "noises/a.wav", hiss(3))
    write(folder / "noises/deep/er/b.FLAC", np.stack([hiss(2, 44100, 1), hiss(2, 44100, 2)], 1), 44100, format="FLAC")
    write(folder / "noises/short.wav", hiss(0.3, 8000, 3), 8000)
    (folder / "noises/manifest.json").write_text('{"audio": "a.wav"}\n{"audio": "short.wav"}\n')
    (folder / "noises/README").write_text("Not audio.")
    (folder / "noises/._a.wav").write_text("What macOS leaves.")
    write(folder / "rooms/small.wav", response(16000, {0.01: 0.9, 0.02: 0.3}), 16000)
    write(folder / "rooms/large.wav", response(RATE, {0.1: 0.9, 0.3: 0.4}))
    return folder


def with_everything(sounds):
    return Augment(sounds / "noises", sounds / "rooms", gain_db=(-6, 6), **ALWAYS)


@pytest.mark.parametrize("snr_db", [-5, 0, 17.5])
def test_the_ratio_is_exact_and_the_utterance_is_left_alone(sounds, snr_db):
    augment = Augment(sounds / "noises", snr_db=snr_db, keep_clean=True, **ALWAYS)
    for number in range(12):
        item = utterance(number)
        noisy = augment(item)
        assert (noisy["audio"].dtype, noisy["audio"].shape) == (np.float32, item["audio"].shape)
        assert ratio_db(noisy["clean_audio"], noisy["audio"] - noisy["clean_audio"]) == pytest.approx(snr_db, abs=1e-3)
        np.testing.assert_array_equal(noisy["clean_audio"], utterance(number)["audio"])
        np.testing.assert_array_equal(item["audio"], utterance(number)["audio"])
        assert "clean_audio" not in item


def test_ratios_and_gains_fill_their_ranges_and_each_has_its_probability(sounds):
    items = [utterance(number, 0.05) for number in range(400)]
    noisy = Augment(sounds / "noises", snr_db=(5, 15), noise_probability=0.25)
    louder = Augment(gain_db=(2, 4), gain_probability=0.75)
    reverberant = Augment(rooms=sounds / "rooms/small.wav", room_probability=0.1)

    ratios = [ratio_db(item["audio"], added) for item in items if (added := added_to(item, noisy)).any()]
    gains = [gain for item in items if (gain := ratio_db(louder(item)["audio"], item["audio"]))]

    assert (len(ratios), len(gains)) == pytest.approx((100, 300), abs=25)
    assert (min(ratios), max(ratios)) == pytest.approx((5, 15), abs=0.5)
    assert (min(gains), max(gains)) == pytest.approx((2, 4), abs=0.1)
    assert sum(added_to(item, reverberant).any() for item in items) == pytest.approx(40, abs=15)


def test_a_room_is_a_convolution_from_the_direct_path_on_even_if_an_echo_is_louder(tmp_path):
    taps = {0.1: -0.6, 0.14: -0.9, 0.5: 0.2}
    rooms = write(tmp_path / "room.wav", response(RATE, taps), subtype="FLOAT")
    item = utterance()

    heard = Augment(rooms=rooms, **ALWAYS)(item)["audio"]

    expected = sum(-height * np.pad(item["audio"], (round((at - 0.1) * RATE), 0))[:RATE] for at, height in taps.items())
    np.testing.assert_allclose(heard, expected * np.linalg.norm(item["audio"]) / np.linalg.norm(expected), atol=1e-5)


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 96000])
@pytest.mark.parametrize("delay_samples", [0, 1, 137])
def test_a_room_at_another_rate_delays_nothing_by_even_part_of_a_sample(tmp_path, rate, delay_samples):
    rooms = write(tmp_path / "room.wav", response(rate, {delay_samples / rate: 0.5}), rate)
    audio = (tone(3000, 0.5, RATE) * np.hanning(RATE // 2)).astype(np.float32)
    heard = Augment(rooms=rooms, **ALWAYS)(utterance() | {"audio": audio})["audio"]
    np.testing.assert_allclose(heard, audio, atol=1e-3)


@pytest.mark.parametrize("name", ["rir1.wav", "rir2.wav"])
def test_a_real_room_leaves_a_click_where_it_was(test_data, name):
    click = np.zeros(RATE, np.float32)
    click[5000] = 0.5
    augment = Augment(rooms=test_data / "recordings/noise_and_rirs" / name, **ALWAYS)
    heard = augment(utterance() | {"audio": click})["audio"]
    assert heard.argmax() == 5000
    assert ratio_db(heard[5100:], heard[:4900]) > 15


def test_the_ratio_is_that_to_the_speech_in_its_room(sounds):
    item = utterance()
    in_room = Augment(rooms=sounds / "rooms", **ALWAYS)(item)["audio"]
    noisy = Augment(sounds / "noises", sounds / "rooms", snr_db=10, **ALWAYS)(item)["audio"]
    assert ratio_db(in_room, noisy - in_room) == pytest.approx(10, abs=1e-3)


def test_what_would_clip_is_turned_down_as_a_whole(sounds):
    augment = Augment(sounds / "noises", snr_db=0, keep_clean=True, **ALWAYS)
    quiet, loud = augment(utterance(level=0.1)), augment(utterance(level=2))
    np.testing.assert_allclose(loud["audio"], quiet["audio"] / np.abs(quiet["audio"]).max(), atol=1e-6)
    assert np.abs(loud["audio"]).max() == 1
    np.testing.assert_array_equal(loud["clean_audio"], utterance(level=2)["audio"])


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "aiff", "m4a"])
def test_noise_keeps_its_pitch_in_any_format_at_any_rate(tmp_path, suffix):
    hum, path = tone(1000, 4, 48000), tmp_path / f"hum.{suffix}"
    if suffix == "m4a":
        write_m4a(path, hum.astype(np.float32), 48000)
    else:
        write(path, np.stack([0 * hum, hum, -hum][: 3 if suffix == "wav" else 2], 1), 48000)
    spectrum = np.abs(np.fft.rfft(added_to(utterance(), Augment(tmp_path, **ALWAYS))))
    assert spectrum.argmax() == 1000


def test_short_noise_is_repeated_from_a_random_place(tmp_path):
    augment = Augment(write(tmp_path / "short.wav", hiss(0.1)), **ALWAYS)
    first, second = (added_to(utterance(number), augment) for number in range(2))
    np.testing.assert_allclose(first[RATE // 10 :], first[: -RATE // 10], atol=1e-6)
    assert lag_of(first[:2000], second[:2000]) != 0


def test_silent_stretches_are_passed_over_and_silent_speech_stays_silent(tmp_path):
    write(tmp_path / "gaps.wav", np.concatenate([np.zeros(3 * RATE), hiss(3)]))
    write(tmp_path / "dither.wav", np.random.default_rng(0).integers(-1, 2, 2 * RATE).astype(np.int16))
    augment = Augment(tmp_path, snr_db=10, **ALWAYS)
    for item in map(utterance, range(20)):
        added = added_to(item, augment)
        assert ratio_db(item["audio"], added) == pytest.approx(10, abs=1e-3)
        assert len(np.unique(added.round(4))) > 10
    assert not augment(utterance(level=0))["audio"].any()


def test_noise_that_is_nearly_all_silence_gives_a_warning(tmp_path):
    augment = Augment(write(tmp_path / "click.wav", np.concatenate([[0.9], np.zeros(20 * RATE)])), **ALWAYS)
    with pytest.warns(UserWarning, match="some utterances get no noise"):
        assert not added_to(utterance(seconds=0.1), augment).any()


def test_a_long_recording_is_never_read_whole(tmp_path):
    write(tmp_path / "long.flac", np.tile(voice(1), 600))
    Augment(tmp_path, **ALWAYS)(utterance())  # For its imports.
    tracemalloc.start()
    try:
        Augment(tmp_path, **ALWAYS)(utterance())
        assert tracemalloc.get_traced_memory()[1] < 8 << 20  # All of it is 53 MB as floats.
    finally:
        tracemalloc.stop()


def test_the_result_is_the_same_wherever_the_folder_lies_and_whoever_computes_it(sounds, tmp_path, monkeypatch):
    items = [utterance(number) for number in range(16)]
    expected = [with_everything(sounds)(item)["audio"] for item in items]
    monkeypatch.chdir(shutil.copytree(sounds, tmp_path / "else where"))
    augment = Augment("noises", "rooms/", gain_db=(-6, 6), **ALWAYS)
    monkeypatch.chdir(tmp_path)

    with ThreadPoolExecutor(4) as threads:
        results = [list(threads.map(augment, items))]
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as workers:
            results.append(workers.map(augment, items))

    for result in results:
        np.testing.assert_array_equal([item["audio"] for item in result], expected)
    assert not np.array_equal(augment(items[0] | {"seed": (8, 0)})["audio"], expected[0])


def test_a_list_of_files_in_any_order_serves_as_their_folder_did(sounds):
    listed = Augment(rooms=[sounds / "rooms/small.wav", f"{sounds}/rooms/large.wav"], **ALWAYS)
    for item in map(utterance, range(6)):
        np.testing.assert_array_equal(listed(item)["audio"], Augment(rooms=sounds / "rooms", **ALWAYS)(item)["audio"])


def test_a_dataset_or_its_url_serves_as_the_folder_did(tmp_path):
    for name, samples in {"noise": hiss(3), "rooms": response(RATE, {0.1: 0.9, 0.3: 0.4})}.items():
        path = write(tmp_path / f"{name}/only.wav", samples)
        pack([shardtts.Utterance(id="only", audio=path)], tmp_path / f"packed/{name}", fields=["audio"])

    def result(noise, rooms):
        return Augment(noise, rooms, **ALWAYS)(utterance())["audio"]

    expected, packed = result(tmp_path / "noise", tmp_path / "rooms"), tmp_path / "packed"
    np.testing.assert_array_equal(result(packed / "noise", shardtts.Dataset(packed / "rooms")), expected)
    with FaultyServer(packed) as server:
        url = f"{server.endpoint}/bucket"
        np.testing.assert_array_equal(result(f"{url}/noise", f"{url}/rooms"), expected)
        with pytest.raises(shardtts.Error, match="no dataset at"):
            Augment(f"{url}/nothing")
    with pytest.raises(shardtts.UsageError, match="has no audio"):
        Augment(shardtts.Dataset(packed / "noise", fields=[]))


@pytest.mark.parametrize("setting", ["noise", "rooms"])
def test_a_folder_that_cannot_serve_is_refused_at_once(tmp_path, setting):
    def assert_refused(pattern, folder=tmp_path):
        with pytest.raises(shardtts.Error, match=pattern):
            Augment(**{setting: folder})

    assert_refused("no such folder", tmp_path / "missing")
    (tmp_path / "notes.txt").write_text("Not audio.")
    assert_refused("has no audio files")
    write(tmp_path / "a.wav", np.zeros(100))
    assert_refused("silent")

    whole = write(tmp_path / "a.wav", hiss(1)).read_bytes()
    flac = write(tmp_path / "b.wav", hiss(1), format="FLAC").read_bytes()
    for content in (b"", b"<html>Not found</html>", whole[:44], whole[:5000], flac[:5000]):
        (tmp_path / "b.wav").write_bytes(content)
        assert_refused(r"cannot use .*b\.wav")
    write(tmp_path / "b.wav", np.full(100, np.nan), subtype="FLOAT")
    assert_refused(r"cannot use .*b\.wav.*NaN")


@pytest.mark.parametrize(
    "setting",
    [{"snr_db": (20, 5)}, {"snr_db": "10"}, {"gain_db": (0, np.inf)}, {"noise_probability": 50}, {"noise": []}],
    ids=str,
)
def test_an_impossible_setting_is_named(setting):
    with pytest.raises(shardtts.UsageError, match=f"^{next(iter(setting))} is "):
        Augment(**{"gain_db": 0} | setting)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return make_coded(tmp_path_factory.mktemp("augmented"), codebooks=2, classes=16)


@pytest.mark.parametrize("collate", ["pad", "crop"])
def test_a_loader_changes_only_the_audio_and_keeps_the_clean_one_beside_it(out, sounds, collate):
    settings = {"fields": ["audio", "linear", "mulaw", "codes"], "batch_size": 4, "collate": collate}
    augment = Augment(sounds / "noises", sounds / "rooms", keep_clean=True, **ALWAYS)
    loaders = shardtts.Loader(out, **settings), shardtts.Loader(out, transforms=[augment], **settings)
    for clean, noisy in zip(*loaders, strict=True):
        assert noisy["audio"].shape == clean["audio"].shape
        assert (noisy["audio"] != clean["audio"]).any(dim=1).all()
        assert digest([{name: noisy[name] for name in clean} | {"audio": noisy["clean_audio"]}]) == digest([clean])


def test_the_mels_of_gan_follow_the_audio(out):
    settings = {"fields": ["audio"], "batch_size": 12, "collate": "gan"}
    [clean] = shardtts.Loader(out, **settings)
    [quieter] = shardtts.Loader(out, transforms=[Augment(gain_db=-6, keep_clean=True, **ALWAYS)], **settings)
    assert (quieter["mel"] - clean["mel"]).median() == pytest.approx(np.log(10 ** (-6 / 20)), abs=1e-3)
    assert quieter["clean_audio"].equal(clean["audio"])


def test_a_prompt_stays_clean(out, sounds):
    settings = {"fields": ["audio"], "batch_size": 12, "prompts": shardtts.Prompts(by="speaker")}
    [clean] = shardtts.Loader(out, **settings)
    [noisy] = shardtts.Loader(out, transforms=[with_everything(sounds)], **settings)
    assert noisy["prompt_audio"].equal(clean["prompt_audio"])


def test_a_loaders_noise_changes_with_the_epoch_and_not_with_workers_or_a_resume(out, sounds):
    def make_loader(**settings):
        return shardtts.Loader(out, fields=["audio"], batch_size=1, transforms=[with_everything(sounds)], **settings)

    loader = make_loader()
    first, second = list(loader), list(loader)
    assert {digest([batch]) for batch in first}.isdisjoint(digest([batch]) for batch in second)

    stopped, resumed = make_loader(), make_loader(num_workers=2)
    next(iter(stopped))
    resumed.load_state_dict(stopped.state_dict())
    assert digest(resumed) == digest(first[1:])


def test_a_loader_without_audio_is_told_to_add_it(out):
    with pytest.raises(shardtts.UsageError, match='add "audio" to fields'):
        list(shardtts.Loader(out, fields=["codes"], batch_size=4, transforms=[Augment(gain_db=3)]))


def test_gan_brings_the_clean_audio_to_its_peak_too(voices):
    quieter = shardtts.Augment(gain_db=-6, gain_probability=1, keep_clean=True)
    gan = shardtts.Collate("gan", peak=0.95, segment_samples=128)
    batch = next(iter(shardtts.Loader(voices, collate=gan, transforms=[quieter])))
    np.testing.assert_allclose(batch["clean_audio"], batch["audio"], atol=1e-6)


def test_a_constant_offset_is_no_noise(tmp_path):
    random = np.random.default_rng(0)
    speech = random.normal(0, 0.1, 8000).astype(np.float32)
    soundfile.write(tmp_path / "hiss.wav", random.normal(0.05, 0.002, 16000), 16000)
    augment = shardtts.Augment(noise=tmp_path, snr_db=10, noise_probability=1)
    added = augment({"audio": speech, "sample_rate": 16000, "seed": (0,)})["audio"] - speech
    assert added.var() == pytest.approx(np.mean(speech**2) / 10, rel=1e-3)

    soundfile.write(tmp_path / "hiss.wav", np.full(16000, 0.05), 16000)
    with pytest.raises(shardtts.Error, match="is silent"):
        shardtts.Augment(noise=tmp_path)


def test_a_folder_may_be_named_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "rooms").mkdir()
    soundfile.write(tmp_path / "rooms/echo.wav", [0.5, 0, 0.25], 16000)
    augment = shardtts.Augment(rooms="~/rooms", room_probability=1)
    heard = augment({"audio": np.float32([0.5, 0, 0]), "sample_rate": 16000, "seed": (0,)})["audio"]
    assert heard[2] / heard[0] == pytest.approx(0.5)
