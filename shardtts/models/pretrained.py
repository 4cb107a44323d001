"""Loading a model with transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from shardtts.errors import Error, UsageError
from shardtts.extras import optional_import
from shardtts.models.files import Pretrained, brief

_ONLY_FOR_TRAINING = ("masked_spec_embed",)
_VOCABULARIES = ("vocab.json", "tokenizer.json")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers, or every worker would list unused heads and give advice that users cannot follow.

    Its settings are put back afterwards, since this may run in a user's own program.
    """
    logging, hub = optional_import("transformers").utils.logging, optional_import("huggingface_hub").utils
    verbosity = logging.get_verbosity()
    had_bars, hub_had_bars = logging.is_progress_bar_enabled(), not hub.are_progress_bars_disabled()
    logging.set_verbosity_error()
    if had_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()  # That switches on the hub's bars too.
            if not hub_had_bars:
                hub.disable_progress_bars()


def load_pretrained(files: Pretrained, auto_class: str = "AutoModel") -> Any:
    """Load the model in float32, whatever it was saved in, and never with code from its folder."""
    transformers = optional_import("transformers")
    if files.model_type not in transformers.CONFIG_MAPPING:
        raise Error(
            f"the model {files.source} is of the type {files.model_type!r}, for which transformers "
            f"{transformers.__version__} is too old; run `pip install --upgrade transformers`"
        )
    folder = files.unchanged_folder()
    try:
        with quietly():
            model, found = getattr(transformers, auto_class).from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, weights_only=True
            )
    except Exception as error:  # noqa: BLE001 - each format of weights has errors of its own
        raise cannot_load(files, error) from None
    if missing := sorted(key for key in found["missing_keys"] if not key.endswith(_ONLY_FOR_TRAINING)):
        raise UsageError(
            f"the model {files.source} is no {type(model).__name__}: {len(missing)} weights, such as {missing[0]}, "
            "are not in it and would be random; use a model that was trained for this task"
        )
    return model


def load_companion(files: Pretrained, auto_class: str) -> Any:
    """The model's `AutoTokenizer` or `AutoFeatureExtractor`."""
    transformers, folder = optional_import("transformers"), files.unchanged_folder()
    if auto_class == "AutoTokenizer" and not any((folder / name).is_file() for name in _VOCABULARIES):
        # transformers may make up an empty one, and every clip would be heard as silence.
        raise UsageError(f"the model {files.source} has no tokenizer: it needs a {' or a '.join(_VOCABULARIES)}")
    try:
        return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # noqa: BLE001 - each of its files has errors of its own
        raise UsageError(f"cannot load the {auto_class} of {files.source}: {brief(error)}") from None


def cannot_load(files: Pretrained, error: Exception) -> UsageError:
    return UsageError(f"cannot load the model {files.source}: {brief(error)}")
