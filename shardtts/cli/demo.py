"""The command that makes a corpus to try things on."""

from pathlib import Path


def demo(folder: str, *, utterances: int = 300, layout: str = "jsonl") -> None:
    """Make a small corpus of synthetic speech, to try things on.

    eSpeak NG speaks it, so nothing is downloaded.

    Args:
        folder: Where to write the corpus. The folder must be new or empty.
        utterances: How many sentences to speak.
        layout: How to arrange the files. `jsonl` is WAV clips of five voices with a listing, `ljspeech` is one voice
            arranged like LJSpeech, and `webdataset` is tars of MP3 clips. `recordings` is long readings beside their
            texts, with a few flaws, for `segment` to cut.

    Example:
        shardtts demo speech --utterances 40
        shardtts demo recordings --layout recordings --utterances 24
    """
    from shardtts.demo.corpus import write_demo_corpus
    from shardtts.progress import format_duration

    seconds = write_demo_corpus(Path(folder), utterances, layout)
    print(f"spoke {utterances:,} sentences, {format_duration(sum(seconds))} in all, into {folder}")
