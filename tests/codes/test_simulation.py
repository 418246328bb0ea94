import numpy as np
import pytest

from markovia.apps import codes
from markovia.apps.codes.simulation import interval
from markovia.errors import ModelError

K7 = codes.preset("k7")


def test_spectra():
    """(7, 5) has the transfer function D^5 N / (1 - 2 D N). The others are as tabulated for these codes."""
    small, k = codes.Code("7,5").spectrum(8), np.arange(8)
    assert np.array_equal(small, [5 + k, 2**k, (k + 1) * 2**k])
    assert K7.spectrum(9).paths[::2].tolist() == [11, 38, 193, 1331, 7275]
    assert K7.spectrum(9).bit_errors[::2].tolist() == [36, 211, 1404, 11633, 77433]
    assert 3 * codes.preset("ccsds", rate="3/4").spectrum(4).bit_errors == pytest.approx(
        [42, 201, 1492, 10469]
    )
    assert codes.Code("7,5", feedback="7").spectrum(3).bit_errors.tolist() == [3, 6, 14]


@pytest.mark.parametrize(("soft", "level"), [(True, 5), (False, 7)])
def test_the_rate_nears_the_union_bound(soft, level):
    (point,) = codes.simulate(codes.Code("7,5"), level, soft=soft, errors=500, max_bits=10**8)
    assert point.errors >= 500
    assert point.low < point.rate == point.errors / point.bits < point.high
    assert 0.6 < point.rate / point.union_bound < 1.2
    assert point.uncoded == pytest.approx({5: 5.954e-3, 7: 7.727e-4}[level], rel=1e-3)


def test_a_point_depends_on_its_seed_alone(monkeypatch):
    def run(levels, threads, seed=0):
        monkeypatch.setenv("MARKOVIA_THREADS", threads)
        return codes.simulate(K7, levels, block=100, errors=300, seed=seed)[-1]

    assert run([1, 2], "1") == run([2], "3") != run([2], "1", seed=1)


@pytest.mark.parametrize("n_bursts", [1, 5, 100])
def test_intervals_cover_bursty_errors(n_bursts):
    rng = np.random.default_rng(0)
    limits = np.array([interval(rng.geometric(1 / 5, rng.poisson(n_bursts)), 10**5, 7) for _ in range(2000)])
    covered = np.mean((limits[:, 0] <= 5 * n_bursts) & (5 * n_bursts <= limits[:, 1]))
    assert 0.94 < covered <= (0.98 if n_bursts == 100 else 1)


def test_no_errors_leave_an_upper_limit():
    (point,) = codes.simulate(K7, 12, max_bits=50_500)
    assert (point.bits, point.errors, point.low) == (50_000, 0, 0)
    assert 3 / 50_000 < point.high < 1e-3


@pytest.mark.parametrize("options", [{"ebn0_db": [np.nan]}, {"ebn0_db": []}, {"ebn0_db": 1, "max_bits": 10}])
def test_bad_options(options):
    with pytest.raises(ModelError):
        codes.simulate(K7, **options)
