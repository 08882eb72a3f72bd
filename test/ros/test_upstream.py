"""One set of tests for our own adapters and for the ROS libraries', whichever are importable."""

import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wall import header, measure, pair

from linstereo_ros.io.images import decode
from linstereo_ros.ros.factory import make
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams import messages
from linstereo_ros.streams.pairing import Frame, Pairer
from linstereo_ros.streams.upstream import Adapters, installed_adapters

MS = 10**6
pytestmark = pytest.mark.parametrize(
    "adapters",
    list({Adapters(), installed_adapters()}),
    ids=lambda adapters: "+".join(adapters.libraries) or "own",
)


def play(adapters, events, **settings):
    """Events are a side and a stamp in ms; so are the pairs that come back."""
    pairer, pairs = Pairer(PipelineSettings(**settings), adapters.synchroniser), []
    for side, ms in events:
        head = messages.header_message(make, ms * MS, "eye")
        if found := pairer.add(side, Frame(make(messages.IMAGE, header=head))):
            pairs.append(tuple(frame.stamp // MS for frame in found))
    return pairer, pairs


def stream(stamps, skew=0):
    return [event for ms in stamps for event in ((0, ms), (1, ms + skew))]


def test_a_skew_is_measured_and_then_tolerated(adapters):
    events = stream(range(100, 430, 33), 7)
    pairer, pairs = play(adapters, events)
    assert not pairs and "7 ms. Set approximate_sync" in str(pairer.faults()[0])
    pairer, pairs = play(adapters, events, approximate_sync=True)
    assert pairs == [(ms, ms + 7) for ms in range(100, 430, 33)] and not pairer.faults()


@pytest.mark.parametrize("tolerance", [0.0, 0.01, 0.1])
def test_an_orphan_never_takes_the_next_frames_partner(adapters, tolerance):
    events = [event for event in stream(range(100, 430, 33), 7) if event != (1, 206)]
    pairer, pairs = play(
        adapters, events, approximate_sync=True, approximate_sync_tolerance_seconds=tolerance
    )
    assert [right - left for left, right in pairs] == [7] * 9 and pairer.orphans == 1


@pytest.mark.parametrize("approximate", [False, True])
def test_every_pair_after_a_loop_is_matched(adapters, approximate):
    lap = stream(range(100, 1100, 100))
    unmatched = [(0, ms) for ms in range(1100, 1600, 100)]
    assert len(play(adapters, lap + unmatched + lap, approximate_sync=approximate)[1]) == 20


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 60))), st.booleans(), st.integers(1, 5))
def test_every_frame_is_paired_orphaned_or_waiting(adapters, events, approximate, size):
    pairer, pairs = play(adapters, events, approximate_sync=approximate, queue_size=size)
    assert 2 * len(pairs) + pairer.orphans + pairer.waiting == len(events)
    assert pairer.waiting <= 2 * size
    assert all(abs(left - right) <= (30 if approximate else 0) for left, right in pairs)
    assert all(str(fault) for fault in pairer.faults())


def test_padded_big_endian_rows(adapters):
    rows = np.array([[1, 2, 99], [3, 255, 99]], np.uint16) << 8
    message = make(messages.IMAGE, width=2, height=2, step=6, encoding="mono16", is_bigendian=1)
    message.data = array.array("B", rows.astype(">u2").tobytes())
    assert decode(message, "image", adapters.rows).tolist() == [[1, 2], [3, 255]]


def test_the_cloud_is_organised_and_padded(adapters):
    frame, head = measure(*pair()), messages.header_message(make, 1, header().frame_id)
    cloud = messages.Outputs(make, head, frame, lambda: pair()[0], adapters.cloud)["points2"]
    assert (cloud.height, cloud.width, cloud.point_step, cloud.row_step) == (96, 160, 32, 5120)
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb"] and not cloud.is_dense
    assert bytes(cloud.data) == frame.points(pair()[0]).tobytes()
