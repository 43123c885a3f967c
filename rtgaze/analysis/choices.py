"""The researcher's choices: the options, the file that keeps them, a behavioural table, and what is excluded.

An excluded row stays in its table. Its `exclusion_code` is for programs, and `excluded` gives the reason in words.
"""

import json
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from rtgaze.analysis.trials import Note, Trial, comparable
from rtgaze.core.errors import RtgazeError
from rtgaze.core.settings import Detector
from rtgaze.core.tables import MAX_BYTES, Row, Table, is_path, read_table, table_name
from rtgaze.procedures.setup import POOR_DEG

Code = Literal[
    "",
    # of a recording
    "unreadable", "duplicate", "low_rate", "no_face", "no_gaze", "no_trials",
    # of a trial, or of a recording whose trials all have it
    "recording", "by_hand", "filter", "no_areas", "unknown_area", "no_onset", "no_end", "no_time", "error", "data_loss",
    "someone_else", "failed_check", "expected_error",
    # of a trial in an online study
    "hidden", "left_full_screen", "zoomed", "resized", "camera_lost", "upload_lost",
]  # fmt: skip
OPERATORS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
FILTER = re.compile(r"\s*([^\s<>=!]+)\s*(<=|>=|!=|==|=|<|>)\s*([^<>=]*?)\s*")
TABLES = ("areas", "behaviour", "exclude")
REMARKS = ("reason", "note", "notes", "comment", "comments", "remark", "remarks", "")  # they select nothing
ALL_TRIALS = "all"
IDS = ("participant", "session", "trial")
NUMBER = re.compile(r"[-+]?(?!0\d)\d([\d.,]|[\s'’]\d{3})*([eE][-+]?\d+)?")  # but not 007, which is a name
# What PsychoPy writes for its own book-keeping, which would double the size of the tables.
PSYCHOPY_COLUMN = re.compile(
    r".*\.(started|stopped|ran)|thisrow\.t|notes|date|expname|expversion|expstart|psychopyversion|framerate"
)
LOOP_COLUMN = re.compile(r"(.*\.)?thisn")
EXCLUSION_COLUMNS = ["exclusion_code", "excluded"]


class Exclusion(NamedTuple):
    """Why something is left out. Both fields are empty for what is kept."""

    exclusion_code: Code = ""
    excluded: str = ""

    def __bool__(self) -> bool:
        return bool(self.exclusion_code)


