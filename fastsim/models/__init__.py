"""Sentence models: from texts to vectors, and nothing else.

A call that is given a store loads only this file, which tells the two apart.
"""

from typing import Any, Protocol, TypeGuard


class Encodes(Protocol):
    """A model: its `encode` gives a vector for each text of a list."""

    def encode(self, texts: Any, /) -> Any: ...


def is_model(value: object) -> TypeGuard[Encodes]:
    return not isinstance(value, str | type) and callable(getattr(value, "encode", None))


def model_name(model: Encodes) -> str:
    """What tables and messages call a model: its own `name`, or else its class's."""
    name = getattr(model, "name", None)
    return name if isinstance(name, str) and name else type(model).__name__
