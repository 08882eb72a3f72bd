"""Bad input over real DDS: the node names the cause, and recovers."""

import time

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from wall import assert_at, cameras, pair

from linstereo_ros.ros.factory import make, message_class
from linstereo_ros.streams import messages

WARN, ERROR = 1, 2
DEPTH = "depth/image_rect"


def without(*topics):
    def change(inputs):
        for topic in topics:
            del inputs[topic]

    return change


def stamped(left, right):
    def change(inputs):
        for side, stamp in (("left", left), ("right", right)):
            inputs[f"{side}/image_rect"].header = messages.header_message(make, stamp, "eye")

    return change


def shifted(left, right):
    return lambda inputs: stamped((now := time.time_ns()) + left, now + right)(inputs)


def test_a_topic_that_is_missing_or_stops(bench):
    rig = bench()
    rig.says(WARN, ["right/image_rect", "since the node started"], without("right/image_rect"))
    rig.recovers()
    rig.says(WARN, ["left/image_rect", "since its last one"], without("left/image_rect"))


def test_incompatible_qos(bench):
    rig = bench("-p", "qos_overrides.{ns}/left/image_rect.subscription.reliability:=reliable")
    kind = message_class(messages.IMAGE)
    rig.sources["left/image_rect"] = rig.create_publisher(
        kind, "left/image_rect", qos_profile_sensor_data
    )
    rig.says(ERROR, ["left/image_rect", "reliability QoS"])


def test_info_without_images_points_to_the_dds_profile(bench):
    rig = bench()
    rig.answer()
    rig.says(WARN, ["config/fastdds.xml"], without("left/image_rect", "right/image_rect"))


def test_late_stamps(bench):
    bench().says(ERROR, ["is 7 ms", "approximate_sync"], shifted(0, 7 * 10**6))
    assert_at(bench(approximate_sync=True).depth(shifted(0, 7 * 10**6)))


def test_a_lost_frame_and_a_loop(bench):
    rig = bench(approximate_sync=True)
    rig.answer()
    for _ in range(2):
        for tenth in range(10, 16):
            inputs = rig.wall(stamped(tenth * 10**8, tenth * 10**8 + 7 * 10**6))
            rig.received.clear()
            if tenth in (12, 15):
                del inputs["right/image_rect"]
            assert bool(rig.exchange(inputs, 0.3 if tenth in (12, 15) else 20)) == (
                tenth not in (12, 15)
            )


def test_stamps_that_stand_still(bench):
    bench().says(WARN, ["do not advance"], stamped(0, 0))


def test_diagnostics_go_on_without_a_clock(bench):
    rig = bench(use_sim_time=True)
    rig.keep_sending(lambda: rig.figure("depth", "processed"))
    assert 0 < rig.figure("depth", "latency_p95_ms") < 60_000


def test_a_clock_an_hour_off_is_not_latency(bench):
    rig, hour = bench(), -3600 * 10**9
    rig.keep_sending(lambda: rig.figure("depth", "processed"), shifted(hour, hour))
    assert abs(rig.figure("input", "clock_offset_s") - 3600) < 30
    assert 0 < rig.figure("depth", "latency_p95_ms") < 60_000


def test_a_slow_model_takes_the_newest_pair_and_counts_the_rest(bench):
    rig, taken = bench(), []
    start = rig.node.pipeline.start

    def slow(views, wanted):
        taken.append(views)
        time.sleep(0.2)
        return start(views, wanted)

    rig.answer()
    rig.node.pipeline.start = slow
    rig.keep_sending(lambda: rig.figure("depth", "dropped_busy") > 30, period=1 / 30)
    before = len(taken)
    assert rig.exchange(rig.wall(), 20) and 1 <= len(taken) - before <= 3  # there is no backlog

    def accounted():
        return rig.figure("depth", "processed") + rig.figure("depth", "dropped") == rig.figure(
            "input", "pairs"
        )

    rig.keep_sending(lambda: accounted() and not rig.figure("depth", "pending"), silent=True)


def test_max_rate(bench):
    rig = bench(max_rate=0.5)
    rig.keep_sending(lambda: rig.figure("depth", "dropped_max_rate") > 5)


def test_running_out_of_memory_costs_one_frame(bench, monkeypatch):
    rig = bench()
    with monkeypatch.context() as patch:
        network = rig.node.pipeline.matcher.runner.network
        patch.setattr(network, "encode", lambda *_: np.empty(2**60, np.uint8))
        rig.says(ERROR, ["memory", "lower scale"])
    assert_at(rig.depth())
    rig.recovers()


def test_a_warning_then_errors_then_good_input(bench, capfd):
    def cut(inputs):
        del inputs["left/image_rect"].data[100:]

    rig = bench()
    rig.says(WARN, ["millimetres"], rig=cameras(tx=-10000))
    rig.says(ERROR, ["no baseline"], rig=cameras(tx=0))
    rig.received.clear()
    rig.says(ERROR, ["too short"], cut)
    assert not rig.received[DEPTH]
    assert_at(rig.depth())
    rig.recovers()
    lines = capfd.readouterr().err.splitlines()
    for level, words in (
        ("WARN", "millimetres"),
        ("ERROR", "no baseline"),
        ("ERROR", "too short"),
        ("INFO", "Recovered"),
    ):
        assert any(level in line and words in line for line in lines)


def test_wiring_mistakes(bench):
    rig, (left, right) = bench(), pair()
    rig.says(WARN, ["swapped"], views=(right, left))
    rig.says(WARN, ["vertical residual is 3.0 px"], views=(left, np.roll(right, 3, 0)))
    rig.says(ERROR, ["identical"], views=(left, left))
    assert np.isnan(rig.depth(views=(left, left))).all()
    rig.says(ERROR, ["160x96", "80x48"], views=(left, right[::2, ::2]))
    rig.recovers()


def test_no_frame_id_anywhere(bench):
    def blank(inputs):
        for message in inputs.values():
            message.header.frame_id = ""

    bench().says(WARN, ["frame_id", "RViz"], blank)


def test_a_held_up_executor_is_no_silent_topic(bench, capfd):
    rig = bench()
    rig.recovers()

    def stall():
        rig.node.destroy_timer(timer)
        time.sleep(3.5)

    capfd.readouterr()
    timer, until = rig.node.create_timer(0.01, stall), time.monotonic() + 5
    rig.keep_sending(lambda: time.monotonic() > until)
    assert "No messages" not in capfd.readouterr().err


def test_a_volatile_driver_meets_no_latched_reader(bench):
    rig = bench()
    rig.recovers()
    readers = rig.get_subscriptions_info_by_topic(f"{rig.get_namespace()}/left/camera_info")
    assert [reader.qos_profile.durability.name for reader in readers] == ["VOLATILE"]
