"""A loader's counters."""

from dataclasses import dataclass


@dataclass
class Stats:
    """Totals over the batches that this rank has been handed."""

    batches: int = 0
    utterances: int = 0
    wait_seconds: float = 0.0
    """How long the training loop waited for them."""
    requests: int = 0
    bytes_read: int = 0
    bytes_from_cache: int = 0
    retries: int = 0
    skipped: int = 0
    """Damaged utterances left out under `skip_damaged`."""
    samples: int = 0
    padded_samples: int = 0
    tokens: int = 0
    """Under `max_tokens`, the ids of the planned sequences. Divided by `batches * max_tokens`, it is the fill."""
    without_prompt: int = 0
    """Utterances that came with an empty prompt."""

    @property
    def padding(self) -> float:
        """The share of the batches' audio, before any crop, that is padding."""
        return 1 - self.samples / self.padded_samples if self.padded_samples else 0.0
