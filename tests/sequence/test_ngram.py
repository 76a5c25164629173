import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.checks import close, rule

import markovcore as mc
from markovcore.sequence import END, START, UNKNOWN, NGram, generate

corpora = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", "<s>"]), max_size=8), min_size=1, max_size=8
).filter(any)
smoothings = st.sampled_from(["kneser-ney", "add-k", "none"])


def by_the_book(corpus, n, smoothing, discounts):
    """p(token | the sequence so far), from dictionaries."""
    padded = [(START, *sequence, END) for sequence in corpus]
    raw = Counter(
        s[t : t + k] for s in padded for k in range(1, n + 1) for t in range(len(s) - k + 1)
    )
    tokens = [*sorted({token for sequence in corpus for token in sequence}), END, UNKNOWN]

    def weight(gram):
        if smoothing != "kneser-ney" or len(gram) == n or gram[0] is START:
            return raw[gram]
        return sum(raw[(token, *gram)] > 0 for token in [START, *tokens])

    def row(context):
        counts = np.array([weight((*context, token)) for token in tokens])
        if smoothing == "add-k":
            return (counts + 1) / (counts + 1).sum()
        shorter = row(context[1:]) if context else 1 / len(tokens)
        cuts = np.array([0, *discounts])[np.minimum(counts, 3)] * (smoothing != "none")
        return (counts - cuts + cuts.sum() * shorter) / counts.sum() if counts.any() else shorter

    return lambda past: row(
        (START, *(t if t in tokens else UNKNOWN for t in past))[::-1][: n - 1][::-1]
    )


@given(corpora, st.integers(1, 4), smoothings)
def test_every_context_against_the_definition(corpus, n, smoothing):
    discounts = 0.4, 0.9, 1.7
    model = NGram.fit(
        corpus, n, smoothing=smoothing, discount=discounts if smoothing == "kneser-ney" else None
    )
    expected = by_the_book(corpus, n, smoothing, discounts)
    pasts = [list(past) for k in range(4) for past in product("ab?", repeat=k)]
    pasts.append(max(corpus))
    for past in pasts:
        close(model.next(past), expected(past))
    with np.errstate(divide="ignore"):
        logs = [
            sum(
                np.log(model.next(s[:t])[token if token in model.tokens else UNKNOWN])
                for t, token in enumerate([*s, END])
            )
            for s in pasts
        ]
    close([model.log_prob(past) for past in pasts], logs, 1e-12, 1e-14)
    close(model.perplexity(iter(pasts)), np.exp(-sum(logs) / sum(len(past) + 1 for past in pasts)))


@given(
    corpora,
    st.integers(1, 4),
    smoothings,
    st.sampled_from([{}, {"top_k": 2}, {"temperature": 0.5, "top_p": 0.8}]),
)
def test_generation_follows_the_rule(corpus, n, smoothing, keywords):
    model = NGram.fit(corpus, n, smoothing=smoothing)
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    cuts = {name: value for name, value in keywords.items() if name != "temperature"}
    for _ in range(10):
        tokens = ["b"]
        while len(tokens) <= 6 and tokens[-1] is not END:
            d = mc.Distribution.from_weights(
                model.next(tokens).probs ** (1 / keywords.get("temperature", 1))
            )
            tokens.append(model.tokens[rule(d.truncate(**cuts).probs, theirs.random())])
        assert model.generate(["b"], 6, rng=ours, **keywords) == [
            t for t in tokens[1:] if t is not END
        ]


@given(corpora, st.integers(1, 4), smoothings)
def test_the_chain_of_contexts_gives_the_same_lengths(corpus, n, smoothing):
    model = NGram.fit(corpus, n, smoothing=smoothing)
    ended = model.to_chain().step((START,) if n > 1 else (), 4)[(END,)]
    words = [token for token in model.tokens if token is not END]
    close(ended, sum(np.exp(model.log_prob(s)) for k in range(4) for s in product(words, repeat=k)))


