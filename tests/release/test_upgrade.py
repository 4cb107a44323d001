"""The release's own code and today's, on the same files."""

import itertools

import pytest

from tests.archives import write_archive
from tests.corpora import snapshot
from tests.in_process import run
from tests.release.pinned import computed, run_commands, tar_identities
from tests.servers import FaultyServer


def commands(out):
    return [
        f"pack corpora/first {out} --recipe recipes/built_in.toml --val 3 --shard_hours 0.001 --workers 0",
        f"extract_mulaw {out} --mulaw.bits 8 --workers 0",
        f"pack corpora/second {out} --append --val 2 --shard_hours 0.001 --workers 0",
    ]


def tars_and_tables(dataset):
    """Their names, which hold the hashes of their contents."""
    paths = [*dataset.rglob("*.tar"), *dataset.rglob("table-*")]
    return sorted(str(path.relative_to(dataset)) for path in paths)


def test_an_upgrade_computes_nothing_and_packs_the_same_files_afresh(released, copied):
    released(commands("old"), cwd=copied)
    names, tars = tars_and_tables(copied / "old"), tar_identities(copied / "old")

    outputs = run_commands([*commands("old"), *commands("new")], cwd=copied)

    assert [computed(output) for output in outputs[:3]] == [{}, {}, {}]
    assert tar_identities(copied / "old") == tars
    assert tars_and_tables(copied / "new") == names


def test_a_rerun_leaves_format_1_to_the_release_and_format_2_is_refused_by_it(released, copied):
    first, layer, append = commands("old")
    released([first, layer], cwd=copied)
    before = snapshot(copied / "old")
    run_commands([first, layer], cwd=copied)
    assert snapshot(copied / "old") == before

    run_commands([append], cwd=copied)
    with pytest.raises(AssertionError, match="has format version 2"):
        released(["info old"], cwd=copied)


def test_what_the_release_packed_from_remote_tars_or_parquet_keeps_its_shards(released, tmp_path):
    for number, suffix in itertools.product(range(2), ("tar", "parquet")):
        write_archive(tmp_path / f"corpus/{number}.{suffix}", range(40 * number, 40 * number + 40))
    with FaultyServer(tmp_path / "corpus") as server:
        flags = "--fields audio --limits.min_seconds 0.1 --val 5 --shard_hours 0.003 --workers 0"
        urls = {suffix: f"{server.endpoint}/bucket/{{0..1}}.{suffix}" for suffix in ("tar", "parquet")}
        packs = [f"pack {url} {tmp_path / suffix} {flags}" for suffix, url in urls.items()]
        released(packs, cwd=tmp_path)
        tars = tar_identities(tmp_path)
        assert [computed(run(command)) for command in packs] == [{}, {}]
        assert tar_identities(tmp_path) == tars
        assert len(tars) == 2 + 2 * 4
