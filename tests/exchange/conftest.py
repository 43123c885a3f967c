import pandas as pd
import pytest

from rtgaze.exchange.clips import Import, make_recording
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import Labels
from tools.simulate import clips


@pytest.fixture(scope="session")
def imported(clip, tmp_path_factory):
    """The demo at three times its speed, with markers, imported and processed."""
    folder = tmp_path_factory.mktemp("imported")
    pd.DataFrame({"time": [6.0, 7.0, 7.5], "text": ["trial 1", "=1+1", 'a\t"b"\nc']}).to_csv(
        folder / "markers.csv", index=False
    )
    tables = {"targets": clip.with_name("targets.csv"), "markers": folder / "markers.csv"}
    make_recording(Import(clip, folder / "out", Labels(participant="Zoë 1"), clips.SCREEN, **tables))
    clips.process(RecordingFolder(folder / "out"))
    return folder / "out"
