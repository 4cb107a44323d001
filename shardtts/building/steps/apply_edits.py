"""The step that gives a corpus's rows the dataset's edits, so that those outlive `pack`, an append and `update`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace

from shardtts.building.output.edit_log import extended_log
from shardtts.building.plan.edits.decisions import Decision, Decisions, forgetting, value_under, with_values
from shardtts.building.plan.rows import Rows
from shardtts.building.steps.follow_ids import tell_of_likely_returns
from shardtts.building.transaction import Build
from shardtts.corpus.utterance import Row, Utterance, source_of
from shardtts.errors import CorpusError
from shardtts.format.edit_log import REMOVED, LoggedEdit, read_log, same_label
from shardtts.format.manifest import Edits
from shardtts.format.members import Label
from shardtts.format.patches import LABEL_PREFIX, SPEAKER
from shardtts.storage.spill import open_spill
from shardtts.terminal import counted


@contextmanager
def with_edits(build: Build, listed: Rows, *, is_whole_corpus: bool) -> Iterator[Rows]:
    """The listed rows as edited, and without the removed ones.

    An edit gives way where the corpus's own value has changed since. It is then forgotten, unless the dataset's row
    stays as it is: only a corpus that `is_whole_corpus` changes the rows that the dataset has.
    """
    listed.forget_rejects()
    edits = build.draft.edits
    if edits == Edits():
        yield listed
        return
    with open_spill() as log_spill, open_spill() as spill:
        editor = _Editor(Decisions(log_spill, read_log(build.store, edits.log)), edits.renamed_speakers)
        rows = Rows(spill, editor.apply(listed))
        rows.kept_out = editor.removed
        build.outcome += editor.notices()
        if is_whole_corpus:
            tell_of_likely_returns(build, listed)
        if is_whole_corpus and rows.total == 0:
            raise CorpusError(f"every utterance that the corpus lists was removed from {build.store.url()}")
        outdated = editor.outdated if is_whole_corpus else _of_new_ids(build, editor.outdated)
        log = extended_log(build.destination, edits.log, outdated)
        build.draft = replace(build.draft, edits=replace(edits, log=log))
        yield rows


def _of_new_ids(build: Build, lines: list[LoggedEdit]) -> list[LoggedEdit]:
    known = set(build.packed.ids(build.packed.rows_of({line.id for line in lines})))
    return [line for line in lines if line.id not in known]


class _Editor:
    def __init__(self, decisions: Decisions, renamed_speakers: Mapping[str, str]) -> None:
        self.outdated: list[LoggedEdit] = []  # Lines that end the decisions which no longer hold.
        self._decisions = decisions
        self._renamed_speakers = renamed_speakers
        self.removed = 0
        self._edited = 0
        self._overruled: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def apply(self, listed: Rows) -> Iterator[Row]:
        for row in listed:
            decisions = self._decisions.on(row.id)
            if REMOVED in decisions:
                self.removed += 1
            else:
                yield self._edit(row, decisions) if isinstance(row, Utterance) else row

    def _edit(self, utterance: Utterance, decisions: Mapping[str, Decision]) -> Utterance:
        if utterance.speaker in self._renamed_speakers:
            utterance = with_values(utterance, {SPEAKER: self._renamed_speakers[utterance.speaker]})
        values: dict[str, Label | None] = {}
        outdated: dict[str, Label | None] = {}
        for key, decision in decisions.items():
            in_corpus = value_under(key, utterance)
            if same_label(in_corpus, decision.was):
                values[key] = decision.value
                continue
            outdated[key] = in_corpus
            if not same_label(in_corpus, decision.value):
                self._overruled[key] += 1
                example = f"{utterance.id!r} at {source_of(utterance)}: {in_corpus!r:.80} for {decision.value!r:.80}"
                self._examples.setdefault(key, example)
        if outdated:
            self.outdated.append(forgetting(utterance.id, outdated))
        if not values:
            return utterance
        self._edited += 1
        return with_values(utterance, values)

    def notices(self) -> Iterator[str]:
        if self._edited:
            yield f"kept the edits of {counted(self._edited, 'utterance')}"
        if self.removed:
            yield f"kept out {counted(self.removed, 'removed utterance')} of the corpus"
        for key, count in self._overruled.items():
            what = f"the label {key.removeprefix(LABEL_PREFIX)}" if key.startswith(LABEL_PREFIX) else f"the {key}"
            yield (
                f"the corpus has changed {what} of {counted(count, 'utterance')} since the edit, "
                f"and the corpus counts; such as {self._examples[key]}"
            )
