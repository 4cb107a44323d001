"""Word boundaries beside the Montreal Forced Aligner's: python -m benchmarks.alignment CORPUS TEXTGRIDS [--model M]

A word counts if both have it at the same place in the same spelling. The first half of the ids is reported apart from
the second, because the margins in `shardtts.audio.dsp.timing` were fitted to the first 16 clips of LJSpeech.
"""

import difflib
import tempfile
from collections.abc import Iterator

import fire
import numpy as np

import shardtts
from shardtts.corpus.textgrids import TextGrids
from shardtts.text.spoken import spoken_words

Word = tuple[str, float, float]


def reference_words(grids: TextGrids, utterance_id: str) -> list[Word]:
    intervals = grids.intervals(utterance_id, "words")
    starts = [0.0, *(interval.end_seconds for interval in intervals)]
    return [(label, start, end) for start, (end, label) in zip(starts, intervals, strict=False) if label]


def from_word_times(item: dict) -> list[Word]:
    return list(zip(item["text"].split(), *item["word_times"], strict=True))


def from_durations(item: dict, symbols: list[str], frame_seconds: float) -> Iterator[Word]:
    """From a word's first letter to its last, so the blanks around it are not part of it."""
    bounds = np.cumsum([0, *item["durations"]]) * frame_seconds
    letters: list[int] = []
    spelt = [*(symbols[token] for token in item["tokens"]), " "]
    for position, symbol in enumerate(spelt):
        if symbol.isalpha():
            letters.append(position)
        elif symbol == " " and letters:
            yield "".join(spelt[letter] for letter in letters), bounds[letters[0]], bounds[letters[-1] + 1]
            letters = []


def errors_ms(found: list[Word], expected: list[Word]) -> Iterator[np.ndarray]:
    """Of the start and end of each word that both have."""
    spellings = ([" ".join(spoken_words(word, "en")) for word, *_ in words] for words in (found, expected))
    for ours, theirs, count in difflib.SequenceMatcher(None, *spellings, autojunk=False).get_matching_blocks():
        for step in range(count):
            yield 1000 * np.subtract(found[ours + step][1:], expected[theirs + step][1:])


def main(corpus: str, textgrids: str, model: str = "facebook/wav2vec2-base-960h", workers: int = 0) -> None:
    grids, fields = TextGrids(textgrids), ["word_times", "durations"]
    with tempfile.TemporaryDirectory() as out:
        keys = {f"{field}.model": model for field in fields}
        shardtts.pack_corpus(corpus, out, "coqui_vits", fields=fields, overrides=keys, val=0, workers=workers)
        data = shardtts.Dataset(out)
        items = sorted(data, key=lambda item: item["id"])
    frame_seconds = data.recipe["stft"]["hop_samples"] / data.sample_rate
    readers = {
        "word_times": from_word_times,
        "durations": lambda item: list(from_durations(item, data.vocabularies["tokens"], frame_seconds)),
    }
    print("| Field | Clips | Words | Mean error | Median | Within 20 ms | 50 ms | 100 ms | Bias of starts, ends |")
    print("|---" * 9 + "|")
    for field, read in readers.items():
        for some in (items[: len(items) // 2], items[len(items) // 2 :]):
            expected = {item["id"]: reference_words(grids, item["id"]) for item in some}
            errors = np.array([pair for item in some for pair in errors_ms(read(item), expected[item["id"]])])
            sizes = np.abs(errors).round(2)
            cells = [
                f"`{field}`",
                f"{some[0]['id']} to {some[-1]['id']}",
                f"{len(errors)} of {sum(map(len, expected.values()))}",
                *(f"{size:.0f} ms" for size in (sizes.mean(), np.median(sizes))),
                *(f"{(sizes <= limit).mean():.0%}" for limit in (20, 50, 100)),
                "{:+.0f}, {:+.0f} ms".format(*errors.mean(axis=0)),
            ]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    fire.Fire(main)
