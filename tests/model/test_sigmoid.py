import numpy as np
import pytest
from scipy.special import expit

from stream_logreg.model.sigmoid import both_probabilities, probabilities
from stream_logreg.model.state import ModelState
from stream_logreg.model.tally import tally
from stream_logreg.records.batch import RECORD


def test_the_sigmoid_agrees_with_scipys_to_the_last_digits():
    z = np.concatenate([np.random.default_rng(0).normal(size=100_001) * 10, np.linspace(-700, 700, 10_000)])
    np.testing.assert_allclose(probabilities(z), expit(z), rtol=1e-15)
    assert np.array_equal(both_probabilities(z), np.column_stack([probabilities(-z), probabilities(z)]))


@pytest.mark.parametrize("count", range(1, 7))
def test_the_extremes_neither_overflow_nor_hide_a_missing_value(count):
    z, expected = [np.nan, -np.inf, np.inf, -1e300, 800, 0], [np.nan, 0, 1, 0, 1, 0.5]
    assert np.array_equal(probabilities(np.array(z[:count])), expected[:count], equal_nan=True)


def test_the_tallied_loss_is_the_librarys_to_the_last_digits():
    for z in [*np.random.default_rng(0).normal(0, 5, 300), 0.0, 40.0, -700.0]:
        records, tallies = np.zeros(1, RECORD), ModelState.new(True, 0.0, False).tallies
        records["weight"], records["label"] = 1, 1
        tally(records, np.array([z]), tallies)
        assert tallies.lifetime["loss"][0] == pytest.approx(np.logaddexp(0, -z), rel=1e-14, abs=0)
