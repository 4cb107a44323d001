"""Putting a tar together from stretches of other files."""

import resource

import numpy as np
import pytest

from shardtts.building.worker.tar_file import write_tar


@pytest.mark.parametrize("is_read_next", [False, True])
def test_stretches_that_cross_the_buffers_end_arrive_whole(tmp_path, is_read_next):
    content = np.random.default_rng(0).bytes(12 << 20)
    (part := tmp_path / "part").write_bytes(content)
    spans = [range(512, 5 << 20), range(12 << 20), range(1024, 1536)]
    size = write_tar(tmp_path / "tar", [(part, span) for span in spans], is_read_next=is_read_next)
    expected = b"".join(content[span.start : span.stop] for span in spans) + bytes(1024)
    assert (size, (tmp_path / "tar").read_bytes() == expected) == (len(expected), True)


def test_a_part_that_was_cut_short_is_an_error(tmp_path):
    (part := tmp_path / "part").write_bytes(bytes(512))
    with pytest.raises(OSError, match="cut short"):
        write_tar(tmp_path / "tar", [(part, range(1024))], is_read_next=False)


def test_a_limit_that_falls_within_a_block_is_named_as_the_cause(tmp_path):
    (part := tmp_path / "part").write_bytes(bytes(9 << 20))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((8 << 20) - 1, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_tar(tmp_path / "tar", [(part, range(9 << 20))], is_read_next=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
