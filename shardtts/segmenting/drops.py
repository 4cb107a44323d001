"""Why a stretch of a recording is in no clip."""

from enum import StrEnum


class Drop(StrEnum):
    """The values are the reasons in dropped.jsonl, so they never change."""

    PAUSE = "pause"  # Or noise, or music.
    NOT_IN_TEXT = "not in the text"
    MISREAD = "differs from the text"
    RETAKE = "abandoned take"
    WRONG_TEXT = "wrong text"
    UNCLEAR = "unclear speech"
    OVERLAP = "overlap"
    TWO_VOICES = "change of voice"
    OTHER_VOICE = "other voice"
    TOO_SHORT = "too short"
    TOO_LONG = "too long"
