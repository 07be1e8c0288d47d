"""Any model as fastsim uses it: a `Model`, or another object that has an `encode` method."""

import os
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.models import is_model, model_name
from fastsim.models.model import Losses, Model, Vectors, recorded_model
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.format.layout import MAX_DIM
from fastsim_store.format.reader import StoreFile
from fastsim_store.sources.values import as_array
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.inputs import note_inputs
from fastsim_store.support.resources import Resources
from fastsim_store.support.scratch import ScratchArray
from fastsim_store.support.threads import by_bytes

_KEPT = "model"
_PROBES = 3
_TOLERANCE = 0.02  # of a vector's length; half precision and other processors stay well within it
_BLOCK_BYTES = 2**22


class Encoder:
    """A model, whose answers are checked."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, str | os.PathLike):
            model = Model(model)
        if not is_model(model):
            raise InputTypeError(
                "model must be a fastsim.Model, its address, or an object with an encode method, "
                f"not {type(model).__name__}"
            )
        self.model: Any = model
        self.is_ours = isinstance(model, Model)
        self.name = model_name(model)
        self.record = model.record() if isinstance(model, Model) else {"object": self.name}
        self._dim = 0
        note_inputs(*model.files() if isinstance(model, Model) else ())

    def losses(self) -> Losses:
        return Losses(self.model.max_tokens if self.is_ours else self._limit())

    def vectors(self, texts: list[str], losses: Losses, resources: Resources) -> Vectors:
        distinct = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        if self.is_ours:
            found: Vectors = self.model.run(list(distinct), losses, resources)
        else:
            found = self._from_object(list(distinct), losses)
        return found if len(distinct) == len(texts) else found[[distinct[t] for t in texts]]

    def close(self) -> None:
        """Do nothing: a store closes all that it keeps, but the model is the user's."""

    def _limit(self) -> int | None:
        """The length at which a SentenceTransformer cuts texts, without saying so."""
        limit = getattr(self.model, "max_seq_length", None)
        return limit if isinstance(limit, int) else None

    def _from_object(self, texts: list[str], losses: Losses) -> Vectors:
        origin = f"what {printable(self.name)}.encode gives"
        with np.errstate(over="ignore"):
            found = np.array(as_array(self.model.encode(texts.copy()), origin), np.float32)
        fits = found.ndim == 2 and len(found) == len(texts) and 0 < found.shape[1] <= MAX_DIM
        if not fits or self._dim not in (0, found.shape[1]):
            raise InputError(
                f"{origin} for {len(texts):,} texts has shape {found.shape}, but a model must give "
                "one vector for each text, always of one width"
            )
        self._dim = found.shape[1]
        if not (finite := np.isfinite(found).all(axis=1)).all():
            raise InputError(f"{origin} for {quoted(texts[finite.argmin()])} is not finite")
        if (limit := self._limit()) and callable(split := getattr(self.model, "tokenizer", None)):
            long = (text for text in texts if len(split(text)["input_ids"]) > limit)
            losses.cut.add([text.encode(errors="surrogateescape") for text in long])
        return found


def keep_encoder(raw: StoreFile, encoder: Encoder) -> None:
    """Have an open store encode with the model that has just made it."""
    raw.kept[_KEPT] = encoder


def encoder_of(raw: StoreFile, given: Any, resources: Resources) -> Encoder:
    """Find the model that encodes for a store. An error says why there is none."""
    record = raw.report.model
    if record.get("changed"):
        raise InputError("the store's vectors are no longer all as one model made them")
    kept: Encoder | None = raw.kept.get(_KEPT)
    if kept and (given is None or given is kept.model):
        return kept
    if given is None and "object" in record:
        raise InputError(
            f"it was made by a Python object, {printable(str(record['object']))}. Give that as "
            "lookup=fastsim.Lookup(model=...)"
        )
    encoder = Encoder(recorded_model(record) if given is None else given)
    rows = np.unique(np.linspace(0, raw.rows - 1, _PROBES, dtype=np.int64))
    stored = raw.vectors.take(rows)
    again = encoder.vectors(raw.words_at(rows), encoder.losses(), resources)
    # A record vouches for a Model's settings, which a few short texts may not put to the test.
    settings = [
        {name: value for name, value in each.items() if name not in ("address", "revision")}
        for each in (record, encoder.record)
    ]
    if "digest" in record and encoder.is_ours:
        same = settings[0] == settings[1] and again.shape == stored.shape
    else:
        same = again.shape == stored.shape and bool(
            (_lengths(again - stored) <= _TOLERANCE * _lengths(stored)).all()
        )
    if not same:
        raise InputError(
            f"{printable(encoder.name)} is not the model that made the store's vectors"
        )
    keep_encoder(raw, encoder)
    return encoder


def _lengths(vectors: Vectors) -> NDArray[Any]:
    return np.asarray(np.linalg.norm(vectors.astype(np.float64), axis=1))


class Encoded:
    """The vectors of texts that a store does not hold. Each is made once, and waits on disk."""

    def __init__(
        self, raw: StoreFile, encoder: Encoder, texts: Sequence[str], resources: Resources
    ) -> None:
        self._dim = raw.dim
        self._values = ScratchArray(np.float32, resources.temp_dir)
        weakref.finalize(self, self._values.close)
        losses = encoder.losses()
        with resources.progress_bar("Encoding", len(texts), "texts") as advance:
            for some in by_bytes(texts, min(resources.memory // 8, _BLOCK_BYTES), 4 * raw.dim):
                self._values.append(encoder.vectors(some, losses, resources))
                advance(len(some))
        self.notes = losses.notes()
        if self.notes:
            warn_caller(f"{printable(encoder.name)}: {'; '.join(self.notes)}")

    def take(self, places: NDArray[np.int64]) -> Vectors:
        starts = (self._dim * places).tolist()
        return np.array([self._values.read(start, start + self._dim) for start in starts])
