"""Announce a table's targets as its video plays, and fit or score each block after its last target."""

from collections.abc import Sequence

from pylsl import local_clock

from rtgaze.core.targets import Target, split_blocks
from rtgaze.live.tracker import Tracker


def play_targets(tracker: Tracker, targets: Sequence[Target]) -> None:
    """Call before the tracker starts. The targets' times count from the first frame."""
    zero = tracker.prepare()
    timed = [target._replace(start=zero + target.start, stop=zero + target.stop) for target in targets]
    blocks = {tracker.calibrator.begin(block[0].start, block[-1].stop): block for block in split_blocks(timed)}
    tracker.spawn(_announce, tracker, blocks)


def _announce(tracker: Tracker, blocks: dict[int, list[Target]]) -> None:
    calibrator = tracker.calibrator

    def reached(time: float) -> bool:
        """Waits for `time`, unless the run ends first."""
        return not tracker.wait(max(time - local_clock(), 0)) or local_clock() >= time

    for number, targets in blocks.items():
        if not reached(targets[0].start):
            return
        for target in targets:
            if reached(target.start):
                calibrator.show(number, target.x, target.y, target.kind, target.start)
                calibrator.hide(number, target.stop if reached(target.stop) else None)
        calibrator.finish(number, correct=True)
