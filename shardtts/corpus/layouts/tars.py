"""WebDataset tars, such as Emilia's or a dataset's own. Nothing is unpacked: an utterance is a range of its tar."""

import io
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from shardtts.corpus.codes import NPY
from shardtts.corpus.layouts import shards
from shardtts.corpus.listing import encoding_of, wrong_encoding
from shardtts.corpus.names import has_audio_suffix, is_litter, recordings_among, stem_of
from shardtts.corpus.rows import Reading, as_text
from shardtts.corpus.tables.jsonl import objects, parse_object
from shardtts.corpus.utterance import Row, Utterance
from shardtts.errors import CorpusError, Rejected
from shardtts.format.hashing import checksum
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.storage.files import StoredFile
from shardtts.storage.origins import TarMember

# A later one overrides an earlier.
_TEXT_SUFFIXES = {".json": None, ".lab": "text", ".txt": "text", ".normalized.txt": "normalized_text"}
_LISTING_KINDS = {"csv", "tsv", "jsonl", "list", "scp", "done.data"}
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_REMOTE_BUFFER_BYTES = 8 << 20
_MAX_READ_BYTES = 1 << 20
_ANY_SIZE = 1 << 62
_KINDS_SHOWN = 3


@dataclass(slots=True)
class _KeyMembers:
    """The members that share a key, wherever in the tar they are."""

    audio: list[TarMember] = field(default_factory=list)
    codes: list[tarfile.TarInfo] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)  # By suffix.
    listed: dict[str, Any] | None = None  # Its row in a listing beside the tar.
    meta: shards.Meta | None = None  # If shardtts wrote them.
    fault: Reason | None = None


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def read(location: str, reading: Reading) -> Iterator[Row]:
    stored = StoredFile.at(location)
    file = stored.open(_ANY_SIZE, _REMOTE_BUFFER_BYTES if stored.store.is_remote else io.DEFAULT_BUFFER_SIZE)
    groups = _groups(location, stored, file, reading)
    if reading.codes.member_suffix and not any(group.texts for group in groups.values()):
        _add_listing_beside(groups, stored, reading)
    for key, group in groups.items():
        source = f"{stored}:{next((member.name for member in group.audio or group.codes), key)}"
        try:
            utterance = _utterance(key, group, source, reading)
            yield replace(utterance, codes=_codes(group, file)) if group.codes else utterance
        except Rejected as rejected:
            yield LeftOut(group.meta.id if group.meta else key, source, rejected.reason)


def _utterance(key: str, group: _KeyMembers, source: str, reading: Reading) -> Utterance:
    if group.fault:
        raise Rejected(group.fault)
    if not group.audio and not reading.codes.column:
        with suppress(Rejected):
            reading.codes.note_candidates_in(_row(group, reading))
    audio = _audio(group) if reading.codes.needs_audio else None
    if group.meta:
        return shards.restored(group.meta, group.texts.get(".txt", b""), audio, source, reading)
    return reading.from_embedded(_row(group, reading), source, audio, key)


def _audio(group: _KeyMembers) -> TarMember:
    if not group.audio:
        raise Rejected.because(Kind.MISSING_AUDIO, "the tar has no audio with this key")
    audio, *others = group.audio
    if others:
        raise Rejected.because(Kind.AMBIGUOUS_AUDIO, f"the tar has both {audio.name} and {others[0].name}")
    return audio


def _codes(group: _KeyMembers, file: BinaryIO) -> bytes:
    """They are read only now, so that a tar's codes are never all in memory."""
    member, *others = group.codes
    if others:
        raise Rejected.because(Kind.BAD_CODES, f"the tar has both {member.name} and {others[0].name}")
    file.seek(member.offset_data)
    return file.read(member.size)


def _add_listing_beside(groups: dict[str, _KeyMembers], stored: StoredFile, reading: Reading) -> None:
    """OmniVoice keeps the transcripts of audios/a.tar in txts/a.jsonl, by id."""
    tar = Path(str(stored))
    path = tar.parent.parent / "txts" / f"{tar.stem}.jsonl"
    if stored.store.is_remote or not path.is_file():
        return
    reading.notify(f"took the tars' transcripts from {path.parent}")
    for source, row in objects(reading.listing(path), reading.corpus.max_json_depth):
        if isinstance(row, LeftOut):
            raise CorpusError(f"{source}: {row.reason}")
        group = groups.setdefault(str(as_text(row.get("id", source))), _KeyMembers())
        if group.listed:
            group.fault = Reason.of(Kind.AMBIGUOUS_TEXT, f"{source} lists it again")
        group.listed = row
    for group in groups.values():
        if not group.listed and not group.fault:
            group.fault = Reason.of(Kind.NO_TEXT, f"{path} does not list it")


