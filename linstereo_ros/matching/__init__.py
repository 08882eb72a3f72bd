"""From a rectified pair to disparity, confidence and a mask."""
