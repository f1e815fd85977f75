import numpy as np

from auditor.analyses.interventions.responses import typical_pictures

ANSWERS = {
    "before": np.array([1, 0, 0, 0, 1, 2]),
    "after": np.array([0, 0, 1, 1, 1, 0]),
    "controlled": np.array([1, 0, 1, 0, 1, 2]),
}


def test_the_pictures_go_the_way_of_the_figure():
    assert typical_pictures("used", **ANSWERS, class_index=1, sign=1) == [3, 2]
    assert typical_pictures("used", **ANSWERS, class_index=1, sign=-1) == [0]
    assert typical_pictures("little_change", **ANSWERS, class_index=1, sign=1) == [1, 4]
    assert typical_pictures("unclear", **ANSWERS, class_index=1, sign=1) == []
