"""A recording under way: its recorder, and the threads that copy other programs' markers into it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rtgaze.capture.source import Source
from rtgaze.core.screen import Screen
from rtgaze.core.settings import Settings
from rtgaze.events import network
from rtgaze.live.marker_inlets import MarkerInlet
from rtgaze.recording.layout import Labels, Manifest
from rtgaze.recording.recorder import Recorder
from rtgaze.vision.model import Model


@dataclass(frozen=True)
class RecordingPlan:
    folder: Path
    labels: Labels = Labels()
    video: bool = True
    marker_streams: Sequence[str] = ()


class OngoingRecording:
    def __init__(
        self,
        plan: RecordingPlan,
        source: Source,
        screen: Screen | None,
        settings: Settings,
        model: Model,
        inlets: Sequence[MarkerInlet],
        on_fault: Callable[[Exception], None],
    ) -> None:
        manifest = Manifest(
            labels=plan.labels,
            screen=screen,
            camera=source.info,
            video=("kept" if source.keepable else "encoded") if plan.video else "none",
            settings=settings,
            marker_streams=tuple(plan.marker_streams),
            model=model.id,
            model_hashes=network.run_hashes(model),
        )
        self.recorder = Recorder(plan.folder, manifest, source, on_fault)
        self._on_fault, self._closing = on_fault, threading.Event()
        self._threads = [threading.Thread(target=self._copy, args=(inlet,), daemon=True) for inlet in inlets]
        for thread in self._threads:
            thread.start()

    def close(self, fault: Exception | None) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self.recorder.close(str(fault) if fault else None)

    def _copy(self, inlet: MarkerInlet) -> None:
        try:
            inlet.copy_to(self.recorder.add_marker, self._closing)
        except Exception as error:
            self._on_fault(error)
