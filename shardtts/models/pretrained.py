"""Loading a model with transformers."""

from typing import Any

import torch

from shardtts.errors import UsageError
from shardtts.extras import optional_import
from shardtts.models.files import Pretrained

_ONLY_FOR_TRAINING = ("masked_spec_embed",)


def load_pretrained(files: Pretrained, auto_class: str = "AutoModel") -> Any:
    """In float32 whatever it was saved in, and never with code from its folder."""
    transformers = optional_import("transformers")
    logging, folder = transformers.utils.logging, files.unchanged_folder()
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # Every worker would list the heads that it has no use for.
    logging.disable_progress_bar()
    try:
        model, found = getattr(transformers, auto_class).from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False, weights_only=True
        )
    except Exception as error:  # noqa: BLE001 - each format of weights has errors of its own
        raise UsageError(f"cannot load the model {files.source}: {' '.join(str(error).split())[:300]}") from None
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in found["missing_keys"] if not key.endswith(_ONLY_FOR_TRAINING)):
        raise UsageError(
            f"the model {files.source} is no {type(model).__name__}: {len(missing)} weights, such as {missing[0]}, "
            "are not in it and would be random"
        )
    return model
