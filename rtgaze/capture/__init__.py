"""Cameras and video files as timed frames. `camera.open_source` opens either."""
