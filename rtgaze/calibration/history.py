"""The history of a session's calibrations: what became of each, whose it is, and when it holds.

A live run gives a `History` each block of targets as it ends, and every frame uses the gaze map that is in force at
that moment. `process` gives one the same blocks through `History.in_hindsight`. A recording stores the checks, and
the analysis reads them through `standing`.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise, takewhile
from math import inf
from statistics import mode
from weakref import WeakKeyDictionary

import numpy as np

from rtgaze.calibration.calibration import Calibration
from rtgaze.calibration.checks import misses, refusal, score
from rtgaze.calibration.crosses import MAX_DRIFT_DEG, Crosses
from rtgaze.calibration.expected_error import Lesson
from rtgaze.calibration.lessons import Lessons
from rtgaze.calibration.selection import Block, label_block
from rtgaze.core import settings
from rtgaze.core.check import REUSED, BlockKind, Check
from rtgaze.core.errors import RtgazeError
from rtgaze.core.framing import UNMOVED, Framing, camera_change
from rtgaze.core.observation import SOMEONE_ELSE, Identity
from rtgaze.core.screen import Screen
from rtgaze.gaze.sampler import GazeMap
from rtgaze.vision.other_network import Weights

MAX_DRIFT_LOSS = 0.5
# A check shows that a doubtful face is the participant's if its error is within either of these.
PASS_DEG, PASS_RATIO = 2.5, 1.5  # the second is of the calibration's own error


class History:
    """Fits and scores blocks of targets, and keeps their outcomes. It is not thread-safe.

    Only calibration blocks are fitted, so a validation always scores targets that the fit has not seen.

    Attributes:
        screen: The display that the targets refer to, or None while that is unknown.
        checks: The outcome of each block, by its number.
        gaze_map: What turns an observation into screen gaze, from now on.
        spans_s: After `in_hindsight`, the times from which and until which each accepted calibration holds.
        pooled: After `in_hindsight`, the last calibration of the first person who has one.
    """

    def __init__(self, screen: Screen | None, mapping: settings.Mapping, few_shot_head: Weights | None = None) -> None:
        self.screen, self._mapping, self._few_shot_head = screen, mapping, few_shot_head
        self.checks: dict[int, Check] = {}
        self.gaze_map = GazeMap()
        self.spans_s: dict[int, tuple[float, float]] = {}
        self.pooled: Calibration | None = None
        self._before: dict[int, GazeMap] = {}  # what each calibration in force took the place of
        self._alone: dict[int, Calibration] = {}  # each calibration, before it was pooled
        self._framings: dict[int, Framing] = {}  # the camera's, during each
        self._crosses: Crosses | None = None
        self._lessons: WeakKeyDictionary[Calibration, Lessons] = WeakKeyDictionary()
        self._measured_s: float | None = None  # when the calibration or the drift was last measured
        self._changes: list[tuple[float, GazeMap]] = []

    def add(self, block: Block, correct: bool = False) -> Check:
        """Fit a calibration and put it in force if it is accepted, or score a check.

        A cross is scored under what the other crosses have taught, which also holds for its trial. Then it is
        learned from.

        Args:
            block: The targets, with the frames that were seen meanwhile.
            correct: Whether a drift check takes its offset off later gaze.

        Returns:
            The outcome. A block that cannot be used is refused with a reason, and changes nothing.
        """
        assert self.screen is not None
        if block.kind == "calibration":
            return self._keep(self._calibrate(block, self.screen))
        if block.kind == "cross" and self.gaze_map.calibration:
            return self._add_cross(block, self.gaze_map.calibration)
        block = _steadied(block, self.gaze_map)
        check = self._score(block)
        if not check.refused and (identity := _whose(block)) and identity.doubt(self.gaze_map.confirmed):
            check = self._confirm(check, identity, self.screen)
        missed = misses(self._without_strangers(block), self.gaze_map, self.screen)
        if correct and block.kind == "drift" and not check.refused:
            check = self._correct_drift(check, block, self.screen)
        if missed and (calibration := self.gaze_map.calibration):
            lessons = self._lessons.setdefault(calibration, Lessons(self.gaze_map.lesson))
            lessons.add_check([miss.corrected() for miss in missed] if check.corrected else missed)
            self.gaze_map = self.gaze_map._replace(lesson=lessons.lesson, checked_framing=_framing(block))
        return self._keep(check)

    def cancel(self, block: Block) -> Check:
        """Note that a block was given up before its end, so that nothing ever fits it."""
        return self._keep(Check(block=block.number, kind=block.kind, status="cancelled"))

    def discard(self, number: int) -> Check:
        """Mark a calibration as replaced. If it is in force, the one before it holds again.

        Raises:
            RtgazeError: If the block is not a calibration of this participant, or a later one builds on it.
        """
        check = self.checks.get(number)
        if check is None or check.kind != "calibration" or check.participant != self.gaze_map.participant:
            raise RtgazeError(f"Block {number} is not a finished calibration of this participant. Give one that is.")
        if number == self.gaze_map.block:
            self.gaze_map = self._before.pop(number)
        elif check.status == "accepted":
            raise RtgazeError(f"Calibration {number} is pooled into a later one. Only the newest can be discarded.")
        return self._keep(check.changed(status="replaced"))

    def reuse(self, calibration: Calibration, drift_px: tuple[float, float] = (0.0, 0.0)) -> Check:
        """Put an earlier calibration in force as block 0, in place of all others, with its drift correction."""
        self._before = {REUSED: GazeMap(participant=self.gaze_map.participant)}
        if calibration is not self.gaze_map.calibration:
            self.gaze_map = self.gaze_map._replace(lesson=Lesson(), framing=UNMOVED, checked_framing=UNMOVED)
        self.gaze_map = self.gaze_map._replace(calibration=calibration, block=REUSED, drift_px=drift_px)
        self._alone[REUSED] = calibration
        return self._keep(_fit_check(REUSED, calibration))

    def forget(self) -> None:
        """Begin another person, for whom none of the calibrations so far holds."""
        self._before, self.gaze_map = {}, GazeMap(participant=self.gaze_map.participant + 1)

    def set_screen(self, screen: Screen) -> None:
        """Change the screen's geometry. Raises `RtgazeError` if the calibration in force is for another display."""
        if (calibration := self.gaze_map.calibration) and not calibration.screen.same_display(screen):
            raise RtgazeError(
                f"The tracker is calibrated for a screen of {calibration.screen}, not {screen}. "
                "Start it again for this screen."
            )
        self.screen = screen

    def in_hindsight(
        self,
        blocks: Sequence[Block],
        starts_s: Mapping[int, float],
        uncorrected: Collection[int] = (),
        reused: GazeMap | None = None,
    ) -> None:
        """Go through a whole recording, so that each person's calibrations hold from their first frame on.

        Those that agree are pooled. After the camera has moved they do not, and each holds from its own first
        target on. Checks are scored under those calibrations. Afterwards `gaze_map_at` serves every frame.

        Args:
            blocks: The blocks to use, in order of time.
            starts_s: The time of each participant's first frame, by their number, in rising order.
            uncorrected: The drift checks that only measure.
            reused: What the first participant brought from before the recording.
        """
        times_s = [-inf, *list(starts_s.values())[1:], inf]
        for participant, start_s, stop_s in zip(starts_s, times_s, times_s[1:], strict=False):
            self._before, self.gaze_map = {}, GazeMap(participant=participant)
            if reused is not None and reused.calibration is not None and start_s == -inf:
                self.reuse(reused.calibration, reused.drift_px)
                # The video's first frame may already differ from the calibration's.
                self._framings[REUSED] = framing = UNMOVED.relative_to(
                    reused.logged_change.undo if reused.logged_change else UNMOVED
                )
                self.gaze_map = self.gaze_map._replace(lesson=reused.lesson, framing=framing)
            brought, own = self.gaze_map, [block for block in blocks if start_s <= block.targets[-1].stop < stop_s]
            fitted = [b.number for b in own if b.kind == "calibration" and not self.add(b).refused]
            pooled = self.gaze_map
            self.pooled = self.pooled or pooled.calibration
            begun_s = {REUSED: start_s} if brought.block == REUSED else {}
            begun_s |= {block.number: block.targets[0].start for block in own if block.number in fitted}
            maps = self._stretches(begun_s, start_s, stop_s)
            # A drift correction was measured under one calibration, and says nothing about the pool.
            self._hold(start_s, brought if any(brought.drift_px) else next(iter(maps.values()), pooled))
            self._measured_s = None
            # Crosses teach one another up to the next calibration or drift correction.
            ends = {*fitted, *(b.number for b in own if b.kind == "drift" and b.number not in uncorrected)}
            ends |= {b.number for b in own if b.kind != "cross" and (who := _whose(b)) and who.doubt(pooled.confirmed)}
            for index, block in enumerate(own):
                if block.number in fitted:
                    self._hold(block.targets[0].start, maps[block.number])
                    self._crosses, self._measured_s = None, block.targets[-1].stop
                elif block.kind == "cross" and (calibration := self.gaze_map.calibration):
                    later = takewhile(lambda block: block.number not in ends, islice(own, index + 1, None))  # noqa: B023
                    self._add_cross(block, calibration, (b for b in later if b.kind == "cross"))
                    self._hold(block.targets[0].start, self.gaze_map)
                elif block.kind != "calibration":
                    self.add(block, correct=block.number not in uncorrected)
                    self._hold(block.targets[-1].stop, self.gaze_map)

    def gaze_map_at(self, time_s: float) -> GazeMap:
        """Return the gaze map that `in_hindsight` found for a frame taken at this time."""
        return self._changes[bisect_right(self._changes, time_s, key=lambda change: change[0]) - 1][1]

    def _stretches(self, begun_s: dict[int, float], start_s: float, stop_s: float) -> dict[int, GazeMap]:
        """The map for each of a person's calibrations. One that disagrees with the one before begins a new stretch."""
        stretches: list[list[int]] = []
        for number in begun_s:
            if not stretches or not self._alone[number].agrees_with(self._alone[stretches[-1][-1]]):
                stretches.append([])
            stretches[-1].append(number)
        maps: dict[int, GazeMap] = {}
        edges_s = [start_s, *(begun_s[stretch[0]] for stretch in stretches[1:]), stop_s]
        for stretch, span_s in zip(stretches, pairwise(edges_s), strict=False):
            gaze_map, newest = self.gaze_map, stretch[-1]
            if stretch is not stretches[-1]:  # which is pooled already
                others = (self._alone[number] for number in begun_s if number != newest)
                gaze_map = gaze_map._replace(calibration=self._alone[newest].pooled_with(*others), block=newest)
                gaze_map = gaze_map._replace(framing=self._framings[newest], checked_framing=self._framings[newest])
            maps |= dict.fromkeys(stretch, gaze_map)
            self.spans_s |= dict.fromkeys(stretch, span_s)
        return maps

    def _hold(self, time_s: float, gaze_map: GazeMap) -> None:
        self.gaze_map = gaze_map
        self._changes.append((max(time_s, self._changes[-1][0]) if self._changes else time_s, gaze_map))

    def _keep(self, check: Check) -> Check:
        self.checks[check.block] = check.changed(participant=self.gaze_map.participant)
        return self.checks[check.block]

    def _score(self, block: Block) -> Check:
        assert self.screen is not None
        return score(block, self.gaze_map, self.screen).changed(calibration=self.gaze_map.block)

    def _confirm(self, check: Check, identity: Identity, screen: Screen) -> Check:
        """Another person's gaze would be far off under the participant's calibration."""
        calibration = self.gaze_map.calibration
        px_per_deg = screen.or_typical().px_per_deg[0]
        limit_px = max(PASS_DEG * px_per_deg, PASS_RATIO * (calibration.error_px if calibration else 0))
        if check.error_px is not None and check.error_px <= limit_px:
            confirmed = identity.vouched(self.gaze_map.confirmed) | {identity.person_s, identity.unclear_s}
            self.gaze_map = self.gaze_map._replace(confirmed=confirmed)
        elif identity.doubt(self.gaze_map.confirmed) == SOMEONE_ELSE:
            return check.changed(refused="this is probably someone else. If it is the participant, calibrate again.")
        return check

    def _without_strangers(self, block: Block) -> Block:
        confirmed = self.gaze_map.confirmed
        own = [f for f in block.frames if not f.observation or f.observation.identity.doubt(confirmed) < SOMEONE_ELSE]
        return replace(block, frames=own)

    def _add_cross(self, block: Block, calibration: Calibration, later: Iterable[Block] = ()) -> Check:
        start_s, corrected = block.targets[0].start, (calibration, self.gaze_map.drift_px)
        if self._crosses is None or self._crosses.corrected != corrected:
            self._crosses = Crosses(*corrected, start_s if self._measured_s is None else self._measured_s)
        crosses = self._crosses
        if start_s > crosses.newest_s:  # or it was learned from in hindsight already
            for each in chain([block], later):
                crosses.add(_steadied(self._without_strangers(each), self.gaze_map))
        block = _steadied(block, self.gaze_map)
        self.gaze_map = self.gaze_map._replace(correction=crosses.correction(start_s))
        if (identity := _whose(block)) and identity.doubt(self.gaze_map.confirmed) == SOMEONE_ELSE:
            return self._keep(Check(block=block.number, kind="cross", refused="it was probably someone else's face."))
        check, lessons = self._score(block), self._lessons.setdefault(calibration, Lessons(self.gaze_map.lesson))
        for miss in misses(self._without_strangers(block), self.gaze_map, calibration.screen):
            lessons.add_cross(miss)
        self.gaze_map = self.gaze_map._replace(lesson=lessons.lesson)
        if crosses.trusts(start_s):
            self.gaze_map = self.gaze_map._replace(checked_framing=_framing(block))
        if check.refused or crosses.trusts(start_s):
            return self._keep(check.changed(corrected=not check.refused))
        return self._keep(check.changed(refused="the eyes were elsewhere, or were hardly seen."))

    def _calibrate(self, block: Block, screen: Screen) -> Check:
        self._framings[block.number] = framing = _framing(block)
        observations, targets_px, lag_s = label_block(block, self._mapping)
        observations = [o.reframed(camera_change(o.framing, framing, framing).undo) for o in observations]
        try:
            # The block is judged alone: in a pool, good earlier ones would hide that it is bad.
            own = Calibration.fit(
                observations, targets_px, screen, mapping=self._mapping, few_shot_head=self._few_shot_head
            )
        except RtgazeError as error:
            return Check(block=block.number, kind="calibration", refused=str(error)[0].lower() + str(error)[1:])
        if (reason := refusal(own, block)) is None:
            earlier = self._before[block.number] = self.gaze_map
            self._alone[block.number] = own
            pooled = own if earlier.calibration is None else own.pooled_with(earlier.calibration)
            who = _whose(block) or Identity()
            before = who.vouched(earlier.confirmed) if earlier.calibration else frozenset()
            confirmed = before | {who.person_s, who.unclear_s}
            self.gaze_map = GazeMap(pooled, block.number, participant=earlier.participant, confirmed=confirmed)
            self.gaze_map = self.gaze_map._replace(framing=framing, checked_framing=framing)
            self._measured_s = block.targets[-1].stop
        return _fit_check(block.number, own).changed(refused=reason, pursuit_lag_s=lag_s)

    def _correct_drift(self, check: Check, block: Block, screen: Screen) -> Check:
        offset_px = np.mean([np.subtract(t.target_px, t.gaze_px) for t in check.targets if t.gaze_px], axis=0)
        # What the crosses had added during the check is part of the new correction, and they begin afresh.
        added_px = np.mean([self.gaze_map.offset_px(f.observation) for f in block.frames if f.observation], axis=0)
        total_px = offset_px + added_px
        if (check.data_loss or 0) > MAX_DRIFT_LOSS:
            return check.changed(refused="the eyes were hardly seen. Repeat the check.")
        if screen.or_typical().angle_deg(screen.centre_px + total_px, screen.centre_px) > MAX_DRIFT_DEG:
            return check.changed(refused="the gaze was too far from the dot. Repeat, or recalibrate.")
        self.gaze_map = self.gaze_map._replace(drift_px=tuple(total_px.tolist()), correction=None)
        self._measured_s = block.targets[-1].stop
        return check.changed(corrected=True)


