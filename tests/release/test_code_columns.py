"""Codes that the release stored in its shards, without audio: the hardest to give the table's later columns."""

import shardtts
from shardtts.reading.code_shapes import has_code_columns
from shardtts.reading.packed import Packed
from tests.code_columns import OWN_FIELDS, RECIPE, assert_table_knows, follow_the_warning
from tests.corpora import snapshot
from tests.in_process import run
from tests.release.pinned import computed


def test_reruns_and_appends_go_on_without_the_columns_until_mend_adds_them(released, copied):
    (copied / "own_fields.py").write_text(OWN_FIELDS)
    (copied / "own.toml").write_text(RECIPE)
    out, flags = copied / "old", f"--recipe {copied}/own.toml --val 0 --shard_hours 0.001 --max_rejected 1 --workers 0"
    first = f"pack {copied}/corpora/first {out} --fields spelt {flags}"
    released([first], cwd=copied)
    before = snapshot(out)

    assert computed(run(first)) == {}
    assert snapshot(out) == before
    run(f"pack {copied}/corpora/second {out} --append {flags}")
    assert not has_code_columns(Packed(out), "spelt")
    state = shardtts.Loader(out, fields=["spelt"], batch_size=2).state_dict()

    assert "resumes with version=2" in follow_the_warning(out, "spelt")

    assert_table_knows(out)
    shardtts.Loader(out, fields=["spelt"], batch_size=2, version=2).load_state_dict(state)
    shardtts.remove(out, ids=shardtts.Dataset(out).ids[:1], purge=True)
    assert_table_knows(out)
