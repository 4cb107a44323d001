"""Audio files as people have them, good and bad."""

import io
import os
from contextlib import nullcontext

import numpy as np
import psutil
import pytest
import soundfile

import shardtts
from shardtts.audio.io.decode import Clip, decode
from shardtts.audio.settings import AudioSettings
from tests.audio.media import encode, sweep
from tests.corpora import RATE, manifest, pack, rejects, voice, write_rows, write_wav
from tests.in_process import run


def read(path, rate=RATE, **segment):
    return decode(Clip(str(path), **segment), AudioSettings(rate), 600, lambda message: None).pcm


def tone(rate, amplitude=0.5):
    return amplitude * np.sin(2 * np.pi * 441 * np.arange(rate) / rate)


def test_stereo_at_another_rate_keeps_its_pitch(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(48000, 0.2), tone(48000, 0.6)], axis=1), 48000)
    pcm = read(tmp_path / "a.wav")
    assert pcm.shape == (22050,)
    assert np.abs(np.fft.rfft(pcm)).argmax() == 441
    assert pcm[500:-500].max() / 32768 == pytest.approx(0.4, abs=0.002)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_every_depth_has_the_same_peak(tmp_path, container, subtype):
    soundfile.write(tmp_path / "a.wav", tone(RATE), RATE, subtype, format=container)
    assert read(tmp_path / "a.wav").max() / 32768 == pytest.approx(0.5, abs=0.01)


