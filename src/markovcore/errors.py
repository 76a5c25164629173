"""The errors that markovcore raises."""


class MarkovError(Exception):
    """The base of every error in this library."""


class InputError(MarkovError, ValueError):
    """An argument is not valid. The message names the place and the remedy."""


class UnknownStateError(MarkovError, KeyError):
    """A label is not one of the states."""

    def __str__(self) -> str:
        # KeyError would print the message in quotes.
        return Exception.__str__(self)


class NotUniqueError(MarkovError):
    """The question has several answers, because the chain has several closed classes."""


class ConvergenceError(MarkovError):
    """No answer of the promised accuracy was reached."""


class TooLargeError(MarkovError):
    """The request passes a stated limit of size."""
