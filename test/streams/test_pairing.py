from types import SimpleNamespace

import pytest
from wall import header

from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.pairing import Frame, Pairer


def play(events, **settings):
    """Events are a side and a stamp in ms; so are the pairs that come back."""
    pairer = Pairer(PipelineSettings(**settings))
    frames = [(side, Frame(SimpleNamespace(header=header(ms * 10**6)))) for side, ms in events]
    pairs = [pairer.add(*each) for each in frames]
    return pairer, [tuple(frame.stamp // 10**6 for frame in pair) for pair in pairs if pair]


@pytest.mark.parametrize("skew", [0, 3, -4])
@pytest.mark.parametrize("lost", [(), (0,), (1,), (2,), (3,), (1, 3)])
@pytest.mark.parametrize("tolerance", [0.0, 0.02])
def test_100_hz_never_pairs_neighbours_even_at_first(skew, lost, tolerance):
    events = [(side, ms + side * skew) for ms in range(100, 200, 10) for side in (0, 1)]
    kept = [event for n, event in enumerate(events) if n not in lost]
    pairs = play(kept, approximate_sync=True, approximate_sync_tolerance_seconds=tolerance)[1]
    assert [right - left for left, right in pairs] == [skew] * (10 - len(lost))


def test_a_lone_first_pair_is_released_by_the_silence_after_it():
    pairer, pairs = play([(0, 100), (1, 107)], approximate_sync=True)
    assert not pairs and not pairer.after_a_silence(0.01)
    assert pairer.after_a_silence(0.02) and (pairer.pairs, pairer.waiting) == (1, 0)
    assert not play([(0, 100), (1, 133)], approximate_sync=True)[0].after_a_silence(5)


def test_the_period_outlasts_a_loop():
    events = [(side, ms + 7 * side) for ms in (100, 200, 300, 100) for side in (0, 1)]
    assert play(events, approximate_sync=True)[1][-1] == (100, 107)
