"""Which clips are suspect, and why."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from shardtts.building.plan.imported_codes import CodesImport
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.imported import CODES
from shardtts.format.members import TEXT, Array
from shardtts.report.columns import Columns
from shardtts.report.sampling import Sample

_MAX_CER = 0.25
_MIN_BANDWIDTH_SHARE = 0.55  # Just above that of audio whose sample rate was doubled.
_MAX_CLIPPED_SHARE = 0.003  # Clean speech has from 0.0005 to 0.002.
_MAX_SILENCE_SECONDS = 2.0
_TOO_FAST, _TOO_SLOW = 1.7, 2.0
_SLACK_SECONDS = 1.0  # The silence around a single word does not make it slow.
_TRAIT_SHARE, _TRAIT_COUNT = 0.5, 10


def _no_rows() -> Array:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    title: str
    rule: str  # Or why the check could not be made.
    examined: int = 0
    rows: Array = field(default_factory=_no_rows)  # The worst first.
    evidence: Callable[[int], str] = str  # For a position in `rows`.
    twins: Array | None = None  # For each of `rows`, the row that it repeats.
    is_sampled: bool = False
    may_be_trait: bool = False

    @property
    def is_trait(self) -> bool:
        """So common that it is how the corpus was made, and excluding it would take most of the clips."""
        return self.may_be_trait and len(self.rows) > max(_TRAIT_COUNT, _TRAIT_SHARE * self.examined)


def run_checks(columns: Columns, sample: Sample) -> list[Finding]:
    alone = [*([] if columns.cer is None else [_misheard(columns.cer)]), *_sound(columns, sample), *_pace(columns)]
    suspects = suspect_rows(alone)
    return [*alone, *_repeated_audio(columns, suspects), _shared_text(columns, suspects)]


def suspect_rows(findings: list[Finding]) -> Array:
    """Each row once, in the order of the findings."""
    rows = np.concatenate([_no_rows(), *(finding.rows for finding in findings if not finding.is_trait)])
    return np.asarray(rows[np.sort(np.unique(rows, return_index=True)[1])])


def _worst_first(badness: Array, is_suspect: Array) -> Array:
    found = np.flatnonzero(is_suspect)
    return np.asarray(found[np.argsort(-badness[found], kind="stable")])


def _count_known(values: Array) -> int:
    return int(np.count_nonzero(~np.isnan(values)))


def _misheard(cer: Array) -> Finding:
    rows = _worst_first(cer, cer > _MAX_CER)
    rule = f"The recogniser's character error rate is over {_MAX_CER:.0%}."
    return Finding(
        "Transcript differs",
        rule,
        _count_known(cer),
        rows,
        lambda at: f"{cer[rows[at]]:.0%} of characters differ",
    )


def _sound(columns: Columns, sample: Sample) -> list[Finding]:
    clipped, silence, bandwidth = (
        sample.measures[name] for name in ("clipped_share", "silence_seconds", "bandwidth_hz")
    )
    examined, highest_hz = _count_known(silence), columns.packed.manifest.sample_rate / 2
    lowest_hz = _MIN_BANDWIDTH_SHARE * highest_hz

    def finding(title: str, rule: str, badness: Array, is_suspect: Array, evidence: Callable[[int], str]) -> Finding:
        if not examined:
            return Finding(title, "No audio was read." if columns.packed.suffix_of(AUDIO) else "There is no audio.")
        found = _worst_first(badness, is_suspect)
        return Finding(
            title,
            rule,
            examined,
            sample.rows[found],
            lambda at: evidence(found[at]),
            is_sampled=len(sample.rows) < columns.packed.manifest.utterances,
            may_be_trait=True,
        )

    return [
        finding(
            "Clipping",
            f"Over {_MAX_CLIPPED_SHARE:.1%} of the samples are at the clip's ceiling.",
            clipped,
            clipped > _MAX_CLIPPED_SHARE,
            lambda at: f"{clipped[at]:.1%} of samples at the ceiling",
        ),
        finding(
            "Long silence",
            f"A silence lasts over {_MAX_SILENCE_SECONDS:g} s, or the whole clip.",
            silence,
            (silence > _MAX_SILENCE_SECONDS) | (np.isnan(clipped) & ~np.isnan(silence)),
            lambda at: f"{silence[at]:.1f} s of silence",
        ),
        finding(
            "Low bandwidth",
            f"It has no sound above {lowest_hz / 1000:.1f} kHz, of a possible {highest_hz / 1000:.1f} kHz.",
            -bandwidth,
            bandwidth < lowest_hz,
            lambda at: f"nothing above {bandwidth[at] / 1000:.1f} kHz",
        ),
    ]


def _pace(columns: Columns) -> list[Finding]:
    titles = "Too fast for its text", "Too slow for its text"
    seconds, speed = columns.seconds, columns.rate / columns.usual_rate
    if not (examined := _count_known(speed)):
        return [Finding(title, "There are too few transcripts.") for title in titles]
    fast = _worst_first(speed, speed > _TOO_FAST)
    slow = _worst_first(-speed, seconds > _TOO_SLOW * speed * seconds + _SLACK_SECONDS)

    def evidence(rows: Array) -> Callable[[int], str]:
        return lambda at: f"{seconds[rows[at]]:.1f} s for {seconds[rows[at]] * speed[rows[at]]:.1f} s of text"

    fast_rule = f"It is spoken at over {_TOO_FAST:g} times its language's median rate."
    slow_rule = f"It lasts over {_TOO_SLOW:g} times as long as its text should take, plus {_SLACK_SECONDS:g} s."
    return [
        Finding(titles[0], fast_rule, examined, fast, evidence(fast)),
        Finding(titles[1], slow_rule, examined, slow, evidence(slow)),
    ]


def _repeated_audio(columns: Columns, suspects: Array) -> list[Finding]:
    titles = "Duplicate audio", "Audio in two splits"
    telling = [AUDIO, "mel", "linear", "mulaw", "quantized"]
    if CodesImport.of_manifest(columns.packed.manifest):  # Those of a user's own model may be alike for other audio.
        telling.append(CODES)
    member = next(filter(columns.packed.suffix_of, telling), None)
    if member is None:
        return [Finding(title, "There is no audio or spectrogram.") for title in titles]
    rows, twins = _repeats(columns, member, suspects, ties_by_id=True)
    within = columns.splits_of(rows) == columns.splits_of(twins)
    examined = int(np.count_nonzero(columns.packed.has(member) & columns.kept))

    def finding(title: str, rule: str, chosen: Array) -> Finding:
        return Finding(title, rule, examined, rows[chosen], lambda at: f"the same {member} as", twins[chosen])

    return [
        finding(titles[0], f"Another clip, which this check keeps, has exactly its {member}.", within),
        finding(titles[1], f"It is held out, and another split has exactly its {member}.", ~within)
        if len(columns.split_names) > 1
        else Finding(titles[1], "There is only one split."),
    ]


def _shared_text(columns: Columns, suspects: Array) -> Finding:
    title, packed = "Text in two splits", columns.packed
    if len(columns.split_names) == 1:
        return Finding(title, "There is only one split.")
    if not packed.column(f"{TEXT}.size")[columns.kept].any():
        return Finding(title, "There are no transcripts.")
    # Tokens also match where the cleaners removed a difference, such as case.
    members = filter(packed.suffix_of, (TEXT, "tokens"))
    rows, twins = np.hstack([_repeats(columns, member, suspects) for member in members])
    across = columns.splits_of(rows) != columns.splits_of(twins)
    rows, first = np.unique(rows[across], return_index=True)
    return Finding(
        title,
        "It is held out, and another split has its transcript or its tokens.",
        sum(packed.manifest.splits[name].utterances for name in columns.split_names[1:]),
        rows,
        lambda at: "the same text as",
        twins[across][first],
        may_be_trait=True,
    )


def _repeats(columns: Columns, member: str, suspects: Array, *, ties_by_id: bool = False) -> tuple[Array, Array]:
    """The rows whose member an earlier row has too, and the first row that has it.

    Training rows count as earliest. In a split `suspects` count as last, so that the copy to keep is a sound one.
    With `ties_by_id` the lowest id then comes first, as a shard's own order would prefer "a-copy" to "a" by chance.
    """
    _, sizes, checksums = columns.packed.member_columns(member)
    ordered = np.sort(checksums[columns.kept])  # Far quicker than sorting the rows, of which few repeat.
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if len(repeated) == 0:
        return _no_rows(), _no_rows()
    is_repeated = repeated.take(repeated.searchsorted(checksums), mode="clip") == checksums
    rows = np.flatnonzero(is_repeated & (sizes > 0) & columns.kept)
    if ties_by_id:
        rows = rows[np.argsort(np.array(columns.packed.ids(rows), object))]
    rows = rows[np.lexsort((np.isin(rows, suspects), columns.splits_of(rows)))]
    _, first, group = np.unique(checksums[rows], return_index=True, return_inverse=True)
    twins = rows[first[group]]
    return rows[rows != twins], twins[rows != twins]
