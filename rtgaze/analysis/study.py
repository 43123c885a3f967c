"""From recordings to the tables of a study: their own, stacked, and those that pool them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from rtgaze.analysis import battery
from rtgaze.analysis import tracking as overview
from rtgaze.analysis.accuracy import describe_accuracy, overall_accuracy_deg, quality_over_time
from rtgaze.analysis.areas import least_width
from rtgaze.analysis.choices import EXCLUSION_COLUMNS, Choices, Exclusion, kept
from rtgaze.analysis.experiment import BY_TRIAL, Experiment, labels_of
from rtgaze.analysis.groups import nested_mean
from rtgaze.analysis.saliency import compare_maps
from rtgaze.analysis.tracking import LIVE, Tracking, trackings_of
from rtgaze.core.errors import RtgazeError, naming
from rtgaze.core.screen import Box
from rtgaze.recording.folder import RecordingFolder
from rtgaze.recording.layout import Manifest

LISTED = 8
LABELS = ["recording", "participant", "model"]
PARTICIPANT_NAME = re.compile(r"(?i)(p|pp|s|sub|subj|subject|participant)[-_ ]?\d+")
TRIAL_TABLES = (*(task.table for task in battery.TASKS), "trials")
LATENCIES = ("first_fixation_s", "looking_at_onset", "onset_s", "change_point_onset_s", "latency_s", "pursuit_lag_s")
ONLINE_DELAY = (
    "Online, the delay of each participant's camera and display is not measured. Every latency includes that delay, "
    "so compare latencies within participants."
)


@dataclass(repr=False)
class Results:
    """The tables of a study, with what they were made from.

    Attributes:
        experiment: The researcher's choices and tables.
        folders: Each recording's folder, by its name.
        tables: The tables by name. None of them is empty.
        examples: One recording for each model, for the figures that show single samples.
        failures: Why a recording could not be analysed, by its name.
        notes: What a reader of the results should know.
    """

    experiment: Experiment
    folders: dict[str, Path]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    examples: dict[str, Tracking] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def choices(self) -> Choices:
        return self.experiment.choices

    def note(self, remark: str, case: str = "") -> None:
        """Add a note, with the first case to which it applies, unless the remark has been made already."""
        if not any(note.startswith(remark) for note in self.notes):
            self.notes.append(f"{remark} First case: {case[:120]}" if case else remark)

    def trackings(self, name: str) -> list[Tracking]:
        """Read a recording's samples, one set for each model."""
        folder, levels = self.folders[name], (self.choices.folders or "").casefold().replace("\\", "/").split("/")
        labels = {level: part for level, part in zip(levels[::-1], folder.parts[::-1], strict=False) if level}
        return [replace(tracking, folder_labels=labels) for tracking in trackings_of(RecordingFolder(folder), name)]

    def kept(self, name: str, model: str) -> pd.DataFrame:
        """A model's rows of a table that were not excluded; none if there is no such table."""
        table = self.tables.get(name, pd.DataFrame(columns=["model"]))
        table = table[table["model"] == model]
        return kept(table) if "excluded" in table else table

    def pictures(self, model: str) -> Iterator[tuple[Path, Box, pd.DataFrame]]:
        """Yield each battery picture's path, its place in degrees, and the kept fixations on it."""
        views, paths = self.kept("viewing", model), self.kept("scanpaths", model)
        for image, own in paths.groupby("image") if len(paths) else ():
            view = views[views["image"] == image].iloc[0]
            yield battery.picture_path(self.folders[view.recording], image), battery.picture_box(view), own

    def of_example(self, name: str, model: str) -> pd.DataFrame:
        """The rows of a table that belong to the model's example, excluded or not."""
        table = self.tables.get(name, pd.DataFrame(columns=LABELS))
        return table[(table["model"] == model) & (table["recording"] == self.examples[model].name)]


