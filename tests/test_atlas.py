import pandas as pd
import pytest


def test_charting_a_function_again_keeps_the_others(cli):
    for names in (["expf", "sqrtf"], ["expf"]):
        assert cli("atlas", *names, "--target=cpu", "--out=out")[0] == 0
    rows = pd.read_csv("out/atlas/summary.csv")
    assert rows.function.tolist() == ["expf", "sqrtf"]
    assert (rows.max_ulp_rounded[1], set(rows.coverage)) == (0, {"sampled"})


@pytest.mark.gpu
def test_a_bound_is_checked_in_its_own_domain_and_measure(cli):
    cli("atlas", "__sinf", "--out=out")
    row = pd.read_csv("out/atlas/summary.csv").iloc[0]
    assert (row.bound_measure, row.bound_domain, row.bound_held) == ("abs", "|x| <= pi", "yes")
    assert row.max_abs > 0.5 > 1e-6 > row.bound_measured
