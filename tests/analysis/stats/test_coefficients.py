import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from analysis.stats import coefficients as co
from analysis.stats.replacement import benjamini_yekutieli_rejections

RATINGS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=60)


def margins_of(table):
    return co.Margins.of(np.ones(1), table[None])


@given(RATINGS)
def test_two_rater_coefficients_equal_their_reference_libraries(ratings):
    ratings = np.array(ratings)
    assume(len(np.unique(ratings)) > 1)
    table = margins_of(confusion_matrix(*ratings.T, labels=range(4)).astype(float))
    assert co.cohen_kappa(table).value == pytest.approx(cohen_kappa_score(*ratings.T))
    assert co.scott_pi(table).value == pytest.approx(fleiss_kappa(aggregate_raters(ratings)[0]))
    expected = krippendorff.alpha(ratings.T, level_of_measurement="nominal")
    assert co.two_rater_alpha(table).value == pytest.approx(expected)


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@given(st.lists(st.lists(st.integers(0, 3), min_size=4, max_size=4), min_size=2, max_size=30))
def test_alpha_equals_its_reference_library_with_gaps(level, counts):
    counts = np.array(counts)
    assume(np.count_nonzero(counts[counts.sum(1) > 1].sum(0)) > 1)
    expected = krippendorff.alpha(value_counts=counts, level_of_measurement=level)
    assert co.alpha(co.coincidences(counts.astype(float)).sum(0), level).value == pytest.approx(
        expected
    )


def test_ac1_equals_a_case_worked_on_paper():
    # Observed 118/125. Pooled shares .972 and .028, so chance is 2 × .972 × .028.
    table = margins_of(np.array([[118.0, 5], [2, 0]]))
    assert co.gwet_ac1(table, np.array(2)).value == pytest.approx(
        (0.944 - 0.054432) / (1 - 0.054432)
    )


@pytest.mark.parametrize("table", [np.zeros((3, 3)), np.diag([9.0, 0, 0])])
def test_empty_and_constant_tables_are_undefined(table):
    assert np.isnan([co.cohen_kappa(margins_of(table)).value, co.alpha(table).value]).all()


@given(st.lists(st.floats(0, 0.06), min_size=1, max_size=20))
def test_benjamini_yekutieli_equals_scipy(p):
    adjusted = false_discovery_control(p, method="by")
    assume(not np.isclose(adjusted, 0.05).any())
    assert benjamini_yekutieli_rejections(np.array(p)) == (adjusted <= 0.05).sum()
