"""Recordings as phones, browsers and editors save them."""

import functools
import io
import tarfile
from contextlib import ExitStack

import numpy as np
import pyarrow.parquet
import pytest

import shardtts
from shardtts.audio.io import tracks
from shardtts.audio.io.decode import Clip, decode
from shardtts.audio.settings import AudioSettings
from shardtts.storage.origins import TarMember
from tests.audio.media import aac_in_caf, amr, as_a_browser_saves_it, encode, sweep, with_edits
from tests.corpora import manifest, rejects, write_rows, write_wav
from tests.in_process import attempt, run
from tests.servers import FaultyServer

RATE, SECONDS = 16000, 4
FRAGMENTS = {"movflags": "empty_moov", "frag_duration": "500000"}

# A container, a codec, options, and the samples of priming that such a file does not state.
FORMATS = {
    "webm": ("webm", "libopus", {}, 0),
    "webm video": ("webm", "libopus", {"video": "libvpx"}, 0),
    "webm vorbis": ("webm", "vorbis", {"layout": "stereo"}, 0),
    "mkv video": ("matroska", "aac", {"video": "mpeg4"}, 0),
    "mkv 7.1": ("matroska", "pcm_s16le", {"layout": "7.1"}, 0),
    "mp4 video": ("mp4", "aac", {"video": "mpeg4"}, 0),
    "mp4 late sound": ("mp4", "alac", {"video": "mpeg4", "retime": lambda seconds: seconds + 0.5}, 0),
    "mp4 opus": ("mp4", "libopus", {}, 0),
    "mp4 fragments": ("mp4", "aac", FRAGMENTS, 1024),
    "mov": ("mov", "pcm_s24le", {"video": "mpeg4"}, 0),
    "3gp": ("3gp", "aac", {}, 0),
    "caf alac": ("caf", "alac", {}, 0),
    "aac": ("adts", "aac", {"write_id3v2": "1"}, 1024),
    "avi": ("avi", "pcm_s16le", {"video": "mpeg4"}, 0),
    "flv": ("flv", "aac", {}, 1024),
    "ts": ("mpegts", "aac", {"video": "mpeg2video"}, 1024),
    "ogv": ("ogg", "libopus", {"video": "libvpx"}, 0),
    "wavpack": ("wv", "wavpack", {}, 0),
    "wma": ("asf", "wmav2", {}, None),
}
OTHERS = {
    "browser": lambda: as_a_browser_saves_it(sweep(SECONDS, 48000)),
    "caf aac": lambda: aac_in_caf(sweep(SECONDS, RATE), RATE),
    "amr": lambda: amr(SECONDS),
}
NAMES = [*FORMATS, *OTHERS]


def rate_of(name):
    if name == "amr":
        return 8000
    return 48000 if name == "browser" or "libopus" in FORMATS.get(name, ()) else RATE


@functools.cache
def content_of(name):
    if name in OTHERS:
        return OTHERS[name]()
    container, codec, options, _ = FORMATS[name]
    return encode(sweep(SECONDS, rate_of(name)), rate_of(name), container, codec, **options)


@pytest.fixture
def read(tmp_path):
    def read(content, rate=RATE, warn=pytest.fail, max_seconds=600, **segment):
        path = tmp_path / f"{hash(content)}.wav"
        if not path.exists():
            path.write_bytes(content)
        return decode(Clip(str(path), **segment), AudioSettings(rate), max_seconds, warn).pcm / 32768

    return read


