"""The list, its filters, and one clip."""

import io
import shutil

import numpy as np
import pytest
import soundfile
from PIL import Image

import shardtts
from shardtts.review.columns import Numbers
from shardtts.review.differences import against_earlier, against_heard
from tests.corpora import ROOT, add, pack, pack_lengths, snapshot, write_wav
from tests.edited import edit
from tests.review.served import CLIPS, ODD_ID, Client, stored
from tests.servers import FaultyServer


def test_suspects_come_first_with_their_reason(client):
    first, *others = client.rows()
    assert (first["id"], first["reasons"][0].partition(":")[0]) == ("hasty", "Too fast for its text")
    assert {row["id"]: (row["text"], row["reasons"]) for row in others} == {
        clip_id: (text, []) for clip_id, (text, _, _) in CLIPS.items() if clip_id != "hasty"
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"show": "suspects"}, ["hasty"]),
        ({"search": "RED"}, ["a", "c"]),
        ({"search": "ｒｅｄ fox"}, ["a"]),
        ({"search": "onerror"}, [ODD_ID]),
        ({"search": ".*"}, []),
        ({"names": {"speaker": "bo"}}, ["b", "d"]),
        ({"names": {"split": "val"}}, ["e"]),
        ({"names": {"label.mood": "calm", "speaker": "ana"}}, ["hasty", "c", "e"]),
        ({"names": {"label.gone": "x"}}, []),
        ({"ranges": {"label.snr": [None, 20]}}, ["b", "c"]),
        ({"ranges": {"seconds": [1.25, None], "label.snr": [30, 40]}}, ["d", "e"]),
        ({"sort": "label.snr"}, ["b", "c", "d", "e", ODD_ID, "hasty", "a"]),
        ({"sort": "label.snr", "descending": True}, ["hasty", ODD_ID, "e", "d", "c", "b", "a"]),
        ({"sort": "text"}, ["a", "d", "hasty", "e", "c", ODD_ID, "b"]),
        ({"sort": "id", "descending": True}, sorted(CLIPS, reverse=True)),
        ({"sort": "speaker", "search": "us."}, [ODD_ID, "d"]),
    ],
)
def test_a_query_gives_its_clips_in_order(client, query, expected):
    assert client.ids(**query) == expected


def test_a_search_finds_saved_and_pending_corrections(client, dataset):
    assert client.ids(search="fox") == ["a"]
    edit(dataset, [{"id": "a", "text": "A hen."}, {"id": "b", "text": "A hen too."}])
    client.get("status")
    client.correct("b", "text", "No fox.")
    client.correct("b", "speaker", "dee")
    assert (client.ids(search="hen"), client.ids(search="fox")) == (["a"], ["b"])
    assert (client.ids(names={"speaker": "bo"}), client.ids(names={"speaker": "dee"})) == (["d"], ["b"])


def test_a_search_works_again_once_its_index_is_back(dataset, tmp_path):
    index = next(dataset.glob("train-*.idx"))
    away = index.rename(tmp_path / "away")
    client = Client(dataset)
    assert len(client.ids()) == len(CLIPS)
    assert index.name in client.post("selections", {"search": "fox"}, 422)["error"]
    away.rename(index)
    assert client.ids(search="fox") == ["a"]


def test_a_range_tells_the_time_kept_inside_and_outside_it(client):
    assert {column["key"]: sum(column["counts"]) for column in client.get("overview")["numbers"]} == {
        "seconds": 7,
        "label.snr": 6,
    }
    client.flag("b", "remove")
    selection = client.post("selections", {"ranges": {"label.snr": [10, 30]}})
    assert sum(selection["histograms"]["seconds"]) == selection["count"] == 3
    inside, outside = client.get(f"selections/{selection['name']}/amounts")["ranges"]["label.snr"]
    assert (inside["seconds"], outside["seconds"]) == pytest.approx((1.2 + 1.3, 1 + 1.4 + 1.5 + 0.9), abs=0.01)


@pytest.mark.parametrize(
    "values",
    [
        [np.nan],
        [0, 0],
        [0.5, 0.5],
        [0, 1],
        [-3.2, np.inf, 7],
        [1e-9, 3e-9],
        [1e18, 1e18 + 256],
        [-1e300, 1e300],
        range(999),
    ],
)
def test_every_finite_value_is_in_a_bar(values):
    values = np.array(values, float)
    column = Numbers("x", values, np.ones(len(values), bool))
    counts = column.histogram(np.arange(len(values)))
    assert sum(counts) == np.isfinite(values).sum()
    assert len(column.edges) == len(counts) + 1 <= 43
    assert (np.diff(column.edges) > 0).all()


