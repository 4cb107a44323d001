"""The beta-binomial prior that pulls a text-to-frame alignment towards the diagonal."""

import functools
import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

PriorVariant = Literal["nemo", "coqui", "innnky"]


def alignment_prior(num_frames: int, num_tokens: int, variant: PriorVariant, scale: float) -> NDArray[np.float32]:
    """(frames, tokens), or (tokens, frames) for `innnky`. Only the rows of `nemo` sum to 1."""
    if variant == "nemo":
        return _beta_binomial(num_frames, num_tokens, num_tokens - 1, scale)
    if variant == "coqui":
        return _beta_binomial(num_frames, num_tokens, num_tokens, scale)
    return _beta_binomial(num_tokens, num_frames, num_frames, scale)


def _beta_binomial(rows: int, columns: int, trials: int, scale: float) -> NDArray[np.float32]:
    """Row i = 1..rows holds the chances of 0..columns-1 successes, for a = scale*i and b = scale*(rows+1-i).

    With r(x, k) = x(x+1)...(x+k-1), the chance of k in n is C(n, k) r(a, k) r(b, n-k) / r(a+b, n). The b of a row is
    the a of the opposite row, so one matrix of r serves both, and a + b is the same in all rows.
    """
    log_rising = _log_rising(rows + 1, trials, scale)
    log_factorial = _log_gamma(trials + 2)[1:]
    log_choose = log_factorial[-1] - log_factorial - log_factorial[::-1]
    log_chance = log_rising[:-1, :columns] + log_rising[-2::-1, ::-1][:, :columns]
    log_chance += log_choose[:columns] - log_rising[-1, -1]
    return np.asarray(np.exp(log_chance, out=log_chance), np.float32)


def _log_rising(rows: int, trials: int, scale: float) -> NDArray[np.float64]:
    """log r(scale*i, k) for i = 1..rows and k = 0..trials."""
    if scale == int(scale) and scale <= trials:  # A larger scale would make the table larger than the result.
        step = int(scale)
        windows = sliding_window_view(_log_gamma(step * rows + trials + 1), trials + 1)[step::step]
        return np.asarray(windows - windows[:, :1])
    result = np.zeros((rows, trials + 1))
    np.cumsum(np.log(scale * np.arange(1, rows + 1)[:, None] + np.arange(trials)), axis=1, out=result[:, 1:])
    return result


def _log_gamma(count: int) -> NDArray[np.float64]:
    """log gamma of 0..count-1."""
    return _log_gamma_table(1 << count.bit_length())[:count]


@functools.cache
def _log_gamma_table(count: int) -> NDArray[np.float64]:
    return np.array([math.inf, *map(math.lgamma, range(1, count))])
