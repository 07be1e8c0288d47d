"""Users' words, made safe to show."""

import re

# Controls, line separators, direction overrides and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal or page would obey rather than show."""
    return _UNSAFE.sub(lambda match: _escape(match[0]), text)


def quoted(word: bytes | str) -> str:
    """Quote a word or field for a message, cut short and safe to show."""
    text = word[:200].decode(errors="surrogateescape") if isinstance(word, bytes) else word
    return f"'{printable(text[:40])}{'...' if len(text) > 40 else ''}'"


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return ascii(character)[1:-1]
