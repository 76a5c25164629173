import numpy as np
import pandas as pd
import pytest
import scipy.stats
from support.checks import close, digits, random_matrix

import markovcore as mc
from markovcore._algorithms.tails import chi_squared_tail
from markovcore.estimate import compare_orders, order_test


def test_markovs_own_prediction():
    chain = mc.fit(mc.estimate.Counts([[1104, 7534], [7534, 3827]], "vc"))
    digits([1104 * chain["v", "v"], 3827 * chain["c", "c"]], [141, 1289], 0)


def test_onegin(data):
    text = (data / "onegin.txt").read_text("utf-8")
    letters = [
        c for c in text[text.index("Мой дядя") :].lower() if c in "абвгдеёжзийклмнопрстуфхцчшщыэюя"
    ]
    kinds = "".join("v" if c in "аеёиоуыэюяй" else "c" for c in letters[:20_000])
    test = order_test(kinds)
    assert (kinds.count("v"), mc.fit(kinds).counts["v", "v"]) == (8639, 1108)
    assert (test.observed[("v", "v"), "v"], test.observed[("c", "c"), "c"]) == (123, 538)
    assert test.pvalue < 1e-100


def test_rain(data):
    rain = pd.read_csv(data / "rain.csv").rain
    chain, test = mc.fit(rain), order_test(rain, statistic="pearson")
    close(chain.counts, [[362, 126, 60], [136, 90, 68], [50, 79, 124]])
    digits(chain.stationary(), [0.5008871, 0.2693656, 0.2297473], 7)
    digits([test.statistic, test.dof], [26.09575, 12], 5)
    digits(test.pvalue, 0.010404, 6)


@pytest.mark.parametrize(("statistic", "power"), [("g", 0), ("pearson", 1)])
def test_independence_matches_scipy(statistic, power):
    path = mc.Chain(random_matrix(4, 0.5)).simulate(0, 60, rng=0)
    test = order_test(path, 0, statistic=statistic)
    theirs = scipy.stats.chi2_contingency(np.asarray(test.observed), False, power)
    close(
        [test.statistic, test.dof, test.pvalue], [theirs.statistic, theirs.dof, theirs.pvalue], 1e-9
    )
    close(test.expected, theirs.expected_freq)


def test_p_values_are_uniform_when_some_transitions_cannot_occur():
    paths = mc.Chain([[0.5, 0.5, 0], [0.3, 0.3, 0.4], [0.6, 0, 0.4]]).simulate(
        0, 2000, walkers=200, rng=0
    )
    tests = [order_test(path) for path in paths]
    assert {test.dof for test in tests} == {5}
    assert scipy.stats.kstest([test.pvalue for test in tests], "uniform").pvalue > 0.01


@pytest.mark.parametrize("dof", [1, 2, 7, 300, 10**6])
def test_the_chi_squared_tail(dof):
    points = scipy.stats.chi2.isf([1e-200, 1e-5, 0.3, 0.49, 0.6, 0.999], dof)
    close([chi_squared_tail(x, dof) for x in points], scipy.stats.chi2.sf(points, dof), 1e-8)


def test_orders_are_compared_on_the_same_transitions():
    pairs = mc.Chain.from_rule((0, 0), lambda s: {(s[1], s[0]): 0.7, (s[1], 1 - s[0]): 0.3})
    path = [state[1] for state in pairs.simulate((0, 0), 3000, rng=0)]
    table = compare_orders(path, 4).to_pandas()
    assert (table.bic.idxmin(), table.parameters.tolist()) == (2, [1, 2, 4, 8, 16])
    close(table.log_likelihood[2], mc.fit(path[2:], order=2).log_likelihood())
    close(table.aic, 2 * table.parameters - 2 * table.log_likelihood)
    with pytest.raises(mc.InputError, match="never has 5 labels"):
        compare_orders("abab", 4)


@pytest.mark.parametrize(("skew", "reliable"), [(0, True), (0.5, True), (3, False)])
def test_rare_labels_make_the_p_value_unreliable(skew, reliable):
    """The mean count is 50 each time. Of 200 true nulls, 10 +- 3 should be rejected at 5%."""
    labels = mc.Distribution.from_weights(np.arange(1.0, 21) ** -skew)
    tests = [mc.estimate.order_test(labels.sample(20_000, rng=seed), 0) for seed in range(200)]
    assert {test.is_reliable for test in tests} == {reliable}
    assert (2 <= sum(test.pvalue < 0.05 for test in tests) <= 20) == reliable
