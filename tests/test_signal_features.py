"""The feature stage against its definitions."""

import numpy as np
import pytest
from recordings import EVERY_MEASURE, defined, hum

from pellucid.network.signals.stage import Channel, Signals

STAGE = Signals((Channel("x"), Channel("y", 0.5)), EVERY_MEASURE, 100, whole=True, rate=200.0)


def plain(windows):
    return [[defined(f, window, (1, 0.5), 200) for f in EVERY_MEASURE] for window in windows]


def test_features_match_their_definitions_at_every_length():
    rng = np.random.default_rng(0)
    windows = [hum(rng, n, knocks=500) for n in (4, 15, 16, 17, 33, 63, 64, 65, 100, 1001)]
    windows.append(np.full((2, 70), 7.0))
    np.testing.assert_allclose(STAGE.table(windows), plain(windows), rtol=2e-5, atol=2e-5)


def test_a_large_offset_costs_no_precision():
    windows = hum(np.random.default_rng(1), 500)[None] + 4e6
    np.testing.assert_allclose(STAGE.table(windows), plain(windows), rtol=2e-5, atol=2e-5)


def test_a_gap_repeats_the_sample_before_and_a_dead_channel_gives_gaps():
    held = hum(np.random.default_rng(2), 100)
    gappy, dead = held.copy(), held.copy()
    gappy[0, [0, 40, 41]], dead[1] = np.nan, np.nan
    held[0, [0, 40, 41]] = held[0, [1, 39, 39]]
    table = STAGE.table([gappy, held, dead, held])
    np.testing.assert_array_equal(table[[0, 3]], table[[1, 1]])
    assert np.isnan(table[2]).tolist() == [1 in f.channels for f in EVERY_MEASURE]


def test_wrong_windows_are_refused():
    fixed = Signals(STAGE.channels, EVERY_MEASURE, 100)
    with pytest.raises(ValueError, match=r"Window 0 has 99 samples, but the model takes 100"):
        fixed.table(np.zeros((3, 2, 99)))
    with pytest.raises(ValueError, match=r"100 channel\(s\), but the model takes 2"):
        fixed.table(np.zeros((3, 100, 2)))
    with pytest.raises(ValueError, match="Window 1 holds infinity"):
        fixed.table([np.zeros((2, 100)), np.full((2, 100), np.inf)])


def test_names_say_what_is_measured():
    assert STAGE.names[14] == "power of y at 4.7 to 14 Hz"
    assert STAGE.names[1] == "mean of absolute change in x over 3 samples in part 2 of 3"
