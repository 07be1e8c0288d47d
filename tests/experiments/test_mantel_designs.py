"""Mantel's test with a control or groups, against its definition written out pair by pair."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import fastsim

WORDS = [f"w{row}" for row in range(12, 60, 3)]
SIX = WORDS[:6]
KINDS = dict(zip(SIX, "abaabb", strict=True))


def frame(values, words):
    return pd.DataFrame(np.array(values, float), words, words)


def noise(seed, words=SIX):
    values = np.random.default_rng(seed).normal(size=(len(words),) * 2)
    return frame((values + values.T).round(1), words)


def same(kinds):
    return frame([[a == b for a in kinds.values()] for b in kinds.values()], list(kinds))


def without(given, *pairs):
    given = given.copy()
    for a, b in pairs:
        given.iloc[a, b] = given.iloc[b, a] = np.nan
    return given


def judged_pairs(given):
    pairs = itertools.combinations(range(len(given)), 2)
    return [pair for pair in pairs if not np.isnan(given.iat[pair])]


def at(matrix, pairs):
    return None if matrix is None else np.asarray(matrix)[tuple(np.transpose(pairs))]


def rest(values, control):
    if control is None:
        return values - np.mean(values)
    ranks = stats.rankdata(control)
    return values - np.polynomial.Polynomial.fit(ranks, values, min(5, len({*ranks}) - 1))(ranks)


def rests(control, *series):
    return [rest(stats.rankdata(values), control) for values in series]


def student(e, g, pairs):
    f = dict(zip(pairs, e * g - np.mean(e * g), strict=True))
    squares = sum(value**2 for value in f.values())
    of_words = [sum(value for pair, value in f.items() if word in pair) for word in range(6)]
    return e @ g / max(squares, np.sum(np.square(of_words)) - squares) ** 0.5


def every_t(model, given, control, kinds, moves):
    pairs = judged_pairs(given)
    held, kinds = at(control, pairs), [kinds.get(word) for word in SIX]
    e, g = rests(held, at(given, pairs), at(model, pairs))
    of_pair, found = dict(zip(map(frozenset, pairs), e, strict=True)), []
    for order in itertools.permutations(range(6)):
        if [kinds[word] for word in order] == kinds:
            moved = [(order[a], order[b]) for a, b in pairs]
            if moves == "judgements":
                values = np.array([of_pair[frozenset(pair)] for pair in moved])
                found.append(student(rest(values, held), g, pairs))
            else:
                found.append(student(e, *rests(held, at(model, moved)), pairs))
    return np.corrcoef(e, g)[0, 1], np.array(found)


WITHIN = noise(0).where(same(KINDS) == 1)
LONERS = dict(zip(SIX, "aaabcd", strict=True))
# The judgements, the control, `groups=`, which words may change places, and whose words move.
DESIGNS = {
    "a control": (noise(0), noise(1), None, {}, "judgements"),
    "three levels": (noise(0), np.sign(noise(1).round()), None, {}, "judgements"),
    "two levels, but no groups": (noise(0), 1.0 * (noise(1) > 0), None, {}, "judgements"),
    "same": (noise(0), same(KINDS), None, KINDS, "judgements"),
    "different": (noise(2), 7 - 2 * same(KINDS), None, KINDS, "judgements"),
    "words alone": (noise(0), same(LONERS), None, dict.fromkeys(SIX[:3], "a"), "judgements"),
    "within groups": (WITHIN, None, None, KINDS, "judgements"),
    "named groups": (noise(0), None, KINDS, KINDS, "judgements"),
    "named groups and a control": (noise(0), noise(1), KINDS, KINDS, "judgements"),
    "a control and gaps": (without(noise(0), (0, 1), (2, 4)), noise(1), None, {}, "model"),
    "same, and gaps": (without(noise(0), (0, 1)), same(KINDS), None, KINDS, "model"),
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_against_every_permutation(store, cosine, design):
    given, control, groups, kinds, moves = design
    rho, ts = every_t([[cosine(a, b) for a in SIX] for b in SIX], given, control, kinds, moves)
    control = None if control is None else control.iloc[::-1, ::-1]
    for alternative, turned in {"greater": ts, "less": -ts, "two-sided": abs(ts)}.items():
        found = fastsim.mantel(
            store, given, control=control, groups=groups, alternative=alternative
        )
        assert found.statistic == approx(rho) and found.exact and found.permutations == len(ts)
        assert found.p == np.mean(turned >= turned[0] - 1e-9)
    assert (found.groups is not None) == bool(kinds) == ("groups" in repr(found))


def test_random_orders_stay_within_the_groups(store):
    kinds = dict(zip(WORDS, "abbaabab", strict=False))
    given = noise(0, list(kinds)) + 2 * same(kinds)
    every = fastsim.mantel(store, given, groups=kinds)
    drawn = [fastsim.mantel(store, given, groups=kinds, permutations=500, seed=n) for n in range(8)]
    assert every.exact and not drawn[0].exact
    assert np.mean([each.p for each in drawn]) == approx(every.p, abs=0.025)
    assert fastsim.mantel(store, same(kinds), groups=kinds, permutations=99).p == 1


def test_the_pairs_show_groups_only_if_they_fill_them(store):
    kinds = dict(zip(WORDS, "aaaaabbbbb", strict=False))
    gaps = without(noise(0, list(kinds)).where(same(kinds) == 1), (0, 1), (5, 9))
    assert fastsim.mantel(store, gaps, permutations=9).groups.tolist() == [0] * 5 + [1] * 5
    apart = pd.DataFrame({"word1": WORDS[::2], "word2": WORDS[1::2], "rating": range(8)})
    assert fastsim.mantel(store, apart, permutations=9).groups is None


@pytest.mark.parametrize("known_by", ["groups", "control", "pairs", "groups, with a control"])
def test_two_stores_are_compared_by_leaving_out_each_group(store, make_store, vectors, known_by):
    kinds = dict(zip(WORDS, "aaabbbbbccccdddd", strict=True))
    other = make_store([vectors[word][:3] for word in WORDS], WORDS)
    models = [fastsim.pairwise(each, WORDS) for each in (store, other)]
    given = models[0] + noise(0, WORDS) / 4
    given = given.where(same(kinds) == 1) if known_by == "pairs" else given
    control = {"control": same(kinds), "groups, with a control": noise(1, WORDS)}.get(known_by)

    def gap(left_out):
        pairs = [p for p in judged_pairs(given) if all(kinds[WORDS[w]] != left_out for w in p)]
        e, *gs = rests(at(control, pairs), *(at(each, pairs) for each in (given, *models)))
        return np.subtract(*(np.arctanh(np.corrcoef(e, g)[0, 1]) for g in gs))

    gaps = np.array([gap(kind) for kind in "abcd"])
    t = gap(None) / np.sqrt(3 / 4 * np.sum((gaps - gaps.mean()) ** 2))
    options = {"control": control, "groups": kinds if "groups" in known_by else None}
    found = fastsim.mantel(store, given, other=other, permutations=9, **options)
    assert found.p_difference == approx(2 * stats.t.sf(abs(t), 3))
    assert fastsim.mantel(store, given, other=store, permutations=9, **options).p_difference == 1


def test_a_difference_that_rests_on_one_group_is_not_tested(store):
    groups = dict(zip(SIX, "aaaaab", strict=True))
    with pytest.warns(fastsim.FastsimWarning, match="without the group of 'w12'"):
        assert fastsim.mantel(store, noise(0), other=store, groups=groups).p_difference is None


TABLE = pd.DataFrame({"word": SIX, "category": KINDS.values()})[::-1]
FILES = {
    "a header": TABLE.to_csv(index=False),
    "no header": TABLE.to_csv(index=False, header=False, sep="\t"),
    "groups first": TABLE.iloc[:, ::-1].to_csv(index=False, header=["Kategorie", "Wort"], sep=";"),
    "capitals": TABLE.to_csv(index=False).replace(",a", ",A ", 1),
    "numbers": TABLE.replace({"a": "1", "b": "2"}).to_csv(index=False, header=False),
    "more columns": "Study 1\n\n" + TABLE.assign(word=TABLE["word"].str.upper(), n=3).to_csv(),
}


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_the_command_reads_groups(store, run, tmp_path, text):
    noise(0).to_csv("judged.csv")
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8")
    done = run("mantel", store.path, "judged.csv", "--groups", "groups.csv", "--csv")
    found = fastsim.mantel(store, noise(0), groups=KINDS)
    assert done.stdout.splitlines()[1] == f"{found.statistic},{found.p},36,6,15,1.0,2"
    assert "6 of 6 rows scored" in done.stderr


def test_forms_of_groups(store):
    listed = list(KINDS.values())
    for groups in (pd.Series(KINDS)[::-1], TABLE, listed, np.array(listed), pd.Series(listed)):
        assert fastsim.mantel(store, noise(0), groups=groups).groups.tolist() == [0, 1, 0, 0, 1, 1]
    found = fastsim.mantel(store, noise(0), words=SIX[::-1], groups=listed[::-1])
    assert found.groups.tolist() == [0, 1, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (KINDS | {"w15": None}, "'w15' has none"),
        (pd.concat([TABLE, TABLE[:1].assign(category="c")]), "'w27' has 'b' and 'c'"),
        (dict.fromkeys(SIX, 1), "at least two groups"),
        (range(6), "one of several words"),
        (["aa", ""], "one entry for each"),
        ({"a": SIX}, "one name or number a word"),
        (TABLE.set_axis(["word", "x"], axis=1).assign(y="z"), "a column named group"),
        (3, "must be a dict"),
    ],
)
def test_bad_groups_are_named(store, groups, message):
    with pytest.raises(fastsim.FastsimError, match=message):
        fastsim.mantel(store, noise(0), groups=groups)


def test_the_result_says_what_became_of_the_words(store):
    given = noise(0, [*SIX[:5], "MUG", "zzz", "zero", "tea"])
    with pytest.warns(fastsim.FastsimWarning):
        found = fastsim.mantel(store, without(given, *((8, word) for word in range(6))))
    left_out = {"missing": 0, "unknown": 1, "in no usable pair": 1, "with a flat vector": 1}
    assert found.tally["left_out"] == left_out
    assert "6 of 9 rows scored (1 respelt or composed)" in repr(found)


@pytest.mark.parametrize("controlled", [True, False])
def test_a_control_and_a_second_store_keep_to_the_budget(make_store, controlled):
    store = make_store(np.random.default_rng(0).normal(size=(400, 4)))
    words, memory = list(store), 26 * 2**20
    given = without(noise(0, words), (0, 1))
    options = {"control": noise(1, words), "groups": np.arange(400) % 2} if controlled else {}
    options["other"] = store
    with pytest.raises(fastsim.BudgetError):
        fastsim.mantel(store, given, memory=memory - 2**21, **options)
    fastsim.pairwise(store, words[:2])  # which loads the kernel
    tracemalloc.start()
    try:
        fastsim.mantel(store, given, permutations=2, memory=memory, **options)
        assert tracemalloc.get_traced_memory()[1] < memory
    finally:
        tracemalloc.stop()
