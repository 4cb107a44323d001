"""`update`, and edits that outlive it, `pack` and an append."""

import os
import shutil

import pytest

import shardtts
from tests.corpora import add, make_corpus, manifest, pack, read_rows, rejects, snapshot, write_rows, write_wav
from tests.in_process import advised, attempt, run, values_of

SHARDED = {"fields": ["audio", "tokens", "mel"], "shard_hours": 6 / 3600, "val": 0.3}


@pytest.fixture
def corpus(tmp_path):
    return make_corpus(tmp_path / "corpus", 12)


@pytest.fixture
def out(corpus, tmp_path):
    pack(corpus, tmp_path / "out", **SHARDED)
    return tmp_path / "out"


def update(dataset, *corpus, **options):
    return shardtts.update(dataset, *corpus, **{"workers": 0, **options})


def revise(corpus, **changes):
    """By id: new values for its row, or None to take the row out. A new id gets a new clip."""
    rows = {row["audio"][5:-4]: row for row in read_rows(corpus / "metadata.jsonl")}
    for name, values in changes.items():
        if name not in rows:
            write_wav(corpus / f"wavs/{name}.wav", seed=list(name.encode()))
            rows[name] = {"audio": f"wavs/{name}.wav", "text": "New.", "speaker": "ana"}
        rows[name] = None if values is None else rows[name] | values
    write_rows(corpus / "metadata.jsonl", filter(None, rows.values()))


def splits_of(dataset):
    return {item["id"]: split for split in manifest(dataset)["splits"] for item in shardtts.Dataset(dataset, split)}


def grow_by(how, corpus, out):
    if how == "update":
        return update(out)
    return pack(corpus, out, append=how == "append", **SHARDED)


def test_an_updated_dataset_equals_one_packed_afresh(corpus, out, tmp_path):
    add("mulaw", out)
    revise(corpus, new1={}, new2={}, u001={"text": "Other.", "snr": 3}, u002={"speaker": "ana"}, u003=None)
    write_wav(corpus / "wavs/u004.wav", seed=99)
    result = update(out)
    assert result.computed == {"audio": 4, "tokens": 4, "mel": 3, "mulaw": 3}  # One file is decoded to compare it.
    for said in ("added 2 utterances", "lost 1 utterance", "changed the audio of 1", "changed the transcript of 1"):
        assert any(notice.startswith(said) for notice in result.notices), result.notices

    pack(corpus, tmp_path / "afresh", **SHARDED)
    add("mulaw", tmp_path / "afresh")
    assert values_of(out) == values_of(tmp_path / "afresh")
    assert splits_of(out) == splits_of(tmp_path / "afresh")

    before = snapshot(out)
    assert update(out).notices[-1] == "nothing has changed"
    assert snapshot(out) == before


def test_adding_a_clip_writes_about_a_clip(corpus, out):
    before = snapshot(out)
    revise(corpus, new={})
    update(out)
    after = snapshot(out)
    assert [path.name for path in before if before[path] != after[path]] == ["manifest.json"]
    assert sum(path.stat().st_size for path in after.keys() - before.keys() if path.suffix == ".tar") < 100_000


