"""Figures for every row, from the tables alone. Those of a removed utterance are NaN."""

from functools import cached_property

import numpy as np

from shardtts.building.plan.shards.assign import TRAIN
from shardtts.fields.builtin.tokens import Tokens
from shardtts.format.members import TEXT, Array
from shardtts.reading.column_names import score_columns
from shardtts.reading.packed import Packed
from shardtts.reading.scores import score_values

GOOD = "good"


class Columns:
    def __init__(self, packed: Packed) -> None:
        self.packed = packed
        self.kept = packed.kept
        self.split_names = sorted(packed.manifest.splits, key=lambda name: name != TRAIN)
        # A subword may be a letter or a whole word, so their count says little of the speed.
        has_symbols = packed.suffix_of("tokens") and not packed.manifest.tokenizer
        self.symbol_unit = "tokens" if has_symbols else "bytes of text"

    @cached_property
    def seconds(self) -> Array:
        seconds = np.divide(self.packed.table["num_samples"], self.packed.manifest.sample_rate, dtype=np.float32)
        return np.where(self.kept, seconds, np.float32("nan"))

    def splits_of(self, rows: Array) -> Array:
        """Each row's split, as a position in `split_names`."""
        of_shards = np.array([self.split_names.index(shard.split) for shard in self.packed.manifest.shards])
        return np.asarray(of_shards[self.packed.shards_of(rows)])

    @cached_property
    def rate(self) -> Array:
        """Each row's speaking rate in `symbol_unit` a second, without blanks. NaN where there is no text."""
        if self.symbol_unit == "tokens":
            tokens = self.packed.settings(Tokens, "tokens")
            counts = self.packed.column("tokens.length").astype(np.float32)
            counts -= tokens.add_bos + tokens.add_eos
            counts //= {"none": 1, "between": 2, "around": 3}[tokens.blanks]
        else:
            counts = self.packed.column(f"{TEXT}.size").astype(np.float32)
        counts[counts <= 0] = np.nan
        return np.asarray(counts / self.seconds)

    @cached_property
    def scores(self) -> dict[str, Array]:
        """The scores that shardtts made, NaN where a row has none. A user's field or label is never taken for one."""
        found = {name: score_values(self.packed, name) for name in self.packed.manifest.scores}
        if "cer" in self.packed.manifest.fields:  # That name is reserved.
            found["cer"] = self.packed.column("cer.value")
        return {name: np.where(self.kept, values, np.nan).astype(np.float32) for name, values in found.items()}

    def name_in_filters(self, score: str) -> str:
        """What to call a score in a filter or in --where. A user's field or label may have taken its plain name."""
        names = {each: column for column, each in score_columns(self.packed).items()}
        return names.get(score, score)

    @cached_property
    def is_good(self) -> Array:
        """Whether the label `good` is true, which says that someone has listened."""
        values, texts = self.packed.label(GOOD)
        if texts is None:
            return np.asarray(values == 1)
        return np.isin(values, [code for code, text in enumerate(texts) if text.lower() in ("1", "true")])
