"""Running an ONNX sentence model, and finding again the one that made a store."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from fastsim.models.repository import OWN_POOLING, POOLINGS, Repository, Settings
from fastsim_store import cache
from fastsim_store.errors import FileError, InputError, InputTypeError, import_extra, warn_caller
from fastsim_store.format.subwords import Tokenizer
from fastsim_store.sources.base import Oddity, listing
from fastsim_store.support.arguments import checked, described
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, cache_folder
from fastsim_store.support.resources import Memory, Resources, positive_int
from fastsim_store.support.threads import by_bytes, map_in_order, slices
from fastsim_store.write.atomic import atomic_target

Vectors = NDArray[np.float32]

_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")
_TEXT_OUTPUT = "sentence_embedding"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_BATCH_TOKENS = 512  # more only fall out of the processor's cache
_BYTES_PER_VALUE = 160  # of a token's vector: what a transformer's layer holds while it runs
_BLOCK_BYTES = 2**23


class Losses:
    """Counts the texts that a model did not read whole."""

    def __init__(self, max_tokens: int | None) -> None:
        self.cut = Oddity(f"texts cut to the model's {max_tokens or 0:,} tokens")
        self.unread = Oddity("texts of which the model knows no token, so that they come out alike")

    def notes(self) -> list[str]:
        notes: list[str] = []
        self.cut.report(notes)
        self.unread.report(notes)
        return notes


class Model:
    """A sentence model, which turns each text into a vector. It needs the `models` extra.

    It stands for a store in `score`, `similarity`, `mantel` and `evaluate`, and `encode` makes a
    store with it. Settings come from the model's own files, and one that they lack is asked for.
    No code from a repository is run.

    Parameters
    ----------
    address : str or path
        `hf://owner/model[@revision]`, or a folder, with tokenizer.json and an ONNX file. If that is
        not model.onnx or onnx/model.onnx, add its name.
    pooling : {"mean", "cls", "max", "last"}, optional
        How the tokens' vectors become one.
    normalise : bool, optional
        Scale each vector to unit length. By default, only if the model lists that step.
    prompt : str, optional
        Text to put before each text, or the name of one of the model's prompts. "" is none.
    max_tokens : int, optional
        Longer texts are cut, and reported.

    Attributes
    ----------
    name : str
        What tables call it.
    dim : int
        The number of dimensions.
    pooling, normalise, prompt, max_tokens
        As they were settled.

    Examples
    --------
    >>> model = fastsim.Model("hf://Xenova/all-MiniLM-L6-v2", pooling="mean")
    >>> model.encode(["A cat sleeps.", "A kitten is having a nap."]).shape, model.max_tokens
    ((2, 384), 128)
    """

    @checked
    def __init__(
        self,
        address: PathLike,
        pooling: str | None = None,
        *,
        normalise: bool | None = None,
        prompt: str | None = None,
        max_tokens: int | None = None,
    ) -> None:
        if pooling is not None and pooling not in POOLINGS:
            raise InputError(f"pooling must be one of {', '.join(POOLINGS)}, not {pooling!r:.60}")
        if max_tokens is not None:
            max_tokens = positive_int(max_tokens, "max_tokens")
        for library in ("onnxruntime", "tokenizers"):  # before anything is downloaded
            import_extra(library, "models", "a sentence model")
        repository = Repository.at(address)
        self._open(repository, repository.digest())
        given = dict(pooling=pooling, normalise=normalise, prompt=prompt, max_tokens=max_tokens)
        tokenizer = repository.read("tokenizer.json")
        pools_itself = self._output_for(OWN_POOLING) is not None
        self._settle(repository.settings(given, tokenizer, pools_itself), tokenizer)
        _remember(self._digest, repository)

    name = property(lambda self: short_name(self._repository.address))
    pooling = property(lambda self: self._settings.pooling)
    normalise = property(lambda self: self._settings.normalise)
    prompt = property(lambda self: self._settings.prompt)
    max_tokens = property(lambda self: self._settings.max_tokens)

    @checked
    def encode(
        self,
        texts: str | Iterable[str],
        *,
        memory: Memory = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Vectors:
        """Give each text's vector. One warning counts the texts that were cut.

        Parameters
        ----------
        texts : str or list of str
            Words, sentences or passages.
        memory, threads, progress : optional
            As for `convert`. The model and the result lie outside the budget.

        Returns
        -------
        ndarray of float32
            Texts x dimensions.
        """
        resources = Resources.of(memory, threads, progress)
        is_list = np.iterable(texts) and getattr(texts, "ndim", 1) == 1
        listed: list[Any] = list(texts) if is_list and not isinstance(texts, str) else [texts]
        for wrong in (text for text in listed if not isinstance(text, str)):
            raise InputTypeError(f"texts must be text (str), but one is {described(wrong)}")
        vectors = np.empty((len(listed), self.dim), np.float32)
        losses = Losses(self.max_tokens)
        done = 0
        with resources.progress_bar("Encoding", len(listed), "texts") as advance:
            for some in by_bytes(listed, min(resources.memory // 8, _BLOCK_BYTES), 4 * self.dim):
                vectors[done : done + len(some)] = self.run(some, losses, resources)
                done += len(some)
                advance(len(some))
        if notes := losses.notes():
            warn_caller(f"{self._repository.name}: {'; '.join(notes)}")
        return vectors

    def run(self, texts: Sequence[str], losses: Losses, resources: Resources) -> Vectors:
        """Internal: encode some texts. A batch has those of one length, so none is padded."""
        tokens = [self._tokens(text, losses) for text in texts]
        lengths = np.fromiter(map(len, tokens), np.int64, len(tokens))
        vectors = np.zeros((len(texts), self.dim), np.float32)
        room = resources.memory // 4 // (_BYTES_PER_VALUE * self.dim)
        threads = max(1, min(resources.threads, room // max(1, int(lengths.max(initial=1)))))
        size = min(_BATCH_TOKENS, room // threads)

        def batches() -> Iterator[NDArray[np.intp]]:
            for length in np.unique(lengths[lengths > 0])[::-1].tolist():
                rows = np.flatnonzero(lengths == length)
                yield from (rows[part] for part in slices(len(rows), max(1, size // length)))

        def work(rows: NDArray[np.intp]) -> None:
            vectors[rows] = self._vectors(np.array([tokens[row] for row in rows], np.int64))

        map_in_order(work, batches(), min(threads, max(1, len(texts))))
        return vectors

    def record(self) -> dict[str, Any]:
        """Internal: what a store keeps, to find and run this model again."""
        return {
            "address": self._repository.address,
            "revision": self._repository.revision,
            "digest": self._digest,
            **self._settings._asdict(),
        }

    def files(self) -> list[Path]:
        """Internal: the files that it was read from."""
        return self._repository.files

    @classmethod
    def _recorded(cls, record: dict[str, Any], graph: Path) -> Self:
        repository = Repository(graph, record["address"], record["revision"])
        if repository.digest() != record["digest"]:
            raise FileError(f"the files of {repository.name} have changed")
        settings = Settings(*(record[name] for name in Settings._fields))
        model = cls.__new__(cls)
        model._open(repository, record["digest"])
        model._settle(settings, repository.read("tokenizer.json"))
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recorded, (self.record(), self._repository.graph)

    def __repr__(self) -> str:
        return f"<Model {self._repository.name}: {self.dim:,} dimensions, {self.pooling} pooling>"

    def _open(self, repository: Repository, digest: str) -> None:
        runtime = import_extra("onnxruntime", "models", "a sentence model")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side, on as many threads as asked
        options.enable_mem_pattern = False  # which would keep a plan for each shape of batch
        options.log_severity_level = 4  # its errors are raised as well
        self._repository = repository
        self._digest = digest
        try:
            self._session = runtime.InferenceSession(
                os.fspath(repository.graph), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # the library raises nothing narrower
            raise self._failure("cannot be read", error) from error
        self._inputs = {each.name: each.type for each in self._session.get_inputs()}
        if "input_ids" not in self._inputs or self._inputs.keys() - set(_INPUTS):
            raise InputError(
                f"{repository.name} is no sentence model: its inputs are {listing(self._inputs)}"
            )

    def _output_for(self, pooling: str) -> str | None:
        """Choose an output by its name. BERT's pooler_output, or logits, would mislead."""
        names = (_TEXT_OUTPUT,) if pooling == OWN_POOLING else _TOKEN_OUTPUTS
        outputs = self._session.get_outputs()
        known = [each.name for each in outputs if each.name in names]
        if len(outputs) == 1 and len(outputs[0].shape) == 3 and pooling != OWN_POOLING:
            known += [outputs[0].name] * ("logits" not in outputs[0].name)
        return str(known[0]) if known else None

    def _settle(self, settings: Settings, tokenizer: dict[str, Any]) -> None:
        name = self._repository.name
        if self._output_for(settings.pooling) is None and self._output_for(OWN_POOLING):
            settings = settings._replace(pooling=OWN_POOLING)
        self._settings = settings
        self._output = self._output_for(settings.pooling)
        if self._output is None or settings.pooling not in (*POOLINGS, OWN_POOLING):
            outputs = listing(each.name for each in self._session.get_outputs())
            raise InputError(f"{name} is no sentence model: its outputs are {outputs}")
        self._tokenizer = Tokenizer(tokenizer, name)
        # The marks, such as [CLS] and [SEP], that go around any text.
        marked = self._ids("a")
        bare = self._tokenizer.ids("a")
        starts = range(len(marked) + 1)
        self._head = next((at for at in starts if marked[at : at + len(bare)] == bare), 0)
        self._tail = len(marked) - len(bare) - self._head
        self._lead = len(self._ids(settings.prompt)) - self._tail
        if settings.max_tokens <= self._lead + self._tail:
            raise InputError(f"max_tokens of {settings.max_tokens} leaves no room for a text")
        self._unpooled = self._lead if settings.prompt and not settings.pools_prompt else 0
        if self._unpooled and settings.pooling == OWN_POOLING:
            raise InputError(f"{name} must be pooled without its prompt, which its graph cannot do")
        self.dim: int = self._vectors(np.array([marked or [0]], np.int64)).shape[1]

    def _ids(self, text: str) -> list[int]:
        try:
            text = text.lower() if self._settings.lower_case else text
            return self._tokenizer.ids(text, marks=True)
        except Exception as error:  # as for a byte that was not UTF-8
            raise self._failure(f"cannot read {quoted(text)}", error) from error

    def _tokens(self, text: str, losses: Losses) -> NDArray[np.int32]:
        ids = self._ids((self.prompt + unicodedata.normalize("NFC", text.strip())).strip())
        end = len(ids) - self._tail
        # A prompt's last space may have joined the text's first token.
        start = max(self._head, min(self._lead, end - 1))
        if self._tokenizer.unknown.issuperset(ids[start:end]):
            losses.unread.add([text.encode()])
        if len(ids) > self.max_tokens:
            losses.cut.add([text.encode()])
            ids = ids[: self.max_tokens - self._tail] + ids[end:]
        return np.array(ids, np.int32)

    def _vectors(self, ids: NDArray[np.int64]) -> Vectors:
        places = np.broadcast_to(np.arange(ids.shape[1]), ids.shape)
        values = dict(zip(_INPUTS, [ids, ids * 0 + 1, ids * 0, places], strict=True))
        feed = {
            name: np.ascontiguousarray(values[name], np.int32 if "int32" in kind else np.int64)
            for name, kind in self._inputs.items()
        }
        try:
            (found,) = self._session.run([self._output], feed)
        except Exception as error:
            raise self._failure(f"failed on a text of {ids.shape[1]:,} tokens", error) from error
        expected = ids.shape[: 1 if self.pooling == OWN_POOLING else 2]
        if np.shape(found)[:-1] != expected or not np.isfinite(found).all():
            raise InputError(f"{self._repository.name} gives no finite vector for each token")
        vectors = _pooled(found, self.pooling, min(self._unpooled, ids.shape[1] - 1))
        if self.normalise:
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            np.divide(vectors, lengths, out=vectors, where=lengths > 0)
        return vectors

    def _failure(self, what: str, error: Exception) -> InputError:
        return InputError(f"the model {self._repository.name} {what}: {printable(str(error))}")


