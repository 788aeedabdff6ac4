"""The columns of library calls."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ulpscope.model import rows
from ulpscope.model.columns import (
    Column,
    ColumnType,
    count,
    declare,
    flag,
    real,
    text,
    word,
)
from ulpscope.model.findings import Fault, Severity
from ulpscope.targets.registry import USER

_METHOD = Column(ColumnType.TEXT, "The param of that name")
_SIZE = Column(ColumnType.TEXT, "The size of the problem")
_EXPECTED_ERROR = Column(
    ColumnType.REAL,
    "The error that a sound method may have: for a transform, the unit roundoff times √log2 N; "
    "for a system, the forward error at this condition number",
)
_SAVED_DIGITS = Column(
    ColumnType.COUNT, "The digits of your answer, where they are too few to judge by"
)
_DIAGNOSIS = Column(
    ColumnType.TEXT,
    "Another convention that your transform follows, or the mistake under which a solution has a "
    "small backward error",
)
_BY_VALUE = ("max_ulp", "max_ulp_rounded", "max_abs", "max_rel", "rel_l2", "rel_linf")


@dataclass(kw_only=True)
class LibraryRow(rows.Summary):
    is_array = True

    library: str = word("`fft`, `solve` or `gemm`")
    rel_l2: float = declare(rows.REL_L2)
    rel_linf: float = declare(rows.REL_LINF)
    seconds: float = declare(rows.SECONDS)
    against: str = text("The reference, without how it was checked", added=True)

    @property
    def is_answer(self) -> bool:
        """Whether the user computed it elsewhere."""
        return self.target == USER.name

    @property
    def who(self) -> str:
        return f"Your answer {self.params.partition('-')[2]}" if self.is_answer else self.variant

    @property
    def reference_name(self) -> str:
        return self.against

    def faults(self) -> Iterator[Fault]:
        for column in _BY_VALUE:
            if math.isnan(self.value(column)):
                wording = f"{column} is not measured here, so it cannot be within budget"
                yield Fault("not-measured", Severity.FAULT, wording, {}, measures=(column,))
        yield from super().faults()

    def upgrade(self) -> None:
        self.against = re.split(", (?:within|checked)", self.reference)[0]


@dataclass(kw_only=True)
class TransformRow(LibraryRow):
    size: str = declare(_SIZE)
    factors: str = text("The size's prime factors")
    correct_digits: float = real("The negated base-10 logarithm of `rel_l2`")
    expected_error: float = declare(_EXPECTED_ERROR)
    over_expected: float = real("`rel_l2` over `expected_error`")
    loses_digits: bool | None = flag("Whether that passes 6")
    faster_size: str = text(
        "The next size with no prime factor above 7. It is usually faster, and is another transform"
    )
    plan_seconds: float = real("The time to plan it. The first plan also loads the library")
    copy_in_seconds: float = real("The time to copy its input to the GPU")
    copy_out_seconds: float = real("The time to copy its result back")
    all_cores_seconds: float = real("The time on all of the CPU, where `seconds` is for one core")
    gigabytes_per_second: float = real("Its input and its result, over `seconds`")
    saved_digits: float = declare(_SAVED_DIGITS)
    diagnosis: str = declare(_DIAGNOSIS)
    diagnosed_rel_l2: float = real("The error under that convention: scaled, conjugated or centred")


@dataclass(kw_only=True)
class SolutionRow(LibraryRow):
    method: str = declare(_METHOD)
    size: str = declare(_SIZE)
    forward_error: float = real("‖x \N{MINUS SIGN} exact‖ / ‖exact‖, for the worst right-hand side")
    residual: float = real("‖b \N{MINUS SIGN} Ax‖ / ‖b‖")
    backward_error: float = real(
        "The least relative change of A and b that makes x exact, by Karlson and Waldén's estimate"
    )
    condition: float = real("The condition number, in the 2-norm")
    rank: float = count("The rank that this precision can see")
    expected_error: float = declare(_EXPECTED_ERROR)
    stable: bool | None = flag(
        "Whether the backward error is within 16√n roundoffs, and the forward error within 32√n "
        "and four times what QR may have. An SVD misses this about once in 500 systems"
    )
    diagnosis: str = declare(_DIAGNOSIS)
    info: float = count("The library's status")
    iterations: float = count("The refinements of `gels`")
    fell_back: bool | None = flag("Whether it gave up refining")
    saved_digits: float = declare(_SAVED_DIGITS)
    rank_deficient: bool | None = flag(
        "Whether the diagnosis is only that very different answers are equally good", added=True
    )

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        # It says where the factorisation broke down, and counts nothing.
        if self.info > 0:
            yield Fault("broke-down", Severity.DOUBT, "it has no answer", {}, label="no answer")

    def upgrade(self) -> None:
        super().upgrade()
        self.rank_deficient = "rank deficient" in self.diagnosis


@dataclass(kw_only=True)
class ProductRow(LibraryRow):
    method: str = declare(_METHOD)
    size: str = declare(_SIZE)
    scaled_error: float = real("The largest error over the same entry of abs(A) abs(B)")
    gigaflops: float = real("The speed")
