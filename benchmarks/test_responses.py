"""Responses as people gave them: four public data sets, and `score` beside the last release.

The sets are not downloaded. Put them in FASTSIM_DATA under the names below:

- dat/study2.tsv: study 2 of Olson et al. (2021), with the columns `dat` and `word.1` to `word.10`
- spp/spp_assoc-related.csv: pairs of Hutchison et al. (2013), as `Prime` and `TargetWord`
- fluency/snafu_animals.csv: the animals of Zemla et al. (2020), as `id`, `listnum` and `item`
- concreteness/Concreteness_ratings_Brysbaert_et_al_BRM.txt: the norms of Brysbaert et al. (2014)
"""

import itertools
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import experiments

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def public(name, **options):
    path = Path(os.environ.get("FASTSIM_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"needs {name} in FASTSIM_DATA")
    return pd.read_csv(path, keep_default_na=False, **options)


def test_divergent_association(store, record):
    if "cat" not in store or abs(fastsim.similarity(store, ("cat", "dog"))[0] - 0.8017) > 1e-4:
        pytest.skip("the published scores are for GloVe 840B")
    people = public("dat/study2.tsv", sep="\t")[:2000]
    lists = people.filter(like="word.").to_numpy().tolist()
    path = str(fastsim.datasets.locate("dat/words.txt"))
    start = time.perf_counter()
    scores = [experiments.divergent_association(store, words, valid=path) for words in lists[:500]]
    seconds = time.perf_counter() - start
    record("DAT of 500 people, valid= a path", f"{seconds:.2f} s", "under 10 s")
    scores += [experiments.divergent_association(store, words) for words in lists[500:]]
    off = np.count_nonzero(~(np.abs(people["dat"] - scores) <= 1))
    record("DAT, people over a point off", f"{off} of {len(people):,}", "22 at most")
    assert off <= 22


def test_primes_in_capitals(store, record):
    pairs = public("spp/spp_assoc-related.csv")[["Prime", "TargetWord"]]
    lower = pairs.assign(Prime=pairs["Prime"].str.lower())
    typed, meant = (fastsim.score(store, p, list(p))["similarity"].mean() for p in (pairs, lower))
    record("mean cosine lost to capitals", f"{meant - typed:.4f} of {meant:.3f}", ".02 at most")
    assert meant - typed <= 0.02


def test_fluency_lists(store, record):
    lists = public("fluency/snafu_animals.csv").groupby(["id", "listnum"])["item"]
    read = pd.concat([experiments.fluency_switches(store, words) for _, words in lists])
    steps = len(read) - lists.ngroups
    unknown = f"{(read['status'] == 'unknown').sum():,} words unknown"
    record(
        "fluency, transitions measured", f"{read['similarity'].count():,} of {steps:,}", "", unknown
    )
    assert read["similarity"][read["status"].shift() == "unknown"].isna().all()


@pytest.mark.parametrize("measure", ["dat", "forward_flow", "switches", "dsi"])
@pytest.mark.parametrize("form", ["wide", "long"])
def test_ten_thousand_people(store, race, measure, form):
    random = np.random.default_rng(0)
    plain = (word for word in store if word.isascii() and word.isalpha() and word.islower())
    words = list(itertools.islice(plain, 10_000))
    answers = random.choice(np.array(words, object), (10_000, 10))
    answers[::5] = [[word.capitalize() for word in row] for row in answers[::5]]
    answers[::20, 3] = ""
    sheet = pd.DataFrame(answers).add_prefix("word").assign(id=range(len(answers)))
    sheet = sheet.melt("id", value_name="word") if form == "long" else sheet
    pairs = pd.DataFrame({"cue": answers[:, :7].ravel(), "response": answers[:, 1:8].ravel()})
    keywords = {"valid": words} if measure == "dat" else {}
    ours = lambda: fastsim.measure(store, sheet, measure, by="id", **keywords)  # noqa: E731
    assert ours()[measure].count() == len(answers)
    peers = {"score, 70,000 rows": lambda: fastsim.score(store, pairs)}
    race(f"{measure} of 10,000 people, {form}", ours, peers, target=0.333)


@pytest.mark.parametrize("measure", ["dat", "forward_flow", "switches", "dsi"])
def test_ten_thousand_people_with_typos(store, race, measure):
    sheet = public("dat/study2.tsv", sep="\t").filter(like="word")
    sheet = pd.concat([sheet] * 5, ignore_index=True)
    answers = sheet.to_numpy()
    pairs = pd.DataFrame({"cue": answers[:, :7].ravel(), "response": answers[:, 1:8].ravel()})
    ours = lambda: fastsim.measure(store, sheet, measure, by=[])  # noqa: E731
    assert ours()[measure].count() > 0.9 * len(sheet)
    peers = {"score, 70,000 rows": lambda: fastsim.score(store, pairs)}
    race(f"{measure} of 2,000 real people, five times over", ours, peers, target=0.333)


def test_balance_of_stimuli(store, record):
    norms = public("concreteness/Concreteness_ratings_Brysbaert_et_al_BRM.txt", sep="\t")
    norms = norms[(norms["Bigram"] == 0) & (norms["SUBTLEX"] > 0)]
    zipf = np.log10((norms["SUBTLEX"] + 1) / 51 * 1000)
    lexicon = pd.DataFrame({"word": norms["Word"], "zipf": zipf})
    nouns = norms["Word"][(norms["Dom_Pos"] == "Noun") & (zipf > 4) & (norms["Conc.M"] > 4)]
    targets = nouns.sample(80, random_state=0)
    bands = {"related": (0.45, 1), "unrelated": (-0.1, 0.15)}
    gaps = []
    for seed in range(8):
        found = fastsim.stimuli(
            store, targets, bands, lexicon=lexicon, match={"zipf": 0.3}, seed=seed
        )
        gaps.append(np.ptp(found.items.groupby("condition")["zipf"].mean()))
    record("stimuli, greatest gap in mean Zipf of 8 seeds", f"{max(gaps):.4f}", ".01 at most")
    assert max(gaps) <= 0.01


@pytest.mark.parametrize("rows", [1000, 100_000])
@pytest.mark.parametrize("kind", ["words", "untidy words", "phrases"])
def test_score_beside_the_baseline(store, baseline, baseline_store, race, kind, rows):
    random = np.random.default_rng(0)
    plain = (word for word in store if word.isalpha() and word.islower())
    words = np.array(list(itertools.islice(plain, 20_000)), object)
    responses = random.choice(words, rows)
    if kind == "untidy words":
        responses[::20] = [word.upper() + " " for word in responses[::20]]
        responses[1::50] = ""
        responses[2::50] += "zq"
        responses[3::50] += " " + random.choice(words, rows // 50)
    if kind == "phrases":  # without punctuation, with which the baseline scored next to none
        some = random.choice(words[:3000], (rows // 10, 8))
        responses = [" ".join(each).capitalize() for each in some]
    sheet = pd.DataFrame(
        {"cue": random.choice(words[:5000], len(responses)), "response": responses}
    )
    ours = lambda: fastsim.score(store, sheet)  # noqa: E731
    theirs = lambda: baseline.score(baseline_store(store), sheet)  # noqa: E731
    assert ours()["similarity"].count() >= theirs()["similarity"].count()
    race(f"score, {len(sheet):,} rows of {kind}", ours, {"baseline": theirs}, target=0.83)
