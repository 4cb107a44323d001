"""What a layout's list is made of: a number is that id, a name is that field, and a dict says more of either."""

from msgspec import Struct


class ListEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """It has either `id` or `field`."""

    id: int | None = None
    field: str | None = None
    offset: int | None = None
    loss: bool | None = None


def long_form(part: int | str | ListEntry) -> ListEntry:
    if isinstance(part, ListEntry):
        return part
    return ListEntry(field=part) if isinstance(part, str) else ListEntry(id=part)
