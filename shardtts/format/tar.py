"""The bytes around members in a tar. They depend on name and size alone, so equal content gives equal tars.

`tarfile`, and so `webdataset.TarWriter`, spends more time on a small member's header than its field takes to compute.
"""

BLOCK_BYTES = 512
END_OF_ARCHIVE = bytes(2 * BLOCK_BYTES)

_MODE_AND_OWNER = b"0000644\0" + b"0000000\0" * 2
_MTIME = b"00000000000\0"
_TYPE_AND_MAGIC = (b"0" + bytes(100) + b"ustar\x0000").ljust(BLOCK_BYTES - 156, b"\0")
_CONSTANT_SUM = sum(_MODE_AND_OWNER + _MTIME + b" " * 8 + _TYPE_AND_MAGIC)


def header(name: str, size: int) -> bytes:
    """The ustar header of a regular file."""
    raw_name = name.encode("ascii")
    assert len(raw_name) <= 100, name
    raw_size = b"%011o\0" % size
    header_sum = b"%06o\0 " % (_CONSTANT_SUM + sum(raw_name) + sum(raw_size))
    return b"".join((raw_name.ljust(100, b"\0"), _MODE_AND_OWNER, raw_size, _MTIME, header_sum, _TYPE_AND_MAGIC))


def padding(size: int) -> bytes:
    """The zeros that follow a member of `size` bytes."""
    return bytes(-size % BLOCK_BYTES)
