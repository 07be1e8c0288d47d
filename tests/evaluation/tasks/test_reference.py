"""MiniLM's scores, against figures computed in float64 with NumPy and SciPy alone."""

from tests.evaluation.reference import check_analogies, check_association, check_pairs

# Used, total, and Spearman's rho by cosine, correlation and Euclidean distance.
PAIRS = {
    "ws353": (329, 353, 0.775184, 0.775301, 0.628710),
    "ws353-sim": (190, 203, 0.796614, 0.797022, 0.687318),
    "ws353-rel": (238, 252, 0.689444, 0.689620, 0.488427),
    "men": (2679, 3000, 0.789791, 0.789783, 0.644197),
    "simlex999": (963, 999, 0.495088, 0.495113, 0.459463),
    "rg65": (59, 65, 0.715306, 0.715306, 0.571257),
    "mc30": (29, 30, 0.818283, 0.818283, 0.683257),
    "yp130": (84, 130, 0.698530, 0.698530, 0.450526),
    "mturk287": (271, 287, 0.697661, 0.697815, 0.546253),
    "mturk771": (746, 771, 0.745333, 0.745406, 0.624066),
    "rw": (370, 2034, 0.681561, 0.681535, 0.584637),
    "verb143": (144, 144, 0.544413, 0.543920, 0.436757),
    "simverb3500": (2682, 3500, 0.445724, 0.445722, 0.400638),
    "scws": (1734, 2003, 0.702902, 0.702931, 0.625428),
}
# Right answers: all, semantic, syntactic.
ANALOGIES = {
    "3cosadd": (9171, 3131, 6040),
    "3cosmul": (9434, 3072, 6362),
    "euclidean": (8386, 2486, 5900),
}
# Overlap; then the first associate's median rank, share at rank 1, and mean rank.
ASSOCIATION = {
    "cosine": (0.216596, 6, 0.185564, 146.608144),
    "euclidean": (0.137166, 40, 0.121434, 355.931236),
}


def test_pairs(minilm, data_dir):
    report = check_pairs(minilm, PAIRS)
    text = " ".join(str(report).split())
    assert "rw" in text.split("For minilm, under half of the items count on ")[1].split(".")[0]
    assert "370/2,034" in text


def test_google_analogies(minilm, data_dir):
    check_analogies(minilm, ANALOGIES, used=[12154, 4263, 7891])


def test_association(minilm, data_dir, monkeypatch, tmp_path):
    monkeypatch.setenv("FASTSIM_CACHE", str(tmp_path))
    report = check_association(minilm, ASSOCIATION, used=[4277, 4101])
    assert "only approximates" in " ".join(str(report).split())