def standing(checks: Iterable[Check], kind: BlockKind) -> list[Check]:
    """Return the accepted checks of one kind, in order, without those that scored a calibration that was replaced."""
    checks = sorted(checks, key=lambda check: check.block)
    replaced = {check.block for check in checks if check.status == "replaced"}
    return [c for c in checks if c.kind == kind and c.status == "accepted" and c.calibration not in replaced]


def read_log(lines: Iterable[Check]) -> dict[int, Check]:
    """Return the last outcome of each block, from the lines that a live run wrote one after another.

    Format 1 named neither the calibration that a check scored, nor which blocks were cancelled. The order shows both.
    """
    checks: dict[int, Check] = {}
    in_force = [REUSED]
    for check in lines:
        if check.status == "replaced" and check.block not in (*checks, REUSED):
            check = check.changed(status="cancelled")
        elif check.kind == "calibration":
            in_force = [block for block in in_force if block != check.block] + [check.block] * (
                check.status == "accepted"
            )
        elif check.calibration is None and check.error_px is not None and in_force:
            check = check.changed(calibration=in_force[-1])
        checks[check.block] = check
    return checks


def _whose(block: Block) -> Identity | None:
    """The face that was seen most in a block."""
    return mode([frame.observation.identity for frame in block.frames if frame.observation] or [None])


def _framing(block: Block) -> Framing:
    """The camera's, at the end of a block."""
    return next((frame.observation.framing for frame in reversed(block.frames) if frame.observation), UNMOVED)


def _steadied(block: Block, gaze_map: GazeMap) -> Block:
    return replace(block, frames=[f._replace(observation=gaze_map.steadied(f.observation)) for f in block.frames])


def _fit_check(number: int, calibration: Calibration) -> Check:
    return Check(block=number, kind="calibration", error_px=calibration.error_px, error_deg=calibration.error_deg)
