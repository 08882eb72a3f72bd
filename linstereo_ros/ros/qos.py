"""The quality of service that the node's topics have, until `qos_overrides` changes it."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions


def sensor() -> QoSProfile:
    return QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(reliability: ReliabilityPolicy = ReliabilityPolicy.RELIABLE) -> QoSProfile:
    return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL, reliability=reliability)


def overridable() -> QoSOverridingOptions:
    kinds = ("HISTORY", "DEPTH", "RELIABILITY", "DURABILITY")
    return QoSOverridingOptions([QoSPolicyKind[kind] for kind in kinds])


def no_events(end: str = "Subscription") -> Any:
    """Silences rclpy's own report of a mismatch, which the node words itself."""
    # The second is Humble's name.
    module = "rclpy.event_handler" if find_spec("rclpy.event_handler") else "rclpy.qos_event"
    return getattr(import_module(module), f"{end}EventCallbacks")(use_default_callbacks=False)
