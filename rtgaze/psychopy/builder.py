"""rtgaze in Builder's eye-tracking settings."""

from typing import Any

from psychopy.experiment import Param
from psychopy.experiment.components.settings.eyetracking import EyetrackerBackend

# Name, default, label and hint.
FIELDS = [
    ("camera", "0", "Camera", "Its number or name, as `rtgaze doctor` lists them."),
    (
        "setup",
        "full",
        "Calibration",
        "Full takes two minutes. Quick takes 20 s and needs no keys. Paced is for infants.",
    ),
    ("monitor", False, "Open the monitor", "Watch the tracking in a browser, on a second screen."),
    ("participant", "$expInfo.get('participant')", "Participant", "Stored in the recording; never sent over LSL."),
    ("record", True, "Record", "Keep gaze, markers and data quality in a folder beside the data file."),
    ("video", False, "Keep face video", "Lets `rtgaze process` track it again. It is personal data, and large."),
    ("network", False, "Visible on the network", "Let other computers, such as the EEG's, find the LSL streams."),
    ("texts", "", "Instructions file", "Translated instructions; `rtgaze texts` writes one to start from."),
    ("tracker", "", "Running tracker", "The name of one to use, in place of starting one on the camera."),
]


class RtgazeBackend(EyetrackerBackend):
    label = "rtgaze (webcam)"
    key = "eyetracker.rtgaze.EyeTracker"

    @classmethod
    def getParams(cls) -> tuple[dict[str, Param], list[str]]:
        params = {}
        for name, default, label, hint in FIELDS:
            kind: dict[str, Any] = {"valType": "str", "inputType": "single", "canBePath": False}
            if isinstance(default, bool):
                kind = {"valType": "bool", "inputType": "bool"}
            elif name == "setup":
                kind = {"valType": "str", "inputType": "choice", "allowedVals": ["full", "quick", "paced"]}
            elif name == "texts":
                kind = {"valType": "file", "inputType": "file"}
            params[_param(name)] = Param(default, label=label, hint=hint, categ="Eyetracking", **kind)
        return params, list(params)

    @classmethod
    def writeDeviceCode(cls, inits: dict[str, Param], buff: Any) -> None:
        settings = {name: inits[_param(name)] for name, *_ in FIELDS} | {
            "folder": "thisExp.dataFileName + '_rtgaze'",
            "session": "expInfo.get('session')",
            "task": "expName",
        }
        lines = "".join(f"        '{name}': {value},\n" for name, value in settings.items())
        buff.writeIndentedLines(
            f"ioConfig['{cls.key}'] = {{\n    'name': 'tracker',\n    'runtime_settings': {{\n{lines}    }},\n}}\n"
        )


def _param(name: str) -> str:
    return f"rtgaze{name.capitalize()}"