def test_the_recipe_and_flags_are_remembered_from_any_folder(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.txt").write_text("it/u001\n")
    flags = "--recipe f5 --fields audio,tokens --language de --name it --exclude bad.txt --workers 0"
    run(f"pack corpus out {flags}")
    revise(corpus, new={"text": "Zwölf?"})
    monkeypatch.chdir(corpus)
    run(f"update {tmp_path}/out --workers 0")
    values, symbols = values_of(tmp_path / "out"), shardtts.Dataset(tmp_path / "out").vocabularies["tokens"]
    assert (len(values), values["it/new"]["language"]) == (12, "de")
    assert "".join(symbols[token] for token in values["it/new"]["tokens"]) == "Zwö lf?"  # As F5-TTS spaces it.


def test_a_dry_run_says_what_would_change(corpus, out):
    revise(corpus, new={}, u003=None)
    os.utime(corpus / "wavs/u001.wav")
    before = snapshot(out)
    assert "- added 1 utterance\n- lost 1 utterance" in run(f"update {out} --dry_run --workers 0")
    assert snapshot(out) == before


@pytest.mark.parametrize("missing", ["folder", "content", "audio"])
def test_a_source_that_is_not_there_is_an_error(corpus, out, tmp_path, missing):
    """Even a small one, whose loss the limit on rejects would let pass."""
    extra = make_corpus(tmp_path / "extra", 1, seed=1)
    pack(shardtts.Corpus(extra, name="extra"), out, append=True)
    shutil.rmtree(extra / "wavs" if missing == "audio" else extra)
    if missing == "content":
        extra.mkdir()
    before = manifest(out)
    with pytest.raises(shardtts.Error, match=f"cannot read the source {extra}"):
        update(out)
    assert manifest(out) == before


def test_a_corpus_among_several_in_a_folder_that_is_not_there_is_an_error(tmp_path):
    for seed, name in enumerate(["a", "b"]):
        make_corpus(tmp_path / "all" / name, 2, seed)
    pack(tmp_path / "all", tmp_path / "out")
    shutil.rmtree(tmp_path / "all/b")
    with pytest.raises(shardtts.Error, match="all/b holds no corpus any more"):
        update(tmp_path / "out")


def test_ids_stay_when_another_corpus_appears_in_the_folder(tmp_path):
    make_corpus(tmp_path / "all/a", 2)
    pack(tmp_path / "all", tmp_path / "out")
    make_corpus(tmp_path / "all/b", 1, seed=1)
    update(tmp_path / "out")
    assert sorted(values_of(tmp_path / "out")) == ["b/u000", "u000", "u001"]


def test_a_source_that_has_moved_is_decoded_once_and_remembered(corpus, out, tmp_path):
    tars = set(out.rglob("*.tar"))
    corpus.rename(tmp_path / "moved")
    assert "audio x 12" in run(f"update {out} {tmp_path}/moved --workers 0")
    assert update(out).computed == {}
    assert set(out.rglob("*.tar")) == tars


def test_a_clip_or_a_text_that_has_gone_bad_is_rejected_as_in_pack(corpus, out):
    (corpus / "wavs/u001.wav").write_bytes(b"no audio")
    revise(corpus, u002={"text": "long " * 200})
    with pytest.raises(shardtts.Error, match="max_rejected"):
        update(out)
    assert update(out, max_rejected=0.5).utterances == 10
    assert sorted(rejects(out)) == ["u001", "u002"]

    write_wav(corpus / "wavs/u001.wav", seed=7)
    revise(corpus, u002={"text": "Short."})
    assert (update(out).utterances, rejects(out)) == (12, {})


def test_an_utterance_follows_its_split(corpus, tmp_path):
    revise(corpus, u001={"split": "test"}, u002={"split": "test"})
    pack(corpus, tmp_path / "out")
    revise(corpus, u001={"split": "train"}, u003={"split": "test"})
    assert update(tmp_path / "out").computed == {"audio": 2, "tokens": 2, "mel": 2}
    assert sorted(name for name, split in splits_of(tmp_path / "out").items() if split == "test") == ["u002", "u003"]


def test_held_out_speakers_stay_held_out(corpus, tmp_path):
    pack(corpus, tmp_path / "out", val=1, val_by="speaker")
    (held_out,) = {item["speaker"] for item in shardtts.Dataset(tmp_path / "out", "val")}
    revise(corpus, theirs={"speaker": held_out}, other={"speaker": "dee"})
    update(tmp_path / "out")
    assert [splits_of(tmp_path / "out")[name] for name in ("theirs", "other")] == ["val", "train"]


def test_of_two_sources_with_one_id_the_one_that_was_packed_counts(corpus, tmp_path):
    mended = shutil.copytree(corpus, tmp_path / "mended")
    (corpus / "wavs/u001.wav").write_bytes(b"no audio")
    pack(corpus, tmp_path / "out")
    pack(mended, tmp_path / "out", append=True)
    before = values_of(tmp_path / "out")
    assert (len(before), update(tmp_path / "out").rejected) == (12, {})
    assert values_of(tmp_path / "out") == before


def test_utterances_from_a_program_are_never_lost(corpus, out, tmp_path):
    pack([shardtts.Utterance(id="own", audio=write_wav(tmp_path / "own.wav", seed=50), text="Own.")], out, append=True)
    assert any("'own'; they stay" in notice for notice in update(out).notices)
    assert "own" in values_of(out)


def test_nor_are_they_if_they_were_removed_for_a_while(out, tmp_path):
    pack([shardtts.Utterance(id="own", audio=write_wav(tmp_path / "own.wav", seed=50), text="Own.")], out, append=True)
    for is_removed in (True, False):
        shardtts.edit(out, [{"id": "own", "remove": is_removed}], workers=0)
        update(out)
    assert "own" in values_of(out)


def test_a_dataset_that_remembers_no_source_is_told_it_once(corpus, tmp_path):
    rows = read_rows(corpus / "metadata.jsonl")
    listed = [shardtts.Utterance(id=row["audio"][5:-4], **row | {"audio": corpus / row["audio"]}) for row in rows]
    pack(listed, tmp_path / "out")
    assert "remembers no source" in attempt(f"update {tmp_path}/out").output
    update(tmp_path / "out", corpus)
    revise(corpus, u003=None)
    assert update(tmp_path / "out").utterances == 11


def test_a_listings_commands_run_only_when_they_are_allowed_again(corpus, tmp_path):
    (tmp_path / "kaldi").mkdir()
    (tmp_path / "kaldi/wav.scp").write_text(f"a touch {tmp_path}/ran; cat {corpus}/wavs/u000.wav |\n")
    (tmp_path / "kaldi/text").write_text("a Red fox.\n")
    pack(shardtts.Corpus(tmp_path / "kaldi", allow_commands=True), tmp_path / "out")
    (tmp_path / "ran").unlink()
    with pytest.raises(shardtts.UsageError, match="--allow_commands"):
        update(tmp_path / "out")
    assert not (tmp_path / "ran").exists()
    assert update(tmp_path / "out", allow_commands=True).utterances == 1


@pytest.mark.parametrize("how", ["update", "pack", "append"])
def test_edits_outlive_a_grown_corpus(corpus, out, how):
    add("mulaw", out)
    changes = [
        {"id": "u001", "text": "Mended.", "snr": 3},
        {"id": "u002", "speaker": "dee"},
        {"id": "u003", "remove": 1},
    ]
    shardtts.edit(out, changes, rename_speakers={"ana": "Ana"}, workers=0)
    expected = {name: item | {"mulaw": None} for name, item in values_of(out).items()}
    revise(corpus, new={}, u003={"text": "Changed in the corpus."})
    assert grow_by(how, corpus, out).rejected == {}
    values = values_of(out)
    assert values.pop("new")["speaker"] == "Ana"
    assert {name: item | {"mulaw": None} for name, item in values.items()} == expected


def test_packing_again_keeps_a_layer_that_was_edited(corpus, tmp_path):
    pack(corpus, tmp_path / "out", fields=["audio"])
    add("tokens", tmp_path / "out")
    shardtts.edit(tmp_path / "out", [{"id": "u001", "text": "Mended."}, {"id": "u002", "remove": True}], workers=0)
    before = values_of(tmp_path / "out")
    assert pack(corpus, tmp_path / "out", fields=["audio"]).computed == {}
    assert values_of(tmp_path / "out") == before


@pytest.mark.parametrize("how", ["update", "pack"])
def test_an_edit_gives_way_where_the_corpus_has_changed_since(corpus, out, how):
    original = values_of(out)["u001"]["text"]
    shardtts.edit(out, [{"id": "u001", "text": "First.", "snr": 3}], workers=0)
    shardtts.edit(out, [{"id": "u001", "text": "Second."}], workers=0)
    revise(corpus, u001={"text": "Theirs."})
    assert any("changed the text of 1 utterance since the edit" in n for n in grow_by(how, corpus, out).notices)
    assert (values_of(out)["u001"]["text"], values_of(out)["u001"]["labels"]) == ("Theirs.", {"snr": 3})

    revise(corpus, u001={"text": original})
    grow_by(how, corpus, out)
    assert values_of(out)["u001"]["text"] == original


def test_an_edit_that_gave_way_to_an_appended_row_is_forgotten(corpus, out):
    original = read_rows(corpus / "metadata.jsonl")[1]
    shardtts.edit(out, [{"id": "u001", "text": "Mended."}], workers=0)
    revise(corpus, u001=None)
    update(out)
    write_rows(corpus / "metadata.jsonl", [original | {"text": "Theirs."}])
    grow_by("append", corpus, out)
    revise(corpus, u001=original)
    update(out)
    assert values_of(out)["u001"]["text"] == original["text"]


def test_a_corrected_speaker_outlives_the_merging_of_the_names_that_it_had(out):
    for speaker in ("dee", "eve"):
        shardtts.edit(out, [{"id": "u001", "speaker": speaker}], workers=0)
    shardtts.edit(out, rename_speakers={"dee": "eve"}, workers=0)
    update(out)
    assert values_of(out)["u001"]["speaker"] == "eve"


def test_a_removed_utterance_that_no_shard_has_is_brought_back_by_update(corpus, out):
    before = values_of(out)
    shardtts.remove(out, ids=["u001"])
    pack(corpus, out, **SHARDED)
    notices = shardtts.edit(out, [{"id": "u001", "remove": False}]).notices
    run(advised("\n".join(notices), "update") + " --workers 0")
    assert values_of(out) == before


def test_with_a_second_folder_edits_follow_their_ids_and_excluded_clips_are_named(corpus, tmp_path):
    out, second = tmp_path / "out", make_corpus(tmp_path / "second", 3, seed=1)
    (tmp_path / "bad.txt").write_text("u005\n")
    pack(shardtts.Corpus(corpus, exclude=tmp_path / "bad.txt"), out)
    shardtts.edit(out, [{"id": "u001", "remove": True}, {"id": "u002", "text": "Mended.", "speaker": "ana"}], workers=0)

    output = run(f"pack {corpus} {second} {out} --recipe coqui_vits --exclude {tmp_path}/bad.txt --workers 0")
    assert "excluded 0 of the 1 ids" in output
    assert "1 utterance that --exclude had left out came back, such as 'corpus/u005'" in output
    values = values_of(out)
    assert ("corpus/u001" in values, "second/u001" in values) == (False, True)
    assert (values["corpus/u002"]["text"], values["corpus/u002"]["speaker"]) == ("Mended.", "corpus/ana")


def test_an_append_names_excluded_clips_that_come_back(corpus, tmp_path):
    (tmp_path / "bad.txt").write_text("u005\n")
    pack(shardtts.Corpus(corpus, exclude=tmp_path / "bad.txt"), tmp_path / "out")
    assert any("came back, such as 'u005'" in notice for notice in pack(corpus, tmp_path / "out", append=True).notices)
    assert update(tmp_path / "out").rejected == {}


def test_one_voice_in_two_folders(tmp_path):
    for seed, name in enumerate(["monday", "tuesday"]):
        write_wav(tmp_path / name / "a.wav", seed=seed)
        write_rows(tmp_path / name / "metadata.jsonl", [{"audio": "a.wav", "text": "Red fox."}])
    flags = f"{tmp_path}/out --recipe coqui_vits --workers 0"
    run(f"pack {tmp_path}/monday {flags}")
    run(advised(run(f"pack {tmp_path}/monday {tmp_path}/tuesday {flags}"), "edit"))
    assert "kept apart" not in run(f"pack {tmp_path}/monday {tmp_path}/tuesday {flags}")
    assert {(item["speaker"], item["speaker_id"]) for item in values_of(tmp_path / "out").values()} == {("default", 0)}
    assert "speakers   1: default\n" in run(f"info {tmp_path}/out")


def test_packing_again_without_the_first_flags_names_what_changed(test_data, corpus, tmp_path):
    config, out = test_data / "configs/piper_en_US-ljspeech-medium.onnx.json", tmp_path / "out"
    (tmp_path / "bad.txt").write_text("u005\n")
    run(f"pack {corpus} {out} --recipe {config} --audio.steps trim --workers 0")
    assert config.name in run(f"info {out}")
    before = values_of(out)

    output = run(f"pack {corpus} {out} --exclude {tmp_path}/bad.txt --workers 0")
    assert "changed audio.steps from ['trim'] to []" in output
    assert "the ids of tokens are not those of the earlier dataset" in output
    run(advised(output, "restore"), f"remove {out} --ids {tmp_path}/bad.txt", f"update {out} --workers 0")
    assert values_of(out) == {name: item for name, item in before.items() if name != "u005"}


def test_a_trial_append_does_not_narrow_the_source(corpus, out):
    revise(corpus, new={})
    write_rows(corpus / "metadata.jsonl", read_rows(corpus / "metadata.jsonl")[::-1])
    pack(shardtts.Corpus(corpus, limit=2), out, append=True)
    assert update(out).utterances == 13


def test_rows_go_to_train_when_the_corpus_gives_up_its_splits(corpus, tmp_path):
    revise(corpus, u000={"split": "val"}, u001={"split": "test"})
    pack(corpus, tmp_path / "out", val=None)
    revise(corpus, u000={"split": "train"}, u001={"split": None})
    update(tmp_path / "out")
    assert set(splits_of(tmp_path / "out").values()) == {"train"}


def test_what_an_append_has_held_out_stays_so(corpus, tmp_path):
    pack(corpus, tmp_path / "out")
    pack(shardtts.Corpus(make_corpus(tmp_path / "more", 4, seed=1), name="more"), tmp_path / "out", append=True, val=2)
    assert update(tmp_path / "out").notices[-1] == "nothing has changed"


def test_a_removal_does_not_tip_a_corpus_over_the_limit_on_rejects(corpus, tmp_path):
    (corpus / "wavs/u000.wav").write_bytes(b"no audio")
    pack(corpus, tmp_path / "out")
    shardtts.remove(tmp_path / "out", speakers=["bo"])
    assert update(tmp_path / "out").utterances == 7


def test_removed_ids_that_may_be_back_under_a_prefix_are_named(corpus, out, tmp_path):
    shardtts.remove(out, ids=["u001"])
    corpora = [corpus.rename(tmp_path / "renamed"), make_corpus(tmp_path / "second", 1, seed=1)]
    assert any("removed ones, such as 'renamed/u001'" in notice for notice in pack(corpora, out).notices)
    assert not any("removed ones" in notice for notice in update(out).notices)


def test_a_new_take_of_a_corrected_utterance_is_pointed_out(corpus, out):
    shardtts.edit(out, [{"id": "u001", "text": "Mended."}], workers=0)
    write_wav(corpus / "wavs/u001.wav", seed=99)
    assert any("'u001'; check that it still fits" in notice for notice in update(out).notices)
