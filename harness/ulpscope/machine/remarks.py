"""What the engine has found, in words."""

from collections.abc import Iterable, Iterator

from ulpscope.machine.codes import Event, Mark
from ulpscope.machine.doubts import AS_COMPILED
from ulpscope.machine.engine import Engine, Occurrence
from ulpscope.machine.records import NULL_REGION, STACK_REGION, mark_and_site

_MOST_PLACES = 3
_POISONS = {
    Mark.UNSET: "memory or a variable that nothing had set, read at {}",
    Mark.OUTSIDE: "a read out of bounds at {}",
    Mark.ABSENT: "a lane that took no part in the shuffle at {}",
    Mark.RACED: "a race at {}",
    Mark.UNKNOWN: "a value at {} that is undefined or could not be found",
}


def cause_of(engine: Engine, poison: int) -> str:
    mark, site = mark_and_site(poison)
    races = [each for each in engine.found(Event.RACE) if each.site == site]
    if mark is Mark.RACED and races:
        return race(engine, races[0])
    return _POISONS[mark].format(engine.image.place(site))


def race(engine: Engine, found: Occurrence) -> str:
    first, second = (engine.image.place(each) for each in (found.other, found.site))
    where = f"at {first}" if first == second else f"at {first} and {second}"
    return f"a race for {engine.regions[found.region].name} between threads {where}"


def _outside(engine: Engine, found: Occurrence) -> str:
    region = engine.regions[found.region]
    if found.region == NULL_REGION:
        return "through a null or wild pointer"
    if found.region == STACK_REGION:
        return "outside its function's own variables"
    side = "before the start" if found.offset < 0 else "past the end"
    if any(e.is_dynamic and e.number == region.number for e in engine.image.data.values()):
        return f"byte {found.offset:,} of dynamic shared memory, {side} of what shared_bytes gives"
    if region.is_shared:
        return f"outside a __shared__ variable, at byte {found.offset:,} of {region.name}"
    return f"{region.name}[{found.offset // region.element_bytes}], {side} of {region.name}"


def problem(engine: Engine) -> str:
    """Says why the run stopped."""
    found = engine.found(*(each for each in Event if each >= Event.LACKING))[0]
    place = engine.image.place(found.site)
    match found.event:
        case Event.LACKING:
            return f"{place}: the PTX machine lacks {engine.image.messages[found.other]}"
        case Event.TRAP:
            return f"{place}: an assert failed, or a trap was reached, in exact arithmetic"
        case Event.WRITE_OUTSIDE:
            return f"{place} wrote {_outside(engine, found)}"
        case Event.WILD_WRITE:
            return f"{place} wrote to an address that rests on {cause_of(engine, found.other)}"
        case Event.UNKNOWN_BRANCH:
            return f"{place}: a branch rests on {cause_of(engine, found.other)}"
        case Event.WILD_CALL:
            return f"{place} called through a pointer that is no function of that type"
        case Event.WRONG_TEXTURE:
            return (
                f"{place}: this fetch with {found.other} coordinate(s) does not fit the texture "
                f"{engine.regions[found.region].name}. Check its shape and its type"
            )
        case Event.TOO_DEEP:
            return f"{place}: calls are nested deeper than the PTX machine follows"
        case Event.OUT_OF_NAMES:
            return "more values are alive than the PTX machine can hold"
    return "the exact run does not end"


def _places(engine: Engine, sites: Iterable[int]) -> str:
    image = engine.image
    ordered = sorted(set(sites), key=lambda site: (not site, image.sites[site]))
    places = [image.place(site) if site else "an output" for site in ordered]
    more = len(places) - _MOST_PLACES
    return ", ".join(places[:_MOST_PLACES]) + (f" and {more} more" if more > 0 else "")


def remarks(engine: Engine) -> Iterator[str]:
    """Yields what to bear in mind of the exact answers."""
    if sites := [each.site for each in engine.found(Event.BITS_READ)]:
        yield (
            f"the bits of a number are read at {_places(engine, sites)}, so from there the exact "
            "answer goes on from that number rounded to nearest"
        )
    if sites := [*(each.site for each in engine.found(Event.AS_COMPILED)), *engine.image.doubtful]:
        yield f"{AS_COMPILED}, at {_places(engine, sites)}"


def stray_reads(engine: Engine) -> Iterator[str]:
    """Yields faults of the code that may have changed no result."""
    outside = sorted(engine.found(Event.READ_OUTSIDE), key=lambda e: engine.image.sites[e.site])
    for each in outside[:_MOST_PLACES]:
        yield f"{engine.image.place(each.site)} read {_outside(engine, each)}"
    if more := [each.site for each in outside[_MOST_PLACES:]]:
        yield f"there are more reads out of bounds, at {_places(engine, more)}"
