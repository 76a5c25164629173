"""The tokens that a model adds to a user's."""

from enum import Enum


class Marker(Enum):
    """A token that equals no label of a user's, whatever its text."""

    END = "</s>"
    UNKNOWN = "<unk>"
    START = "<s>"

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.value


END, UNKNOWN, START = Marker.END, Marker.UNKNOWN, Marker.START
