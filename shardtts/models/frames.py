"""The check that a model returned as many frames as its strides give."""

from shardtts.errors import Error


def require_frames(model_name: str, returned: int, expected: int) -> None:
    """Call this before cutting padding off an output: a slice of the wrong length would not fail by itself."""
    if returned != expected:
        raise Error(
            f"the model {model_name} returned {returned} frames where its strides give {expected}, "
            "so shardtts cannot tell where a clip ends; check its configuration, or use another model"
        )
