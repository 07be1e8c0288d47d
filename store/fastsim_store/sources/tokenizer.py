"""The tokens of a Hugging Face tokenizer, by id, spelt as the tokenizer spells them."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastsim_store.errors import InputError
from fastsim_store.format.layout import MAX_JSON_BYTES
from fastsim_store.format.spelling import BYTE_LEVEL, SENTENCEPIECE, WORDPIECE, Spelling, recognised
from fastsim_store.format.subwords import TOKENIZER, Splitter, SubwordData
from fastsim_store.format.words import decoded
from fastsim_store.sources.base import Request
from fastsim_store.sources.vocabulary import word_bytes
from fastsim_store.support.display import quoted
from fastsim_store.text.lines import numbered_lines, text_stream
from fastsim_store.text.streams import Stream, open_path

# Gives a model's file by name, or None if it has no such file.
Finder = Callable[[str], Path | None]

_SAMPLE = 2000


class Tokens(NamedTuple):
    trained: dict[int, bytes]
    added: dict[int, bytes]


def parse_json(text: bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from error


def read_description(stream: Stream) -> bytes:
    """Read all of a file that describes a model, within the limit for those."""
    if (stream.size or 0) > MAX_JSON_BYTES:
        raise InputError(f"{stream.name} is larger than the limit of {MAX_JSON_BYTES:,} bytes")
    return stream.read(MAX_JSON_BYTES)


def read_json(path: Path, request: Request) -> Any:
    stream = open_path(path, request.files)
    return parse_json(read_description(stream), stream.name)


def read_tokens(find: Finder, request: Request, origin: str) -> Tokens:
    """Read a tokenizer's tokens. Record its spelling and, if asked, the tokenizer itself."""
    try:
        if path := find("tokenizer.json"):
            text = read_description(open_path(path, request.files))
            tokenizer = parse_json(text, str(path))
            added = {token["content"]: token["id"] for token in tokenizer.get("added_tokens") or []}
            tokens = Tokens(_by_id(tokenizer["model"]["vocab"]), _by_id(added))
            request.traits.spelling = _spelling(tokenizer, tokens.trained)
            if request.subwords:
                Splitter(text, origin)  # refuses now what could not be used later
                blocks = [np.frombuffer(text, np.uint8)]
                request.traits.subwords = SubwordData({"kind": TOKENIZER}, len(text), blocks)
            return tokens
        if path := find("vocab.json"):
            trained = _by_id(read_json(path, request))
        elif path := find("vocab.txt"):
            lines = numbered_lines(
                text_stream(open_path(path, request.files), request.files, request.encoding)
            )
            trained = {number - 1: line for number, line in lines}
        else:
            raise InputError(
                f"{origin} has no tokenizer.json, vocab.json or vocab.txt beside it. "
                "Give its words with words= (--words)"
            )
        request.traits.spelling = _spelling({"model": {}}, trained)
        path = find("added_tokens.json")
        return Tokens(trained, _by_id(read_json(path, request)) if path else {})
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError(f"the tokenizer of {origin} holds no vocabulary of tokens") from error


def _spelling(tokenizer: dict[str, Any], tokens: dict[int, bytes]) -> Spelling:
    """Infer the spelling from the tokenizer's steps or, if they tell nothing, from its tokens."""
    steps = str([tokenizer.get(name) for name in ("normalizer", "pre_tokenizer", "decoder")])
    model = tokenizer["model"]

    def starting(mark: str) -> str:
        used = any(token.startswith(mark.encode()) for token in tokens.values())
        return mark * used + "{}"

    if suffix := model.get("end_of_word_suffix"):
        return Spelling("{}" + suffix, BYTE_LEVEL if "'ByteLevel'" in steps else "")
    if "'ByteLevel'" in steps:
        return Spelling(starting("Ġ"), BYTE_LEVEL)
    if "▁" in steps or "'Metaspace'" in steps:
        return Spelling(starting("▁"), SENTENCEPIECE)
    if model.get("type") == "WordPiece" or model.get("continuing_subword_prefix"):
        return Spelling("{}", WORDPIECE)
    sample = itertools.islice(tokens.values(), 0, None, max(1, len(tokens) // _SAMPLE))
    return recognised(list(map(decoded, sample)))


def _by_id(vocabulary: Any) -> dict[int, bytes]:
    if isinstance(vocabulary, list):  # Unigram's (token, score) pairs
        return {number: word_bytes(pair[0], number) for number, pair in enumerate(vocabulary)}
    tokens: dict[int, bytes] = {}
    for token, number in vocabulary.items():
        if type(number) is not int or number < 0 or number in tokens:
            raise InputError(f"the token {quoted(token)} has an invalid or repeated id")
        tokens[number] = word_bytes(token, number)
    return tokens
