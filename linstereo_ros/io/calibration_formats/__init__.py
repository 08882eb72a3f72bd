"""One reader for each kind of calibration file. Each raises ValueError for what it cannot use."""