class Choices(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True):
    """The options of an analysis. `rtgaze.analyze` explains each."""

    areas: Any = None
    page_areas: bool | None = None
    pictures: Path | None = None
    onset: str | None = None
    window_ms: tuple[float, float] | None = None
    bin_ms: float = Field(50, ge=1, le=60_000)
    by: tuple[str, ...] = ("condition",)
    pool_sessions: bool = False
    folders: str | None = None
    behaviour: Any = None
    where: tuple[str, ...] = ()
    exclude: Any = None
    review: bool = True
    min_rate: float = Field(14, ge=0)  # a 15 Hz camera passes
    max_missing: float = Field(0.3, ge=0, le=1)  # the rule of Saxena et al. 2023 for blink trials, applied to all
    max_error_deg: float = Field(POOR_DEG, gt=0)  # where the set-up advises calibrating again
    outside_is_lost: bool = False
    events: Detector | None = None
    compare: tuple[str, ...] = ()
    permutations: int = Field(1000, ge=100, le=100_000)
    seed: int = Field(0, ge=0)
    max_stimuli: int = Field(12, ge=0)

    @field_validator("by", "where", "compare", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _readable(self) -> "Choices":
        if self.window_ms and self.window_ms[1] - self.window_ms[0] < min(self.bin_ms, 20):
            raise RtgazeError(
                f"`window_ms=` runs from {self.window_ms[0]:g} to {self.window_ms[1]:g}. Give its start and then its "
                "end, in milliseconds from the onset."
            )
        for rule in self.where:
            parts = FILTER.fullmatch(rule)
            if not parts or (parts[2] in OPERATORS and not isinstance(comparable(parts[3]), float)):
                raise RtgazeError(f"`where=` has {rule!r}. Give one rule at a time, as correct=1, rt<3 or item!=a,b.")
        if odd := [pair for pair in self.compare if pair.count(" vs ") != 1]:
            raise RtgazeError(f'`compare=` has {odd[0]!r}. Name two conditions or roles, as in "related vs unrelated".')
        return self

    @property
    def window_s(self) -> tuple[float, float] | None:
        return self.window_ms and (self.window_ms[0] / 1000, self.window_ms[1] / 1000)

    @property
    def filtered_by(self) -> list[str]:
        """The variables that `where` names."""
        return [parts[1].casefold() for parts in map(FILTER.fullmatch, self.where) if parts]

    def judge_filter(self, values: Mapping[str, str]) -> Exclusion:
        """Return the exclusion of a trial with these values by the first rule of `where` that it does not meet."""
        for parts in filter(None, map(FILTER.fullmatch, self.where)):
            name, sign, wanted = parts.groups()
            value = comparable(values.get(name.casefold(), ""))
            if sign in OPERATORS:
                met = isinstance(value, float) and OPERATORS[sign](value, comparable(wanted))
            else:
                met = (value in [comparable(each.strip(" '\"")) for each in wanted.split(",")]) == (sign != "!=")
            if not met:
                odd = f", as {value!r:.40} is no number" * (
                    sign in OPERATORS and isinstance(value, str) and value != ""
                )
                return Exclusion("filter", f"it does not meet {parts[0].strip()}{odd}")
        return Exclusion()

    def judge_recording(self, rate_hz: float, face_missing: float) -> Exclusion:
        """Return the exclusion of a recording with this rate and this share of frames without a face."""
        if rate_hz < self.min_rate:
            return Exclusion("low_rate", f"{rate_hz:.1f} samples a second, under {self.min_rate:g}")
        if face_missing > self.max_missing:
            return Exclusion("no_face", f"no face in {face_missing:.0%} of the frames, over {self.max_missing:.0%}")
        return Exclusion()

    def judge_loss(self, data_loss: float) -> Exclusion:
        """Return the exclusion of a trial that lacks this share of its gaze."""
        if data_loss > self.max_missing:
            return Exclusion("data_loss", f"{data_loss:.0%} of the samples missing, over {self.max_missing:.0%}")
        return Exclusion()


def with_exclusions(table: pd.DataFrame, exclusions: list[Exclusion]) -> pd.DataFrame:
    """Return the table with one exclusion for each row in its `EXCLUSION_COLUMNS`."""
    return table.assign(**pd.DataFrame(exclusions, table.index, EXCLUSION_COLUMNS, object))


def kept(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that were not excluded."""
    return table[table["exclusion_code"] == ""]


def read_choices(settings: Path | str | None, given: Mapping[str, Any]) -> Choices:
    """Return the choices of a settings file, if there is one, with the `given` ones that are not None in their place.

    In the file, a table is a path from the file's own folder, or else a list of rows.

    Raises:
        RtgazeError: The file cannot be read, or a choice is unknown or out of range.
    """
    stored = {} if settings is None else _read_settings(Path(settings))
    if given.get("areas") is not None:  # the pictures lie beside the table that names them
        stored.pop("pictures", None)
        stored.pop("page_areas", None)
    try:
        return Choices(**stored | {name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise RtgazeError(f"{settings} has no setting {name!r}. Use {', '.join(Choices.model_fields)}.") from error
        where = f"`{name}=`" if given.get(name) is not None else f"In {settings}, {name}"
        raise RtgazeError(f"{where} cannot be {problem['input']!r:.60}. {problem['msg']}.") from error


def _read_settings(path: Path) -> dict[str, Any]:
    def located(value: Any) -> Any:
        if isinstance(value, list):
            return pd.DataFrame(value) if all(isinstance(row, dict) for row in value) else list(map(located, value))
        return path.parent / value if isinstance(value, str) else value

    try:
        if path.stat().st_size > 10 * MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 10**5} MB")
        stored = json.loads(path.read_bytes())
        return {name: located(value) if name in (*TABLES, "pictures") else value for name, value in stored.items()}
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        cause = getattr(error, "strerror", "it holds no names" if isinstance(error, AttributeError) else error)
        raise RtgazeError(
            f"{path} cannot be read as JSON ({cause}). Start from an analysis's settings.json."
        ) from error


def plain_cells(row: Row) -> dict[str, str]:
    """Return a row's named cells, with its numbers written in one way whatever the file's decimal mark."""
    numbers = {name: repr(value).removesuffix(".0") for name, value in row.numbers.items()}
    return {name: numbers.get(name, cell) for name, cell in row.cells.items() if name}


def marked_numbers(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """Return the columns that hold only numbers, if any of those has a comma or a thousands mark, and else none.

    Their table is then to be read again with them as numbers, so that `plain_cells` gives 2,5 as 2.5.
    """
    numeric = [name for name in columns if all(NUMBER.fullmatch(row.cells[name] or "0") for row in rows)]
    return numeric if any(re.search(r"[,\s'’]", row.cells[name]) for name in numeric for row in rows) else []


class HandExclusions:
    """A user's list of what to leave out. A row applies to all that matches its filled cells."""

    def __init__(self, table: Table | None, more: Sequence[Row] = ()) -> None:
        self.rows = [*(() if table is None else read_table(table, (), ("participant",))), *more]
        self._index: dict[tuple[str, ...], dict[tuple, list[Row]]] = defaultdict(lambda: defaultdict(list))
        self._used: set[str] = set()
        for row in self.rows:
            if not (keys := tuple(name for name, cell in row.cells.items() if cell and name not in REMARKS)):
                raise RtgazeError(f"{row.place}: the row names nothing to exclude. Give a participant or a trial.")
            self._index[keys][tuple(comparable(row.cells[key]) for key in keys)].append(row)

    def judge(self, values: Mapping[str, str]) -> Exclusion:
        """Return the exclusion of a recording or a trial with these values."""
        wanted = {keys: tuple(comparable(values.get(key, "")) for key in keys) for keys in self._index}
        rows = [row for keys, own in wanted.items() for row in self._index[keys].get(own, ())]
        self._used.update(row.place for row in rows)
        if not rows:
            return Exclusion()
        return Exclusion("by_hand", ": ".join(filter(None, ["excluded by hand", rows[0].cells.get("reason")])))

    def unused(self) -> list[Row]:
        """Return the rows that have matched nothing so far."""
        return [row for row in self.rows if row.place not in self._used]


class Behaviour:
    """Tables of responses or of participants, whose columns become variables of the trials.

    A row is about the trial that its `trial` names. PsychoPy's rows, which have a loop's `thisN` instead, are about the
    trials in their order. In a table that has neither column, a row is about all the trials of its participant.

    Attributes:
        rows: The cells of all the tables' rows.
    """

    def __init__(self, tables: Table | Sequence[Table]) -> None:
        self.rows: list[dict[str, str]] = []
        listed: Sequence[Any] = tables if isinstance(tables, list | tuple) else [tables]
        for given in listed:
            in_folder = sorted(Path(given).glob("*.csv")) if is_path(given) and Path(given).is_dir() else []
            self.rows += [row for table in in_folder or [given] for row in _behaviour_rows(table)]
        self._by_participant = defaultdict(list)
        for row in self.rows:
            self._by_participant[comparable(row["participant"])].append(row)
        self._joined: dict[int, str] = {}  # the recording that each row of a trial went to

    def join(self, trials: Sequence[Trial], note: Note) -> None:
        """Add the values of their rows to the variables of one recording's trials.

        Raises:
            RtgazeError: It is not clear which row is about which trial.
        """
        labels = trials[0].labels
        rows = self._by_participant.get(comparable(labels["participant"]), [])
        if session := trials[0].values.get("session"):
            rows = [row for row in rows if comparable(row.get("session") or session) == comparable(session)]
        about_trials = [row for row in rows if _is_about_a_trial(row)]
        named = [row for row in about_trials if row.get("trial")]
        pairs = _by_name(trials, named) if named else _in_order(trials, about_trials) if about_trials else []
        for _, row in pairs:
            if self._joined.setdefault(id(row), labels["recording"]) != labels["recording"]:
                raise RtgazeError(
                    f"The behavioural rows of {labels['participant']} fit {self._joined[id(row)]} as well. Give each "
                    "recording a session, and the table a `session` column."
                )
        if not rows or (len(pairs) < len(trials) and any(map(_is_about_a_trial, self.rows))):
            note("Some trials have no row in the behavioural table, so they lack its values.", labels["participant"])
        general = [(trial, row) for row in rows if not _is_about_a_trial(row) for trial in trials]
        for key in dict.fromkeys(key for row in rows for key in row if key not in IDS):
            _add_variable(key, [(trial, row[key]) for trial, row in pairs + general if row.get(key)], note)


def _behaviour_rows(table: Table) -> list[dict[str, str]]:
    rows = read_table(table, (), ("participant",))
    if not rows:
        raise RtgazeError(f"{table_name(table)} has a header but no rows. Leave it out.")
    from_psychopy = any(map(LOOP_COLUMN.fullmatch, rows[0].cells))
    columns = [name for name in rows[0].cells if name and not (from_psychopy and PSYCHOPY_COLUMN.fullmatch(name))]
    if numeric := marked_numbers(rows, [name for name in columns if name not in IDS]):
        rows = read_table(table, (), ("participant",), numeric)
    cells = [{name: own[name] for name in columns} for own in map(plain_cells, rows)]
    if "trial" in columns or from_psychopy:
        # PsychoPy also writes rows for its instructions.
        cells = [row for row in cells if _is_about_a_trial(row) or row.get("trial") == ALL_TRIALS]
    else:
        cells = [row | {"trial": ALL_TRIALS} for row in cells]
    if not all(row["participant"] for row in cells):
        raise RtgazeError(f"{table_name(table)} has a row without a participant. Fill in every row.")
    return cells


def _is_about_a_trial(row: Mapping[str, str]) -> bool:
    return (
        row["trial"] != ALL_TRIALS
        if row.get("trial")
        else any(cell and name.endswith("thisn") for name, cell in row.items())
    )


def _by_name(trials: Sequence[Trial], rows: list[dict[str, str]]) -> list[tuple[Trial, dict[str, str]]]:
    """Where a name comes again, as in each block, the rows and the trials of that name are paired in order."""
    waiting, names = defaultdict(list), Counter(comparable(trial.name) for trial in trials)
    for row in rows:
        waiting[comparable(row["trial"])].append(row)
    if odd := [name for name in names if name in waiting and names[name] != len(waiting[name])]:
        raise RtgazeError(
            f"The behavioural table has {len(waiting[odd[0]])} rows for trial {str(odd[0]).removesuffix('.0')}, and "
            f"the markers have {names[odd[0]]} such trials. Give each trial its own name, or each session its label."
        )
    shifted = (0 in names) != (0 in waiting) and names.keys() - waiting.keys() and waiting.keys() - names.keys()
    if shifted or not names.keys() & waiting.keys():
        raise RtgazeError(
            f"The markers' trials run from {trials[0].name} to {trials[-1].name}, and the behavioural table's from "
            f"{rows[0]['trial']} to {rows[-1]['trial']}. Number them in the same way."
        )
    return [(trial, own.pop(0)) for trial in trials if (own := waiting.get(comparable(trial.name)))]


def _in_order(trials: Sequence[Trial], rows: list[dict[str, str]]) -> list[tuple[Trial, dict[str, str]]]:
    """The rows of the one loop, or of all loops, that has as many as there are trials."""
    loops = {name for row in rows for name in row if LOOP_COLUMN.fullmatch(name)}
    choices = {tuple(n for n, row in enumerate(rows) if row.get(loop)) for loop in loops} | {tuple(range(len(rows)))}
    if len(fitting := [own for own in choices if len(own) == len(trials)]) != 1:
        raise RtgazeError(
            f"There are {len(trials)} trials, and the behavioural table's loops have "
            f"{', '.join(map(str, sorted(map(len, choices))))} rows. Add a column `trial` with each marker's number."
        )
    return [(trial, rows[n]) for trial, n in zip(trials, fitting[0], strict=True)]


def _add_variable(key: str, values: list[tuple[Trial, str]], note: Note) -> None:
    both = [(trial, comparable(trial.variables[key]), comparable(v)) for trial, v in values if trial.variables.get(key)]
    if differing := [trial for trial, marked, given in both if marked != given]:
        if {marked for _, marked, _ in both} & {given for _, _, given in both}:
            raise RtgazeError(
                f"The markers and the behavioural table differ on {key} in trial {differing[0].name}. Check that the "
                "rows belong to these trials, or rename the column."
            )
        note(f"The behavioural table's {key} is not the markers', so it is named behaviour_{key}.", differing[0].name)
        key = f"behaviour_{key}"
    if len({id(trial) for trial, _ in values}) < len({(id(trial), comparable(value)) for trial, value in values}):
        raise RtgazeError(f"The behavioural table has several values of {key} for one trial. Add a column `trial`.")
    for trial, value in values:
        trial.variables[key] = trial.variables.get(key) or value
