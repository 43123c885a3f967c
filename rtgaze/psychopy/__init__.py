"""The ioHub device `eyetracker.rtgaze.EyeTracker`. ioHub looks here for it, its events and its two YAML files."""

import sys

from psychopy.iohub.devices.eyetracker import (  # noqa: F401
    BlinkEndEvent,
    BlinkStartEvent,
    FixationEndEvent,
    FixationStartEvent,
    MonocularEyeSampleEvent,
    SaccadeEndEvent,
    SaccadeStartEvent,
)

from rtgaze.psychopy.breaks import between_trials  # noqa: F401
from rtgaze.psychopy.device import EyeTracker  # noqa: F401

# PsychoPy's command-line compiler loads devices but no other plugins, and would ignore our Builder settings.
if "psychopy.experiment.components.settings.eyetracking" in sys.modules:
    import rtgaze.psychopy.builder  # noqa: F401
