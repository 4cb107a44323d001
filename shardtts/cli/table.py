"""The command that lists a dataset's utterances in a file."""

from shardtts.cli.warning_lines import warnings_as_lines
from shardtts.reading.conditions import Conditions
from shardtts.terminal import counted


def table(dataset: str, out: str, *, version: str | None = None, conditions: Conditions) -> None:
    """Write a row for each utterance, for pandas, DuckDB or a spreadsheet.

    The columns are id, text, speaker, language, split, seconds, the labels and the scalar fields. No audio is read.
    Change some cells and give the file to edit.

    Args:
        dataset: A folder or URL.
        out: A file that ends in .csv, .tsv, .jsonl or .parquet. If it exists, it is replaced.
        version: A version's number or a tag. By default the current one.
    """
    from shardtts.exporting.table import export_table
    from shardtts.reading.packed import Packed

    with warnings_as_lines():
        count = export_table(Packed(dataset, version=version), out, conditions)
    print(f"wrote {counted(count, 'row')} to {out}")
