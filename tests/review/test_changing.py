"""Pending changes, and saving them."""

import shutil
import sys
from unittest import mock

import pytest

import shardtts
from shardtts.building import transaction
from shardtts.fields.base import FIELDS
from tests.corpora import pack, snapshot, write_wav
from tests.edited import edit
from tests.in_process import run
from tests.review.served import CLIPS, ODD_ID, Client, stored

TEXTS = {clip_id: text for clip_id, (text, _, _) in CLIPS.items()}


def test_changes_outlive_the_server_and_are_saved_as_one_version(client, dataset, monkeypatch):
    before = snapshot(dataset)
    client.correct(ODD_ID, "text", " Mended. ")
    client.correct(ODD_ID, "speaker", "007")
    client.flag("b", "remove")
    client.flag("hasty", "good")
    assert client.ids(show="suspects") == []
    assert snapshot(dataset) == before

    monkeypatch.chdir(dataset.parent)
    again = Client(f"{dataset.name}/")
    changes = again.get("changes")
    assert [(each["stored"], each["value"]) for each in changes["corrections"]] == [
        ("Snow fell on us.", "Mended."),
        ("<i>cy</i>", "007"),
    ]
    assert changes["flagged"]["remove"]["first"] == [["b", "The wet day."]]
    assert again.save()["version"] == len(shardtts.versions(dataset)) == 2
    data = shardtts.Dataset(dataset)
    assert (data[ODD_ID]["text"], data[ODD_ID]["speaker"], "b" in data) == ("Mended.", "007", False)
    assert data["hasty"]["labels"]["good"] is True
    for server in (client, again):
        assert server.get("status")["ready"] == 0
        assert (server.ids(show="suspects"), server.ids(show="good")) == ([], ["hasty"])


def test_saved_marks_and_removals_can_be_taken_back(client, dataset):
    client.flag("b", "remove")
    client.flag("hasty", "good")
    client.save()
    assert "b" not in client.ids()
    assert client.ids(show="removed") == ["b"]
    client.flag("b", "remove", False)
    client.flag("hasty", "good", False)
    client.save()
    assert (stored(dataset, "text"), client.ids(show="suspects")) == (TEXTS, ["hasty"])


def test_undo_takes_back_a_whole_visit_to_the_text_box(client):
    client.flag("a", "good")
    seen = client.clip("a")
    for draft in ("A", "A h", "A hen."):
        client.correct("a", "text", draft, seen, typing="one visit")
    assert client.clip("a")["conflicts"] == []
    client.post("undo")
    assert (client.clip("a")["text"], client.clip("a")["good"]) == ("A red fox.", True)
    client.post("redo")
    assert client.clip("a")["text"] == "A hen."
    assert [client.post("undo")["status"]["ready"] for _ in range(3)] == [1, 0, 0]
    client.flag("b", "good")
    assert client.post("redo")["step"] is None


def test_a_selection_is_removed_in_one_step_and_stays_in_the_list(client, dataset):
    client.flag("a", "remove")
    name = client.post("selections", {"names": {"speaker": "ana"}})["name"]
    assert client.post(f"selections/{name}/remove", True)["clips"] == 3
    assert [row["removed"] for row in client.get(f"selections/{name}/clips/0/9")] == [True] * 4
    client.post("undo")
    assert client.ids(show="removed") == ["a"]
    client.post("redo")
    client.save()
    assert set(stored(dataset, "text")) == {"b", "d", ODD_ID}
    client.post(f"selections/{name}/remove", True, 409)  # Its rows were those of the version before.


@pytest.mark.parametrize(
    ("text", "refusal"), [("Wet § day.", "§"), ("  ", "cannot be empty"), ("Long. " * 9, "than frames")]
)
def test_what_the_recipe_refuses_is_shown_at_its_clip_and_stays_pending(client, dataset, text, refusal):
    client.correct("a", "text", "Mended.")
    client.correct("b", "text", text)
    client.flag("b", "good")
    assert refusal in client.clip("b")["refusal"]
    assert [row["id"] for row in client.rows() if row["heldBack"]] == ["b"]
    assert client.save()["status"]["heldBack"] == 1
    assert stored(dataset, "text") == TEXTS | {"a": "Mended."}
    assert (Client(dataset).clip("b")["text"], client.clip("b")["good"]) == (text.strip(), True)


@pytest.mark.parametrize(("keys", "is_dropped"), [({"unknown": "drop"}, True), ({"symbols": "corpus"}, False)])
def test_a_new_symbol_is_a_warning_only_if_the_edit_will_drop_it(tmp_path, keys, is_dropped):
    corpus = [shardtts.Utterance(id="a", audio=write_wav(tmp_path / "a.wav"), text="Wet day.")]
    pack(corpus, tmp_path / "out", fields=["tokens"], overrides={f"tokens.{k}": v for k, v in keys.items()})
    client = Client(tmp_path / "out")
    client.correct("a", "text", "Wet § day.")
    assert ("§" in str(client.clip("a")["warnings"])) is is_dropped
    assert ("§" in str(client.get("changes")["corrections"][0]["warnings"])) is is_dropped
    assert ("§" in str(client.save()["notices"])) is is_dropped
    assert stored(tmp_path / "out", "text") == {"a": "Wet § day."}


