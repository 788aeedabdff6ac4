"""Recognises one array as a rearranged, scaled, shifted or blurred copy of another."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage, optimize

from ulpscope.files.pictures import is_picture
from ulpscope.numbers.reals import Doubles

# An account of a difference must leave no more than this share of it.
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


def _size(values: Doubles) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _left(changed: Doubles, a: Doubles, b: Doubles, noise: float) -> float:
    """`noise` is the variance that rounding to whole numbers adds, which no change can remove."""
    before = _size(a - b)
    return float(np.sqrt(max(_size(changed - b) ** 2 - noise, 0)) / before) if before else 1.0


def _rearranged(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    copies = (
        {"reversed": a[::-1]}
        if a.ndim == 1
        else {
            "transposed": a.T if a.ndim != 3 or a.shape[2] > 4 else a.swapaxes(0, 1),
            "transposed: stored by columns and read by rows": a.ravel("F").reshape(a.shape),
            "transposed: stored by rows and read by columns": a.reshape(a.shape[::-1]).T,
            "upside down": a[::-1],
            "mirrored": a[:, ::-1],
        }
    )
    if a.ndim == 3 and a.shape[2] in (3, 4):
        copies["with red and blue swapped"] = a[..., [2, 1, 0, 3][: a.shape[2]]]
    for words, copy in copies.items():
        if copy.shape == b.shape:
            kind = "transposed" if "transposed" in words else "rearranged"
            yield Likeness(kind, f"B is A {words}", _left(copy, a, b, noise))


def _scaled(a: Doubles, b: Doubles, noise: float) -> Iterator[Likeness]:
    if not np.ptp(a) or not np.ptp(b) or a.size < 4:
        return
    digits = 4 if noise else 7
    factor = float(np.vdot(a, b) / np.vdot(a, a))
    yield Likeness(
        "scaled", f"B is A scaled by {factor:.{digits}g}", _left(factor * a, a, b, noise)
    )
    slope = float(np.vdot(a - a.mean(), b) / np.square(a - a.mean()).sum())
    offset = float(b.mean() - slope * a.mean())
    if _size(slope * a + offset - b) < _size(factor * a - b) / 2:
        sentence = f"B is A scaled by {slope:.{digits}g}, plus {offset:.{digits}g}"
        yield Likeness("scaled", sentence, _left(slope * a + offset, a, b, noise))


def _whole_shift(a: Doubles, b: Doubles) -> list[int]:
    """The peak of the phase correlation."""
    cross = np.fft.fftn(b - b.mean()) * np.conj(np.fft.fftn(a - a.mean()))
    surface = np.fft.ifftn(cross / np.maximum(np.abs(cross), 1e-300) ** 0.75).real
    peak = np.unravel_index(surface.argmax(), surface.shape)
    return [(int(n) + side // 2) % side - side // 2 for n, side in zip(peak, a.shape, strict=True)]


def _windows(
    a: Doubles, b: Doubles, shift: list[int]
) -> tuple[Doubles, Doubles, tuple[slice, ...]]:
    """The middle of where the two overlap once A is moved, and its part away from the edges."""
    own, theirs, inner = [], [], []
    for side, step in zip(a.shape, shift, strict=True):
        width = min(side - abs(step), _WINDOW[a.ndim])
        first, margin = (side - abs(step) - width) // 2, min(_MARGIN, width // 4)
        own.append(slice(first + max(-step, 0), first + max(-step, 0) + width))
        theirs.append(slice(first + max(step, 0), first + max(step, 0) + width))
        inner.append(slice(margin, width - margin))
    return a[tuple(own)], b[tuple(theirs)], tuple(inner)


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
    for words, sharp, soft in (("B is A", a, b), ("A is B", b, a)):

        def left(
            blur: Callable[..., Doubles], width: float, sharp: Doubles = sharp, soft: Doubles = soft
        ) -> float:
            return _left(blur(sharp, width)[inner], sharp[inner], soft[inner], noise)

        gaussian = partial(left, ndimage.gaussian_filter)
        fit = optimize.minimize_scalar(gaussian, bounds=(0.2, 6), method="bounded")
        yield Likeness(
            "blurred", f"{words} blurred, as by a Gaussian of deviation {fit.x:.2g}", fit.fun
        )
        for width in (3, 5, 7):
            yield Likeness(
                "blurred",
                f"{words} blurred, as by a box {width} wide",
                left(ndimage.uniform_filter, width),
            )


def likeness(a: Doubles, b: Doubles, whole_numbers: bool) -> Likeness | None:
    """The best account of how two arrays of one shape differ, if any is good."""
    finite = np.isfinite(a) & np.isfinite(b)
    a, b = np.where(np.isfinite(a), a, 0), np.where(np.isfinite(b), b, 0)
    unit = max(np.abs(a).max(), np.abs(b).max())
    if not finite.any() or not 1e-100 < unit < 1e100:
        return None
    noise = whole_numbers / 12
    found = [*_rearranged(a, b, noise), *_scaled(a, b, noise)]
    if is_picture(a.shape) or (a.ndim == 1 and a.size > 16):
        planes = [each[..., each.shape[2] // 2] if each.ndim == 3 else each for each in (a, b)]
        found += [*_shifted(planes[0], planes[1], noise), *_blurred(planes[0], planes[1], noise)]
    # Of accounts that are about as good, the first is the simplest.
    least = min((each.left for each in found), default=1.0)
    return next((each for each in found if each.left <= min(least + 0.01, _MOST_LEFT)), None)


def resized(a: Doubles, b: Doubles) -> Likeness | None:
    """For two pictures of different sizes."""
    if not (is_picture(a.shape) and is_picture(b.shape)) or a.shape[2:] != b.shape[2:]:
        return None
    large, small = (a, b) if a.size > b.size else (b, a)
    factors = [new / old for new, old in zip(small.shape, large.shape, strict=True)]
    shrunk = ndimage.zoom(large, factors, order=1, grid_mode=True, mode="nearest")
    left = _size(shrunk - small) / (_size(small - small.mean()) or 1.0)
    ratios = f"{b.shape[1] / a.shape[1]:.4g} across and {b.shape[0] / a.shape[0]:.4g} down"
    return (
        Likeness("scaled", f"B is A scaled in size, by {ratios}", left)
        if left < 2 * _MOST_LEFT
        else None
    )
