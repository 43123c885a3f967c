"""A short film of a rendered participant, with the targets shown and the truth about each frame."""

from pathlib import Path

from rtgaze.core.screen import Screen

VIDEO, TARGETS, TRUTH = (Path(__file__).with_name(name) for name in ("participant.mp4", "targets.csv", "truth.csv"))
SCREEN = Screen(1920, 1080, width_cm=53, height_cm=30, distance_cm=60)
