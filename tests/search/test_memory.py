"""What a search adds to the peak memory stays inside the budget, whatever the rows and queries."""

import pytest

from tests.memory import peak_memory
from tests.tables import table

BUDGET = 16_000_000
CALLS = {
    "neighbours": "fastsim.neighbours(store, words[:n], memory=budget)",
    "float path": "os.environ['FASTSIM_KERNEL'] = 'blas-float32'; "
    "fastsim.neighbours(store, words[:n // 4], metric='euclidean', memory=budget, threads=8)",
    "analogy": "fastsim.analogy(store, questions[:n], rule='3cosmul', memory=budget)",
    "rank": "fastsim.rank(store, [q[1:] for q in questions[:n // 4]], memory=budget)",
    "graph": "fastsim.knn_graph(medium if n > 999 else small, out, overwrite=True, memory=budget)",
}
SETUP = """
import os
words = [f"w{{row}}" for row in range(4000)]
questions = [(words[i // 40], words[100 + i % 97], words[200 + i]) for i in range(3000)]
small, medium, large = map(fastsim.open, {paths})
store, out, budget, n = small, {target!r}, {budget}, 200
{call}
store, n = large, 3000
"""


@pytest.fixture(scope="module")
def paths(make_store):
    return [str(make_store(table("normal", rows, 300)).path) for rows in (500, 20_000, 100_000)]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_table_many_times_the_budget(paths, tmp_path, call):
    setup = SETUP.format(paths=paths, target=str(tmp_path / "g.h5"), budget=BUDGET, call=call)
    assert peak_memory(call, setup).added < BUDGET
