"""What a conversion found, kept in the store."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self, get_origin

from numpy.typing import NDArray

from fastsim_store.format.spelling import Spelling
from fastsim_store.support.display import printable

_EXAMPLES = 3


class Oddity:
    """Counts the rows that share an oddity, and remembers the lowest few."""

    def __init__(self) -> None:
        self.count = 0
        self.first_rows: list[int] = []

    def add(self, rows: NDArray[Any]) -> None:
        if len(rows):
            self.count += len(rows)
            lowest = rows[rows.argsort()[:_EXAMPLES]].tolist()
            self.first_rows = sorted(self.first_rows + lowest)[:_EXAMPLES]


@dataclass(frozen=True)
class ConversionReport:
    """Where a store came from and what was odd about it. It prints as a short table."""

    source: str
    format: str
    created: str  # UTC, in ISO 8601
    created_by: str
    options: dict[str, str]  # those that decided what was read
    rows: int
    dim: int
    repeats: int
    zero_vectors: int
    undecodable_words: int
    examples: dict[str, list[str]]  # the first few words behind each of those three counts
    norm_min: float
    norm_mean: float
    norm_sd: float
    norm_max: float
    notes: list[str]
    spelling: str = ""  # the pattern that turns a word into its key, if one was recorded
    tokenizer: str = ""  # the kind of tokenizer that the spelling is from
    subwords: dict[str, Any] = field(default_factory=dict)  # the settings of any that were kept
    steps: list[str] = field(default_factory=list)  # how it was derived from other stores
    integer_keys: bool = False
    model: dict[str, Any] = field(default_factory=dict)  # the sentence model that made the vectors

    @property
    def origin(self) -> str:
        """The source, with its format and options."""
        options = "".join(f", {name}={value}" for name, value in self.options.items())
        return f"{self.source} ({self.format}{options})"

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read a report.

        Ignores fields that a later release adds. Raises ValueError for any other text.
        """
        try:
            values = json.loads(text)
            known = [each for each in fields(cls) if each.name in values]
            report = cls(**{each.name: values[each.name] for each in known})
            for each in known:
                kind: Any = get_origin(each.type) or each.type
                if not isinstance(values[each.name], kind):
                    raise TypeError(each.name)
            report.lines()
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ValueError("not a conversion report") from error
        return report

    def lines(self) -> list[tuple[str, str]]:
        norms = (
            f"{self.norm_min:.4g} to {self.norm_max:.4g}, "
            f"mean {self.norm_mean:.4g}, standard deviation {self.norm_sd:.4g}"
        )
        occasional = {
            "keys": "integers" * self.integer_keys,
            "spelling": self.spelling and str(Spelling(self.spelling, self.tokenizer)),
            "model": described(self.model) if self.model else "",
            "subwords": ", ".join(
                str(value) if name == "kind" else f"{name}={value}"
                for name, value in self.subwords.items()
            ),
        }
        return [
            ("source", self.origin),
            *((f"step {number}", str(step)) for number, step in enumerate(self.steps, 1)),
            ("converted", f"{self.created} by {self.created_by}"),
            ("rows", f"{self.rows:,}"),
            ("dimensions", f"{self.dim:,}"),
            ("repeats", self.counted("repeats")),
            ("zero vectors", self.counted("zero_vectors")),
            ("undecodable words", self.counted("undecodable_words")),
            ("norms", norms),
            *((label, text) for label, text in occasional.items() if text),
            *(("note", str(note)) for note in self.notes),
        ]

    def counted(self, name: str) -> str:
        """A count, with the first words behind it."""
        count = getattr(self, name)
        words = [f"'{word}'" for word in self.examples.get(name, [])]
        more = ", ..." if count > len(words) else ""
        return f"{count:,} ({printable(', '.join(words))}{more})" if words else f"{count:,}"

    def __str__(self) -> str:
        return labelled_lines(self.lines())


def described(model: dict[str, Any]) -> str:
    """Put a store's record of its sentence model in one phrase."""
    facts = {
        "revision": "revision {}",
        "digest": "checksum {:.16}",
        "pooling": "{} pooling",
        "normalise": "unit length",
        "prompt": "prompt '{}'",
        "max_tokens": "at most {} tokens",
        "changed": "vectors changed since",
    }
    said = [form.format(str(model[name])) for name, form in facts.items() if model.get(name)]
    name = model.get("address") or f"the Python object {model.get('object')}"
    return printable(f"{name} ({', '.join(said)})" if said else str(name))


def labelled_lines(lines: list[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in lines)
    return "\n".join(f"{label:{width}}  {printable(text)}" for label, text in lines)
