"""Recordings in, and recordings of depth out, without ROS."""
