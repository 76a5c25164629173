"""Finite Markov chains. `Chain` gathers its methods from the modules here, one topic in each."""

from markovcore.chain._chain import Chain
from markovcore.chain._structure import CommunicatingClass

__all__ = ["Chain", "CommunicatingClass"]