def measure_study(analysis: Results) -> None:
    """Fill in the results for their `folders`. A recording that cannot be analysed is listed in `failures`.

    Raises:
        RtgazeError: No recording can be analysed, or the choices do not fit the recordings.
    """
    _require_alike(analysis)
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    merits: dict[str, tuple[int, int]] = {}
    seen: dict[tuple, list[tuple[str, Manifest]]] = defaultdict(list)
    for name, folder in analysis.folders.items():
        try:
            results = [(tracking, tracking_tables(tracking, analysis, seen)) for tracking in analysis.trackings(name)]
        except RtgazeError as error:
            analysis.failures[name] = naming(folder, error)
            continue
        for tracking, tables in results:
            # The best example is one that was kept, and has the most to show.
            merit = len(kept(tables["recordings"])), sum(len(tables.get(name, ())) > 0 for name in TRIAL_TABLES)
            if merit > merits.get(tracking.model, (-1, -1)):
                merits[tracking.model], analysis.examples[tracking.model] = merit, tracking
            trials_before = sum(map(len, parts["trials"]))
            for table_name, table in tables.items():
                if table_name in BY_TRIAL:
                    table["number"] += trials_before - 1
                parts[table_name] += [table] if len(table) else []
    if not parts:
        raise RtgazeError(next(iter(analysis.failures.values())))
    tables = analysis.tables = {name: _stacked(own) for name, own in parts.items() if own and name not in BY_TRIAL}
    _require_trials(analysis)
    if "trials" in tables:
        tables |= analysis.experiment.pool(tables["trials"], tables.get("fixations"), parts, analysis.note)
    tables |= {"exclusions": _exclusions(analysis), "saliency": _saliency(analysis), **battery.study_tables(tables)}
    analysis.tables = {name: table for name, table in tables.items() if len(table)}
    _note_small_areas(analysis)
    _note_pooling(analysis)
    for row in analysis.experiment.by_hand.unused()[:1]:
        problem = f"{row.place}: no participant or trial matches this exclusion. Check its names and columns."
        if len(analysis.folders) > 1 and not analysis.failures:
            raise RtgazeError(problem)
        analysis.note(problem)  # it may be about a recording that is not here


def _require_alike(analysis: Results) -> None:
    """Refuse recordings that would be pooled or kept apart on a guess."""
    manifests = {}
    for folder in analysis.folders.values():
        with suppress(RtgazeError):  # it is listed as a failure later
            manifests[folder] = RecordingFolder(folder).manifest
    if areas := analysis.experiment.areas:
        areas.require_one_screen({f"{m.screen.width_px}x{m.screen.height_px}" for m in manifests.values() if m.screen})
    unnamed = [folder for folder, manifest in manifests.items() if not manifest.labels.participant]
    parents, names = Counter(folder.parent for folder in unnamed), Counter(folder.name for folder in unnamed)
    for folder in () if analysis.choices.folders else unnamed:
        if parents[folder.parent] > 1 and (names[folder.name] > 1 or PARTICIPANT_NAME.fullmatch(folder.parent.name)):
            raise RtgazeError(
                f"Are the recordings in {folder.parent} the sessions of one participant, or several participants? Say "
                'what the folders mean, with `folders="participant/session"` or `folders="group/participant"`.'
            )
        if parents[folder.parent] > 1 and len(parents) > 1:
            analysis.note(
                "Recordings without a participant's label count as one participant each. If those that share a folder "
                'are sessions of one, give `folders="participant/session"`.',
                folder.parent.name,
            )


def _note_pooling(analysis: Results) -> None:
    used = kept(analysis.tables["recordings"])
    if len(twice := used[used.duplicated(["participant", "session", "model"])]):
        analysis.note("Recordings with the same participant and session are pooled.", twice["recording"].iloc[0])
    if LIVE in analysis.examples and len(analysis.examples) > 1:
        analysis.note("Processed and live recordings are summarised apart. Run `rtgaze.process` on all to pool them.")


def _note_small_areas(analysis: Results) -> None:
    if "areas" not in analysis.tables:
        return
    areas = analysis.tables["areas"]
    if len(small := areas[areas["too_small"] == 1]):
        names = small["area"].unique().tolist()
        listed = ", ".join(names[:LISTED]) + ", and others" * (len(names) > LISTED)
        analysis.note(
            "Too small for the measured accuracy (narrower than twice the accuracy and the STD together), in "
            f"{small['recording'].nunique()} of {areas['recording'].nunique()} recordings: {listed}. "
            "Looks at them will often be counted elsewhere.",
        )
    if areas["too_small"].isna().any():
        analysis.note("Where accuracy was not measured, it is not known whether the areas are large enough.")


def _saliency(analysis: Results) -> pd.DataFrame:
    """Each picture's fixations, pooled over participants, against its reference map."""
    rows = []
    for model in analysis.examples:
        for path, box, own in analysis.pictures(model):
            if (reference := battery.read_reference(path)) is not None:
                scores = compare_maps(own[["x_deg", "y_deg"]].to_numpy(), box, reference)
                rows.append({"model": model, "image": path.name, "fixations": len(own), **scores})
    return pd.DataFrame(rows)


