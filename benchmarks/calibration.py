"""How often each test rejects a true null, and each 95% interval holds the truth.

Run `python -m benchmarks.calibration` for the tables of docs/statistics.md. It fails if a default
test or interval misses its target. Every trial draws two equally good models, for the tests, and a
worse one, for the intervals of a difference and for power. The studies of designs.py have their own
trials, and some need the real tables of `--store` and `--other`.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

if not __package__:  # run as a file
    sys.path.insert(0, str(Path(__file__).parent.parent))

import fastsim  # noqa: E402
from benchmarks import designs, nulls  # noqa: E402
from fastsim import stats  # noqa: E402
from fastsim.evaluation.comparison.significance import comparisons  # noqa: E402
from fastsim.stats.means import sign_test  # noqa: E402
from fastsim.stats.resampling import rank_correlation  # noqa: E402

LEVEL = 0.05
POPULATION = 400_000  # items from which a true value is estimated
# The report's own columns, and the percentages that they must lie between.
TARGETS = {
    "Test": (2.5, 7.5),
    "Interval of a difference": (92, 100),
    "Interval of a score": (92, 100),
    "After Holm": (0, 6.5),
    "Points behind": (-100, 5),
    "Mantel": (0, 8),
    "Mantel, smooth": (0, 13),
    "With groups": (0, 8),
    "One label": (0, 7),
    "Interval of an accuracy": (93, 100),
    "Over relations": (0, 7.5),
    "Both": (0, 7.5),
}


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def default_trial(sample, truth, **options):
    (a, b, worse), options = sample.models, sample.options()
    return {
        "Test": stats.clustered_test(a, b, **options).p < LEVEL,
        "Interval of a difference": holds(
            stats.clustered_test(a, worse, **options), truth[0] - truth[2]
        ),
        "Interval of a score": holds(stats.clustered_interval(a, **options), truth[0]),
    }


def resampled(sample, **options):
    if not options["draws"]:
        return {}
    (a, b, _), options = sample.models, options | sample.resampling()
    if sample.weights is not None:
        a, b = a * sample.weights, b * sample.weights
    return {
        "Permutation": stats.paired_permutation(a, b, **options).p < LEVEL,
        "Bootstrap": stats.paired_bootstrap(a, b, **options).p < LEVEL,
    }


def correlation_trial(sample, truth, **options):
    a, b, _ = sample.models
    null = *sample.scores()[:2], rank_correlation(a, b), len(a)
    classical = {"Williams": stats.williams(*null).p, "Steiger": stats.steiger(*null).p}
    classical = {name: p < LEVEL for name, p in classical.items()}
    return default_trial(sample, truth) | classical | resampled(sample, **options)


def item_trial(sample, truth, **options):
    test = stats.paired_t if sample.statistic == "mean" else sign_test
    classical = {"Classical": test(*sample.models[:2]).p < LEVEL}
    return default_trial(sample, truth) | classical | resampled(sample, **options)


def power_trial(sample, truth, **options):
    a, _, worse = sample.models
    ours = stats.clustered_test(a, worse, **sample.options()).p < LEVEL
    # With 199 draws, p is at most 0.05 in exactly 5% of true nulls.
    options = options | sample.resampling() | {"draws": 199}
    theirs = stats.paired_permutation(a, worse, **options).p <= LEVEL
    return {"Power": ours, "Permutation's power": theirs, "Points behind": int(theirs) - int(ours)}


def report_trial(outcomes, truth, **options):
    """Whether a report on equally good stores claims any difference."""
    table = comparisons(outcomes, draws=0)
    return {
        "Uncorrected": (table["p"] < LEVEL).any(),
        "After Holm": table["significant"].any(),
        "And not borderline": (table["significant"] & ~table["borderline"]).any(),
        "Williams, after Holm": (stats.holm(table["p_williams"]) < LEVEL).any(),
    }


def study_trial(found, truth, **options):
    """The same questions, asked of what `evaluate` says about generated stores."""
    scores, (null, gap, _) = found[0], found[1].itertuples()
    return {
        "Test": null.p < LEVEL,
        "Interval of a difference": holds(gap, truth[0] - truth[2]),
        "Interval of a score": holds(next(scores.itertuples()), truth[0]),
        "Classical": np.fmin(null.p_williams, null.p_mcnemar) < LEVEL,
    }


def pairs(n, **settings):
    return partial(nulls.rated_pairs, n=n, **settings)


# For each table: the trial, and how each row draws its sample.
TABLES = {
    "correlations": (
        correlation_trial,
        {
            "30 pairs": pairs(30),
            "353 pairs": pairs(353),
            "353, weak models (0.3, 0.5)": pairs(353, rho=0.3, between=0.5),
            "353, strong models (0.9, 0.9)": pairs(353, rho=0.9, between=0.9),
            "353, nearly equal models (0.7, 0.998)": pairs(353, between=0.998, worse=0.99),
            "353, five rating levels": pairs(353, levels=5),
            "353, heavy-tailed errors": pairs(353, tails=4),
            "353 pairs of 88 words": pairs(353, words=0.25),
        },
    ),
    "items": (
        item_trial,
        {
            "Accuracy, 80 questions": partial(nulls.answers, n=80),
            "Accuracy, 2,000 questions": partial(nulls.answers, n=2000),
            "Accuracy, 2,000 from 100 word pairs": partial(nulls.answers, n=2000, asked=20),
            "Mean of 8 relations of 6 to 20 word pairs": nulls.relations,
            "Mean overlap, 300 cues": partial(nulls.overlaps, n=300),
            "Median rank, 301 cues": partial(nulls.ranks, n=301),
            "Median rank, 301 cues with 60 responses": partial(nulls.ranks, n=301, responses=0.2),
        },
    ),
    "studies": (
        study_trial,
        {
            "Analogies: all ordered pairs of 24 word pairs": nulls.analogy_study,
            "A row for each of 10 participants and 300 pairs": nulls.participant_study,
            "300 pairs among 80 unevenly placed words": nulls.uneven_study,
        },
    ),
    "reports": (report_trial, {"15 tests on 353 pairs": nulls.equal_stores}),
    "power": (
        power_trial,
        {
            "30 pairs": pairs(30, worse=0.55),
            "65 pairs": pairs(65, worse=0.7),
            "353 pairs": pairs(353, worse=0.85),
            "80 questions": partial(nulls.answers, n=80, gap=0.4),
            "2,000 questions": partial(nulls.answers, n=2000, gap=0.08),
            "Overlap, 300 cues": partial(nulls.overlaps, n=300, worse=0.95),
        },
    ),
}


def mantel(design, effect, gaps=0):
    return partial(designs.mantel_trial, design=design, effect=effect, gaps=gaps)


def erring(by_category):
    world = partial(designs.erring_stores, by_category=by_category)
    return designs.generated(world, designs.difference_trial)


def clusters(*sizes):
    return partial(designs.cluster_trial, sizes=sizes)


def accuracy(value, labels):
    return partial(designs.accuracy_trial, accuracy=value, labels=labels)


# For each table, each row's whole trial.
DESIGNS = {
    "mantel": {
        "Another store, plus noise": mantel(designs.after_another_store, 0.45),
        "Distance on a map, plus noise": mantel(designs.after_a_map, 0.15),
        "Same or different category": mantel(designs.own_layout, 0.38),
        "Only pairs within categories": mantel(designs.within_categories, 0.5),
    },
    "gaps": {
        "Another store, 30% of pairs missing": mantel(designs.after_another_store, 0.45, 0.3),
        "Same or different, 30% missing": mantel(designs.own_layout, 0.38, 0.3),
        "Within categories, 30% missing": mantel(designs.within_categories, 0.5, 0.3),
    },
    "fields": {"Smooth fields": designs.generated(designs.smooth_fields, designs.smooth_trial)},
    "differences": {"Stores err word by word": erring(0), "And by category": erring(0.8)},
    "clusters": {
        **{f"{k} clusters of 20": clusters(*[20] * k) for k in (2, 3, 5, 10)},
        "3 of 5 to 100": clusters(5, 20, 100),
        "5 of 5 to 100": clusters(5, 10, 20, 50, 100),
        "10 of 5 to 100": clusters(5, 5, 5, 10, 10, 10, 20, 20, 50, 100),
    },
    "accuracies": {
        "0.97, on 40 word pairs": accuracy(0.97, 2),
        "0.97, in 40 clusters": accuracy(0.97, 1),
        "0.7, on 40 word pairs": accuracy(0.7, 2),
    },
    "relations": {"14 relations": partial(designs.relation_trial, spread=0.25)},
    "weat": {"Maths and arts, random attributes": designs.weat_trial},
    "norms": {
        **{f"{n} ratings": partial(designs.norms_trial, n=n) for n in (20, 30, 100)},
        "30, shuffled": partial(designs.norms_trial, n=30, shuffled=True),
    },
    "ceiling": {f"{k} raters": partial(designs.ceiling_trial, raters=k) for k in (3, 10)},
}
NEEDS = {
    "mantel": {"store", "other"},
    "gaps": {"store", "other"},
    "weat": {"store"},
    "norms": {"store"},
}
TABLES |= {table: (lambda found, *_, **__: found, rows) for table, rows in DESIGNS.items()}


def true_scores(table, draw, random):
    if table == "studies":
        return draw.population(random, POPULATION)
    return draw(random, n=POPULATION).scores() if table in ("correlations", "items") else None


def rates(table, setting, trials=2000, draws=0):
    """The percentage of trials in which each test rejects, or each interval covers."""
    trial, draw, random = TABLES[table][0], TABLES[table][1][setting], np.random.default_rng(2016)
    truth = true_scores(table, draw, random)
    found = [trial(draw(random), truth, draws=draws, seed=seed) for seed in range(trials)]
    return 100 * pd.DataFrame(found).mean()


def misses(found, margin=0):
    """The default figures that lie outside their targets."""
    return [
        f"{name} {found[name]:.1f}"
        for name, (low, high) in TARGETS.items()
        if name in found and not low - margin <= found[name] <= high + margin
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="default: all")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--draws", type=int, default=0, help="to add the resampling tests")
    parser.add_argument("--row", default="", help="only the rows whose names hold this")
    parser.add_argument("--store", help="a store of real English vectors, such as GloVe")
    parser.add_argument("--other", help="a second one, for Mantel's control")
    arguments, missed = parser.parse_args(), []
    paths = {"store": arguments.store, "other": arguments.other}
    designs.STORES |= {name: fastsim.open(path) for name, path in paths.items() if path}
    for table in arguments.table or TABLES:
        if lacking := NEEDS.get(table, set()) - designs.STORES.keys():
            print(f"\nSkipped {table}, which needs --{' and --'.join(sorted(lacking))}")
            continue
        for place, setting in enumerate(row for row in TABLES[table][1] if arguments.row in row):
            found = rates(table, setting, arguments.trials, arguments.draws)
            if not place:
                print(f"\n| {' | '.join([table, *found.index])} |\n|---|{'--:|' * len(found)}")
            print(f"| {' | '.join([setting, *map('{:.1f}'.format, found)])} |", flush=True)
            missed += [f"{setting}: {miss}" for miss in misses(found)]
    sys.exit("\n".join(["\nTargets missed:", *missed]) if missed else 0)


if __name__ == "__main__":
    main()
