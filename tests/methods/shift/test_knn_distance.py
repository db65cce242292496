import numpy as np

from ambiguity.methods.shift.knn_distance import KnnDistance


def test_a_stored_check_has_numbers_then_categories_then_missing_indicators():
    """Its one training row has a dose of 10 at site 1. Only a missing dose is a short step."""
    arrays = {
        "far": [0.5, 1.0],
        "scaling.numeric": [0],
        "scaling.mean": [10.0],
        "scaling.spread": [2.0],
        "scaling.levels": [[1, 1]],
        "scaling.gaps": [0],
        "neighbours.centre": [0.0, 1.0, 0.0],
        "neighbours.axes": np.eye(3),
        "neighbours.spreads": [1.0, 1.0, 10.0],
        "neighbours.rest_spread": 1.0,
        "neighbours.anchors": [[0.0, 0.0, 0.0]],
    }
    arrays = {f"whole.{name}": np.array(values) for name, values in arrays.items()}
    check = KnnDistance.from_arrays("whole", arrays)
    rows = np.array([[10.8, 1], [np.nan, 1], [11.2, 1], [10, 0]])
    assert check.is_far(rows).tolist() == [False, False, True, True]
    assert [columns.tolist() for columns in check.leading_columns(rows[2:])] == [[0], [1]]
    np.testing.assert_equal(check.to_arrays("whole"), arrays)
