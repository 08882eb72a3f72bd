"""Calibration and the rig, rectification and alignment; from disparity to depth and points."""