def test_known_kneser_ney():
    model = pickle.loads(pickle.dumps(NGram.fit([["a", "b"], ["a", "c"]], n=2, discount=0.5)))
    assert model.tokens == ["a", "b", "c", END, UNKNOWN]
    close(model.next(["a"]), [0.09, 0.34, 0.34, 0.19, 0.04])


def test_estimated_discounts():
    words = np.random.default_rng(0).zipf(1.5, 3000)
    seen = Counter([*Counter(words.tolist()).values(), 1])
    ratio = seen[1] / (seen[1] + 2 * seen[2])
    discounts = [k - (k + 1) * ratio * seen[k + 1] / seen[k] for k in (1, 2, 3)]
    close(NGram.fit(words, 1).next(), NGram.fit(words, 1, discount=discounts).next())


def test_rare_tokens_and_long_outputs():
    model = NGram.fit(np.array([7, 7, 9, 7, 8]), 2, smoothing="none", min_count=2)
    assert dict(model.next([7])) == pytest.approx({7: 1 / 3, END: 0, UNKNOWN: 2 / 3})
    endless = NGram.fit(np.arange(3 * 10**6) % 3, 3, smoothing="none").generate([0], 140_000, rng=0)
    assert endless == (np.arange(1, 140_001) % 3).tolist()


def read_arpa(path):
    lines = [line.split("\t") for line in path.read_text("utf-8").splitlines() if "\t" in line]
    table = {tuple(gram.split(" ")): (float(p), *map(float, rest), 0.0) for p, gram, *rest in lines}

    def score(gram):
        return (
            table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + score(gram[1:])
        )

    return score


