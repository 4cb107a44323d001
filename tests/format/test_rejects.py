"""The lines of rejected.jsonl."""

import json

import pytest

from shardtts.format.rejects import LeftOut, decode_left_out, encode_left_out
from shardtts.reasons import Kind, Reason


def test_a_line_is_readable_and_has_values_only_if_there_are_any():
    line = encode_left_out(LeftOut("é", "表.csv:3", Reason.of(Kind.MISSING_AUDIO, "é.wav"))).decode()
    assert line == '{"id": "é", "source": "表.csv:3", "reason": "missing audio: é.wav", "kind": "missing audio"}\n'
    line = encode_left_out(LeftOut("a", "b", Reason.of(Kind.UNKNOWN_SYMBOL, "'ab'", symbols=["ab"])))
    assert list(json.loads(line)) == ["id", "source", "reason", "kind", "values"]


@pytest.mark.parametrize("odd", list("\n\r\v\x1b\x1c\x7f\x85\x9b\u2028\u2029\u202e\udcff"), ids=ascii)
def test_a_line_is_one_printable_line_and_reads_back(odd):
    text = f"\\{odd}é"
    entry = LeftOut(text, text, Reason.of(text, text, symbols=[text]))
    line = encode_left_out(entry)
    [only] = line.decode().splitlines()
    assert only.isprintable()
    assert decode_left_out(line) == entry


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"id": "a", "reason": "b"}',
        b'{"id": "a", "source": "b", "reason": 3}',
        b'{"id": "a", "source": "b", "reason": "c", "kind": 3}',
        b'{"id": "a", "source": "b", "reason": "c", "kind": "c", "values": []}',
    ],
)
def test_an_edited_line_is_refused(line):
    with pytest.raises(ValueError):  # noqa: PT011 - the wording is json's
        decode_left_out(line)
