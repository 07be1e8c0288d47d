"""Finding a word's senses among a store's keys."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from fastsim.evaluation.protocol import Protocol, row_limit
from fastsim.words.keys import stored_words
from fastsim_store.errors import InputError
from fastsim_store.store import Store


@dataclass(frozen=True)
class Convention:
    separator: str
    numbered: bool  # whether a sense's label starts with a digit

    @classmethod
    def like(cls, example: str) -> "Convention":
        match = isinstance(example, str) and re.fullmatch(r"word(\D*[\W_])([^\W_].*)", example)
        if not match:
            raise InputError(
                "a sense convention is a key as it would be for the word 'word', such as word#2, "
                f"word|NOUN or word%1:10:00::, not {example!r}"
            )
        return cls(match[1], match[2][0].isdigit())

    def word_of(self, key: str) -> str | None:
        """The word of which a key names a sense, if it does."""
        word, _, label = key.rpartition(self.separator)
        return word if word and label and (label[0].isdigit() or not self.numbered) else None


@dataclass
class Entry:
    whole: int | None = None  # the row of the word's own, global vector
    senses: dict[str, int] = field(default_factory=dict)  # rows by key


def find_senses(
    store: Store, words: Iterable[str], convention: Convention, protocol: Protocol
) -> dict[str, Entry]:
    """The entries of those words that the store has, from one pass over its keys."""
    fold = str.upper if protocol.lookup == "upper" else str.casefold
    words = set(words)
    spellings: dict[str, dict[str, Entry]] = {fold(word): {} for word in words}
    for row, key in enumerate(stored_words(store.raw, row_limit(store, protocol))):
        word = convention.word_of(key)
        if (variants := spellings.get(fold(word or key))) is not None:
            entry = variants.setdefault(word or key, Entry())
            if word is not None:
                entry.senses.setdefault(key, row)
            elif entry.whole is None:
                entry.whole = row
    entries = {}
    for word in words:
        variants = spellings[fold(word)]
        tried = {"exact": [word], "lower": [word.lower()], "upper": list(variants)}
        for spelling in tried.get(protocol.lookup, [word, *variants]):
            if spelling in variants:
                entries[word] = variants[spelling]
                break
    return entries
