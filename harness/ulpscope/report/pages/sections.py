"""What a page is made of. The HTML and the Markdown templates draw the same sections."""

from collections.abc import Sequence
from dataclasses import dataclass

from ulpscope.report.pages.plots import Plot


@dataclass(frozen=True)
class Bits:
    """A pattern as sign, exponent and fraction. `rest` begins at the first wrong bit."""

    pattern: str
    same: str
    rest: str


@dataclass(frozen=True)
class Cell:
    """`below` is a second line: the exact answer, under the one that was computed."""

    text: str
    below: str = ""
    bits: Sequence[Bits] = ()
    link: str = ""


@dataclass(frozen=True)
class PageTable:
    """A heading is a title and a style: number, word, code or prose. `flagged` rows stand out."""

    headings: Sequence[tuple[str, str]]
    rows: Sequence[Sequence[Cell]]
    flagged: Sequence[bool]
    caption: str = ""


@dataclass(frozen=True)
class Line:
    """`tokens` are (kind, text). `share` is None where no step was traced to the line."""

    place: str
    tokens: Sequence[tuple[str, str]]
    share: float | None = None
    blame: str = ""
    after_gap: bool = False

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.tokens)


@dataclass(frozen=True)
class SourceView:
    title: str
    lines: Sequence[Line]

    @property
    def has_blame(self) -> bool:
        return any(line.share is not None for line in self.lines)

    @property
    def plain(self) -> list[str]:
        """The lines, with the blame as comments."""
        return [f"{e.text}  // <- {e.blame}" if e.blame else e.text for e in self.lines]


@dataclass(frozen=True)
class Picture:
    path: str
    caption: str
    base64: str


@dataclass(frozen=True)
class Section:
    """The first `shown` plots or pictures are in view. `link` is a folder beside this one."""

    name: str
    title: str
    note: str = ""
    plots: Sequence[Plot] = ()
    shown: int = 4
    codes: Sequence[SourceView] = ()
    tables: Sequence[PageTable] = ()
    pictures: Sequence[Picture] = ()
    listings: str = ""
    link: str = ""

    def __bool__(self) -> bool:
        return bool(self.plots or self.codes or self.tables or self.pictures or self.listings)
