"""pyannote's segmentation model, which hears speech, turns and overlaps in ten seconds of audio."""

import numpy as np

from shardtts.audio.pcm import Samples
from shardtts.extras import optional_import
from shardtts.format.members import Array
from shardtts.models.files import File, hub_file
from shardtts.models.frames import require_frames

RATE = 16000
WINDOW_SAMPLES = 10 * RATE
VOICES = 3
ALONE = slice(1, 1 + VOICES)  # The columns of each voice by itself.

_NAME = "onnx-community/pyannote-segmentation-3.0"  # The original asks for an account, and this copy in ONNX does not.
_HOP_SAMPLES, _FRAME_SAMPLES = 270, 991


def activity_weights() -> File:
    return hub_file(_NAME, "main", "onnx/model.onnx")


class ActivityModel:
    """It runs on the CPU, as ONNX Runtime's plain build does."""

    def __init__(self, weights: File, threads: int) -> None:
        runtime = optional_import("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = runtime.InferenceSession(weights.unchanged_path(), options, providers=["CPUExecutionProvider"])

    def __call__(self, window: Samples, frame_samples: int) -> Array:
        """(frames, 7): the probability of nobody, of each of three voices alone, and of each pair of them.

        The voices are numbered anew in each window.
        """
        (log_probabilities,) = self._session.run(None, {"input_values": window[None, None]})
        require_frames(_NAME, log_probabilities.shape[1], (len(window) - _FRAME_SAMPLES) // _HOP_SAMPLES + 1)
        centres = (np.arange(len(window) // frame_samples) + 0.5) * frame_samples
        nearest = np.rint((centres - _FRAME_SAMPLES / 2) / _HOP_SAMPLES).astype(int)
        return np.asarray(np.exp(log_probabilities[0].take(nearest, axis=0, mode="clip")))