def _exclusions(analysis: Results) -> pd.DataFrame:
    failed = {"table": "recordings", "code": "unreadable"}
    rows = [{"recording": name, "reason": why, **failed} for name, why in analysis.failures.items()]
    for name in filter(analysis.tables.__contains__, ("recordings", *TRIAL_TABLES)):
        own = analysis.tables[name].query("exclusion_code not in ('', 'recording')")
        listed = own.filter([*LABELS, "trial", "start"])
        rows += listed.assign(table=name, code=own["exclusion_code"], reason=own["excluded"]).to_dict("records")
    return pd.DataFrame(rows, None, [*LABELS, "table", "trial", "start", "code", "reason"], object).drop_duplicates()


def _require_trials(analysis: Results) -> None:
    tables, choices = analysis.tables, analysis.choices
    if "trials" not in tables:
        if wanted := [
            name for name in ("areas", "onset", "window_ms", "behaviour") if getattr(choices, name) is not None
        ]:
            if analysis.failures:
                raise RtgazeError(next(iter(analysis.failures.values())))
            in_json = " Markers in JSON are not read." * any("JSON" in note for note in analysis.notes)
            raise RtgazeError(
                f"No marker starts a trial.{in_json} Send `trial 1` and so on, on LSL's clock, or leave out "
                f"`{wanted[0]}=`."
            )
    elif choices.onset and tables["trials"]["onset"].isna().all():
        events = sorted(set().union(*analysis.experiment.events.values()) - {"end"})[:LISTED]
        known = f"one of their events ({', '.join(events)})" if events else "a marker that is sent within trials"
        raise RtgazeError(f"No trial has the marker '{choices.onset}'. Give `onset=` {known}.")


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    columns = list(dict.fromkeys(name for table in tables for name in table))
    # Without its empty columns, as pandas 2 warns of their type.
    table = pd.concat([t.dropna(axis=1, how="all") for t in tables], ignore_index=True).reindex(columns=columns)
    return table.fillna({name: "" for name in EXCLUSION_COLUMNS if name in table})


def tracking_tables(tracking: Tracking, analysis: Results, seen: dict) -> dict[str, pd.DataFrame]:
    """Return the tables of one recording and model. Each has the `LABELS`, except those `BY_TRIAL`."""
    choices, experiment = analysis.choices, analysis.experiment
    for remark in tracking.remarks:
        analysis.note(remark)
    copy = _judge_copy(tracking, seen, analysis)
    events = tracking.events(choices.events)
    tables = {**overview.check_tables(tracking), "events": events, "fixations": overview.placed_fixations(events)}
    tables["blinks"] = overview.flagged_blinks(tracking.samples)
    if has_battery := "start" in set((log := battery.read_battery_log(tracking.markers))["task"]):
        tables |= battery.battery_tables(tracking, log, choices)
        if "end" not in set(log["task"]):
            analysis.note(f"The battery in {tracking.name} was cut short, and is analysed as far as it went.")
    if not copy:
        tables |= experiment.measure(
            tracking,
            tables["fixations"],
            lambda remark, case: analysis.note(remark, case and f"{case} ({tracking.name})"),
        )
    if tracking.recording.manifest.is_online:
        analysis.note(ONLINE_DELAY)
    if tracking.recording.manifest.offset_estimated:
        analysis.note(
            "An estimated clock offset holds the reaction time, so latencies and looks over time are left out."
        )
        timed = ("trial_bins", "trial_samples")
        tables = {
            n: t.assign(**t.filter([*LATENCIES, "time_s"]) * math.nan) for n, t in tables.items() if n not in timed
        }

    row: dict = _describe(tracking, tables) | {"events": choices.events or tracking.detector}
    row |= describe_accuracy(tracking, tables.get("trials"), choices.max_error_deg)
    row["overall_accuracy_deg"] = overall_accuracy_deg(row["accuracy_deg"], row["std_deg"], row["expected_error_deg"])
    tables["quality_over_time"] = quality_over_time(tracking, choices.max_error_deg)
    if "areas" in tables:
        tables["areas"]["too_small"] = _too_small(tables["areas"], row)
    by_hand = experiment.by_hand.judge(tracking.folder_labels | labels_of(tracking))  # a copy may be listed too
    exclusion = (
        copy
        or by_hand
        or choices.judge_recording(row["rate_hz"], row["face_missing"])
        or _judge_calibration(tracking, experiment)
    )
    own_reasons = []
    if not (exclusion or has_battery):
        exclusion, own_reasons = _judge_trials(tables.get("trials"), experiment), ["trials"]
    by_trial = {name: tables.pop(name) for name in BY_TRIAL if name in tables}
    if exclusion:
        inherited = Exclusion("recording", f"its recording: {exclusion.excluded}")._asdict()
        tables |= {name: table.assign(**inherited) for name, table in tables.items() if name not in own_reasons}
    tables["recordings"] = pd.DataFrame([row | exclusion._asdict()])
    labels = dict(zip(LABELS, (tracking.name, tracking.participant, tracking.model), strict=True))
    return by_trial | {name: table.assign(**labels)[[*LABELS, *table]] for name, table in tables.items()}


