"""What is stored of each kind of model, and how it is checked on the way back."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.codes import ranked_rows
from markovcore._core.matrices import Table
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.weights import surveyed, tidy, transitions_of
from markovcore._kernels.arrays import Floats, Trie
from markovcore.chain import Chain
from markovcore.distribution import Distribution
from markovcore.estimate import Counts, FittedChain
from markovcore.estimate._tally import Scheme, Tally
from markovcore.joint import Joint
from markovcore.mcmc import Enumeration, Ising
from markovcore.mcmc._couplings import symmetric
from markovcore.sequence import END, START, UNKNOWN, Autoregressive, NGram
from markovcore.sequence._places import Places, span_of
from markovcore.simplex import Simplex
from markovcore.storage._archive import Archive, require
from markovcore.storage._labels import from_json, to_json
from markovcore.storage._tries import check_trie

type Model = (
    Chain[Any]
    | Distribution[Any]
    | Simplex
    | Joint
    | Counts[Any]
    | NGram[Any]
    | Autoregressive
    | Ising
)

# Probabilities whose sum is this near 1 are read to the last bit.
_AS_STORED = 1e-12


def _probabilities(stored: Floats, checked: Any) -> Floats:
    """What was stored, to the last bit, unless its sum is off by more than rounding."""
    return stored if abs(stored.sum() - 1) < _AS_STORED else np.asarray(checked)


def _write_distribution(model: Distribution[Any], archive: Archive) -> None:
    archive.put_states("states", model.states)
    archive.arrays["probs"] = model.probs


def _read_distribution(archive: Archive) -> Distribution[Any]:
    probs, states = archive.array("probs", np.float64), archive.states("states")
    return Distribution._wrap(_probabilities(probs, Distribution(probs, states)), states)


def _write_enumeration(model: Enumeration, archive: Archive) -> None:
    archive.arrays.update(probs=model.probs, figures=np.array(model._figures))


def _read_enumeration(archive: Archive) -> Enumeration:
    probs = archive.array("probs", np.float64)
    log_z, energy, magnetization = archive.array("figures", np.float64).tolist()
    require(
        len(probs).bit_count() == 1 and np.isfinite(log_z + energy + magnetization),
        "its figures are not a model's",
    )
    return Enumeration._of(
        _probabilities(probs, Distribution(probs)), (log_z, energy, magnetization)
    )


def _write_joint(model: Joint, archive: Archive) -> None:
    archive.put_states("names", States(tuple(model.variables)))
    for axis, states in enumerate(model.variables.values()):
        archive.put_states(f"states_{axis}", states)
    archive.arrays["table"] = model.table


def _read_joint(archive: Archive) -> Joint:
    variables = {
        name: archive.states(f"states_{axis}") for axis, name in enumerate(archive.states("names"))
    }
    table = archive.array("table", np.float64, len(variables))
    return Joint._wrap(_probabilities(table, Joint(table, variables)), variables)


def _transitions(archive: Archive, states: States[Any]) -> Sparse:
    require(states, "it has no state")
    return transitions_of(Table(archive.sparse("matrix", len(states)), states), _AS_STORED)


def _write_chain(model: Chain[Any], archive: Archive) -> None:
    archive.put_states("states", model.states)
    archive.put_sparse("matrix", model._matrix)


def _read_chain(archive: Archive) -> Chain[Any]:
    states = archive.states("states")
    return Chain._wrap(_transitions(archive, states), states)


def _write_counts(model: Counts[Any], archive: Archive) -> None:
    (order, lag, end), alphabet, fixed, contents, matrix, starts = model._tally
    archive.header.update(order=order, lag=lag, end=to_json(end), fixed=fixed)
    archive.put_states("alphabet", alphabet)
    archive.put_sparse("counts", matrix)
    archive.arrays.update(contents=contents, starts=starts)


def _read_tally(archive: Archive) -> Tally:
    header, alphabet = archive.header, archive.states("alphabet")
    scheme = Scheme.of(header["order"], header["lag"], from_json(header["end"]))
    contents, starts = archive.array("contents", np.int32, 2), archive.array("starts", np.float64)
    require(contents.shape == (len(starts), scheme.order), "contents does not fit the states")
    require(
        ((contents >= 0) & (contents < len(alphabet))).all(), "contents is outside the alphabet"
    )
    require(
        np.array_equal(ranked_rows(contents, len(alphabet))[0], contents),
        "contents is not in order",
    )
    require(((starts >= 0) & (starts < np.inf)).all(), "starts is not a count")
    tally = Tally(
        scheme,
        alphabet,
        bool(header["fixed"]),
        contents,
        archive.sparse("counts", len(starts)),
        starts,
    )
    table = Table(tally.matrix, tally.states())
    return tally._replace(matrix=tidy(tally.matrix, surveyed(table))[0]) if len(starts) else tally


def _write_fitted(model: FittedChain[Any], archive: Archive) -> None:
    _write_counts(model.counts, archive)
    archive.put_sparse("matrix", model._matrix)
    archive.put_states("dropped", model.dropped)


def _read_fitted(archive: Archive) -> FittedChain[Any]:
    tally = _read_tally(archive)
    return FittedChain._of(_transitions(archive, tally.states()), tally, archive.states("dropped"))


def _write_ngram(model: NGram[Any], archive: Archive) -> None:
    archive.header["n"] = model.n
    archive.put_states("vocabulary", model.tokens[:-2])
    archive.arrays.update(model._trie._asdict())


def _read_ngram(archive: Archive) -> NGram[Any]:
    labels = States.of([*archive.states("vocabulary"), END, UNKNOWN, START])[:-1]
    types = np.int32, np.int32, np.int32, np.float64, np.float64
    trie = Trie(*map(archive.array, Trie._fields, types, strict=True))
    check_trie(trie, len(labels), n := whole_number(archive.header["n"], "n", 1))
    return NGram(trie, labels, n)


def _write_autoregressive(model: Autoregressive, archive: Archive) -> None:
    n, order, span, keys, running, bounds = model._places
    archive.header.update(shape=model._shape, order=order, prior=model._prior)
    archive.put_states("states", model.states)
    archive.put_states("names", model._names or States(()))
    archive.arrays.update(ends=bounds[1:], keys=keys % (span * n), counts=np.diff(running))


def _read_autoregressive(archive: Archive) -> Autoregressive:
    header, states = archive.header, archive.states("states")
    ends, keys, counts = (archive.array(name, np.int64) for name in ("ends", "keys", "counts"))
    shape = array_shape(header["shape"])
    order = None if header["order"] is None else whole_number(header["order"], "order")
    require(
        len(ends) == prod(shape) and ends[-1] == len(keys) == len(counts),
        "its arrays differ in length",
    )
    n, sizes = len(states), np.diff(ends, prepend=0)
    require(n and len(ends) * n ** min((order or 0) + 1, 63) < 2**62, "its order is out of range")
    span = span_of(n, order, int(sizes.max()))
    require(
        sizes.min() > 0 and 0 <= keys.min() <= keys.max() < span * n and counts.min() > 0,
        "a count is out of range",
    )
    keys = keys + np.repeat(np.arange(len(ends)) * (span * n), sizes)
    require((np.diff(keys) > 0).all(), "its keys are not in order")
    places = Places.of(n, order, span, keys, counts)
    require(np.ptp(np.diff(places.running[places.bounds])) == 0, "its places count different rows")
    prior = real_number(header["prior"], "prior")
    return Autoregressive(states, shape, prior, places, archive.states("names") or None)


def _write_ising(model: Ising, archive: Archive) -> None:
    archive.header["shape"] = model._shape
    archive.put_states("sites", model.sites)
    archive.put_sparse("couplings", model._couplings)
    archive.arrays["field"] = model._field


def _read_ising(archive: Archive) -> Ising:
    sites, shape = archive.states("sites"), array_shape(archive.header["shape"])
    require(shape and 0 < len(sites) == prod(shape), "its shape does not fit its spins")
    couplings = symmetric(Table(archive.sparse("couplings", len(sites)), sites))
    return Ising._of(couplings, archive.array("field", np.float64), sites, shape)


class Kind(NamedTuple):
    """A type, and its way into an archive and back."""

    type: type
    write: Callable[[Any, Archive], None]
    read: Callable[[Archive], Model]


KINDS = {
    kind.type.__name__: kind
    for kind in [
        Kind(Autoregressive, _write_autoregressive, _read_autoregressive),
        Kind(Chain, _write_chain, _read_chain),
        Kind(Counts, _write_counts, lambda archive: Counts._of(_read_tally(archive))),
        Kind(Distribution, _write_distribution, _read_distribution),
        Kind(Enumeration, _write_enumeration, _read_enumeration),
        Kind(FittedChain, _write_fitted, _read_fitted),
        Kind(Ising, _write_ising, _read_ising),
        Kind(Joint, _write_joint, _read_joint),
        Kind(NGram, _write_ngram, _read_ngram),
        Kind(
            Simplex,
            lambda model, archive: archive.header.update(n=model.n),
            lambda archive: Simplex(archive.header["n"]),
        ),
    ]
}
