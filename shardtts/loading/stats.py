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

    @property
    def padding(self) -> float:
        """The share of the batches' audio, before any crop, that is padding."""
        return 1 - self.samples / self.padded_samples if self.padded_samples else 0.0