@pytest.mark.parametrize("smoothing", ["kneser-ney", "add-k"])
def test_an_arpa_file_gives_the_same_scores(tmp_path, smoothing):
    model = NGram.fit([["a b", "<s>", "é"], ["é", "é", "a b"]], smoothing=smoothing)
    model.to_arpa(tmp_path / "model")
    words, score = ("<s>", "é", "%3Cs%3E", "<unk>", "a%20b", "</s>"), read_arpa(tmp_path / "model")
    total = sum(score(words[max(t - 2, 0) : t + 1]) for t in range(1, 6))
    close(total * np.log(10), model.log_prob(["é", "<s>", "?", "a b"]), 1e-8)
    with pytest.raises(mc.InputError, match="both be written 1"):
        NGram.fit([1, "1"]).to_arpa(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert read_arpa(tmp_path / "model")(("é",)) == score(("é",))


def test_kenlm_reads_shakespeare(data, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    lines = [
        line.split() for line in (data / "tinyshakespeare.txt").read_text().splitlines() if line
    ]
    model, held = NGram.fit(lines[:-1000]), lines[-1000:]
    model.to_arpa(tmp_path / "model.arpa")
    theirs = kenlm.Model(str(tmp_path / "model.arpa"))
    scores = np.array([theirs.score(" ".join(line)) for line in held])
    close([model.log_prob(line) for line in held], scores * np.log(10), 2e-6)
    close(model.perplexity(held), 10 ** (-scores.sum() / sum(len(line) + 1 for line in held)), 1e-6)


def test_refusals():
    for corpus, keywords, message in [
        ([], {}, "empty"),
        ([["a"], ["b", None]], {}, "sequence 1 has a missing value"),
        (["a", END], {}, "START or END"),
        ("ab", {"discount": 2}, "discount"),
        ("ab", {"k": 1}, "add-k"),
        ("ab", {"smoothing": "laplace"}, "'add-k'"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            NGram.fit(corpus, **keywords)
    with pytest.raises(mc.InputError, match="not one sequence"):
        NGram.fit("ab").log_prob([["a"], ["b"]])
    with pytest.raises(mc.InputError, match="5 is not one sequence"):
        NGram.fit("ab").generate(5, temperature=0.5)
    words = NGram.fit([["the", "cat"]])
    for call in lambda: words.next("the"), lambda: words.perplexity(["the cat"]):
        with pytest.raises(mc.InputError, match="Give a list"):
            call()
    with pytest.raises(mc.TooLargeError, match="smoothing='none'"):
        NGram.fit(np.arange(10_000), 2).to_chain()


def test_the_token_loop_round_any_model():
    table, u = np.random.default_rng(0).normal(size=(5, 5)), np.random.default_rng(1).random(20)
    tokens = [0]
    for uniform in u:
        tokens.append(rule(np.exp(table[tokens[-1]]), uniform))
    assert generate(lambda past: table[past[-1]], [0], 20, rng=1) == tokens[1:]
    assert generate(lambda past: {"a": 0, "stop": 99 * len(past) - 150}, end="stop") == ["a", "a"]
    with pytest.raises(mc.InputError, match="row alone"):
        generate(lambda past: table)


def test_n_may_pass_the_length_of_every_sequence():
    model = mc.sequence.NGram.fit([["good", "day"], ["hi"]], 9, smoothing="none")
    close(model.log_prob(["hi"]), np.log(0.5))


def test_a_score_survives_tokens_that_are_all_but_impossible():
    model, text = mc.sequence.NGram.fit("abcdefg", 4, discount=1e-90), "cdea"
    chances = [model.next(text[:k])[token] for k, token in enumerate([*text, mc.sequence.END])]
    assert min(chances) < 1e-250
    close(model.log_prob(text), np.log(chances).sum())


def test_boxed_tokens_are_read_wherever_they_stand():
    class Scalar:
        """Like a tensor's item, it hashes by identity."""

        ndim = 0

        def item(self):
            return 9

    model = NGram.fit([[7, 9, 8], [8, 8]], 2)
    for boxed in Scalar(), np.array(9), np.int8(9):
        assert model.log_prob([7, boxed, 8]) == model.log_prob([7, 9, 8])
        assert model.perplexity([[7, 8], [boxed]]) == model.perplexity([[7, 8], [9]])
        assert model.next([7, boxed, 8, boxed])[8] == model.next([9])[8]


def test_a_numpy_string_is_a_sequence_of_characters():
    model, text = NGram.fit("abracadabra", 3), np.array(["ab"])[0]
    assert model.log_prob(text) == model.log_prob("ab")
    assert dict(model.next(text)) == dict(model.next("ab"))


def test_a_long_text_with_a_cut_is_that_of_the_token_loop():
    model = NGram.fit(np.random.default_rng(0).integers(4, size=20_000), smoothing="none")
    expected = mc.sequence.generate(model.next, [1], 1100, top_k=3, rng=0)
    assert len(expected) == 1100
    assert model.generate([1], 1100, top_k=3, rng=0) == expected


def test_a_model_sees_only_its_window_and_may_keep_or_change_it():
    seen = []

    def model(tokens):
        seen.append(tokens)
        tokens.append(tokens[-1] + 1)
        return np.eye(9)[tokens[-1]]

    assert mc.sequence.generate(model, [0, 1, 2], 3, temperature=0, window=2) == [3, 4, 5]
    assert seen == [[1, 2, 3], [2, 3, 4], [3, 4, 5]]
    with pytest.raises(mc.InputError, match="window"):
        mc.sequence.generate(model, [0], window=0)


def test_lines_that_were_not_split_are_refused():
    lines = ["to be or not", "be", "not to be"]
    for split in str.split, list:
        with pytest.raises(mc.InputError, match="split as the corpus was"):
            mc.sequence.NGram.fit([split(line) for line in lines]).perplexity([*lines, "o"])
    assert mc.sequence.NGram.fit(lines).perplexity([*lines, "or not"]) > 1


@pytest.mark.parametrize("form", [list, tuple, frozenset, np.array])
def test_generation_stops_at_any_of_several_positions(form):
    made = mc.sequence.generate(
        lambda t: np.eye(5)[t[-1] + 1], [0], temperature=0, end=form([3, 4])
    )
    assert made == [1, 2]