def test_a_clip_has_its_exact_audio_a_waveform_and_a_mel(client, dataset):
    expected = shardtts.Dataset(dataset)[ODD_ID]["audio"]
    audio, _ = soundfile.read(io.BytesIO(client.get("audio", id=ODD_ID)), dtype="float32")
    np.testing.assert_array_equal(audio, expected)
    highest, lowest = client.get("waveform", id=ODD_ID)
    assert (max(highest), min(lowest)) == pytest.approx((expected.max(), expected.min()), abs=1e-4)
    assert Image.open(io.BytesIO(client.get("mel", id=ODD_ID))).height == 80
    assert "no clip 'z'" in client.get("audio", 404, id="z")["error"]


@pytest.mark.parametrize(
    ("text", "heard", "language", "marks"),
    [
        ("Mr. Lee's 12 hens, all red!", "MISTER LEES TWELVE HENS ALL RED", "en", [[], []]),
        ("The red fox ran off.", "the bed fox ran", "en", [["red", "off"], ["bed"]]),
        ("他来了。", "他走了", "zh", [["来"], ["走"]]),
        ("這是書", "这是书", "zh", [[], []]),
        ("猫が好きです", "犬が好きです", "ja", [["猫"], ["犬"]]),
        ("ذَهَبَ الولد إلى البيت", "ذهب الولد إلى السوق", "ar", [["البيت"], ["السوق"]]),
        ("", "hello", "en", [[], ["hello"]]),
    ],
)
def test_only_what_sounds_different_is_marked(text, heard, language, marks):
    sides = against_heard(text, heard, language)
    assert ["".join(piece for piece, _ in side) for side in sides] == [text, heard]
    assert [[piece for piece, is_marked in side if is_marked] for side in sides] == marks


def test_a_correction_is_marked_down_to_its_punctuation():
    assert against_earlier("so be it.", "So be it?")[1] == [("So", True), (" be it", False), ("?", True)]


@pytest.mark.slow
def test_what_was_heard_is_shown_and_its_error_rate_has_a_histogram(dataset, recogniser):
    add("cer", dataset, **{"heard.model": recogniser("ctc")})
    client = Client(dataset)
    heard = shardtts.Dataset(dataset)["a"]["heard"].tobytes().decode()
    assert "".join(piece for piece, _ in client.clip("a")["heardMarks"]) == heard
    assert [column["key"] for column in client.get("overview")["numbers"]] == ["seconds", "cer", "label.snr"]


@pytest.mark.parametrize(("fields", "text"), [(["audio"], ""), (["tokens"], "Hi."), (["mel"], "Hi.")])
def test_a_dataset_with_few_fields_can_be_reviewed(tmp_path, fields, text):
    corpus = [shardtts.Utterance(id=f"u{n}", audio=write_wav(tmp_path / f"{n}.wav", 1, n), text=text) for n in range(2)]
    pack(corpus, tmp_path / "out", fields=fields)
    client = Client(tmp_path / "out")
    overview = client.get("overview")
    assert (overview["hasAudio"], overview["hasMel"]) == (fields == ["audio"], fields != ["tokens"])
    client.get("audio", 200 if overview["hasAudio"] else 404, id="u0")
    client.get("mel", 200 if overview["hasMel"] else 404, id="u0")
    client.correct("u0", "text", "Hello.")
    client.save()
    assert stored(tmp_path / "out", "text") == {"u0": "Hello.", "u1": text}


def test_format_1_is_left_as_it_is_until_something_is_saved(tmp_path):
    dataset = shutil.copytree(ROOT / "tests/fixtures/format_1/dataset", tmp_path / "old")
    before, texts, client = snapshot(dataset), stored(dataset, "text"), Client(dataset)
    assert {row["id"]: row["text"] for row in client.rows(sort="text")} == texts
    client.correct(first := min(texts), "text", "Mended.")
    assert (client.clip(first)["warnings"], len(client.get("versions"))) == ([], 1)
    assert snapshot(dataset) == before
    assert client.save()["version"] == 2
    assert stored(dataset, "text") == texts | {first: "Mended."}


def test_over_http_it_is_read_only_and_fetches_only_what_is_asked_for(tmp_path, own_node):
    dataset = pack_lengths(tmp_path, [1] * 60, shards=6, text=[f"Text {number}." for number in range(60)])
    with FaultyServer(dataset) as server:
        client = Client(f"{server.endpoint}/bucket")
        assert "read-only" in client.get("overview")["whyReadOnly"]
        name = client.post("selections", {"search": "text 5", "sort": "id"})["name"]
        assert server.tar_requests() == []
        assert [row["text"] for row in client.get(f"selections/{name}/clips/1/2")] == ["Text 50.", "Text 51."]
        assert 0 < len(server.tar_requests()) <= 2
        for path, body in {"flag": {"id": "u1", "key": "good", "value": True}, "save": "", "restore": 1}.items():
            assert "read-only" in client.post(path, body, 403)["error"]
