"""Each tutorial runs as a reader would run it: in a shell, in an empty folder.

A `text` block shows what the block before it prints. Its lines must be among the real ones, apart from their numbers,
and `...` stands for anything.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shardtts.fields.builtin import voice
from shardtts.segmenting.recognisers import ENGLISH_CTC
from tests.corpora import ROOT
from tests.manual_pages import BLOCK


def page(tutorial):
    return (ROOT / f"docs/tutorials/{tutorial}.md").read_text()


def follow(text, folder):
    """Save the tutorial's files and run its commands. Return what each block of commands printed."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    outputs = []
    for language, untested, block in BLOCK.findall(text):
        if untested:
            continue
        if language == "sh":
            ran = subprocess.run(
                ["bash", "-ec", f"exec 2>&1\n{block}"], cwd=folder, env=environment, capture_output=True, text=True
            )
            assert ran.returncode == 0, f"{block}\n{ran.stdout}"
            outputs.append(ran.stdout)
        elif language == "text":
            assert lines_not_printed(block, outputs[-1]) == [], outputs[-1]
        else:
            (folder / re.match(r"# (\S+)\n", block)[1]).write_text(block)
    return outputs


def lines_not_printed(shown, printed):
    def without_numbers(line):
        return " ".join(re.sub(r"-?\d[\d.,]*", "0", line).split())

    def is_printed(line):
        pattern = ".*".join(re.escape(without_numbers(part)) for part in line.split("..."))
        return any(re.fullmatch(pattern, without_numbers(real)) for real in printed.splitlines())

    return [line for line in shown.splitlines() if line and not is_printed(line)]


def test_output_that_differs_in_more_than_numbers_is_noticed():
    printed = "packed 1,200 clips in 3.5 s\n  wrote /a/b/voice\n"
    assert lines_not_printed("packed 7 clips in 0.1 s\n...\nwrote .../voice\n", printed) == []
    assert lines_not_printed("packed 7 rows in 0.1 s\n", printed) == ["packed 7 rows in 0.1 s"]


def test_my_own_voice(hub_model, tmp_path):
    hub_model(ENGLISH_CTC, with_text=True)
    hub_model(voice.DEFAULT_MODEL)
    follow(page("voice"), tmp_path)
    assert "chapter1" in (tmp_path / "for-piper/metadata.csv").read_text()
    suspects = set((tmp_path / "report.suspects.txt").read_text().split())
    assert suspects
    assert suspects.isdisjoint(path.stem for path in (tmp_path / "for-piper").rglob("*.wav"))


@pytest.mark.slow
def test_a_classic_model_resumes_exactly(tmp_path):
    *_, resumed, straight = follow(page("classic_model"), tmp_path)
    losses = [float(line.split()[-1]) for line in straight.splitlines()]
    assert resumed == straight
    assert losses[-1] < losses[0]


def test_a_codec_language_model_resumes_on_changed_data(hub_model, model, moto_endpoint, use_s3, tmp_path):
    hub_model("HuggingFaceTB/SmolLM2-135M-Instruct", with_text=True)
    use_s3(moto_endpoint)
    small_codec = str(model("mimi"))  # The real one takes minutes on a CPU.
    outputs = follow(page("codec_language_model").replace("kyutai/mimi", small_codec), tmp_path)
    before, after = (set(re.findall(r"[a-z]+-\d{4}", output)) for output in outputs if "ids:" in output)
    assert before
    assert before.isdisjoint(after)
    assert any(int(id[-4:]) >= 20 for id in after)  # Of the new tar.
    assert not any(id.startswith("tenor") for id in after)