def _describe(tracking: Tracking, tables: dict[str, pd.DataFrame]) -> dict:
    """The row of `recordings`, with the losses in its trials, and the battery's accuracy if it has that."""
    looking = [table for name, table in tables.items() if name in TRIAL_TABLES and name != "blink_trials"]
    spans = pd.DataFrame(
        [span for t in looking for span in t[["start", "stop"]].to_numpy(float)], None, ["start", "stop"]
    )
    row = overview.describe(tracking, spans[spans["start"] < spans["stop"]].drop_duplicates())
    if "fixation" in tables and len(targets := kept(tables["fixation"])):
        measures = ["accuracy_deg", "rms_deg", "std_deg", "filtered_rms_deg"]
        means = nested_mean(targets, measures, ["excluded"], ["trial"]).iloc[0]
        row |= {**means[measures], "accuracy_px": math.nan, "measured_by": "fixation task"}
    return row


def _judge_copy(tracking: Tracking, seen: dict[tuple, list[tuple[str, Manifest]]], analysis: Results) -> Exclusion:
    """Exclude a recording that is here already. `seen` has the earlier ones by their content, and gains this one."""
    manifest, gaze = tracking.recording.manifest, tracking.samples[["time", "raw_x", "gaze_yaw"]]
    content = (int(pd.util.hash_pandas_object(table, index=False).sum()) for table in (gaze, tracking.markers))
    earlier = seen[(tracking.model, *content)]
    for name, other in earlier:
        if other.labels == manifest.labels and (other.created == manifest.created or manifest.labels.participant):
            analysis.note(f"{tracking.name} is a copy of {name}, and is left out.")
            return Exclusion("duplicate", f"a copy of {name}")
        analysis.note("Some recordings have the very same samples and markers.", f"{name} and {tracking.name}")
    earlier.append((tracking.name, manifest))
    return Exclusion()


def _judge_calibration(tracking: Tracking, experiment: Experiment) -> Exclusion:
    """A recording without screen gaze stays only where none was meant to be had."""
    if tracking.samples["raw_x"].notna().any():
        return Exclusion()
    if refusals := [check.cause for check in tracking.checks if check.kind == "calibration" and check.refused]:
        return Exclusion("no_gaze", f"no screen gaze, as its calibration was refused ({refusals[-1]})")
    return (
        Exclusion("no_gaze", "no screen gaze to lay over the areas, as it has no calibration")
        if experiment.has_areas
        else Exclusion()
    )


def _judge_trials(trials: pd.DataFrame | None, experiment: Experiment) -> Exclusion:
    """A recording that adds no trial to the results is not counted as analysed."""
    if trials is None:
        return (
            Exclusion("no_trials", "no marker starts a trial")
            if experiment.has_areas or experiment.choices.onset
            else Exclusion()
        )
    if len(kept(trials)):
        return Exclusion()
    wanted = trials[~trials["exclusion_code"].isin(["filter", "by_hand"])]
    codes, reasons = (wanted if len(wanted) else trials)[EXCLUSION_COLUMNS].to_numpy().T
    if len(set(reasons)) == 1:
        return Exclusion(codes[0], f"no trial is left: {reasons[0]}")
    return Exclusion(
        codes[0] if len(set(codes)) == 1 else "no_trials", f"no trial is left, for reasons such as this: {reasons[0]}"
    )


def _too_small(areas: pd.DataFrame, recording: dict) -> pd.Series:
    """1 or 0, and NaN where accuracy was not measured."""
    ratio = areas["narrowest_deg"] / least_width(recording["overall_accuracy_deg"], recording["std_deg"])
    ratio = ratio.fillna(areas[["width", "height"]].min(axis=1) / least_width(recording["accuracy_px"]))
    return (ratio < 1).astype(float).where(ratio.notna())