def _pooled(found: NDArray[Any], pooling: str, skipped: int) -> Vectors:
    if pooling == "mean":
        found = found[:, skipped:].mean(axis=1, dtype=np.float32)
    elif pooling == "max":
        found = found[:, skipped:].max(axis=1)
    elif pooling != OWN_POOLING:
        found = found[:, 0 if pooling == "cls" else -1]
    return np.array(found, np.float32)


def short_name(address: str) -> str:
    """Name a model after its repository or folder."""
    parts = [part.partition("@")[0] for part in re.split(r"[/\\]", address) if part]
    while len(parts) > 1 and parts[-1] in ("model.onnx", "onnx"):
        parts.pop()
    return parts[-1].removesuffix(".onnx") if parts else address


def _remember(digest: str, repository: Repository) -> None:
    """Note in the cache that the user has loaded this model, and where it lies."""
    graph = repository.graph
    note = cache_folder() / "models" / f"{digest}-{_hash_of(repository.address)}"
    with suppress(OSError):  # a store then says how to hand it its model
        note.parent.mkdir(parents=True, exist_ok=True)
        if not note.is_file() or note.read_bytes() != os.fsencode(graph):
            with atomic_target(note, True) as temporary:
                temporary.write_bytes(os.fsencode(graph))
        cache.record_origin(note, graph)


