"""A sentence model's files, and what they say about how to run it. They are read only as data."""

import glob
import os
import posixpath
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128

from fastsim_store.errors import InputError, MissingFileError, warn_caller
from fastsim_store.sources.base import listing
from fastsim_store.sources.hub import HubAddress, is_hub_address
from fastsim_store.sources.tokenizer import parse_json, read_description
from fastsim_store.support.display import printable, quoted
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.text.streams import file_in, open_path

POOLINGS = ("mean", "cls", "max", "last")
OWN_POOLING = "graph"  # the ONNX file gives one vector for each text

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_DESCRIPTIONS = (
    *("tokenizer.json", "tokenizer_config.json", "config.json", "modules.json"),
    *("sentence_bert_config.json", "config_sentence_transformers.json", "*Pooling/config.json"),
)
# What sentence-transformers calls the poolings, in its older files and its newer ones.
_MODES = {"mean_tokens": "mean", "cls_token": "cls", "max_tokens": "max", "lasttoken": "last"}
_MODULES = ("Transformer", "Pooling", "Normalize")
_NO_LIMIT = 10**7  # a tokenizer that has no limit states a huge one


class Settings(NamedTuple):
    """All that decides a text's vector, besides the graph and the tokenizer."""

    pooling: str
    normalise: bool
    prompt: str
    max_tokens: int
    lower_case: bool
    pools_prompt: bool


