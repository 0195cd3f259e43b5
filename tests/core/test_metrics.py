import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from beltguard.core.metrics import auroc, estimate, mean_of


def score(hits, groups, baseline=0.5, **options):
    return estimate("hits", "Hits", mean_of(hits), baseline, "chance", groups, **options)


def test_auroc_agrees_with_scikit_learn_on_ties():
    rng = np.random.default_rng(0)
    positive, scores = rng.random(200) < 0.3, rng.integers(0, 8, 200)
    assert auroc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))
    assert np.isnan(auroc(np.ones(3, bool), np.arange(3)))


def test_copies_within_a_group_do_not_narrow_the_interval():
    hits = np.repeat([1, 1, 1, 1, 1, 1, 1, 0, 0, 0], 100)
    grouped, flattered = score(hits, np.repeat(np.arange(10), 100)), score(hits, np.arange(1000))
    assert grouped.value == 0.7 and grouped.high - grouped.low > 0.45 and grouped.beats_baseline == "within noise"
    assert flattered.high - flattered.low == pytest.approx(0.057, abs=0.01) and flattered.beats_baseline == "clearly"


def test_a_score_with_no_errors_has_the_interval_that_its_groups_allow():
    groups = np.repeat(np.arange(10), 100)
    exact = binomtest(10, 10).proportion_ci()
    perfect, quiet = score(np.ones(1000), groups), score(np.zeros(1000), groups, higher_is_better=False)
    assert (perfect.low, perfect.high) == pytest.approx(exact) == (1 - quiet.high, 1 - quiet.low)
    positive, of_three = groups < 3, pytest.approx(binomtest(3, 3).proportion_ci().low)
    assert score(np.where(positive, 1, np.nan), groups).low == of_three
    assert estimate("a", "A", lambda rows: auroc(positive[rows], positive[rows]), 0.5, "chance", groups).low == of_three
    assert score(np.zeros(1000), groups, is_share=False).high == 0


def test_direction_and_a_single_group():
    assert score(np.ones(9), np.arange(9), higher_is_better=False).beats_baseline == "no"
    alone = score(np.ones(9), np.zeros(9))
    assert np.isnan(alone.low) and alone.beats_baseline == "within noise"
