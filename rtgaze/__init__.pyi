# The public names. `__init__.py` reads this file, and loads each name when it is first used.
from .calibration.calibration import Calibration as Calibration
from .client.child import start as start
from .client.client import connect as connect
from .core.check import Check as Check
from .core.errors import RtgazeError as RtgazeError
from .core.observation import Observation as Observation
from .core.sample import Event as Event
from .core.sample import Sample as Sample
from .core.screen import Screen as Screen
from .exchange.exporting import export as export
from .exchange.importing import import_video as import_video
from .exchange.reading import Recording as Recording
from .exchange.reading import Study as Study
from .exchange.reading import read_recording as read_recording
from .exchange.reading import read_study as read_study
from .offline.parallel import Outcome as Outcome
from .offline.process import process as process
from .offline.track import track as track
from .report.analyze import Analysis as Analysis
from .report.analyze import analyze as analyze
from .vision.estimator import Estimator as Estimator

__version__: str
