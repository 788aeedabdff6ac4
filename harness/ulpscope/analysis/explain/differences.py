"""Why two variants give other bits at the place being explained."""

from collections.abc import Iterator
from dataclasses import dataclass

from ulpscope.analysis.explain.causes import where
from ulpscope.analysis.explain.inquiry import Inquiry
from ulpscope.analysis.explain.instrument import Site
from ulpscope.analysis.explain.observations import Observation
from ulpscope.analysis.explain.record import Operation
from ulpscope.model.findings import Finding, note


@dataclass(frozen=True)
class Difference:
    """`site` is where `other` first differs from `base`, if that is known."""

    base: Observation
    other: Observation
    cause: str
    site: Site | None

    @property
    def finding(self) -> Finding:
        wording = (
            "{other.name} gives {other.value} where {base.name} gives {base.value}, because of "
            "{cause}"
        )
        return note(
            "difference",
            wording + (", first at {place}." if self.site else "."),
            base=self.base,
            other=self.other,
            cause=self.cause,
            place=where(self.site) if self.site else "",
        )


def _first_difference(inquiry: Inquiry, a: Observation, b: Observation) -> tuple[Site | None, int]:
    """The site and the operation of the first step that differs."""
    one = inquiry.account(a)
    other = inquiry.account(b)
    if one and other:
        for own, theirs in zip(one.sequence, other.sequence, strict=False):
            if own[1:] != theirs[1:]:
                return own[0], own[1]
    return None, Operation.INPUT


def _difference(inquiry: Inquiry, base: Observation, other: Observation) -> Difference:
    site, operation = _first_difference(inquiry, base, other)
    flags = other.variant.flags
    unfused = inquiry.variant_like(base, "fmad-off")
    if base.row.varies or other.row.varies:
        cause = "the order of threads, which changes from run to run"
    elif trial := inquiry.causes.get(other.name):
        cause = f"{trial.edit.words} alone"
        site = trial.edit.step.site if trial.edit.step else site
    elif flags in ("fmad-off", "fma") or (flags == "default" and unfused and unfused.agrees(other)):
        cause = "fusion"
    elif flags != "default":
        cause = flags
    elif operation >= Operation.CALLS:
        cause = "each target's own math library"
    else:
        cause = "the target"
    return Difference(base, other, cause, site)


def differences(inquiry: Inquiry) -> Iterator[Difference]:
    """Each variant that differs from its target's default, and the host's if that differs too."""
    pairs = [(inquiry.variant_like(each, "default"), each) for each in inquiry.observations]
    defaults = [each for each in inquiry.observations if each.variant.flags == "default"]
    on_device = [each for each in defaults if each.variant.target.is_device_code]
    pairs += [(base, each) for base in on_device for each in defaults if each not in on_device]
    for base, other in pairs:
        if base and not base.agrees(other):
            yield _difference(inquiry, base, other)
