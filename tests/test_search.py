import pytest

# Loses every digit, but only within 1e-9 of 0.7, where a million samples would not land.
NEEDLE = ("x*x - 0.49", "x=-1e6:1e6")


@pytest.mark.slow
def test_a_search_finds_what_samples_miss(check, target):
    sampled = check(*NEEDLE, target=target, flags="fmad-off", samples=10_000).summary.iloc[0]
    evaluations = 400_000 if target == "cpu" else 1 << 30
    searched = check(
        *NEEDLE,
        target=target,
        flags="fmad-off",
        samples=10_000,
        search={"evaluations": evaluations * 8},
    ).summary.iloc[0]
    assert (sampled.coverage, searched.coverage) == ("sampled", "searched")
    assert sampled.max_ulp < 1e3
    assert searched.max_ulp > 1e12
    assert abs(float.fromhex(searched.worst_input.removeprefix("x="))) == pytest.approx(0.7)


@pytest.mark.slow
def test_a_counted_search_repeats_exactly_and_follows_its_seed(check, target):
    def worst(seed):
        search = {"evaluations": 200_000}
        row = check(
            "x*y+x", "x=all", "y=all", target=target, samples=3000, seed=seed, search=search
        ).summary.iloc[0]
        return row.worst_input, row.max_ulp, row.searched

    assert worst(1) == worst(1) != worst(2)


def test_a_search_goes_on_where_the_screens_are_too_coarse_to_round(check, target):
    search = {"evaluations": 6_000_000 if target == "cpu" else 1 << 33}
    found = check(*NEEDLE, target=target, samples=10_000, search=search).summary.iloc[0]
    assert found.max_ulp >= check(NEEDLE[0], "x=0.7", target=target).summary.max_ulp[0]