class Repository:
    """The folder of a model, with its ONNX file."""

    def __init__(self, graph: Path, address: str, revision: str = "") -> None:
        self.graph = graph
        self.address = address
        self.revision = revision
        self.name = printable(address)
        self.folder = _folder_of(graph)
        self.files = [graph, *self._weights()]  # and each that is read

    @classmethod
    def at(cls, address: PathLike) -> "Repository":
        """Find a model in a folder, or download it."""
        if is_hub_address(address):
            return cls._from_hub(HubAddress(str(address)), str(address).rstrip("/"))
        path = as_path(address, "a model's address")
        if not os.fspath(address) or not os.path.exists(path):
            raise MissingFileError(
                f"the model {printable(os.fsdecode(address))} does not exist. Give a folder, or "
                "an address on the hub such as hf://Xenova/all-MiniLM-L6-v2"
            )
        path = Path(os.path.abspath(path))
        return cls(_graph_in(path, printable(str(path))), str(path))

    @classmethod
    def _from_hub(cls, hub: HubAddress, address: str) -> "Repository":
        named = hub.file.endswith(".onnx")
        folder = _folder_of(Path(hub.file)).as_posix() if named else hub.file
        graphs = [hub.file] if named else [posixpath.join(folder, each) for each in _GRAPHS]
        patterns = [glob.escape(graph) + "*" for graph in graphs]  # large weights lie beside it
        patterns += [posixpath.join(glob.escape(folder), name) for name in _DESCRIPTIONS]
        snapshot = hub.snapshot(list(map(posixpath.normpath, patterns)))
        return cls(_graph_in(snapshot / hub.file, hub.name), address, snapshot.name)

    def digest(self) -> str:
        """Give a checksum of the graph, its weights and the tokenizer."""
        digest = xxh3_128()
        with ExitStack() as files:
            for path in [self.graph, *self._weights(), self.folder / "tokenizer.json"]:
                stream = open_path(path, files)
                while data := stream.read(2**20):
                    digest.update(data)
        return digest.hexdigest()

    def read(self, name: str, kind: type = dict) -> Any:
        """Read one of the JSON files. One that is not there is empty."""
        if not (path := file_in(self.folder, name)):
            return kind()
        self.files.append(path)
        with ExitStack() as files:
            found = parse_json(read_description(open_path(path, files)), f"{name} of {self.name}")
        if not isinstance(found, kind):
            raise InputError(f"{name} of {self.name} does not describe a model")
        return found

    def settings(
        self, given: dict[str, Any], tokenizer: dict[str, Any], pools_itself: bool
    ) -> Settings:
        """Settle each setting from the caller's, else from the files, else ask for it."""
        try:
            modules = {
                re.sub(r"^sentence_transformers\b.*\.", "", each["type"]): each
                for each in self.read("modules.json", list)
            }
            place = modules.get("Pooling", {}).get("path", "1_Pooling")
            if place != Path(place).name or place == "..":
                raise InputError(f"modules.json of {self.name} leads out of the model's folder")
            pooling = self.read(f"{place}/config.json")
            general = self.read("sentence_bert_config.json")
            others = [name for name in modules if name not in _MODULES]
            return Settings(
                self._pooling(given["pooling"], pooling, others, pools_itself),
                bool("Normalize" in modules if given["normalise"] is None else given["normalise"]),
                self._prompt(given["prompt"]),
                self._max_tokens(given["max_tokens"], general, tokenizer),
                bool(general.get("do_lower_case")),
                bool(pooling.get("include_prompt", True)),
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"the settings of {self.name} are not of the usual form") from error

    def _weights(self) -> list[Path]:
        return sorted(self.graph.parent.glob(glob.escape(self.graph.name) + "?data*"))

    def _pooling(
        self, given: str | None, config: dict[str, Any], others: list[str], pools_itself: bool
    ) -> str:
        modes = config.get("pooling_mode") or [
            key.removeprefix("pooling_mode_")
            for key, chosen in config.items()
            if key.startswith("pooling_mode_") and chosen
        ]
        modes = [modes] if isinstance(modes, str) else modes
        stated = " and ".join(_MODES.get(mode, mode) for mode in modes)
        if given is None and pools_itself and (others or stated not in POOLINGS):
            return OWN_POOLING
        if others:
            raise InputError(
                f"{self.name} has steps that fastsim does not run: {listing(others)}. Give a "
                "SentenceTransformer in its place, or an ONNX file that gives sentence_embedding"
            )
        if given and stated and given != stated:
            warn_caller(f"{self.name} was made for {quoted(stated)} pooling, but {given} is used")
        if given or stated in POOLINGS:
            return given or stated
        if stated:
            raise InputError(
                f"{self.name} pools by {quoted(stated)}, which fastsim does not. Give a "
                "SentenceTransformer in its place"
            )
        raise InputError(
            f"{self.name} does not say how to pool its tokens, and a wrong guess would give wrong "
            f"vectors. See its model card, and give pooling= (--pooling): {', '.join(POOLINGS)}"
        )

    def _prompt(self, given: str | None) -> str:
        config = self.read("config_sentence_transformers.json")
        prompts = config.get("prompts") or {}
        if given is not None:
            return str(prompts.get(given, given) or "")
        if default := config.get("default_prompt_name"):
            return str(prompts[default] or "")
        if any(prompts.values()):
            raise InputError(
                f"{self.name} has prompts, and does not say which to use. Give prompt= (--prompt): "
                f'one of {listing(prompts)}, your own text, or "" for none'
            )
        return ""

    def _max_tokens(
        self, given: int | None, general: dict[str, Any], tokenizer: dict[str, Any]
    ) -> int:
        def least(*limits: Any) -> int | None:
            stated = (n for n in limits if isinstance(n, int | float) and 0 < n < _NO_LIMIT)
            return min(map(int, stated), default=None)

        positions = least(self.read("config.json").get("max_position_embeddings"))
        if given and positions and given > positions:
            raise InputError(
                f"max_tokens is {given:,}, but {self.name} takes {positions:,} at most"
            )
        limit = given or least(general.get("max_seq_length"))
        limit = limit or least(
            (tokenizer.get("truncation") or {}).get("max_length"),
            self.read("tokenizer_config.json").get("model_max_length"),
            positions,
        )
        if limit is None:
            raise InputError(
                f"{self.name} does not say how long a text it takes. See its model card, and give "
                "max_tokens= (--max-tokens)"
            )
        return limit


def _folder_of(graph: Path) -> Path:
    return graph.parent.parent if graph.parent.name == "onnx" else graph.parent


def _graph_in(path: Path, name: str) -> Path:
    graphs = [path] if path.suffix == ".onnx" else []
    for graph in [*graphs, *(path / each for each in _GRAPHS)]:
        if os.path.isfile(graph):
            if not file_in(_folder_of(graph), "tokenizer.json"):
                raise MissingFileError(f"the model {name} has no tokenizer.json")
            return graph
    raise MissingFileError(
        f"the model {name} has no ONNX file, as {' or '.join(_GRAPHS)}. Name its .onnx file, use a "
        "copy that has one, such as hf://Xenova/all-MiniLM-L6-v2, or give a SentenceTransformer"
    )
