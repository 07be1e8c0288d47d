"""A store as a source: for a subset of it, or to write it again in this release's form."""

from collections.abc import Iterator

from fastsim_store.format.damage import check_store
from fastsim_store.format.traits import Traits
from fastsim_store.sources.base import WORD_OVERHEAD, Block, Request, Source
from fastsim_store.store import Store, blocks
from fastsim_store.support.display import printable


def store_of(source: object) -> Store | None:
    """The store itself, or the one behind fastsim's KeyedVectors."""
    store = getattr(source, "store", source) if hasattr(type(source), "most_similar") else source
    return store if isinstance(store, Store) else None


def read_store(store: Store, request: Request) -> Source:
    raw, origin = store.raw, printable(str(store.path))
    raw.check_unchanged()
    request.refuse_words(origin)
    request.refuse_columns(origin)
    request.refuse_member(origin)
    check_store(raw, request.resources)  # or fresh checksums would hide any damage
    whole = request.keep is None and request.wanted(raw.rows) == raw.rows
    traits = Traits.inherited(raw, subwords=whole or request.subwords)
    if raw.subwords and not traits.subwords:
        request.notes.append("its subwords were left out; subwords=True (--subwords) keeps them")
    if request.wanted(raw.rows) < raw.rows:
        traits.steps.append(f"kept the first {request.limit:,} rows")
    if request.keep is not None:
        traits.steps.append(f"kept the words of a list of {len(request.keep):,}")
    return Source(_blocks(store, request), "store", origin, raw.rows, traits=traits)


def _blocks(store: Store, request: Request) -> Iterator[Block]:
    left = request.wanted(store.raw.rows)
    for words, vectors in blocks(store.raw, request.block_bytes, 4 * store.dim + WORD_OVERHEAD):
        yield [word.encode(errors="surrogateescape") for word in words[:left]], vectors[:left]
        if (left := left - len(words)) <= 0:
            return