def _groups(location: str, stored: StoredFile, file: BinaryIO, reading: Reading) -> dict[str, _KeyMembers]:
    groups: dict[str, _KeyMembers] = {}
    ignored: Counter[str] = Counter()
    codes_suffix = reading.codes.member_suffix
    for member in _members(file, stored):
        name = member.name.removeprefix("./")
        suffix = max(filter(name.lower().endswith, _TEXT_SUFFIXES), key=len, default=None)
        if member.isdir() or is_litter(name):
            continue
        if name.endswith(shards.META_SUFFIX) and _add_meta(groups, name, member, file, reading):
            continue
        if codes_suffix and name.lower().endswith(codes_suffix):
            _add_codes(groups.setdefault(name[: -len(codes_suffix)], _KeyMembers()), member, reading)
            continue
        if suffix is None and not has_audio_suffix(name):
            ignored[name.rpartition("/")[2].partition(".")[2]] += 1
            continue
        group = groups.setdefault(name[: -len(suffix)] if suffix else stem_of(name), _KeyMembers())
        try:
            _require_readable(name, member, "max_line_chars" if suffix else "max_member_bytes", reading)
        except Rejected as rejected:
            group.fault = rejected.reason
            continue
        file.seek(member.offset_data)
        if suffix in group.texts:
            group.fault = Reason.of(Kind.DUPLICATE_ID, f"the tar has {name} twice")
        elif suffix:
            group.texts[suffix] = file.read(member.size)
        else:
            digest = checksum(file.read(member.size)) if stored.store.is_remote else None
            group.audio.append(TarMember(location, name, member.offset_data, member.size, digest))
    for group in groups.values():
        used = recordings_among(member.name for member in group.audio)
        ignored.update(member.name.rpartition(".")[2] for member in group.audio if member.name not in used)
        group.audio[:] = [member for member in group.audio if member.name in used]
    for kind, _ in ignored.most_common(_KINDS_SHOWN):
        if kind.lower().endswith(NPY):
            reading.codes.note_candidate(kind)
    if ignored:
        reading.notify(
            f"members that end in {', '.join(f'.{kind}' for kind, _ in ignored.most_common(_KINDS_SHOWN))} are not used"
        )
    is_paired = any((group.audio or group.codes) and group.texts for group in groups.values())
    if not is_paired and not _LISTING_KINDS.isdisjoint(ignored):
        reading.notify(f"a listing inside a tar is not read; if {stored} holds a corpus's folder, unpack it")
    if not reading.codes.needs_audio and not codes_suffix:  # The codes are in the .json members.
        return groups
    return groups if is_paired or not any(group.texts for group in groups.values()) else _by_first_dot(groups)


def _add_codes(group: _KeyMembers, member: tarfile.TarInfo, reading: Reading) -> None:
    try:
        _require_readable(member.name, member, "max_member_bytes", reading)
        group.codes.append(member)
    except Rejected as rejected:
        group.fault = rejected.reason


def _add_meta(
    groups: dict[str, _KeyMembers], name: str, member: tarfile.TarInfo, file: BinaryIO, reading: Reading
) -> bool:
    """False if the member turns out to be another program's."""
    key = name.removesuffix(shards.META_SUFFIX)
    try:
        _require_readable(name, member, "max_line_chars", reading)
        file.seek(member.offset_data)
        meta = shards.parse_meta(file.read(member.size))
    except Rejected as rejected:
        groups.setdefault(key, _KeyMembers()).fault = rejected.reason
        return True
    if meta is not None:
        groups.setdefault(key, _KeyMembers()).meta = meta
    return meta is not None


def _require_readable(name: str, member: tarfile.TarInfo, size_flag: str, reading: Reading) -> None:
    if not member.isreg() or member.issparse():
        raise Rejected.because(Kind.UNREADABLE_AUDIO, f"{name} is a link or a special file")
    limit = getattr(reading.corpus, size_flag)
    if member.size > limit:
        raise Rejected.because(Kind.TOO_LARGE, f"{name} has {member.size:,} bytes, and --{size_flag} is {limit:,}")


def _by_first_dot(groups: dict[str, _KeyMembers]) -> dict[str, _KeyMembers]:
    """WebDataset's own rule, for a.audio.wav with a.meta.json. It comes second, as it merges ids that hold a dot."""
    merged: dict[str, _KeyMembers] = {}
    for key, group in groups.items():
        folder, slash, name = key.rpartition("/")
        joint = merged.setdefault(folder + slash + name.partition(".")[0], _KeyMembers())
        joint.fault = joint.fault or group.fault
        twice = group.texts.keys() & joint.texts.keys()
        if twice and not joint.fault:
            joint.fault = Reason.of(Kind.AMBIGUOUS_TEXT, f"the tar has several {min(twice)} files")
        joint.meta = joint.meta or group.meta
        joint.audio += group.audio
        joint.codes += group.codes
        joint.texts |= group.texts
    return merged


class _Headers:
    """The file as `tarfile` sees it, which would read a long name of any declared size into memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.seek, self.tell = file.seek, file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_READ_BYTES:
            raise tarfile.ReadError(f"a header claims {size:,} bytes")
        return self._file.read(size)


def _members(file: BinaryIO, stored: StoredFile) -> Iterator[tarfile.TarInfo]:
    if file.read(8).startswith(_COMPRESSED):
        raise CorpusError(
            f"{stored} is compressed, so its members cannot be read where they lie; "
            "unpack it and give the folder, or if it is a WebDataset shard, decompress it"
        )
    file.seek(0)
    after = "its start"
    try:
        tar: Any = tarfile.TarFile(fileobj=_Headers(file))  # type: ignore[arg-type]
        while member := tar.next():
            if member.size < 0:
                raise tarfile.ReadError("a size is negative")
            tar.members.clear()
            after = member.name
            yield member
        file.seek(tar.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes a cut or a bad header for the end.
            raise tarfile.ReadError("neither a header nor the end mark follows")
        if any(file.read(tarfile.RECORDSIZE + tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("there is more after the end mark, as when tars are joined with cat")
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise CorpusError(f"{stored} is damaged or cut short after {after}: {error}") from None


def _row(group: _KeyMembers, reading: Reading) -> dict[str, Any]:
    row = dict(group.listed or {})
    for suffix, role in _TEXT_SUFFIXES.items():
        if (data := group.texts.get(suffix)) is not None:
            encoding = encoding_of(data, reading.corpus.encoding)
            try:
                text = data.decode(encoding).removeprefix("\ufeff")
            except UnicodeError:
                raise Rejected.because(Kind.BAD_TEXT, wrong_encoding(encoding)) from None
            row |= {role: " ".join(text.splitlines())} if role else parse_object(text, reading.corpus.max_json_depth)
    return row
