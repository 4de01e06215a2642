import numpy as np
import pytest

from uavdet_ros.tracking import matching


@pytest.mark.parametrize("seed", range(5))
def test_small_and_large_problems_get_the_same_best_assignment(seed, monkeypatch):
    random = np.random.default_rng(seed)
    table = random.integers(-2000, 9000, (40, 30)) / 1000 * (random.random((40, 30)) < 0.1)
    rows, columns = table.nonzero()
    totals = []
    for cells in (10**6, 0):
        monkeypatch.setattr(matching, "_DENSE_CELLS", cells)
        chosen = matching.assign(rows, columns, table[rows, columns])
        assert all(len(set(side)) == len(side) for side in chosen) and (table[chosen] > 0).all()
        totals.append(table[chosen].sum())
    assert totals[0] == pytest.approx(totals[1])
