"""Lhotse Shar, written in one pass on all cores: python -m benchmarks.peers.shar CORPUS OUT WORKERS

Each file is read once, its bytes are stored as they are, and arrays are not compressed.
"""

from pathlib import Path

import torch
from lhotse import CutSet, Fbank, FbankConfig, Recording, SupervisionSegment
from lhotse.dataset import DynamicBucketingSampler, IterableDatasetWrapper
from lhotse.shar import SharWriter

from benchmarks.peers.plain import SHARD_UTTERANCES, in_processes, padded, tokens_of

_FIELDS = {"recording": "original", "mel": "numpy", "tokens": "numpy"}


def pack_share(corpus: Path, out: Path, rows: list[str], share: int) -> None:
    torch.set_num_threads(1)
    fbank = Fbank(FbankConfig(sampling_rate=22050, frame_length=1024 / 22050, frame_shift=256 / 22050))
    with SharWriter(out, _FIELDS, SHARD_UTTERANCES, shard_offset=1000 * share) as writer, torch.no_grad():
        for row in rows:
            key, _, text = row.split("|")
            cut = Recording.from_bytes((corpus / "wavs" / f"{key}.wav").read_bytes(), key).to_cut()
            cut.supervisions = [SupervisionSegment(key, key, 0, cut.duration, text=text)]
            cut = cut.attach_tensor("mel", fbank.extract(cut.load_audio(), 22050), fbank.frame_shift, temporal_dim=0)
            writer.write(cut.attach_tensor("tokens", tokens_of(text)))


class _Batches(torch.utils.data.Dataset):
    def __getitem__(self, cuts: CutSet) -> dict[str, torch.Tensor]:
        return padded([{"audio": c.load_audio()[0], "mel": c.load_mel().T, "tokens": c.load_tokens()} for c in cuts])


def loader(folder: Path, max_seconds: float, workers: int) -> torch.utils.data.DataLoader:
    cuts = CutSet.from_shar(in_dir=folder, shuffle_shards=True, split_for_dataloading=True)
    bins = [1 + 9.1 * (number / 30) ** 0.6 for number in range(1, 30)]  # Or it would read ahead to estimate them.
    sampler = DynamicBucketingSampler(
        cuts, max_duration=max_seconds, duration_bins=bins, buffer_size=1000, shuffle=True
    )
    return torch.utils.data.DataLoader(
        IterableDatasetWrapper(_Batches(), sampler), batch_size=None, num_workers=workers
    )


if __name__ == "__main__":
    in_processes(pack_share)
