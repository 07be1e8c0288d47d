"""gensim's two evaluations, through the "gensim" protocol.

Task files are read as gensim reads them, since its scores depend on which lines it takes.
"""

import logging
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.keyed_vectors.table import Table
from fastsim.words.resolved import at_rows
from fastsim_store.errors import InputError, InputTypeError, warn_caller
from fastsim_store.support.arguments import checked
from fastsim_store.support.paths import PathLike, as_path
from fastsim_store.support.resources import positive_int
from fastsim_store.text.lines import read_lines
from fastsim_store.text.numbers import is_missing

if TYPE_CHECKING:
    from fastsim.evaluation.protocol import Protocol

Section = dict[str, Any]
Question = tuple[str, ...]

_log = logging.getLogger("fastsim.keyed_vectors")


def _new_section(name: str) -> Section:
    return {"section": name, "correct": [], "incorrect": []}


def _read_pairs(path: PathLike, delimiter: Any, encoding: str) -> tuple[list[str], list[float]]:
    """Read rated pairs as gensim does: the words, two for each rating, and the ratings."""
    if not (delimiter is None or (isinstance(delimiter, str) and delimiter)):
        raise InputTypeError(f"delimiter must be some text, not {delimiter!r:.60}")
    words: list[str] = []
    ratings = []
    skipped = []
    numbered = enumerate(read_lines(as_path(path, "pairs"), encoding), 1)
    lines = [(number, line) for number, line in numbered if line.strip() and line[0] != "#"]
    for number, line in lines:
        *pair, cell = line.split(delimiter)
        try:
            rating = float(cell)
        except ValueError:
            rating = math.nan
        if len(pair) == 2 and all(pair) and math.isfinite(rating):
            words += pair
            ratings.append(rating)
        elif number != lines[0][0] or is_missing(cell.strip()) or any(map(str.isdigit, cell)):
            skipped.append(number)  # it is no header
    _warn_skipped(path, skipped, "two words and a rating")
    return words, ratings


def _read_analogies(
    path: PathLike, upper: bool
) -> tuple[list[Section], list[Section], list[Question]]:
    """Read analogies as gensim does: the sections, each question's section, the questions."""
    sections: list[Section] = []
    homes = []
    questions = []
    skipped = []
    for number, line in enumerate(read_lines(as_path(path, "analogies"), None), 1):
        words = (line.upper() if upper else line).split()
        if line.startswith(": "):
            sections.append(_new_section(line.lstrip(": ").strip()))
        elif words and not sections:
            raise InputError(f'{path}, line {number}: a line ": name" must start the first section')
        elif len(words) == 4:
            homes.append(sections[-1])
            questions.append(tuple(words))
        elif words:
            skipped.append(number)
    if not questions:
        raise InputError(f"{path} has no line of four words")
    _warn_skipped(path, skipped, "four words")
    return sections, homes, questions


def _warn_skipped(path: PathLike, lines: list[int], wanted: str) -> None:
    if lines:
        warn_caller(
            f"{path}: skipped lines that are not {wanted}: {len(lines):,}, "
            f"the first being line {lines[0]}"
        )


