"""Tensors are moved and pinned in any container, and the container stays what it was."""

import dataclasses
from collections import OrderedDict, UserDict, UserList, defaultdict, deque
from collections.abc import Mapping
from types import MappingProxyType, SimpleNamespace
from typing import NamedTuple

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data._utils.pin_memory import pin_memory as pin_as_torch_does
from transformers import BatchEncoding

import shardtts
from shardtts.loading.device import Pinnable, pin, to_device
from tests.corpora import pack_lengths

META = torch.device("meta")


@dataclasses.dataclass
class Plain:
    x: torch.Tensor


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    x: torch.Tensor


@dataclasses.dataclass
class Derived:
    source: dataclasses.InitVar[torch.Tensor]
    never_set: int = dataclasses.field(init=False)

    def __post_init__(self, source):
        self.x = source


class Named(NamedTuple):
    x: torch.Tensor


class Titled(UserDict):
    def __init__(self, title, **values):
        super().__init__(values)
        self.title = title


class ReadOnly(Mapping):
    def __init__(self, values):
        self._values = dict(values)

    def __getitem__(self, key):
        return self._values[key]

    def __iter__(self):
        return iter(self._values)

    def __len__(self):
        return len(self._values)


CONTAINERS = {
    "dataclass": Plain,
    "frozen dataclass": Frozen,
    "dataclass with a derived attribute": Derived,
    "named tuple": Named,
    "namespace": lambda x: SimpleNamespace(x=x),
    "UserDict": lambda x: Titled("title", x=x),
    "BatchEncoding": lambda x: BatchEncoding({"x": x, "ids": ["a"]}),
    "OrderedDict": lambda x: OrderedDict(x=x),
    "defaultdict": lambda x: defaultdict(list, x=x),
    "read-only mapping": lambda x: ReadOnly({"x": x}),
    "mapping proxy": lambda x: MappingProxyType({"x": x}),
    "UserList": lambda x: UserList([x]),
    "deque": lambda x: deque([x]),
}


def held_by(container):
    if isinstance(container, Mapping):
        return container["x"]
    return container.x if hasattr(container, "x") else container[0]


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_tensors_are_moved_in_a_copy_of_any_container(make):
    batch = make(make(torch.ones(2)))

    moved = to_device(batch, META)

    assert type(moved) is type(held_by(moved)) is type(batch)
    assert held_by(held_by(moved)).is_meta
    assert not held_by(held_by(batch)).is_meta


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_tensors_are_pinned_in_any_container_on_a_thread_and_after_a_worker(make, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: -tensor)  # Real pinning needs a GPU.
    batch = make(torch.ones(1))
    for pinned in (pin(batch), pin_as_torch_does(Pinnable(batch))):
        assert type(pinned) is type(batch)
        assert held_by(pinned).item() == -1


def test_what_is_no_tensor_is_left_alone():
    config = Plain(["no", "tensor"])
    batch = Titled("title", x=torch.ones(1), config=config, shape=torch.Size([1]), kind=Plain)
    batch["owner"] = SimpleNamespace(batch=batch)

    moved = to_device(batch, META)

    assert (moved.title, moved["shape"], moved["kind"]) == ("title", torch.Size([1]), Plain)
    assert moved["config"] is config


def test_a_packed_sequence_keeps_its_batch_sizes_on_the_cpu():
    [moved] = to_device([pack_sequence([torch.ones(2), torch.ones(1)])], META)
    assert (moved.data.is_meta, moved.batch_sizes.tolist()) == (True, [2, 1])


def as_frozen(items):
    return Frozen(BatchEncoding({"x": torch.tensor([item["num_samples"] for item in items])}))


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_loader_moves_such_a_batch(tmp_path, num_workers):
    settings = {"collate": as_frozen, "device": "meta", "pin_memory": True, "num_workers": num_workers}
    [batch] = shardtts.Loader(pack_lengths(tmp_path, [1, 2]), batch_size=2, **settings)
    assert batch.x["x"].is_meta
