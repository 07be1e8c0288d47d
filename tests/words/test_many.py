import random

import pytest

import fastsim
from fastsim.words.resolver import find_many, resolve
from tests.tables import table


@pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
def test_one_pass_finds_what_the_index_finds(make_store):
    draw = random.Random(0)
    words = ["".join(draw.choices("abé ", k=draw.randint(1, 7))) for _ in range(6000)]
    store = make_store(table("normal", 3002, 2), [*words[:3000], "a\nb", "\udcff"])
    words.append("")
    assert find_many(store.raw, words, 2**24).tolist() == store.raw.find(words).tolist()
    assert find_many(store.raw, words, 2**18) is None
    for odd, row in [(None, -1), ("a\nb", 3000), ("\udcff", 3001), ("zzyzx", -1)]:
        for filler in words * 6, [*words, *map(str, range(30_000))]:
            found = resolve(store, [*filler, odd], "exact")
            assert found.ids.tolist() == [*store.raw.find(filler), row]
    with pytest.raises(fastsim.FastsimError, match="must be words"):
        resolve(store, [["a"]] * 40_000, "exact")
