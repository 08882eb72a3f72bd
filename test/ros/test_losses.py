"""Images that DDS loses before the node sees them are counted, and a steady loss is named."""

import time

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from linstereo_ros.ros.factory import message_class
from linstereo_ros.ros.losses import RECENT_IMAGES, Losses
from linstereo_ros.streams import messages

WARN = 1
Image = message_class(messages.IMAGE)
pytestmark = pytest.mark.skipif(
    not hasattr(Subscription, "CallbackType"), reason="Humble's rclpy gives no sequence numbers"
)


class Listener:
    """A subscription that holds one image, and is read only when the test says."""

    def __init__(self, node):
        self.node, self.heard, self.losses = node, [], Losses(node, "pictures")
        callback = self.losses.around(lambda image: self.heard.append(image.width))
        node.create_subscription(Image, "pictures", callback, QoSProfile(depth=1))
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)

    def publisher(self):
        made = self.node.create_publisher(Image, "pictures", 10)
        self._until(made.get_subscription_count)
        return made

    def burst(self, publisher, count):
        self.heard.clear()
        for width in range(1, count + 1):
            publisher.publish(Image(width=width))
        self._until(lambda: count in self.heard)

    def _until(self, done):
        deadline = time.monotonic() + 20
        while not done():
            assert time.monotonic() < deadline
            self._executor.spin_once(timeout_sec=0.05)


@pytest.fixture
def listener(bench):
    node = rclpy.create_node("listener", namespace=bench(start=False).get_namespace())
    yield Listener(node)
    node.destroy_node()


def test_one_gap_is_counted_and_a_steady_loss_is_a_warning(listener):
    camera, losses = listener.publisher(), listener.losses
    assert losses.count is None
    listener.burst(camera, 1)
    listener.burst(camera, 8)
    assert (losses.count, losses.faults()) == (7, [])
    for _ in range(RECENT_IMAGES):
        listener.burst(camera, 2)
    assert "lost 20 of the last 40 images" in str(*losses.faults())
    for _ in range(RECENT_IMAGES):
        listener.burst(camera, 1)
    assert (losses.count, losses.faults()) == (27, [])


def test_a_second_or_a_restarted_publisher_is_no_loss(listener):
    first, second = listener.publisher(), listener.publisher()
    for camera in [first] * 5 + [second, first] * 5:
        listener.burst(camera, 1)
    listener.node.destroy_publisher(first)
    listener.node.destroy_publisher(second)
    restarted = listener.publisher()
    listener.burst(restarted, 1)
    assert listener.losses.count == 0
    listener.burst(restarted, 3)
    assert listener.losses.count == 2


def test_a_node_that_is_held_up_accounts_for_every_image(bench):
    rig = bench()
    rig.recovers()
    rig.wait(2.5)

    def accounted():
        return rig.figure("input", "pairs") + rig.figure("input", "left_lost")

    def flood():  # on the node's own executor, which so reads none of them meanwhile
        rig.node.destroy_timer(timer)
        for _ in range(12):
            rig.send(rig.wall())

    before, lost = accounted(), rig.figure("input", "right_lost")
    timer = rig.node.create_timer(0.01, flood)
    assert rig.wait(20, lambda: accounted() == before + 12), rig.status["input"]
    assert rig.figure("input", "right_lost") == lost + 7


def test_the_node_names_a_topic_that_keeps_losing_images(bench):
    rig = bench("-p", "qos_overrides.{ns}/right/image_rect.subscription.depth:=1")
    rig.recovers()

    def burst():
        for _ in range(3):
            rig.send(rig.wall())

    timer = rig.node.create_timer(0.1, burst)
    rig.says(WARN, ["DDS lost", "right/image_rect"], silent=True)
    assert "left/image_rect" not in rig.text()
    timer.cancel()
    rig.recovers()
