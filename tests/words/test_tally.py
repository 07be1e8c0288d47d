import copy
import json
import pickle

import pandas as pd
import pytest

import fastsim
from fastsim import experiments
from fastsim.words.tally import Tallied

pytestmark = pytest.mark.filterwarnings("ignore::fastsim.FastsimWarning")
WORDS = ["cat", "Dog", None, "zzz", "zero", "polar bear"]
SAID = "3 of 6 rows scored (2 respelt or composed); 1 missing, 1 unknown, 1 with a flat vector"


def test_a_row_of_two_words_counts_once(store):
    rows = [("cat", "dog"), ("Cat", "Dog"), ("zzz", ""), ("zzz", "zzz"), ("Cat", "zero")]
    scored = fastsim.score(store, pd.DataFrame(rows, columns=["cue", "response"]))
    (tally,) = scored.attrs["coverage"].values()
    assert json.loads(json.dumps(tally)) == {
        **{"rows": 5, "scored": 2, "stood_in": 1},
        "left_out": {"missing": 1, "unknown": 1, "with a flat vector": 1},
        **{"exact": 3, "respelt": 3, "subwords": 0, "composed": 0, "empty": 1, "unknown": 3},
        "encoded": 0,
        "commonest_unknown": {"zzz": 3},
    }


def test_the_measures_of_each_word(store):
    assert str(experiments.density(store, WORDS, 3).attrs["tally"]) == SAID
    assert str(experiments.project(store, WORDS, "cat", "dog", unit=True).attrs["tally"]) == SAID


def test_stimuli_count_their_targets(store):
    assert str(fastsim.stimuli(store, WORDS, {"any": (-1, 1)}).tally) == SAID
    none = fastsim.stimuli(store, WORDS, {"same": (0.9999, 1)})
    assert none.tally["left_out"]["with no complete set"] == 3 and str(none.tally) in repr(none)


def test_a_tallied_value_is_a_float(store):
    value = Tallied.of(0.5, experiments.density(store, WORDS, 3).attrs["tally"])
    assert repr(value) == json.dumps(value) == "0.5" and pd.Series([value]).dtype == float
    for other in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value)):
        assert other == 0.5 and str(other.tally) == SAID
