"""More devices for the fixture `device`. `cpu:0` is the CPU used as a GPU is, with shared models and rounded shapes."""

import pytest

_AS_GPUS = ["cpu:0", pytest.param("cuda:0", marks=pytest.mark.cuda)]

on_every_device = pytest.mark.parametrize("device", ["cpu", *_AS_GPUS], indirect=True)
as_on_a_gpu = pytest.mark.parametrize("device", _AS_GPUS, indirect=True)