def test_the_format_goes_by_content(tmp_path):
    soundfile.write(tmp_path / "a.mp3", voice(1), RATE, format="FLAC")
    assert np.array_equal(read(tmp_path / "a.mp3"), voice(1))


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_streamed_wav_is_read_to_its_end(tmp_path, size):
    content = bytearray(write_wav(tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    assert np.array_equal(read(tmp_path / "a.wav"), voice(1))


@pytest.mark.parametrize("container", ["WAV", "RF64", "FLAC", "NIST", "AIFF", "AU", "W64", "OGG", "MP3", "CAF"])
def test_a_file_cut_in_half_is_rejected(tmp_path, container):
    path = tmp_path / "a.wav"
    soundfile.write(path, voice(2), RATE, format=container)
    assert len(decode(Clip(str(path)), AudioSettings(), 600, pytest.fail).pcm) == 2 * RATE
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(shardtts.Rejected, match=r"^(truncated|undecodable) audio"):
        read(path)


def test_a_segment_has_exactly_its_samples(tmp_path):
    write_wav(tmp_path / "a.wav", 10)
    assert np.array_equal(read(tmp_path / "a.wav", start_seconds=3, seconds=3), voice(10)[3 * RATE : 6 * RATE])
    assert np.array_equal(read(tmp_path / "a.wav", start_seconds=6), voice(10)[6 * RATE :])
    with pytest.raises(shardtts.Rejected, match="segment outside its file"):
        read(tmp_path / "a.wav", start_seconds=9, seconds=3)


def test_odd_files_from_other_projects(test_data):
    folder = test_data / "corpora/odd_audio"
    assert {len(read(path)) for path in (folder / "converted").iterdir()} == {33949}
    assert {len(read(path, 16000)) for path in (folder / "mfa").glob("*.wav")} == {411481}
    assert {len(read(folder / f"lhotse/stereo.{suffix}", 8000)) for suffix in ("wav", "sph", "mp3")} == {8000}
    assert len(read(folder / "scipy/test-44100Hz-be-1ch-4bytes.wav", 44100)) == 4410
    with pytest.raises(shardtts.Rejected, match="truncated audio"):
        read(folder / "scipy/test-44100Hz-le-1ch-4bytes-early-eof.wav")


def test_each_bad_clip_has_its_own_reason_and_the_rest_is_packed(tmp_path):
    signals = {
        "good": tone(RATE),
        "zeros": np.zeros(RATE),
        "nan": np.r_[tone(RATE), np.nan],
        "empty": np.zeros(0),
        "short": tone(RATE)[:220],
        "long": np.tile(tone(RATE), 3),
        "integers": tone(RATE, 20000),
        "wordy": tone(RATE)[: RATE // 2],
    }
    for name, signal in signals.items():
        soundfile.write(tmp_path / f"{name}.wav", signal, RATE, "FLOAT")
    (tmp_path / "text.wav").write_text("This is not audio, whatever the name says.")
    os.mkfifo(tmp_path / "pipe.wav")
    names = [*signals, "text", "./pipe", "missing"]
    write_rows(
        tmp_path / "metadata.jsonl", [{"audio": f"{n}.wav", "text": "a" * (30 if n == "wordy" else 1)} for n in names]
    )

    pack(tmp_path, tmp_path / "out", max_rejected=1, overrides={"limits.max_seconds": 2})

    assert shardtts.Dataset(tmp_path / "out").ids == ["good"]
    assert {name: reason.partition(":")[0] for name, reason in rejects(tmp_path / "out").items()} == {
        "zeros": "silent audio",
        "nan": "non-finite audio",
        "empty": "no samples",
        "short": "too short",
        "long": "too long",
        "integers": "audio out of range",
        "wordy": "more tokens than frames",
        "text": "undecodable audio",
        "pipe": "unreadable audio",
        "missing": "missing audio",
    }
    assert "61 tokens cannot be aligned to 43 frames" in rejects(tmp_path / "out")["wordy"]


def test_a_resampled_square_wave_is_clipped_and_reported(tmp_path):
    square = np.where(np.arange(48000) % 4800 < 2400, 32767, -32768).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", square, 48000)
    pack([shardtts.Utterance(id="a", audio=tmp_path / "a.wav")], tmp_path / "out", fields=["audio", "mulaw"])
    item = shardtts.Dataset(tmp_path / "out")["a"]
    assert item["audio"][2:1100].min() > 0.7
    assert item["mulaw"][2:1100].min() > 990
    assert manifest(tmp_path / "out")["warnings"] == {
        "samples beyond full scale were clipped": {"count": 1, "example": "a", "kind": "clipped samples"}
    }


def write_m4a(path, signal, rate):
    path.write_bytes(encode(signal, rate, "mp4", "aac"))


@pytest.mark.parametrize("codec", ["FLAC/PCM_16", "NIST/ULAW", "MP3/MPEG_LAYER_III", "OGG/VORBIS", "OGG/OPUS", "m4a"])
def test_each_codec_gives_its_samples_whole_and_in_segments(tmp_path, codec):
    path, rate = tmp_path / "a.wav", 24000
    signal = sweep(8, rate)
    if codec == "m4a":
        write_m4a(path, signal, rate)
    else:
        soundfile.write(path, signal, rate, codec.split("/")[1], format=codec.split("/")[0])
    whole = read(path, rate) / 32768
    assert len(whole) == len(signal)
    assert np.std(whole - signal) < 0.03
    for start in (0.25, 3, 5.5, 6.875, 7):
        part = read(path, rate, start_seconds=start, seconds=1) / 32768
        assert np.abs(part - whole[round(start * rate) :][:rate]).max() < 0.01, start


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    path = tmp_path / "a.mp3"
    loud_then_quiet = np.r_[voice(1) / 32768, np.tile(tone(RATE, 0.01), 5)]
    soundfile.write(path, loud_then_quiet, RATE, bitrate_mode="VARIABLE", compression_level=0.5)
    content = path.read_bytes()
    path.write_bytes(content[content.index(content[:2], content.index(b"Xing")) :])
    assert soundfile.info(path).duration < 5.5
    whole, start = read(path) / 32768, soundfile.read(path)[0]
    assert 6 <= len(whole) / RATE < 6.1
    assert np.abs(whole[: len(start)] - start).max() < 1e-4


@pytest.mark.parametrize("rate", [16000, 44100])
def test_mp3s_that_were_joined_are_read_whole_and_in_segments(tmp_path, capfd, rate):
    soundfile.write(path := tmp_path / "a.mp3", sweep(4, rate), rate)
    path.write_bytes((path.read_bytes() + b"TAG".ljust(128)) * 2)
    whole = read(path, rate)
    assert 8 <= len(whole) / rate < 8.4
    for start in (1, 3.5, 7):
        part = read(path, rate, start_seconds=start, seconds=1)
        assert np.abs(part - whole[round(start * rate) :][:rate]).max() <= 1
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("container", ["WAV", "FLAC", "MP3"])
def test_a_segment_costs_little_of_a_long_recording(tmp_path, container):
    with soundfile.SoundFile(path := tmp_path / "a", "w", 8000, 1, format=container) as file:
        for seed in range(30):
            file.write(voice(10, seed, 8000))
    read(path, 8000, start_seconds=10, seconds=1)
    before = psutil.Process().io_counters().read_chars
    assert len(read(path, 8000, start_seconds=290, seconds=1)) == 8000
    assert psutil.Process().io_counters().read_chars - before < path.stat().st_size / 4


def test_a_streamed_flac_is_read_to_its_end(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", voice(2), RATE)
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])
    assert np.array_equal(read(path), voice(2))
    assert np.array_equal(read(path, start_seconds=1), voice(2)[RATE:])


def test_a_channel_can_be_chosen(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.stack([voice(1, 0), voice(1, 1)], axis=1), RATE)
    assert np.array_equal(read(path, channel=1), voice(1, 1))
    with pytest.raises(shardtts.Rejected, match="no such channel"):
        read(path, channel=2)


def test_channels_that_cancel_are_named_with_the_setting_that_keeps_one(tmp_path):
    left = voice(1) / 32768
    rights = {"opposed": -0.97 * left, "inverted": -left, "same": left, "other": voice(1, 1) / 32768, "mute": 0 * left}
    (corpus := tmp_path / "c").mkdir()
    for name, right in rights.items():
        soundfile.write(corpus / f"{name}.wav", np.stack([left, right], axis=1), RATE, "FLOAT")

    output = run(f"pack {corpus} {tmp_path}/out --fields audio --max_rejected 1")

    ((message, warning),) = manifest(tmp_path / "out")["warnings"].items()
    assert warning == {"count": 1, "example": "opposed", "kind": "cancelling channels"}
    assert "audio.channel" in message
    assert message in output
    ((name, reason),) = rejects(tmp_path / "out").items()
    assert (name, "audio.channel" in reason) == ("inverted", True)

    run(f"pack {corpus} {tmp_path}/out --fields audio --audio.channel 0")
    assert not manifest(tmp_path / "out")["warnings"]
    assert np.array_equal(shardtts.Dataset(tmp_path / "out")["opposed"]["audio"], left)


def test_a_clip_that_would_fill_the_memory_is_not_decoded(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", voice(1), RATE)
    content = path.read_bytes()
    path.write_bytes(content[:22] + (2**31).to_bytes(4, "big") + content[26:])
    with pytest.raises(shardtts.Rejected, match=r"too long.*limits\.max_seconds"):
        read(path)
    with pytest.raises(shardtts.Rejected, match=r"too large.*audio\.max_decoded_bytes"):
        decode(Clip(str(path)), AudioSettings(), 1e9, pytest.fail)


@pytest.mark.parametrize("container", ["WAV", "FLAC", "OGG", "MP3", "AIFF", "AU", "W64", "NIST", "CAF", "stale header"])
def test_a_second_half_is_never_dropped_in_silence(tmp_path, container):
    halves = [io.BytesIO(), io.BytesIO()]
    for seed, half in enumerate(halves):
        soundfile.write(half, voice(1, seed), RATE, format=container if container.isupper() else "WAV")
    between = bytes(200) if container == "MP3" else b""
    (tmp_path / "a").write_bytes(halves[0].getvalue() + between + halves[1].getvalue()[44 * container.islower() :])
    with nullcontext() if container == "MP3" else pytest.raises(shardtts.Rejected, match="surplus audio"):
        assert len(read(tmp_path / "a")) > 1.9 * RATE
