"""The centroids that a field of semantic units is stored with."""

from shardtts.errors import DamageError
from shardtts.format.hashing import hex_checksum
from shardtts.storage import Store


def read_codebook(store: Store, name: str) -> bytes:
    """A .npy file, checked against the hash that ends its name."""
    data = store.read(name)
    if not name.endswith(f"-{hex_checksum(data)}.npy"):
        raise DamageError(f"{store.url(name)} is damaged: it fails its checksum")
    return data
