"""How a store turns a word into its key: `Ġ{}`, `▁{}`, `/c/en/{}`, `{}_NOUN`, or plainly `{}`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from fastsim_store.errors import InputError, InputTypeError
from fastsim_store.format.words import encoded

BYTE_LEVEL = "byte-level BPE"
SENTENCEPIECE = "SentencePiece"
WORDPIECE = "WordPiece"

# Byte-level BPE writes each byte as a letter: itself if that is visible, else one from U+0100 on.
_HIDDEN = [*range(33), *range(127, 161), 173]
_LETTER_OF_BYTE = {byte: 256 + place for place, byte in enumerate(_HIDDEN)}
_BYTE_OF_LETTER = dict.fromkeys(_HIDDEN, 0xFFFD) | {v: k for k, v in _LETTER_OF_BYTE.items()}
_BYTE_LETTERS = re.compile("[!-~¡-¬®-Ń]+")
# Real token tables mark a third of their keys or more; no language starts so many words alike.
_MARKED_SHARE = 0.15


@dataclass(frozen=True)
class Spelling:
    pattern: str = "{}"
    tokenizer: str = ""  # one of the three kinds above, if the keys are tokens

    def __post_init__(self) -> None:
        if self.pattern.count("{}") != 1:
            raise InputError(
                'spelling must hold one {} where the word goes, as in "/c/en/{}" or "{}_NOUN", '
                f"not {self.pattern!r:.60}"
            )

    @classmethod
    def of(cls, pattern: object) -> Self:
        """Make a spelling from a caller's pattern.

        A tokenizer's mark brings that tokenizer's rules.
        """
        if not isinstance(pattern, str):
            kind = type(pattern).__name__
            raise InputTypeError(f'spelling must be a pattern such as "/c/en/{{}}", not {kind}')
        return cls(pattern, {"Ġ{}": BYTE_LEVEL, "▁{}": SENTENCEPIECE}.get(pattern, ""))

    @property
    def plain(self) -> bool:
        """Whether each word is its own key."""
        return self.pattern == "{}" and self.tokenizer != BYTE_LEVEL

    def overridden(self, given: "Spelling | None") -> "Spelling":
        return self if given is None or given.pattern == self.pattern else given

    def keys(self, words: Iterable[str]) -> list[str]:
        if self.tokenizer == BYTE_LEVEL:
            words = map(_as_letters, words)
        elif self.tokenizer == SENTENCEPIECE:
            words = (word.replace(" ", "▁") for word in words)
        start, end = self.pattern.split("{}")
        return [start + word + end for word in words] if start or end else list(words)

    def words(self, keys: Iterable[str]) -> list[str | None]:
        """Turn keys back into words.

        None for a key that spells no word, such as a word's ending.
        """
        return list(keys) if self.plain else list(map(self._word, keys))

    def _word(self, key: str) -> str | None:
        start, end = self.pattern.split("{}")
        if len(key) <= len(start) + len(end) or not (key.startswith(start) and key.endswith(end)):
            return None
        word = key[len(start) : len(key) - len(end)]
        if self.tokenizer == BYTE_LEVEL:
            try:
                return word.translate(_BYTE_OF_LETTER).encode("latin-1").decode()
            except UnicodeError:  # part of a character
                return None
        if self.tokenizer == SENTENCEPIECE:
            return None if " " in word else word.replace("▁", " ")
        return word

    def __str__(self) -> str:
        return f"{self.pattern} ({self.tokenizer})" if self.tokenizer else self.pattern


def recognised(keys: Sequence[str]) -> Spelling:
    """The spelling that a sample of keys shows. Only a tokenizer's marks count as proof."""

    def many(count: int, share: float = _MARKED_SHARE) -> bool:
        return count >= max(2, share * len(keys))

    in_bytes = many(sum(map(bool, map(_BYTE_LETTERS.fullmatch, keys))), 0.9)
    if in_bytes and many(sum(key.startswith("Ġ") for key in keys)):
        return Spelling("Ġ{}", BYTE_LEVEL)
    if many(sum(key.startswith("▁") for key in keys)):
        return Spelling("▁{}", SENTENCEPIECE)
    if many(sum(key.endswith("</w>") for key in keys)):
        # Only as bytes is a letter such as é written with a leading Ã, or a quote with âĢ.
        mapped = in_bytes and any(re.search("Ã[¡-Ń]|âĢ|ðŁ", key) for key in keys)
        return Spelling("{}</w>", BYTE_LEVEL if mapped else "")
    if many(sum(key.startswith("##") and key[2:].isalpha() for key in keys), 0.05):
        return Spelling("{}", WORDPIECE)
    return Spelling()


def _as_letters(word: str) -> str:
    try:
        return encoded(word).decode("latin-1").translate(_LETTER_OF_BYTE)
    except UnicodeError:
        return word  # no key has such a surrogate
