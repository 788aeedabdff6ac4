"""The parts of a program's recording that need no program."""

import numpy as np
import pytest

from ulpscope.numbers.formats import FLOAT
from ulpscope.recording.pointers import Found, views_of
from ulpscope.recording.records import Allocation, Copy, RecordedLaunch, Rows, Store, View
from ulpscope.recording.running import Ran
from ulpscope.recording.symbols import is_named, key_of
from ulpscope.subjects.program.ledger import Ledger, held
from ulpscope.subjects.program.printed import compare_printed, printed_row
from ulpscope.subjects.program.results import ranges

X, Y = Allocation(0, 1 << 40, 16), Allocation(1, 2 << 40, 16)


def test_a_name_with_no_linkage_has_one_key_in_every_build():
    one = "_ZN2v129_GLOBAL__N__67dffaf8_4_t_cu_m1kEPf"
    other = "_ZN2v134_GLOBAL__N__0badf00d_7_main_cu_mai1kEPf"
    assert key_of(one) == key_of(other) != key_of(one.replace("1k", "1j"))


@pytest.mark.parametrize(
    ("name", "fits"),
    [
        ("sum", True),
        ("ns::sum", True),
        ("sum<float,4>", True),
        ("sum<int, 4>", False),
        ("um", False),
    ],
)
def test_a_kernel_may_be_named_without_its_scopes_and_arguments(name, fits):
    assert is_named("ns::sum<float, 4>", name) == fits


def test_a_range_of_launches_skips_those_of_other_kernels():
    assert ranges([2, 4, 6, 12], among=[2, 4, 6, 8, 10, 12]) == "2-6, 12"


def test_values_below_a_pointer_have_negative_indices():
    (view,) = views_of([Found("x", X, 0, FLOAT, writable=False), Found("y", X, 8, FLOAT)])
    assert [view.label(n) for n in range(view.count)] == ["y[-2]", "y[-1]", "y[0]", "y[1]"]


def carried(store, since, allocation, recorded):
    """What a run has, whose kernel left 1.5 to 4.5 in X where the program's left 1 to 4."""

    def launch(since, allocation, values):
        contents = {allocation: store.put(np.float32(values).tobytes())}
        views = (View("x", allocation, FLOAT, 0, 4, 4),)
        return RecordedLaunch(1, None, None, (), since, contents, contents, views, frozenset(), {})

    ledger = Ledger(store)
    own = held(store, store.put(np.float32([1.5, 2.5, 3.5, 4.5]).tobytes()))
    ledger.after(launch((), X, [1, 2, 3, 4]), {X: own})
    second = launch(since, allocation, recorded)
    ledger.follow(second)
    return ledger.before(second)[allocation].data.view(np.float32).tolist()


def test_a_write_that_was_not_seen_replaces_whole_values(tmp_path):
    # 2 and 8 differ in one byte, and 2.5 differs from both in another.
    assert carried(Store(tmp_path), (), X, [1, 8, 3, 4]) == [1.5, 8, 3.5, 4.5]


def test_a_copy_from_the_host_counts_though_it_changes_no_recorded_byte(tmp_path):
    since = (Copy(Rows(X, 0, 8, 4, 2), None),)
    assert carried(Store(tmp_path), since, X, [1, 2, 3, 4]) == [1, 2.5, 3, 4.5]


def test_a_copy_on_the_device_carries_a_runs_own_values(tmp_path):
    since = (Copy(Rows(X, 0, 4, 4, 1), None), Copy(Rows(Y, 4, 8, 8, 1), Rows(X, 0, 8, 8, 1)))
    assert carried(Store(tmp_path), since, Y, [9, 7, 2, 9]) == [9, 7, 2.5, 9]


@pytest.mark.parametrize(
    ("own", "differing", "shown"),
    [
        (b"b 2\ntook 7 ms\na 1", 0, ("a 1", "")),
        (b"a 1\nb 2.5\ntook 1 ms", 1, ("b 2.5", "b 2")),
        (b"a 1\nb 2\n\x1b[31mFAILED \xff\ntook 1 ms", 1, ("[31mFAILED ÿ", "")),
    ],
)
def test_printed_lines_are_compared_without_those_that_every_run_changes(own, differing, shown):
    row = printed_row("v", Ran(own))
    runs = (Ran(b"a 1\nb 2\ntook %d ms" % each) for each in (10, 9))
    compare_printed(row, Ran(own), "peer", *runs)
    assert (row.differing, row.varying, (row.worst_got, row.peer_line)) == (differing, 1, shown)
