"""Learned stereo depth for ROS 2."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from linstereo_ros import moved

if TYPE_CHECKING:
    from linstereo_ros.matching.matcher import StereoMatcher, StereoResult
    from linstereo_ros.pipeline import Pipeline
    from linstereo_ros.settings import PipelineSettings

__all__ = ["Pipeline", "PipelineSettings", "StereoMatcher", "StereoResult"]
_HOMES = {
    "Pipeline": "pipeline",
    "PipelineSettings": "settings",
    "StereoMatcher": "matching.matcher",
    "StereoResult": "matching.matcher",
}

# First, or Python's own finder would load a moved package's files again under their old names.
sys.meta_path.insert(0, moved.MovedModules())


def __getattr__(name: str) -> Any:
    """Lazy, so that the launch file and `--help` work without loading torch."""
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in moved.MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
