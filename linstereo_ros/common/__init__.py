"""Small helpers that know nothing of stereo."""
