"""What every entrance calls: start, steer and answer."""
