"""What a store records about its table, besides the words and vectors."""

from dataclasses import dataclass, field
from typing import Any, Self

from fastsim_store.errors import InputError
from fastsim_store.format.reader import StoreFile
from fastsim_store.format.spelling import Spelling
from fastsim_store.format.subwords import SubwordData


@dataclass
class Traits:
    """A table's spelling, subwords and history.

    A source fills these in, and the writer reads them after the last block.
    """

    spelling: Spelling | None = None
    subwords: SubwordData | None = None
    steps: list[str] = field(default_factory=list)  # how it was derived from other stores
    integer_keys: bool = False  # every key that reads as an integer was one
    model: dict[str, Any] = field(default_factory=dict)  # the sentence model that made the vectors

    @classmethod
    def inherited(cls, raw: StoreFile, subwords: bool = False, same_vectors: bool = False) -> Self:
        """Take a store's traits for one made from it.

        Its subwords and its model fit only unchanged vectors. The keys of a model's store remain
        whole texts, so the model stays on record either way.
        """
        report = raw.report
        known = raw.spelling != Spelling() or report.spelling or raw.given_spelling
        return cls(
            raw.spelling if known else None,
            raw.subwords.data() if subwords and raw.subwords else None,
            list(report.steps) or [f"converted from {report.origin}"],
            report.integer_keys,
            report.model if same_vectors else outdated(report.model),
        )

    def settle(self, spelling: Spelling | None, subwords: bool, origin: str) -> None:
        """Apply what the caller of `convert` asked for."""
        self.spelling = self.spelling.overridden(spelling) if self.spelling else spelling
        if subwords and self.subwords is None:
            raise InputError(
                f"{origin} has no subwords to keep. subwords=True (--subwords) needs a fastText "
                ".bin with n-grams, or a token table with its tokenizer.json"
            )

    def recorded(self) -> dict[str, Any]:
        """Give the traits as fields of the conversion report."""
        return {
            "spelling": self.spelling.pattern if self.spelling else "",
            "tokenizer": self.spelling.tokenizer if self.spelling else "",
            "subwords": self.subwords.settings if self.subwords else {},
            "steps": list(self.steps),
            "integer_keys": self.integer_keys,
            "model": self.model,
        }


def outdated(model: dict[str, Any]) -> dict[str, Any]:
    """Mark a model, if there is one, as giving vectors that no longer fit the store."""
    return model and model | {"changed": True}
