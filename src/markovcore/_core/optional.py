"""Packages that markovcore does not require."""

from importlib import import_module
from typing import Any


def optional(module: str, purpose: str) -> Any:
    """Import a module, or say what needs it and how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
