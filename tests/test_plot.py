import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from support.checks import close, once

import markovcore as mc

pytestmark = once
LABELS = [r"$\bad{$", "<b>x</b>", "_hidden"]
CHAIN = mc.Chain([[0.5, 0.5, 0], [0, 0.5, 0.5], [1, 0, 0]], LABELS)
LARGE = mc.models.birth_death([0.4] * 99_999, [0.4] * 99_999)


def drawn(draw, *arguments, **keywords):
    ax = Figure().subplots()
    assert draw(*arguments, ax=ax, **keywords) is ax
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize(
    ("draw", "subject"),
    [
        (mc.plot.graph, CHAIN),
        (mc.plot.matrix, CHAIN),
        (mc.plot.distribution, CHAIN.stationary()),
        (mc.plot.simplex, CHAIN.evolve(LABELS[0], 5)),
        (mc.plot.simplex, [CHAIN.stationary()]),
        (mc.plot.trace, CHAIN.simulate(LABELS[0], 50, rng=0)),
    ],
)
def test_labels_stay_text(draw, subject):
    assert set(LABELS) <= {text.get_text() for text in drawn(draw, subject).findobj(Text)}


def test_pictures_show_the_numbers():
    close(drawn(mc.plot.matrix, CHAIN).images[0].get_array().filled(0), CHAIN.to_numpy())
    close([bar.get_height() for bar in drawn(mc.plot.distribution, [0.2, 0.8]).patches], [0.2, 0.8])
    close(
        drawn(mc.plot.convergence, mc.models.two_state(0.5, 0.5)).lines[0].get_ydata(),
        0.5 ** np.arange(1, 11),
    )
    close(
        drawn(mc.plot.simplex, [0, 0.5, 0.5]).collections[0].get_offsets(), [[0.75, 0.75**0.5 / 2]]
    )


def test_large_input_is_summarised_or_refused():
    assert drawn(mc.plot.matrix, LARGE).images[0].get_array().shape == (200, 200)
    assert len(drawn(mc.plot.distribution, LARGE.stationary()).lines[0].get_xdata()) <= 4000
    assert (
        "30 of 900"
        in drawn(mc.plot.distribution, mc.Distribution.uniform(map(str, range(900)))).get_title()
    )
    assert drawn(mc.plot.trace, np.eye(1, 10**6, 123_457)).lines[0].get_ydata().max() == 1
    for draw, subject in (
        (mc.plot.graph, LARGE),
        (mc.plot.convergence, LARGE),
        (mc.plot.trace, np.eye(99)),
    ):
        with pytest.raises(mc.TooLargeError):
            drawn(draw, subject)
    with pytest.raises(mc.InputError, match="three outcomes"):
        drawn(mc.plot.simplex, np.eye(4))


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        mc.plot.graph(CHAIN)


def test_notebook_tables_are_escaped_and_short():
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag in ("table", "caption", "thead", "tbody", "tr", "th", "td")

    joint = mc.Joint([0.5, 0.5, 0], {"<i>": LABELS})
    for thing in CHAIN, CHAIN.stationary(), CHAIN.absorption(), mc.estimate.count(LABELS), joint:
        Tags().feed(page := thing._repr_html_())
        assert "&lt;b&gt;x" in page
    for thing in (
        LARGE,
        LARGE.stationary(),
        LARGE.evolve(0, 20),
        mc.Distribution([1], ["x" * 10**6]),
    ):
        assert len(repr(thing)) < 1000
        assert len(thing._repr_html_()) < 3000
    assert len(repr(LARGE.classes())) < 200


def test_a_path_that_would_hide_itself_is_refused():
    with pytest.raises(mc.TooLargeError, match="path=False"):
        mc.plot.simplex(mc.Simplex(3).sample(100_000, rng=0), path=True)


def test_a_peak_among_uneven_labels_is_drawn_at_its_place():
    places = np.append(np.linspace(0, 1, 9000), [500, 700, 1000])
    d = mc.Distribution.from_weights(np.append(np.ones(9000), [1, 99, 1]), places)
    x, y = drawn(mc.plot.distribution, d).lines[0].get_data()
    assert (x[y.argmax()], x[-1]) == (700, 1000)


def test_numbers_of_mixed_types_are_drawn_as_numbers():
    close(drawn(mc.plot.trace, [None, 1, 2.5, 100]).lines[0].get_ydata(), [np.nan, 1, 2.5, 100])
    assert drawn(mc.plot.distribution, mc.Distribution.uniform([0, *np.arange(50) + 0.5])).lines


def test_a_trace_keeps_the_order_of_categories():
    grades = pd.Series(pd.Categorical(["mid", "lo", "hi"], ["lo", "mid", "hi"], ordered=True))
    close(drawn(mc.plot.trace, grades).lines[0].get_ydata(), [1, 0, 2])


@pytest.mark.parametrize("draw", ["graph", "matrix"])
def test_only_certainty_reads_as_one(draw):
    chain = mc.Chain([[0.996, 0.004, 0], [0, 0.99999, 0.00001], [0, 0, 1]], "abc")
    texts = [text.get_text() for text in drawn(getattr(mc.plot, draw), chain).texts]
    assert [texts.count(text) for text in ("0.996", ">.999", "1")] == [1, 1, 1]
