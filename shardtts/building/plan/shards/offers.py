"""What a dataset that is read as a corpus holds of an utterance. It travels with the row, in its `PackedAudio`."""

import msgspec

from shardtts.audio.settings import AudioSettings
from shardtts.building.jobs import Stored
from shardtts.corpus.utterance import Utterance
from shardtts.format.index import Record
from shardtts.reasons import Reason
from shardtts.storage.origins import PackedAudio


class Offer(msgspec.Struct, array_like=True):
    """What a dataset has of one utterance. Members go by fingerprint, so only one that would be made alike is used."""

    record: Record | None = None  # With what is known of the samples, and nothing else.
    stored: dict[str, Stored] = {}
    left_out: dict[str, Reason | None] = {}  # By what a layer's member would have been. None: an edit left the gap.

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self)


_OFFER = msgspec.msgpack.Decoder(Offer)


def offered_with(utterance: Utterance | None) -> Offer:
    """The offer that came with an utterance. It is empty unless the utterance comes from a dataset."""
    if utterance is None or not isinstance(utterance.audio, PackedAudio):
        return Offer()
    offer, dataset = _OFFER.decode(utterance.audio.offer), utterance.audio.dataset
    offer.stored = {key: stored._replace(dataset=dataset) for key, stored in offer.stored.items()}
    return offer


def decoded_already(utterance: Utterance, offer: Offer, settings: AudioSettings) -> Record | None:
    """The offer's record, if decoding would give the stored samples back."""
    audio = utterance.audio
    if not isinstance(audio, PackedAudio) or audio.decoding:  # Today's decoder may give other samples.
        return None
    return offer.record if settings.are_met_by(audio.sample_rate, audio.steps) else None
