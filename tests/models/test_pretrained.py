"""Loading a model leaves the settings of the user's own program as they were."""

import huggingface_hub.utils as hub
import pytest
from transformers.utils import logging

from shardtts.models.pretrained import quietly


def progress_bars():
    """Whether transformers shows them, and whether the hub does."""
    return logging.is_progress_bar_enabled(), not hub.are_progress_bars_disabled()


def set_progress_bars(of_transformers, of_hub):
    (logging.enable_progress_bar if of_transformers else logging.disable_progress_bar)()
    (hub.enable_progress_bars if of_hub else hub.disable_progress_bars)()


@pytest.fixture
def own_progress_bars(monkeypatch):
    """A test may switch the bars, whatever HF_HUB_DISABLE_PROGRESS_BARS says."""
    monkeypatch.setitem(hub.enable_progress_bars.__globals__, "HF_HUB_DISABLE_PROGRESS_BARS", None)
    before = progress_bars()
    yield
    set_progress_bars(*before)


@pytest.mark.parametrize("of_transformers", [True, False])
@pytest.mark.parametrize("of_hub", [True, False])
def test_silence_ends_with_its_block(own_progress_bars, of_transformers, of_hub):
    set_progress_bars(of_transformers, of_hub)
    verbosity = logging.get_verbosity()
    with quietly():
        assert not logging.is_progress_bar_enabled()
        assert logging.get_verbosity() == logging.ERROR
    assert progress_bars() == (of_transformers, of_hub)
    assert logging.get_verbosity() == verbosity