class Evaluating(Table):
    @checked
    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str | None = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """Correlate cosines with people's ratings of word pairs.

        Parameters
        ----------
        pairs : str or path
            A file with two words and a rating on each line. A line that starts with # is a comment.
        delimiter, encoding : str
            What separates the three, and the file's encoding.
        restrict_vocab : int or None
            Only this many first rows are known.
        case_insensitive : bool
            A word stands for the lowest row with the same upper-case form.
        dummy4unknown : bool
            Give a pair with an unknown word a cosine of 0, instead of leaving it out.

        Returns
        -------
        tuple
            SciPy's results for Pearson and for Spearman, and the percentage of unknown pairs.

        Examples
        --------
        >>> import pathlib
        >>> _ = pathlib.Path("p.txt").write_text("king,queen,9\\ntea,milk,6\\ntea,king,1\\n")
        >>> model = fastsim.KeyedVectors("minilm.h5")
        >>> pearson, spearman, unknown = model.evaluate_word_pairs("p.txt", ",")
        >>> round(float(spearman[0]), 3), unknown
        (1.0, 0.0)
        """
        from scipy import stats

        from fastsim.evaluation.protocol import rows_of
        from fastsim.evaluation.tasks.words import pair_nearness

        self._raw.check_unchanged()
        words, ratings = _read_pairs(pairs, delimiter, encoding)
        rows = rows_of(self.store, words, _protocol(restrict_vocab, case_insensitive))
        known = rows.reshape(-1, 2).min(axis=1) >= 0
        cosines = pair_nearness(at_rows(self.store, rows), "cosine", self._resources)
        if zeros := np.isnan(cosines[known]).sum():
            warn_caller(f"{pairs}: pairs with a zero vector, given a cosine of 0: {zeros:,}")
        used = known | bool(dummy4unknown)
        if used.sum() < 2:
            raise InputError(
                f"{pairs} has {len(ratings):,} lines of two words and a rating, with delimiter "
                f"{delimiter!r}, and {self.store.path} holds {known.sum():,} of those pairs. "
                "A correlation needs at least 2"
            )
        both = np.array(ratings)[used], np.nan_to_num(cosines[used])
        result = stats.pearsonr(*both), stats.spearmanr(*both), float((~known).mean() * 100)
        self.log_evaluate_word_pairs(*result, pairs)
        return result

    @checked
    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[Section]]:
        """Answer a file of analogies, all in one pass.

        Parameters
        ----------
        analogies : str or path
            A file with four words on each line, in sections that start with ": name".
        restrict_vocab : int or None
            Only this many first rows are known, and searched.
        case_insensitive : bool
            A word stands for the lowest row with the same upper-case form.
        dummy4unknown : bool
            Count a question with an unknown word as wrong, instead of leaving it out.
        similarity_function : str
            gensim ignores it, so another value only gives a warning. `fastsim.evaluate` has rules.

        Returns
        -------
        float
            The share answered correctly.
        list of dict
            Each `section` with its `correct` and `incorrect` questions, and then the total.

        Examples
        --------
        >>> import pathlib
        >>> _ = pathlib.Path("a.txt").write_text(": royal\\nman king woman queen\\n")
        >>> score, sections = fastsim.KeyedVectors("minilm.h5").evaluate_word_analogies("a.txt")
        >>> score, sections[0]["correct"]
        (1.0, [('MAN', 'KING', 'WOMAN', 'QUEEN')])
        """
        import pandas as pd

        from fastsim.datasets.task import Task
        from fastsim.evaluation.protocol import rows_of
        from fastsim.evaluation.tasks.analogies import answer

        self._raw.check_unchanged()
        if similarity_function != "most_similar":
            warn_caller("similarity_function is ignored, as in gensim: the rule is most_similar's")
        protocol = _protocol(restrict_vocab, case_insensitive)
        sections, homes, questions = _read_analogies(analogies, case_insensitive)
        rows = rows_of(self.store, [word for four in questions for word in four], protocol)
        known = rows.reshape(-1, 4).min(axis=1) >= 0
        columns = ["a", "a_star", "b", "answers"]
        items = pd.DataFrame([(*three, [last]) for *three, last in questions], columns=columns)
        task = Task(str(analogies), "analogies", "analogy", items)
        right = answer(self.store, task, protocol, "3cosadd", self._resources)["value"] == 1
        total = _new_section("Total accuracy")
        for home, question, asked, correct in zip(homes, questions, known, right, strict=True):
            for section in (home, total) if asked or dummy4unknown else ():
                section["correct" if correct else "incorrect"].append(question)
        for section in (*sections, total):
            self.log_accuracy(section)
        _log.info("Questions with an unknown word: %.1f%%", (~known).mean() * 100)
        answered = len(total["correct"]) + len(total["incorrect"])
        return len(total["correct"]) / max(answered, 1), [*sections, total]

    @staticmethod
    def log_accuracy(section: Section) -> None:
        """Log one section's score at the INFO level.

        Parameters
        ----------
        section : dict
            One of those that `evaluate_word_analogies` gives.

        Examples
        --------
        >>> fastsim.KeyedVectors.log_accuracy({"section": "all", "correct": [], "incorrect": []})
        """
        try:
            name = section["section"]
            right = len(section["correct"])
            asked = right + len(section["incorrect"])
        except (TypeError, LookupError):
            raise InputTypeError("section must come from evaluate_word_analogies") from None
        if asked:
            _log.info("%s: %d of %d right, %.1f%%", name, right, asked, 100 * right / asked)

    @staticmethod
    def log_evaluate_word_pairs(pearson: Any, spearman: Any, oov: float, pairs: PathLike) -> None:
        """Log the results of `evaluate_word_pairs` at the INFO level.

        Parameters
        ----------
        pearson, spearman, oov
            Those results.
        pairs : str or path
            The file that they are for.

        Examples
        --------
        >>> fastsim.KeyedVectors.log_evaluate_word_pairs((0.6, 0.01), (0.5, 0.02), 0.0, "p.txt")
        """
        try:
            figures = float(pearson[0]), float(spearman[0]), float(oov)
        except (TypeError, LookupError, ValueError):
            message = "pearson, spearman and oov must come from evaluate_word_pairs"
            raise InputTypeError(message) from None
        _log.info("%s: Pearson %.4f, Spearman %.4f, unknown pairs %.1f%%", pairs, *figures)


def _protocol(restrict_vocab: Any, case_insensitive: bool) -> "Protocol":
    from fastsim.evaluation.protocol import Protocol

    limit = None if restrict_vocab is None else positive_int(restrict_vocab, "restrict_vocab")
    exact = {} if case_insensitive else {"lookup": "exact", "leave_out": "inputs", "match": "row"}
    return Protocol("gensim", vocabulary=limit, **exact)
