"""The public `Dataset`: random access, with collates for torch's own `DataLoader`."""

from collections.abc import Callable, Sequence

from shardtts.errors import UsageError
from shardtts.format.members import TEXT
from shardtts.loading.collate import Collate, bind_collate, built_in_collate
from shardtts.loading.collates.base import Batch
from shardtts.loading.collates.general import Pad
from shardtts.loading.collates.language_model import LanguageModel
from shardtts.loading.sequences.fit import fit_layout
from shardtts.loading.sequences.layout import SequenceLayout
from shardtts.reading.dataset import DatasetReader
from shardtts.reading.decode import Item


class Dataset(DatasetReader):
    """Utterances by id or position, as dicts of names and NumPy arrays. A slice gives a list of them.

    Args:
        url: The dataset's folder or URL.
        split: One split, or None for all.
        fields: What to read besides the id, text, speaker, language and labels. Only utterances that have all of
            them are included. None reads whatever each utterance has.
        storage: Time-outs, retries and the cache.
        version: A version's number or a tag. None: the current one.
    """

    def collate(self, collate: str | Collate = "pad") -> Callable[[Sequence[Item]], Batch]:
        """A built-in collate as a `collate_fn` for torch's `DataLoader`."""
        return bind_collate(built_in_collate(collate), self._packed, [TEXT, *self.fields], len(self.speakers))

    def layout(self, collate: str | Collate = "language_model") -> SequenceLayout:
        """A `language_model` collate's vocabulary size, its prefix to generate from, and the way back to codes."""
        settings = built_in_collate(collate)
        if not isinstance(settings, LanguageModel):
            raise UsageError("only the collate language_model has a layout")
        # Another collate is bound, as this one may need the prompts or the packing that only a `Loader` has.
        context = bind_collate(Pad(), self._packed, [], len(self.speakers)).context
        return SequenceLayout(fit_layout(settings, context))
