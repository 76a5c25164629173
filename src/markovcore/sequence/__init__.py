"""Models of sequences: n-grams, autoregressive tables, and the token loop for any model."""

from markovcore.sequence._autoregressive import Autoregressive
from markovcore.sequence._generate import generate
from markovcore.sequence._markers import END, START, UNKNOWN, Marker
from markovcore.sequence._ngram import NGram

__all__ = ["END", "START", "UNKNOWN", "Autoregressive", "Marker", "NGram", "generate"]
