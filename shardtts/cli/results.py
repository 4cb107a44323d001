"""What a build did, as text for people."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shardtts.build.options import BuildResult


def report_work(result: "BuildResult", started: float) -> None:
    work = ", ".join(f"{name} x {count:,}" for name, count in result.computed.items()) or "nothing, as all was there"
    print(f"computed {work} ({time.monotonic() - started:.1f} s)")


def report_layer(result: "BuildResult", field: str, dataset: str, remark: str = "") -> None:
    from shardtts.format import names
    from shardtts.storage import open_store

    store = open_store(dataset)
    print(f"{field} of {result.utterances:,} utterances is in {store.url()}{remark}")
    for kind, count in result.rejected.items():
        print(f"  rejected {count:,} x {kind} (see {store.url(names.in_layer(field, names.REJECTED))})")
