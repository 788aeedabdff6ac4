"""Recognises one array as a rearranged, scaled, shifted or blurred copy of another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage, optimize

from ulpscope.files.pictures import is_picture
from ulpscope.numbers.reals import Doubles

# An explanation of a difference must leave no more than this share of it.
_MOST_LEFT = 0.25
# Shifts and blurs are fitted on a window this wide, away from the edges.
_WINDOW = {1: 1 << 14, 2: 192}
_MARGIN = 12


@dataclass(frozen=True)
class Likeness:
    """`left` is the share of the difference that remains once the change is made."""

    kind: str
    sentence: str
    left: float


def _rms(values: Doubles) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _left(changed: Doubles, a: Doubles, b: Doubles, noise: float) -> float:
    """Returns the share of the difference from B that remains once A has been `changed`.

    `noise` is the variance that rounding to whole numbers adds, which no change can remove.
    """
    before = _rms(a - b)
    if not before:
        return 1.0
    after = np.sqrt(max(_rms(changed - b) ** 2 - noise, 0))
    return float(after / before)


def _copies(a: Doubles) -> Iterator[tuple[str, Doubles]]:
    """Yields each usual rearrangement of `a`, with the words for it."""
    if a.ndim == 1:
        yield "reversed", a[::-1]
        return
    channels = a.shape[2] if a.ndim == 3 else 0
    yield "transposed", a.swapaxes(0, 1) if 1 <= channels <= 4 else a.T
    yield "transposed: stored by columns and read by rows", a.ravel("F").reshape(a.shape)
    yield "transposed: stored by rows and read by columns", a.reshape(a.shape[::-1]).T
    yield "upside down", a[::-1]
    yield "mirrored", a[:, ::-1]
    if channels in (3, 4):
        yield "with red and blue swapped", a[..., [2, 1, 0, 3][:channels]]


def _rearranged(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    for words, copy in _copies(a):
        if copy.shape == b.shape:
            kind = "transposed" if words.startswith("transposed") else "rearranged"
            yield Likeness(kind, f"B is A {words}", _left(copy, a, b, noise))


def _scaled(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    if not np.ptp(a) or not np.ptp(b) or a.size < 4:
        return
    digits = 4 if noise else 7
    factor = float(np.vdot(a, b) / np.vdot(a, a))
    sentence = f"B is A scaled by {factor:.{digits}g}"
    yield Likeness("scaled", sentence, _left(factor * a, a, b, noise))
    slope = float(np.vdot(a - a.mean(), b) / np.square(a - a.mean()).sum())
    offset = float(b.mean() - slope * a.mean())
    if _rms(slope * a + offset - b) < _rms(factor * a - b) / 2:
        sentence = f"B is A scaled by {slope:.{digits}g}, plus {offset:.{digits}g}"
        yield Likeness("scaled", sentence, _left(slope * a + offset, a, b, noise))


def _whole_shift(a: Doubles, b: Doubles) -> list[int]:
    """Finds the shift in whole elements, at the peak of the phase correlation."""
    cross = np.fft.fftn(b - b.mean()) * np.conj(np.fft.fftn(a - a.mean()))
    surface = np.fft.ifftn(cross / np.maximum(np.abs(cross), 1e-300) ** 0.75).real
    peak = np.unravel_index(surface.argmax(), surface.shape)
    return [(int(n) + side // 2) % side - side // 2 for n, side in zip(peak, a.shape, strict=True)]


def _windows(
    a: Doubles, b: Doubles, shift: list[int]
) -> tuple[Doubles, Doubles, tuple[slice, ...]]:
    """Returns the middle of A and of B where they overlap once A is moved, and the slices that
    leave out its margins.
    """
    in_a = []
    in_b = []
    inner = []
    for side, step in zip(a.shape, shift, strict=True):
        overlap = side - abs(step)
        width = min(overlap, _WINDOW[a.ndim])
        first = (overlap - width) // 2
        first_in_a = first + max(-step, 0)
        first_in_b = first + max(step, 0)
        margin = min(_MARGIN, width // 4)
        in_a.append(slice(first_in_a, first_in_a + width))
        in_b.append(slice(first_in_b, first_in_b + width))
        inner.append(slice(margin, width - margin))
    return a[tuple(in_a)], b[tuple(in_b)], tuple(inner)


def _shifted(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    whole = _whole_shift(a, b)
    moved, target, inner = _windows(a, b, whole)
    unmoved = _windows(a, a, whole)[1]

    def residual(part: Doubles, order: int) -> Doubles:
        return np.asarray(
            (ndimage.shift(moved, part, order=order, mode="nearest") - target)[inner].ravel()
        )

    for order in (0, 1, 3):
        part = np.zeros(a.ndim)
        if order:
            fits = (
                optimize.least_squares(residual, part + start, args=(order,), max_nfev=20)
                for start in (0.3, -0.3)
            )
            part = min(fits, key=lambda fit: fit.cost).x
        # Adding zero turns -0 into 0.
        steps = np.round(whole + part, 2) + 0.0
        words = (
            f"{steps[0]:g} elements"
            if a.ndim == 1
            else f"{steps[1]:g} pixels right and {steps[0]:g} down"
        )
        changed = residual(part, order).reshape(target[inner].shape) + target[inner]
        if steps.any():
            yield Likeness(
                "shifted",
                f"B is A shifted by {words}",
                _left(changed, unmoved[inner], target[inner], noise),
            )


def _blurred(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    a, b, inner = _windows(a, b, [0] * a.ndim)
    yield from _blurs("B is A", a, b, inner, noise)
    yield from _blurs("A is B", b, a, inner, noise)


def _blurs(
    words: str, sharp: Doubles, soft: Doubles, inner: tuple[slice, ...], noise: float
) -> Iterator[Likeness]:
    def left(blur: Callable[..., Doubles], width: float) -> float:
        return _left(blur(sharp, width)[inner], sharp[inner], soft[inner], noise)

    gaussian = partial(left, ndimage.gaussian_filter)
    fit = optimize.minimize_scalar(gaussian, bounds=(0.2, 6), method="bounded")
    sentence = f"{words} blurred, as by a Gaussian of deviation {fit.x:.2g}"
    yield Likeness("blurred", sentence, fit.fun)
    for width in (3, 5, 7):
        sentence = f"{words} blurred, as by a box {width} wide"
        yield Likeness("blurred", sentence, left(ndimage.uniform_filter, width))


def _middle_channel(values: Doubles) -> Doubles:
    return values[..., values.shape[2] // 2] if values.ndim == 3 else values


def likeness(a: Doubles, b: Doubles, whole_numbers: bool) -> Likeness | None:
    """Returns the best explanation of how two arrays of one shape differ, if any is good."""
    finite = np.isfinite(a) & np.isfinite(b)
    a = np.where(np.isfinite(a), a, 0)
    b = np.where(np.isfinite(b), b, 0)
    unit = max(np.abs(a).max(), np.abs(b).max())
    if not finite.any() or not 1e-100 < unit < 1e100:
        return None
    # An error that is uniform within half a level has a variance of 1/12.
    noise = 1 / 12 if whole_numbers else 0.0
    found = [*_rearranged(a, b, noise), *_scaled(a, b, noise)]
    if is_picture(a.shape) or (a.ndim == 1 and a.size > 16):
        plane_a, plane_b = map(_middle_channel, (a, b))
        found += [*_shifted(plane_a, plane_b, noise), *_blurred(plane_a, plane_b, noise)]
    # Of explanations that are about as good, the first is the simplest.
    least = min((each.left for each in found), default=1.0)
    return next((each for each in found if each.left <= min(least + 0.01, _MOST_LEFT)), None)


def resized(a: Doubles, b: Doubles) -> Likeness | None:
    """Recognises one picture as the other at another size."""
    if not (is_picture(a.shape) and is_picture(b.shape)) or a.shape[2:] != b.shape[2:]:
        return None
    large, small = (a, b) if a.size > b.size else (b, a)
    factors = [new / old for new, old in zip(small.shape, large.shape, strict=True)]
    shrunk = ndimage.zoom(large, factors, order=1, grid_mode=True, mode="nearest")
    left = _rms(shrunk - small) / (_rms(small - small.mean()) or 1.0)
    if left < 2 * _MOST_LEFT:
        ratios = f"{b.shape[1] / a.shape[1]:.4g} across and {b.shape[0] / a.shape[0]:.4g} down"
        return Likeness("scaled", f"B is A scaled in size, by {ratios}", left)
    return None