def test_a_change_to_the_dataset_meanwhile_is_a_conflict_only_where_both_changed_one_value(client, dataset):
    for clip_id in "abc":
        client.correct(clip_id, "text", "Mine.")
    shown, seen = client.get("changes")["revision"], client.clip("d")
    theirs = {"a": {"text": "Theirs."}, "b": {"speaker": "dee"}, "c": {"text": "Mine."}, "d": {"text": "Theirs."}}
    edit(dataset, [{"id": clip_id, **values} for clip_id, values in theirs.items()])
    client.post("save", shown, 409)
    client.correct("d", "text", "Mine.", seen)  # It was being typed.
    assert [(each["id"], each["theirs"]) for each in client.get("changes")["obstacles"]] == [
        ("a", "Theirs."),
        ("d", "Theirs."),
    ]
    client.save()
    assert [stored(dataset, "text")[clip_id] for clip_id in "abcd"] == ["Theirs.", "Mine.", "Mine.", "Theirs."]

    client.correct("a", "text", "Mine.")
    client.correct("d", "text", "Theirs.")
    assert client.save()["status"]["heldBack"] == 0
    assert [stored(dataset, "text")[clip_id] for clip_id in "ad"] == ["Mine.", "Theirs."]


def test_changes_follow_their_ids_into_a_dataset_that_was_packed_again(client, dataset, tmp_path):
    client.correct("a", "text", "Mine.")
    client.correct("d", "text", "Also mine.")
    client.flag("a", "good")
    client.flag("c", "remove")
    pack(dataset, tmp_path / "fewer", None, filters=shardtts.Filter(exclude_ids=["a"]))
    shutil.rmtree(dataset)
    shutil.copytree(tmp_path / "fewer", dataset)
    assert client.get("changes")["unplaced"] == {"clips": 1, "first": ["a"]}
    client.save()
    assert stored(dataset, "text") == {i: text for i, text in TEXTS.items() if i not in "ac"} | {"d": "Also mine."}
    (lost,) = client.get("changes")["obstacles"]
    assert (lost["value"], lost["obstacle"]) == ("Mine.", "This clip is no longer in the dataset.")
    assert client.post("correct", {"id": "a", "key": "text", "value": None})["status"]["heldBack"] == 0


def test_two_tabs_that_type_in_one_clip_keep_both_texts(client, dataset):
    other, seen = Client(dataset), client.clip("a")
    client.correct("a", "text", "One.", seen, typing="first")
    for draft in ("Tw", "Two."):
        other.correct("a", "text", draft, seen, typing="second")
    (conflict,) = client.clip("a")["conflicts"]
    assert (conflict["value"], conflict["theirs"]) == ("Two.", "One.")
    client.correct("a", "text", "One.")
    other.save()
    assert stored(dataset, "text")["a"] == "One."


def test_a_save_that_fails_loses_nothing(client, dataset):
    client.correct("a", "text", "Mended.")
    client.post(f"selections/{client.post('selections', {})['name']}/remove", True)
    assert "every utterance" in client.save(400)["error"]
    client.post("undo")
    client.save()
    assert stored(dataset, "text") == TEXTS | {"a": "Mended."}


def test_a_version_is_restored_and_pending_changes_stay(client, dataset):
    client.correct("a", "text", "Mended.")
    client.save()
    client.correct("b", "text", "Pending.")
    assert client.post("restore", 1)["version"] == 3
    assert [version["number"] for version in client.get("versions")] == [3, 2, 1]
    assert stored(dataset, "text") == TEXTS
    assert (client.clip("a")["text"], client.clip("b")["text"]) == ("A red fox.", "Pending.")


def test_a_command_that_commits_during_a_save_is_not_overwritten(client, dataset, monkeypatch):
    client.correct("a", "text", "Mine.")
    client.flag("b", "remove")
    commit = transaction.commit

    def commit_second(*arguments):
        monkeypatch.setattr(transaction, "commit", commit)
        edit(dataset, [{"id": "a", "text": "Theirs."}])
        return commit(*arguments)

    monkeypatch.setattr(transaction, "commit", commit_second)
    assert "another command" in client.save(409)["error"]
    assert stored(dataset, "text") == TEXTS | {"a": "Theirs."}
    changes = client.get("changes")
    assert [(each["value"], each["theirs"]) for each in changes["obstacles"]] == [("Mine.", "Theirs.")]
    assert changes["ready"] == 1


@pytest.mark.parametrize("value", [0.25, "the best take"])
def test_a_mark_never_overwrites_a_users_own_label_called_good(dataset, value):
    edit(dataset, [{"id": "a", "good": value}])
    client = Client(dataset)
    assert "label of your own" in client.post("flag", {"id": "a", "key": "good", "value": True}, 400)["error"]
    clip = client.clip("a")
    assert (clip["numbers"] | clip["names"])["label.good"] == value


def test_changes_are_saved_to_a_bucket(dataset, s3_url):
    run(f"copy {dataset} {s3_url}")
    client = Client(s3_url)
    client.correct("a", "text", "Mended.")
    client.flag("b", "remove")
    Client(s3_url).save()
    assert stored(s3_url, "text") == {i: text for i, text in TEXTS.items() if i != "b"} | {"a": "Mended."}
    assert client.get("status")["ready"] == 0


def test_a_users_field_follows_the_text_if_the_recipe_names_its_code(dataset, tmp_path):
    (tmp_path / "reviewed_fields.py").write_text(
        "import shardtts\n"
        "@shardtts.register_field('letters')\n"
        "class Letters(shardtts.Field):\n"
        "    def compute(self, text):\n"
        "        return [len(text)]\n"
    )
    recipe = tmp_path / "own.toml"
    recipe.write_text('imports = ["reviewed_fields"]')
    with pytest.raises(shardtts.Error, match=r"missing\.toml"):
        Client(dataset, tmp_path / "missing.toml")
    with mock.patch.dict(FIELDS):
        shardtts.add_field("letters", dataset, recipe=recipe, workers=0)
    del sys.modules["reviewed_fields"]
    with mock.patch.dict(FIELDS):
        client = Client(dataset, recipe)
        client.correct("a", "text", "Mended.")
        client.save()
    assert shardtts.Dataset(dataset)["a"]["letters"] == len("Mended.")