def was_loaded(address: str) -> bool:
    """Tell whether the user has run this address on the hub as a model."""
    return any((cache_folder() / "models").glob("*-" + _hash_of(address.rstrip("/"))))


def _hash_of(address: str) -> str:
    return xxh3_64_hexdigest(os.fsencode(address))


def recorded_model(record: dict[str, Any]) -> Model:
    """Load the model that made a store, if the user has loaded it before.

    A store may be anyone's, so no path in it is followed, and nothing is downloaded for it.
    """
    kinds = Settings.__annotations__ | dict.fromkeys(["address", "revision", "digest"], str)
    usual = all(type(record.get(name)) is kind for name, kind in kinds.items())
    if not usual or not re.fullmatch("[0-9a-f]{32}", record["digest"]):
        raise InputError("its record of the model is not of the usual form")
    for note in sorted((cache_folder() / "models").glob(record["digest"] + "-" + "?" * 16)):
        with suppress(OSError):  # it has been moved or changed
            return Model._recorded(record, Path(os.fsdecode(note.read_bytes())))
    pinned = f" at revision {record['revision']}" * bool(record["revision"])
    raise InputError(
        f"its model, {printable(record['address'] + pinned)}, has not been loaded here, or has "
        "moved or changed since. A store fetches nothing by itself. If you trust the model, load "
        "it once with fastsim.Model, or give it to a command in place of a store"
    )
