"""Making chains."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from markovcore._algorithms import classes, powers, transforms
from markovcore._algorithms.dead_ends import DeadEnds, from_weights
from markovcore._core.groups import as_groups
from markovcore._core.labels import listing
from markovcore._core.matrices import AnyMatrix, LabelledMatrix, Unlabelled, convert
from markovcore._core.rules import explore
from markovcore._core.scalars import real_number, whole_number
from markovcore._core.vectors import Labelled
from markovcore._core.weights import transitions_of
from markovcore.chain._mixing import Mixing
from markovcore.errors import InputError


class Chain[S: Hashable](Mixing[S]):
    """A finite Markov chain. It is immutable, and keeps its own copy of the matrix.

    `matrix` is nested lists, an array, a SciPy sparse matrix, a DataFrame, a dict of dicts, a
    NetworkX graph, `Edges` or a chain. Rows are "from"; each must sum to 1 within 1e-5, and is
    then scaled to do so. `states` labels the rows, or sets the order of labelled input.

    >>> weather = mc.Chain({"sun": {"sun": 0.8, "rain": 0.2}, "rain": {"sun": 0.4, "rain": 0.6}})
    >>> weather["sun", "rain"]
    0.2
    """

    __slots__ = ()

    @overload
    def __init__(self, matrix: AnyMatrix, states: Iterable[S]) -> None: ...
    @overload
    def __init__(self, matrix: LabelledMatrix[S], states: None = None) -> None: ...
    @overload
    def __init__(self: Chain[int], matrix: Unlabelled, states: None = None) -> None: ...
    @overload
    def __init__(self: Chain[Hashable], matrix: AnyMatrix, states: None = None) -> None: ...
    def __init__(self, matrix: Any, states: Iterable[Any] | None = None) -> None:
        table = convert(matrix, states)
        self._matrix = transitions_of(table)
        self._states = table.states

    @overload
    @staticmethod
    def from_weights[T: Hashable](
        matrix: AnyMatrix, states: Iterable[T], *, dead_ends: DeadEnds = ...
    ) -> Chain[T]: ...
    @overload
    @staticmethod
    def from_weights[T: Hashable](
        matrix: LabelledMatrix[T], states: None = None, *, dead_ends: DeadEnds = ...
    ) -> Chain[T]: ...
    @overload
    @staticmethod
    def from_weights(
        matrix: Unlabelled, states: None = None, *, dead_ends: DeadEnds = ...
    ) -> Chain[int]: ...
    @overload
    @staticmethod
    def from_weights(
        matrix: AnyMatrix, states: None = None, *, dead_ends: DeadEnds = ...
    ) -> Chain[Hashable]: ...
    @staticmethod
    def from_weights(
        matrix: Any, states: Iterable[Any] | None = None, *, dead_ends: DeadEnds = "error"
    ) -> Chain[Any]:
        """The chain whose rows are proportional to counts, percentages or link weights.

        A state with no outgoing weight is a dead end. By default that is an error; `"absorb"`
        stays there, `"uniform"` jumps to any state, and `"drop"` removes it, and then any state
        that this leaves without a way on.

        >>> mc.Chain.from_weights({"a": {"a": 1, "b": 3}}, dead_ends="absorb").to_numpy()
        array([[0.25, 0.75],
               [0.  , 1.  ]])
        """
        return Chain._wrap(*from_weights(convert(matrix, states), dead_ends))

    @staticmethod
    def from_rule[T: Hashable](
        start: T, rule: Callable[[T], Labelled[T]], *, max_states: int = 1_000_000
    ) -> Chain[T]:
        """The chain on all that `start` reaches, where `rule(state)` maps next states to chances.

        States come in the order of discovery. More than `max_states` raise `TooLargeError`.

        >>> mc.Chain.from_rule(0, lambda heads: {0: 0.5, min(heads + 1, 2): 0.5}).states
        [0, 1, 2]
        """
        return Chain(explore(start, rule, whole_number(max_states, "max_states", 1)))

    def power(self, steps: int) -> Chain[S]:
        """The chain that takes `steps` steps at once, by squaring.

        A sparse chain stays sparse. A result of more than 2^28 entries raises `TooLargeError`.

        >>> mc.Chain([[0.8, 0.2], [0.4, 0.6]]).power(2).to_numpy()[:, 1]
        array([0.28, 0.44])
        """
        matrix = powers.power(self._matrix, whole_number(steps, "steps"))
        return Chain._wrap(matrix, self._states)

    def damped(self, damping: float = 0.85) -> Chain[S]:
        """The chain that follows this one with chance `damping`, and else jumps to any state.

        It is dense: past 16,384 states this raises `TooLargeError`, and `pagerank` is the way.

        >>> mc.Chain([[0, 1], [1, 0]]).damped(0.5)[0, 0]
        0.25
        """
        matrix = transforms.damped(self._matrix, real_number(damping, "damping", 0, 1, "[]"))
        return Chain._wrap(matrix, self._states)

    def reverse(self) -> Chain[S]:
        """The stationary chain seen backward in time. A transient state is an `InputError`.

        >>> mc.Chain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).reverse()[1, 0]
        1.0
        """
        if len(transient := np.flatnonzero(~classes.recurrent(self._matrix))):
            raise InputError(
                "the chain has no reversal, because it leaves "
                f"{listing((self._states[k] for k in transient), len(transient))} for good. "
                "Build a chain of the closed classes."
            )
        return Chain._wrap(transforms.reversal(self._matrix), self._states)

    @overload
    def lump[T: Hashable](self, groups: Callable[[S], T]) -> Chain[T]: ...
    @overload
    def lump[T: Hashable](self, groups: Mapping[T, list[S]] | Mapping[T, set[S]]) -> Chain[T]: ...
    @overload
    def lump[T: Hashable](self, groups: Mapping[S, T]) -> Chain[T]: ...
    @overload
    def lump(self, groups: Sequence[list[S]] | Sequence[set[S]]) -> Chain[int]: ...
    @overload
    def lump[T: Hashable](self, groups: Iterable[T]) -> Chain[T]: ...
    def lump(self, groups: Any) -> Chain[Any]:
        """The chain of groups of states.

        `groups` gives each state's group (a function, a mapping, or a list in state order), or
        each group's states (a mapping to lists, or a list of lists). Where the groups are not a
        Markov chain, `InputError` shows two states that disagree.

        >>> ring = mc.Chain([[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0]] * 2)
        >>> ring.lump(lambda state: "odd" if state % 2 else "even")["even", "odd"]
        1.0
        """
        names, group = as_groups(groups, self._states)
        return Chain._wrap(transforms.lumped(self._matrix, self._states, group, names), names)
