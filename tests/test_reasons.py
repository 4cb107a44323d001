"""Rejects and warnings carry a kind, wherever they travel."""

import pickle

import pytest

import shardtts
from shardtts.audio.io.fetch import open_origin
from shardtts.corpus.textgrids import TextGrids
from shardtts.reasons import Kind, Reason, as_warning
from shardtts.storage.origins import Command


def test_a_reason_prints_as_its_message_and_its_kind_is_a_plain_string():
    reason = Reason.of(Kind.UNKNOWN_SYMBOL, "'ab'", symbols=["ab"])
    assert (str(reason), repr(reason.kind)) == ("unknown symbol: 'ab'", "'unknown symbol'")
    assert {reason} == {Reason("unknown symbol", "unknown symbol: 'ab'", {"symbols": ["ab"]})}
    assert reason != Reason.of(Kind.UNKNOWN_SYMBOL, "'ab'")
    assert str(Reason.of(Kind.EMPTY_TRANSCRIPT)) == "empty transcript"


def test_a_users_warning_is_of_the_kind_other():
    assert as_warning("loud: very") == Reason("other", "loud: very")


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((), "", ""),
        (("no side file",), "no side file", "no side file"),
        (("wrong speaker: bo: again",), "wrong speaker", "wrong speaker: bo: again"),
        ((ValueError("odd: very"),), "odd", "odd: very"),
        (("odd", 3), "('odd', 3)", "('odd', 3)"),
    ],
)
def test_a_users_reject_has_the_text_before_its_first_colon_as_its_kind(arguments, kind, message):
    rejected = shardtts.Rejected(*arguments)
    assert (rejected.args, str(rejected), rejected.reason) == (arguments, message, Reason(kind, message))
    assert pickle.loads(pickle.dumps(rejected)).reason == rejected.reason


def test_a_given_reason_survives_pickling():
    reason = Reason("odd", "not its kind: at all", {"count": 3})
    copy = pickle.loads(pickle.dumps(shardtts.Rejected(reason)))
    assert (copy.reason, copy.detached().reason, copy.args) == (reason, reason, (reason.message,))


def test_a_users_subclass_may_have_a_reason_of_its_own():
    class Noisy(shardtts.Rejected):
        def __init__(self, reason):
            self.reason = reason

        def __str__(self):
            return f"noisy: {self.reason}"

    assert Noisy("hum").detached().reason == Reason("noisy", "noisy: hum")


def test_a_storable_reason_has_no_lone_surrogate():
    stored = Reason.of("k\udcff", "é\udcff", symbols=["\udcff"], count=1).storable()
    assert stored == Reason.of(r"k\udcff", r"é\udcff", symbols=[r"\udcff"], count=1)


def test_a_spooled_failure_keeps_its_reason(tmp_path):
    command, reasons = Command("echo ran >> log; exit 3", str(tmp_path), True), []
    for _ in range(2):
        with pytest.raises(shardtts.Rejected) as raised:
            open_origin(command, str(tmp_path / "spool"), 1000, keep=True)
        reasons.append(raised.value.reason)
    assert (tmp_path / "log").read_text() == "ran\n"
    assert reasons[0] == reasons[1]
    assert reasons[0].kind == Kind.COMMAND_FAILED


@pytest.mark.parametrize(("files", "kind"), [([], "no TextGrid"), (["a/u", "b/u"], "ambiguous TextGrid")])
def test_a_missing_textgrid_is_told_from_an_ambiguous_one(tmp_path, files, kind):
    for name in ["other", *files]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.TextGrid").touch()
    with pytest.raises(shardtts.Rejected, match=f"^{kind}: ") as raised:
        TextGrids(str(tmp_path)).intervals("u", "phones")
    assert raised.value.reason.kind == kind
