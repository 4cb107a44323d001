"""Clips as commands get them: from a program, or in a listing, which a dataset remembers."""

import shardtts
from tests.building.model import MISSING, OTHER_AUDIO, OTHER_TEXT, RECIPE, ROWS, clip_of
from tests.corpora import write_rows

IDS = sorted(OTHER_AUDIO)
LISTINGS = {name: [row_id for row_id in IDS if row_id.startswith(name)] for name in "ab"}
"""The ids that each may have."""


def draw_clips(random, ids):
    chosen = sorted(random.sample(ids, random.randint(1, min(5, len(ids)))))
    return {row_id: _draw_variant(random, row_id) if random.random() < 0.25 else clip_of(row_id) for row_id in chosen}


def draw_revision(random, clips, ids):
    """Of a listing: one row is added, changed, put back as it was, or taken out."""
    row_id = random.choice(ids)
    clip = random.choice([clip_of(row_id), _draw_variant(random, row_id), _draw_variant(random, row_id), None])
    revised = {key: value for key, value in sorted((clips | {row_id: clip}).items()) if value}
    return revised or clips


def _draw_variant(random, row_id):
    changes = [("text", OTHER_TEXT), ("speaker", "bo"), ("mood", "sad"), ("mood", None)]
    changes += [("audio", OTHER_AUDIO[row_id]), ("audio", OTHER_AUDIO[row_id]), ("audio", MISSING)]
    return clip_of(row_id)._replace(**dict([random.choice(changes)]))


def utterances(clips):
    return [shardtts.Utterance(**_columns(*each), labels=_labels(*each)) for each in clips.items()]


def write_listing(folder, clips):
    folder.mkdir(exist_ok=True)
    write_rows(folder / "metadata.jsonl", [_columns(*each) | _labels(*each) for each in clips.items()])


def _columns(row_id, clip):
    audio = ROWS[clip.audio]["audio"] if clip.audio != MISSING else RECIPE.with_name("missing.wav")
    return {
        "id": row_id,
        "audio": str(audio),
        "text": clip.text,
        "speaker": clip.speaker,
        "language": ROWS[row_id]["language"],
    }


def _labels(row_id, clip):
    labels = {"mood": clip.mood, "snr": ROWS[row_id].get("snr")}
    return {name: value for name, value in labels.items() if value is not None}
