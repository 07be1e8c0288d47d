"""The one way to split a text into words, and which of its capitals mean nothing."""

import re
import unicodedata

from fastsim_store.format.suggestions import TAG

LONGEST_ABBREVIATION = 4  # letters, as in NATO and Wash.
STOPS = ".,;:!?\u2026"

_STRAIGHT = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
# Unicode calls these punctuation, but c# is not c, and 5% is not 5.
_OF_THE_WORD = "#%&@§‰"
# Marks that part words even with no space beside them. A comma or colon in a number does not.
_BREAK = re.compile(
    r"""[;!?¡¿()\[\]{}«»\u2013-\u2015\u201c-\u201e\u2026\u2039\u203a]+|\.{2,}|-{2,}"""
    r"|[\u060c\u061b\u061f\u0964\u0965\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a"
    r"\uff1b\uff1f]+|(?<!\d)[,:]|[,:](?!\d)"
    r'|(?<![\u05d0-\u05ea])"|"(?![\u05d0-\u05ea])'  # within a Hebrew word, it marks an acronym
)
# The end of a sentence. The full stop of Mr. or J. is none.
_END = re.compile(r"[!?\u2026]|(?<![A-Z])(?<!\b[A-Z][a-z])(?<!Mrs)(?<!\.\w)\.(?=\W*\s)")
_MAY_END = re.compile(r"[.!?\u2026]\W*\w")  # a quicker test than that
_DOTTED = re.compile(r"(?:[^\W\d]{1,2}\.){2,}")  # u.s., Ph.D.
_SIGNED = re.compile(r"[-.\u2013]\.?\d")  # -99, .5
# Where a word that has no key may part: at _, a hyphen, a stop or slash between words, a clitic.
_JOINT = re.compile(
    r"_+|(?<=\D)[-\u2010\u2011]|(?<=\d)[-\u2010\u2011](?=\D)|(?<=[^\d./]{2})[./](?=[^\d./]{2})"
    r"|(?<=\w)(?=(?:n't|'s|'re|'ve|'ll|'d|'m)$)|(?<=^[cdjlmnst]')(?=\w\w\w)",
    re.IGNORECASE,
)


def straightened(text: str) -> str:
    """The text with ' for each kind of apostrophe."""
    return text.replace("`", "'") if text.isascii() else text.translate(_STRAIGHT)


def bare(text: str) -> str:
    """The text without the punctuation around it. An abbreviation keeps its stops."""
    if text[:1].isalnum() and text[-1:].isalnum():
        return text
    start = 0
    stop = len(text)
    while start < stop and _is_punctuation(text[start]) and not _SIGNED.match(text, start):
        start += 1
    while start < stop and _is_punctuation(text[stop - 1]):
        stop -= 1
    return text[start : stop + bool(_DOTTED.fullmatch(text, start, stop + 1))]


def unstopped(text: str) -> str:
    """A word without the stop or comma that follows it, unless it may be short, as Mr. is."""
    word = text.rstrip(STOPS)
    shortest = 2 if word.islower() else LONGEST_ABBREVIATION + 1
    return word if len(word) >= shortest and word.isalpha() else text


def words_of(text: str) -> list[str]:
    """Split a text at spaces and punctuation, but for that within a word, as in don't and u.s."""
    words = []
    for chunk in straightened(text).split():
        if chunk.isalnum():
            words.append(chunk)
        elif chunk[-1] in ",!?" and chunk[:-1].isalnum():
            words.append(chunk[:-1])
        else:
            words += filter(None, map(bare, _BREAK.split(chunk)))
    return words


def pieces_of(word: str) -> list[str]:
    """Split a word that has no key, such as polar_bear or dog's. A tag, as in dog_NOUN, stays."""
    if word.isalnum() or (TAG.search(word) and not word.isupper()):
        return [word]
    return list(filter(None, _JOINT.split(word))) or [word]


def idle_capitals(text: str, words: list[str]) -> list[int]:
    """The places of those of a text's words whose capitals mean nothing.

    They are all, in a text that is in capitals throughout, and otherwise each sentence's first.
    A name such as New York, in which every word has a capital, has none.
    """
    if len(words) < 2 or text.islower():
        return []
    if text.isupper():
        return list(range(len(words)))
    if not any(word[0].islower() for word in words):
        return []
    firsts = [0]
    if _MAY_END.search(text):
        for sentence in _END.split(text)[:-1]:
            firsts.append(firsts[-1] + len(words_of(sentence)))
    return [at for at in dict.fromkeys(firsts) if at < len(words) and _has_first_capital(words[at])]


def sentence_words(text: str) -> list[str]:
    """A text's words without their idle capitals, for look-up by the rule of a protocol."""
    words = words_of(text)
    for place in idle_capitals(text, words):
        words[place] = words[place].lower()
    return words


def _has_first_capital(word: str) -> bool:
    return word[0].isupper() and word[1:] == word[1:].lower()


def _is_punctuation(character: str) -> bool:
    is_mark = unicodedata.category(character)[0] == "P" and character not in _OF_THE_WORD
    return is_mark or character in " `\u00b4"
