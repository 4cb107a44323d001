"""Listings that a spreadsheet has opened and saved."""

import csv
import io
import random

import pytest

from tests.listings import listed, notices, texts, write_files

TEXTS = ["Hello.", "Well, good day.", 'He said "no", and left; then, "yes".', '"Yes"', "1,000 or 2,000", "One; two."]


def saved(lines, cut_at, delimiter, quoting):
    rows = [line.split(cut_at) if cut_at else [line] for line in lines]
    width, content = max(map(len, rows)), io.StringIO()
    writer = csv.writer(content, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return content.getvalue()


def read(folder, content, **options):
    return texts(listed(write_files(folder, {"metadata.csv": content}), **options))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("cut_at", "delimiter"), [(None, ","), (",", ","), (";", ";")])
@pytest.mark.parametrize("separator", ["|", "\t"])
def test_the_rows_come_back(tmp_path, separator, cut_at, delimiter, quoting):
    for seed in range(12):
        choose = random.Random(seed)
        expected = {f"u{n}": f"{choose.choice(TEXTS)} {n}." for n in range(choose.choice([2, 5, 40]))}
        lines = [f"id{separator}text"] * (seed % 2) + [separator.join(row) for row in expected.items()]
        assert read(tmp_path, saved(lines, cut_at, delimiter, quoting)) == expected, seed


@pytest.mark.parametrize(
    "content",
    [
        'a|Hello.\n"b|Well, good day."\n',
        "a|Hello.,\n,\nb|Well, good day.\n",
        "a|Hello., \nb|Well, good day. \n",
        'a|Hello. \n"b|Well, good day." \n',
        "a|Hello.\t\nb|Well\t good day.\n",
        '"a|Hello.",\n"b|Well"," good day."\n',
        'a\tHello.\nb\t"Well, good day."\n',
        'file,text\na.wav,Hello.\n"b.wav,""Well, good day."""\n',
    ],
)
def test_two_rows_are_enough(tmp_path, content):
    assert read(tmp_path, content) == {"a": "Hello.", "b": "Well, good day."}


def test_the_first_quoted_row_may_come_late(tmp_path):
    content = "".join(f"u{n}|Line {n}.\n" for n in range(300)) + '"z|Say ""hi"", then."\n'
    assert read(tmp_path, content, columns=["audio", "text"])["z"] == 'Say "hi", then.'


def test_each_block_of_rows_may_have_its_own_width(tmp_path):
    expected = {f"u{n}": "Yes, " * (n // 16) * (n % 2) + f"line {n}." for n in range(40)}
    lines = list(map("|".join, expected.items()))
    content = "".join(saved(lines[start : start + 16], ",", ",", csv.QUOTE_MINIMAL) for start in (0, 16, 32))
    assert read(tmp_path, content) == expected
    assert "a spreadsheet cut its rows at ','" in notices(tmp_path)[-1]


@pytest.mark.parametrize(
    "lines",
    [
        ["a|Hello,", "b|Yes, sir"],
        ["a|At five p.m.,", "b|Yes, sir."],
        ["a|Pens, ink etc.,", "b|One, two, three."],
        ["a|It was in 1990,", "b|Yes, sir."],
        ["a|He said (twice),", "b|Yes, sir."],
        ["a|And then;", "b|One; two.", "c|Three; four.", "d|Five; six."],
        [*(f"u{n}|Hello, number {n}." for n in range(30)), "z|And then,"],
        ['a|He said,"no"', "b|Yes, sir."],
        ["a|Hello,", "b|One.", "c|Two.", "d|Yes, sir, now."],
        [*(f"u{n}|Line {n}." for n in range(30)), "z|And then,"],
        [*(f"u{n}|Line {n}." for n in range(16)), "z|And then,"],
        ['a\t"Yes, sir."', 'b\t"No."'],
        ['a\t"Yes, sir."', "b\tNo, sir."],
        ['a|"Yes, sir."', "b|No."],
    ],
)
def test_commas_and_marks_that_were_typed_stay(tmp_path, lines):
    assert read(tmp_path, "\n".join(lines)) == dict(line.replace("\t", "|").split("|") for line in lines)
    assert len(notices(tmp_path)) == 1


def test_commas_that_may_be_padding_stay_with_a_notice_unless_many_rows_have_them(tmp_path):
    assert read(tmp_path, "a|one,\nb|two,\nc|so, three\nd|four,\n")["a"] == "one,"
    assert "delete it if a spreadsheet added it" in notices(tmp_path)[-1]
    assert read(tmp_path, "a|so, one\n" + "".join(f"u{n}|and more,\n" for n in range(20)))["u0"] == "and more"


def test_a_table_with_pipes_in_its_first_column_is_no_listing_in_one_cell(tmp_path):
    content = "tags,file,text,note\n" + "".join(f'x|y,u{n}.wav,"One, two.",\n' for n in range(5))
    assert set(read(tmp_path, content).values()) == {"One, two."}


def test_ljspeech_comes_back_but_for_commas_at_the_end(tmp_path, test_data):
    lines = (test_data / "corpora/ljspeech_full/metadata.csv").read_text(encoding="utf-8").splitlines()[:2000]
    expected = {line.split("|")[0]: line.split("|")[2] for line in lines}
    assert read(tmp_path, saved(lines, None, ",", csv.QUOTE_MINIMAL)) == expected
    cut = read(tmp_path, saved(lines, ",", ",", csv.QUOTE_MINIMAL))
    assert cut == {name: text.rstrip(",") for name, text in expected.items()}
