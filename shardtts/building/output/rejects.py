"""Utterances that were left out: written down, counted, and held against the limit."""

import io
from collections.abc import Container, Iterator, Mapping, Sequence

from shardtts.building.output.destination import Destination
from shardtts.errors import DamageError, Error, MissingFileError
from shardtts.format import names
from shardtts.format.manifest import Tally
from shardtts.format.rejects import LeftOut, decode_left_out, encode_left_out
from shardtts.reasons import Kind, Reason
from shardtts.storage import Store

_REASONS_SHOWN = 5


def add_to_tally(tallies: dict[str, Tally], kind: str, example: str) -> None:
    tallies.setdefault(kind, Tally(0, example)).count += 1


def add_warning(tallies: dict[str, Tally], warning: Reason, example: str) -> None:
    tallies.setdefault(warning.message, Tally(0, example, warning.kind, warning.values)).count += 1


def commonest_first(tallies: Mapping[str, Tally]) -> dict[str, Tally]:
    return dict(sorted(tallies.items(), key=lambda item: (-item[1].count, item[0])))


def read_rejects(store: Store, name: str) -> Iterator[LeftOut]:
    for line in io.BytesIO(store.read(name)):
        try:
            yield decode_left_out(line)
        except ValueError:
            raise DamageError(f"{store.url(name)} was edited; restore it or delete it") from None


def earlier_rejects(destination: Destination, listed: Container[str], left_out: Sequence[LeftOut]) -> list[LeftOut]:
    """The lines of rejected.jsonl that this run does not settle anew."""
    try:
        entries = list(read_rejects(destination.store, names.REJECTED))
    except MissingFileError:
        return []
    again, excluded = set(left_out), {entry.id for entry in left_out if entry.kind == Kind.EXCLUDED}
    return [entry for entry in entries if entry.id not in listed and entry.id not in excluded and entry not in again]


def record_rejects(
    destination: Destination,
    layer: str | None,
    left_out: Sequence[LeftOut],
    total: int,
    max_rejected: float,
    earlier: Sequence[LeftOut] = (),
) -> dict[str, Tally]:
    """Write rejected.jsonl and count its lines by kind. Fails if they are over `max_rejected` of `total`, or all."""
    lines = b"".join(map(encode_left_out, [*earlier, *left_out]))
    tallies: dict[str, Tally] = {}
    first: dict[str, LeftOut] = {}
    for entry in left_out:
        first.setdefault(_count(tallies, entry), entry)
    tallies = commonest_first(tallies)
    # A layer leaves some out on purpose, or because an earlier one did, so the limit does not count them.
    intended = (Kind.EXCLUDED, Kind.OTHER_LANGUAGE, Kind.MISSING_INPUT) if layer else (Kind.EXCLUDED,)
    exempt = sum(tallies[kind].count for kind in intended if kind in tallies)
    fails = len(left_out) == total or (len(left_out) - exempt) / (total - exempt) > max_rejected
    is_published = destination.previous is not None and (layer is None or layer in destination.previous.layers)
    name = names.in_layer(layer, names.REJECTED_UNPUBLISHED if fails and is_published else names.REJECTED)
    destination.write(name, lines)
    if fails:
        limit = "" if len(left_out) == total else f", more than --max_rejected {max_rejected:g} allows"
        reasons = "".join(
            f"\n  {tally.count:,} x {kind}, such as {first[kind].source}: {first[kind].reason}"
            for kind, tally in list(tallies.items())[:_REASONS_SHOWN]
        )
        raise Error(
            f"{len(left_out):,} of {total:,} utterances were rejected{limit}. Nothing was published, and the work "
            f"is kept for the next run. {destination.store.url(name)} lists them all:{reasons}"
        )
    if (failed := names.in_layer(layer, names.REJECTED_UNPUBLISHED)) in destination.store.entries(
        failed.rpartition("/")[0]
    ):
        destination.store.delete(failed)
    for entry in earlier:
        _count(tallies, entry)
    return commonest_first(tallies)


def _count(tallies: dict[str, Tally], entry: LeftOut) -> str:
    """Returns the kind of its reason."""
    add_to_tally(tallies, entry.kind, entry.id if entry.id.isprintable() else ascii(entry.id)[1:-1])
    return entry.kind