@pytest.mark.parametrize("name", NAMES)
def test_each_format_gives_its_samples_whole_and_in_segments(read, name):
    rate, content = rate_of(name), content_of(name)
    whole, signal = read(content, rate), sweep(SECONDS, rate)
    priming = FORMATS[name][3] if name in FORMATS else 0
    if name == "amr" or priming is None:
        assert len(whole) / rate == pytest.approx(SECONDS, abs=0.05)
    else:
        assert 0 <= len(whole) - priming - len(signal) < 1024
        assert np.std(whole[priming:][: len(signal)] - signal) < 0.02
    for start in (0.25, 1.3, 2.01, 2.875):
        part = read(content, rate, start_seconds=start, seconds=1)
        assert np.abs(part - whole[round(start * rate) :][:rate]).max() < 0.005, start


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_file_is_rejected(read, name):
    content = content_of(name)
    with pytest.raises(shardtts.Rejected, match=r"^(truncated|undecodable) audio"):
        read(content[: len(content) * 2 // 3 + 9], warn=lambda reason: None)


@pytest.mark.parametrize("name", NAMES)
def test_joined_files_are_read_whole_or_rejected(read, name):
    joined = content_of(name) * 2
    if name in ("aac", "ts", "ogv"):
        assert len(read(joined, warn=lambda reason: None)) >= 2 * SECONDS * RATE
    else:
        with pytest.raises(shardtts.Rejected, match=r"^(surplus|undecodable) audio"):
            read(joined)


@pytest.mark.parametrize("name", ["mp4 video", "browser", "caf aac", "avi"])
def test_a_tag_at_the_end_is_no_fault(read, name):
    assert len(read(content_of(name) + b"TAGA title".ljust(128, b"\0"))) == SECONDS * RATE


def test_a_segment_before_the_cut_in_an_mp4_is_read_with_a_warning(read):
    content, warnings = content_of("mp4 fragments"), []
    assert len(read(content[: len(content) * 2 // 3], warn=warnings.append, seconds=1)) == RATE
    assert [warning.kind for warning in warnings] == ["no end mark"]


def test_an_edit_list_is_followed(read):
    signal = sweep(SECONDS, RATE)
    content = with_edits(encode(signal, RATE, "mp4", "aac"), RATE, [(0.7, 3)])
    assert np.std(read(content) - signal[round(0.7 * RATE) :][: 3 * RATE]) < 0.02
    assert np.std(read(content, start_seconds=1.3, seconds=1) - signal[2 * RATE : 3 * RATE]) < 0.02


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_offsets_count_samples_across_a_gap_with_a_warning(read, container):
    signal, warnings = sweep(SECONDS, RATE), []
    content = encode(signal, RATE, container, "aac", retime=lambda seconds: seconds + 0.5 * (seconds > 1))
    assert np.std(read(content, warn=warnings.append, start_seconds=2, seconds=1) - signal[2 * RATE : 3 * RATE]) < 0.02
    assert [warning.kind for warning in warnings] == ["gaps in audio"]


def test_a_change_of_rate_is_rejected(read):
    with pytest.raises(shardtts.Rejected, match="changes its rate or channels"):
        read(content_of("aac") + encode(sweep(1, 44100), 44100, "adts", "aac"))


@pytest.fixture
def decoded_packets(monkeypatch):
    packets, decode_packets = [], tracks.Track._decode

    def counting(track, source):
        for packet, frames in decode_packets(track, source):
            packets.append(packet.pts)
            yield packet, frames

    monkeypatch.setattr(tracks.Track, "_decode", counting)
    return packets


@pytest.mark.parametrize("container", ["matroska", "adts", "asf"])
def test_workers_share_one_pass_over_a_long_recording(tmp_path, decoded_packets, container):
    content = encode(np.tile(sweep(4, 8000), 10), 8000, container, "wmav2" if container == "asf" else "aac")
    (tmp_path / "a.tar").write_bytes(content)
    origin, counts = TarMember(str(tmp_path / "a.tar"), name="a", offset=0, size=len(content), checksum=None), []
    for start in (1, 30):
        decode(Clip(origin, start, 1, spool=str(tmp_path / "spool")), AudioSettings(), 600, pytest.fail)
        counts.append(len(decoded_packets))
        decoded_packets.clear()
    assert counts[1] < counts[0] / 10


def test_a_recording_that_says_it_is_too_long_is_not_decoded(read, decoded_packets):
    with pytest.raises(shardtts.Rejected, match="too long"):
        read(content_of("webm"), max_seconds=3)
    assert not decoded_packets


def test_pack_reads_them_by_content_and_names_what_it_cannot(tmp_path):
    files = {
        "browser.wav": content_of("browser"),
        "phone.mp4": content_of("mp4 video"),
        "memo.caf": content_of("caf aac"),
        "screen.mkv": encode(sweep(1, RATE), RATE, "matroska", "aac", tracks=2),
        "mute.mp4": encode(sweep(1, RATE), RATE, "mp4", "aac", video="mpeg4", tracks=0),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    rows = [{"id": name.partition(".")[0], "audio": name} for name in files]
    write_rows(tmp_path / "rows.jsonl", [*rows, {"id": "part", "audio": "browser.wav", "offset": 2, "duration": 1}])

    run(f"pack {tmp_path}/rows.jsonl {tmp_path}/out --fields audio --audio.sample_rate {RATE} --max_rejected 1")

    data, signal = shardtts.Dataset(tmp_path / "out"), sweep(SECONDS, RATE)
    for name, expected in {
        "browser": signal,
        "phone": signal,
        "memo": signal,
        "part": signal[2 * RATE :][:RATE],
    }.items():
        assert np.std(np.asarray(data[name]["audio"]) - expected) < 0.02
    assert rejects(tmp_path / "out") == {"mute": f"no audio track: {tmp_path}/mute.mp4 was saved without sound"}
    (warning,) = manifest(tmp_path / "out")["warnings"].values()
    assert warning == {"count": 1, "example": "screen", "kind": "several audio tracks"}


@pytest.mark.parametrize("keeper", ["tar", "parquet", "url"])
def test_they_are_read_wherever_a_corpus_keeps_them(tmp_path, keeper):
    content, signal = content_of("browser"), sweep(SECONDS, RATE)
    (folder := tmp_path / "c").mkdir()
    with ExitStack() as stack:
        if keeper == "tar":
            with tarfile.open(corpus := folder / "a.tar", "w") as tar:
                member = tarfile.TarInfo("a.wav")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        elif keeper == "parquet":
            table = pyarrow.Table.from_pylist([{"id": "a", "audio": {"bytes": content, "path": "a.webm"}}])
            pyarrow.parquet.write_table(table, corpus := folder / "a.parquet")
        else:
            (folder / "a.webm").write_bytes(content)
            url = stack.enter_context(FaultyServer(folder)).endpoint + "/bucket"
            write_rows(
                corpus := tmp_path / "a.jsonl", [{"id": "a", "audio": f"{url}/a.webm", "offset": 2, "duration": 1}]
            )
            signal = signal[2 * RATE :][:RATE]
        run(f"pack {corpus} {tmp_path}/out --fields audio --audio.sample_rate {RATE}")
    assert np.std(np.asarray(shardtts.Dataset(tmp_path / "out")["a"]["audio"]) - signal) < 0.02


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{folder}/other.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, read, playlist):
    write_wav(tmp_path / "other.wav")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(shardtts.Rejected, match="no known audio format"):
        read(playlist.format(folder=tmp_path).encode())


def test_every_recording_in_a_folder_is_used_or_mentioned(tmp_path):
    (corpus := tmp_path / "c").mkdir()
    kinds = {"a.mp4": "mp4 video", "b.caf": "caf aac", "c.webm": "browser", "d.mp4": "mov", "blob": "webm"}
    for name, kind in kinds.items():
        (corpus / name).write_bytes(content_of(kind))
    write_wav(corpus / "d.wav")
    for name in "abcd":
        (corpus / f"{name}.txt").write_text("A red fox.")

    output = run(f"pack {corpus} {tmp_path}/out --fields audio")

    assert sorted(shardtts.Dataset(tmp_path / "out").ids) == ["a", "b", "c", "d"]
    assert f"and not {corpus}/d.mp4" in output
    assert f"the audio in {corpus}/blob" in output


def test_audio_without_a_suffix_is_named_where_there_is_nothing_else(tmp_path):
    (tmp_path / "blob").write_bytes(content_of("browser"))
    assert f"the audio in {tmp_path}/blob" in attempt(f"pack {tmp_path} {tmp_path}/out").output


def test_a_listing_finds_them_by_their_stems(tmp_path):
    (tmp_path / "a.webm").write_bytes(content_of("browser"))
    (tmp_path / "metadata.csv").write_text("a|A red fox.\n")
    run(f"pack {tmp_path} {tmp_path}/out --fields audio")
    assert shardtts.Dataset(tmp_path / "out").ids == ["a"]


def test_a_video_in_a_tar_is_read_unless_its_sound_lies_beside_it(tmp_path):
    write_wav(tmp_path / "a.wav")
    (tmp_path / "video").write_bytes(content_of("mp4 video"))
    with tarfile.open(tmp_path / "c.tar", "w") as tar:
        for name, source in {"a.wav": "a.wav", "a.mp4": "video", "b.mp4": "video"}.items():
            tar.add(tmp_path / source, name)
    run(f"pack {tmp_path}/c.tar {tmp_path}/out --fields audio")
    data = shardtts.Dataset(tmp_path / "out")
    assert {name: len(data[name]["audio"]) / data.sample_rate for name in data.ids} == {"a": 1, "b": SECONDS}
