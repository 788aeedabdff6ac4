"""List options."""

from collections.abc import Iterable


def split_list(given: Iterable[str] | None) -> list[str] | None:
    """Items are separated by commas. One that starts with - is raw, and takes all that follows."""
    items = []
    for option in given or ():
        rest = option.strip()
        while rest and not rest.startswith("-"):
            item, _, rest = (part.strip() for part in rest.partition(","))
            items.append(item)
        items += [rest] * bool(rest)
    return items if given else None
