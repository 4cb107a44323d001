"""A CTC model as a recogniser, and as a forced aligner."""

import importlib
import math
import unicodedata
from itertools import pairwise
from types import ModuleType

import torch
from torch import Tensor

from shardtts.audio.dsp.pieces import quiet_cuts
from shardtts.audio.pcm import Samples
from shardtts.errors import Error, Rejected, UsageError
from shardtts.models.files import Pretrained
from shardtts.models.pretrained import load_companion
from shardtts.models.running import Model, utf8_tensor
from shardtts.models.speech import Emissions
from shardtts.reasons import Kind
from shardtts.text.symbols import describe_symbol

_PIECE_SECONDS = 30  # They are trained on less, and attention costs the square of the length.


class Ctc(Model):
    def __init__(self, files: Pretrained, rate: int) -> None:
        super().__init__()
        self.emissions, self.rate = Emissions(files), rate
        self.tokenizer = load_companion(files, "AutoTokenizer")
        self.hop_samples = math.prod(self.emissions.model.config.conv_stride)

    def log_probabilities(self, clips: list[Samples]) -> list[Tensor]:
        """(frames, labels) for each. Only clips that are of one piece share a pass."""
        self.emissions.device = self.device
        pieces = list(map(self._pieces, clips))
        whole = [own[0] for own in pieces if len(own) == 1]
        batched = iter(self.emissions(whole) if whole else ())
        return [
            next(batched) if len(own) == 1 else torch.cat([self.emissions([piece])[0] for piece in own])
            for own in pieces
        ]

    def _pieces(self, clip: Samples) -> list[Samples]:
        """Cut a long clip into pieces that overlap as frames do, so that together they have all its frames."""
        overlap = self.emissions.min_samples - self.hop_samples
        cuts = quiet_cuts(clip, _PIECE_SECONDS * self.rate, self.hop_samples)
        return [clip[start : end + overlap] for start, end in pairwise(cuts)]


class CtcRecogniser(Ctc):
    """A clip's text in UTF-8, from the likeliest label of each frame. No language model mends what was said."""

    hides_overflow = True

    def forward(self, clips: list[Samples]) -> list[Tensor]:
        labels = [frames.argmax(-1).tolist() for frames in self.log_probabilities(clips)]
        return [utf8_tensor(self._text(row)) for row in labels]

    def _text(self, labels: list[int]) -> str:
        # Asked to skip special tokens, the tokenizer may drop the blank between double letters too early.
        text: str = self.tokenizer.decode(labels)
        for special in filter(None, (self.tokenizer.unk_token, self.tokenizer.bos_token, self.tokenizer.eos_token)):
            text = text.replace(special, "")
        return text


class Aligner(Ctc):
    """(3, letters): where each letter of a clip's words starts and ends, in seconds, and how likely it is there."""

    def __init__(self, files: Pretrained, rate: int) -> None:
        functional = _import_torchaudio_functional()  # Before the slow loading of the weights, as it may fail.
        super().__init__(files, rate)
        self._forced_align, self._merge_tokens = functional.forced_align, functional.merge_tokens
        config = self.emissions.model.config
        if getattr(config, "add_adapter", False):
            raise UsageError(
                f"{files.source} has an adapter, whose frames are too long to align letters; use a model without one"
            )
        self.blank = self.tokenizer.pad_token_id
        self.labels = {
            symbol: label
            for symbol, label in self.tokenizer.get_vocab().items()
            if label != self.blank and label < config.vocab_size
        }
        delimiter = self.labels.get(getattr(self.tokenizer, "word_delimiter_token", None))
        self.between_words = [] if delimiter is None else [delimiter]

    def forward(self, inputs: list[tuple[Samples, list[str]]]) -> list[Tensor]:
        scripts = [self._script(words) for _, words in inputs]
        emissions = self.log_probabilities([clip for clip, _ in inputs])
        return [self._align(frames.cpu(), *script) for frames, script in zip(emissions, scripts, strict=True)]

    def _script(self, words: list[str]) -> tuple[list[int], list[range]]:
        """The labels that spell the words, and for each letter the positions of its own labels among them."""
        labels: list[int] = []
        letters = []
        for word in words:
            if labels:
                labels += self.between_words
            for own in map(self._labels_of, word):
                letters.append(range(len(labels), len(labels) + len(own)))
                labels += own
        return labels, letters

    def _labels_of(self, letter: str) -> list[int]:
        bare = unicodedata.normalize("NFD", letter)[0]
        for spelling in (letter, letter.upper(), letter.casefold(), bare, bare.upper()):
            if all(symbol in self.labels for symbol in spelling):
                return [self.labels[symbol] for symbol in spelling]
        raise Rejected.because(Kind.UNKNOWN_LETTER, f"the aligner's model has no {describe_symbol(letter)}")

    def _align(self, frames: Tensor, labels: list[int], letters: list[range]) -> Tensor:
        needed = len(labels) + sum(a == b for a, b in pairwise(labels))  # A blank must part a double letter.
        if needed > len(frames):
            raise Rejected.because(
                Kind.MORE_LETTERS_THAN_FRAMES, f"the text needs {needed}, and the aligner has {len(frames)}"
            )
        if not frames.isfinite().all():
            return torch.full((3, len(letters)), torch.nan)
        path, scores = self._forced_align(frames[None], torch.tensor([labels], dtype=torch.int32), blank=self.blank)
        spans = self._merge_tokens(path[0], scores[0].exp(), self.blank)
        seconds = self.hop_samples / self.rate
        found = [(spans[own[0]].start * seconds, spans[own[-1]].end * seconds, spans[own[0]].score) for own in letters]
        return torch.tensor(found, dtype=torch.float64).T


def _import_torchaudio_functional() -> ModuleType:
    """pip may choose a torchaudio that cannot be loaded, because torch is for the CPU or for another CUDA."""
    try:
        return importlib.import_module("torchaudio.functional")
    except (ImportError, OSError, RuntimeError) as error:
        raise Error(
            f"aligning needs torchaudio, which does not work with this torch {torch.__version__} ({error}); "
            "install both again from the same place, as https://pytorch.org/get-started/locally/ shows"
        ) from error
