"""Files: images, calibrations, clouds and pictures."""
