"""Hatchling's hook: convert the face networks, fetch jsPsych, and put both into the wheel."""

import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ModelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from tools.export import face_models, jspsych

        if not face_models.is_current():
            face_models.export()
        try:
            if not jspsych.is_current():
                jspsych.fetch()
        except subprocess.SubprocessError as error:
            # A lab's network may allow pip and not npm. Only `rtgaze online init` needs jsPsych, and it says so.
            self.app.display_warning(f"rtgaze is built without jsPsych: {error}")
        build_data["artifacts"].append("/rtgaze/online/jspsych/")  # which git ignores
        if version != "editable":  # an editable install reads the checkout's folder
            build_data["force_include"][str(face_models.FOLDER)] = "rtgaze/models_onnx"
