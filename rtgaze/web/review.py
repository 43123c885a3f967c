"""The review: a page that lists a study's recordings, plays each, and saves exclusions and drawn areas.

The page names a recording by its name in the list, and a picture by a key. No request holds a path.
"""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import StringConstraints
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from rtgaze.analysis.areas import AreaTable
from rtgaze.analysis.choices import TABLES, Choices, HandExclusions, plain_cells, read_choices
from rtgaze.analysis.experiment import Experiment, labels_of
from rtgaze.analysis.reviewed import AREAS, EXCLUSIONS, find_tables, read_exclusions, read_reviewed, recording_of
from rtgaze.analysis.study import Results, tracking_tables
from rtgaze.analysis.tracking import Tracking, named
from rtgaze.analysis.trials import comparable
from rtgaze.core.errors import RtgazeError, explained
from rtgaze.core.files import replacing
from rtgaze.core.tables import is_path
from rtgaze.recording.folder import find_recordings
from rtgaze.recording.tables import TableWriter, safe_text
from rtgaze.web.interface import route
from rtgaze.web.review_recording import OpenRecording, area_scopes
from rtgaze.web.server import application, refusal, serve

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500, pattern=r"^[^\p{Cc}]*$")]
MOST_TRIALS_LOST = 0.5  # in the order of the list, losing this share counts as much as reaching a limit of `Choices`


@contextmanager
def serve_review(
    path: Path | str,
    settings: Path | None = None,
    areas: Path | None = None,
    pictures: Path | None = None,
    port: int = 0,
    browser: bool = False,
) -> Iterator[str]:
    """Serve the review until the block ends.

    Args:
        path: A recording, or a folder that holds some.
        settings: The options of the analysis. By default they are those of `settings.json` in `path`, if it is there.
        areas: A table of areas. Without it and without settings, `areas.csv` in `path` is used if it is there.
        pictures: The folder from which that table's pictures are found.
        port: The port, or 0 for any free one.
        browser: Whether to open the page in the user's browser.

    Yields:
        The page's address.

    Raises:
        RtgazeError: If there is no recording, a table cannot be read, or the port cannot be used.
    """
    with closing(Review(Path(path), settings, areas, pictures)) as review:

        def tracks(request: Request) -> Response:
            query = request.query_params
            data = review.opened(query.get("recording", ""), query.get("model")).tracks()
            return Response(data, media_type="application/octet-stream")

        def picture(request: Request) -> Response:
            data = review.picture(request.path_params["key"])
            return Response(data, media_type="image/png") if data else refusal("No such picture.", 404)

        routes = [Route("/api/tracks", tracks), Route("/api/pictures/{key}", picture)]
        routes += [route("GET", call) for call in (review.study, review.verdict, review.outline, review.moment)]
        routes += [route("POST", call) for call in (review.exclude, review.include, review.draw, review.erase)]
        with serve(application(routes, page="review.html"), port, browser) as address:
            yield address


class Review:
    """The calls of the review's page. `serve_review` explains the arguments. Each call can raise `RtgazeError`."""

    def __init__(self, path: Path, settings: Path | None, areas: Path | None, pictures: Path | None) -> None:
        self._root, self._found = path.resolve(), find_recordings(path)
        self._folders = named(self._found)
        # What the user names on the command line belongs to the study too.
        named_folders = [file.parent for file in (settings, areas) if file] + ([pictures] if pictures else [])
        self._readable_folders = [self._root, *(folder.resolve() for folder in named_folders)]
        if not settings and (path / "settings.json").is_file():
            settings = self._require_readable(path / "settings.json")
        if not settings and not areas and (path / "areas.csv").is_file():
            areas = path / "areas.csv"
        self._choices = read_choices(settings, {"areas": areas, "pictures": pictures})
        for tables in (getattr(self._choices, name) for name in TABLES):
            for table in filter(is_path, tables if isinstance(tables, list) else [tables]):
                self._require_readable(Path(table))
        options = {"--settings": settings, "--areas": areas, "--pictures": pictures}
        words = [str(path), *(str(word) for pair in options.items() if pair[1] for word in pair)]
        words += ["--review"] * (not self._choices.review)
        self._command = " ".join(["rtgaze analyze", *(f'"{word}"' if " " in word else word for word in words)])
        self._experiment = self._new_experiment()
        self._open: OpenRecording | None = None
        self._models: list[str] = []
        self._judged: dict[tuple[str, str | None], dict[str, Any]] = {}
        self._opening, self._judging = threading.RLock(), threading.RLock()

    def study(self) -> dict[str, Any]:
        """Return the study's name, its recordings' names, and the command that analyses it as it is shown."""
        return {"name": _text(self._root.name), "recordings": list(self._folders), "command": _text(self._command)}

    def verdict(self, recording: str, model: str | None = None, trials: bool = True) -> dict[str, Any]:
        """Return a recording's quality, and what an analysis would exclude of it and, if asked, of each trial."""
        self._folder(recording)
        with self._judging:
            if (recording, model) not in self._judged:
                self._judged[recording, model] = self._judge(recording, model)
            judged = dict(self._judged[recording, model])
            by_hand = HandExclusions(None, read_reviewed(self._found, self._root).exclusions)
        judged["by_hand"] = by_hand.judge(judged.pop("labels")).excluded
        own = [{"by_hand": by_hand.judge(values).excluded, **rest} for values, rest in judged.pop("trials")]
        judged["kept_trials"] = sum(not (trial["by_hand"] or trial["excluded"]) for trial in own)
        return judged | {"trial_count": len(own), "trials": own * trials}

    def outline(self, recording: str, model: str | None = None) -> dict[str, Any]:
        """Open a recording, and return all that its timeline shows but the tracks."""
        with self._opening:
            opened, models = self.opened(recording, model), self._models
        return opened.outline() | {"model": opened.tracking.model, "models": models, "drawn": self._drawn()}

    def moment(self, recording: str, sample: int, model: str | None = None) -> dict[str, Any]:
        """Return the face and the screen at one sample."""
        return self.opened(recording, model).moment(sample)

    def picture(self, key: str) -> bytes | None:
        """Return a stimulus that a moment has named, as a PNG file."""
        encode = self._open.pictures.get(key) if self._open else None
        return encode() if encode else None

    def exclude(self, recording: str, reason: Words, number: int | None = None) -> None:
        """Exclude a recording or, given its number from 1, one of its trials."""
        with self._judging:
            opened, folder, table = self.opened(recording), self._folder(recording), self._own_table(EXCLUSIONS)
            cells = {"participant": "", "recording": folder.relative_to(self._root).as_posix()}
            cells |= {"trial": "", "trial_number": "", "reason": reason}
            cells["recording"] = folder.name if folder == self._root else cells["recording"]
            if _text(cells["recording"]) != cells["recording"]:
                raise RtgazeError("The folder's name is not Unicode, so no table can hold it. Rename the folder.")
            label = opened.tracking.recording.manifest.labels.participant or ""
            cells["participant"] = "" if label.startswith("#") else label  # or the row would be read as a comment
            cells |= {} if number is None else opened.selector(number)
            _save(table, [*(row.cells for row in (read_exclusions(table) if table.exists() else ())), cells])

    def include(self, recording: str, number: int | None = None) -> None:
        """Take back what `exclude` did."""
        with self._judging:
            folder, removed = self._folder(recording), False
            cells = {"trial": "", "trial_number": ""} if number is None else self.opened(recording).selector(number)
            for table in find_tables(EXCLUSIONS, [folder], self._root):
                rows = read_exclusions(table)
                others = [
                    row.cells
                    for row in rows
                    if not (row.cells["recording"] and recording_of(row, table) == folder)
                    or any(comparable(row.cells.get(name, "")) != comparable(cell) for name, cell in cells.items())
                ]
                if len(others) < len(rows):
                    _save(table, others)
                    removed = True
            if not removed:
                raise RtgazeError(f"A row that was written by hand excludes this. Change it in {EXCLUSIONS}.")

    def draw(
        self,
        recording: str,
        number: int,
        name: Words,
        shape: Literal["rectangle", "ellipse", "polygon"],
        points_px: list[tuple[int, int]],
        scope: str = "",
    ) -> list[dict[str, str]]:
        """Add an area, and return the rows of all that were drawn.

        Args:
            recording: The recording on whose screen it was drawn. The area holds for screens of that size.
            number: The trial in which it was drawn, from 1.
            name: Its name.
            shape: Its shape.
            points_px: A polygon's corners, or two opposite corners of another shape's box.
            scope: The variable whose value in that trial selects the area's trials. By default it holds in all.
        """
        opened = self.opened(recording)
        opened.selector(number)
        trial = opened.trials[number - 1]
        if safe_text(name) != name or name.startswith("#"):
            raise RtgazeError("A spreadsheet would not keep that name as text. Begin it with a letter.")
        if len(points_px) < 2 or "screen" not in trial.labels or scope not in ("", *area_scopes(trial)):
            raise RtgazeError("That area cannot be placed in this trial. Draw it again.")
        xs, ys = zip(*points_px, strict=True)
        if shape == "polygon":
            place = {"x": "0", "y": "0", "vertices": "; ".join(f"{x} {y}" for x, y in points_px)}
        else:
            box = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)
            place = {key: f"{value:g}" for key, value in zip(("x", "y", "width", "height"), box, strict=True)}
        cells = {"area": name, "shape": shape, **place, "units": "screen", "screen": trial.labels["screen"]}
        with self._judging:
            return self._change_areas([*self._drawn(), cells | ({scope: trial.values[scope]} if scope else {})])

    def erase(self, row: dict[str, str]) -> list[dict[str, str]]:
        """Remove one of the rows that `draw` returns, and return the others."""
        with self._judging:
            return self._change_areas([other for other in self._drawn() if other != row])

    def opened(self, recording: str, model: str | None = None) -> OpenRecording:
        """Return a recording, which is opened in place of the one before. By default any of its models will do."""
        with self._opening:
            tracking = self._open.tracking if self._open else None
            if not (self._open and tracking and tracking.name == recording and model in (None, tracking.model)):
                trackings = self._trackings(recording)
                fresh = OpenRecording(_of_model(trackings, model), self._experiment, self._is_readable)
                self.close()
                self._open, self._models = fresh, [each.model for each in trackings]
            return self._open

    def close(self) -> None:
        """Close the open recording's video."""
        if self._open:
            self._open.close()

    def _folder(self, recording: str) -> Path:
        if recording not in self._folders:
            raise RtgazeError("The study has no such recording. Choose one from its list.")
        return self._folders[recording]

    def _trackings(self, recording: str) -> list[Tracking]:
        folder = self._folder(recording)
        if not folder.is_relative_to(self._root):
            raise RtgazeError(f"{recording} is a link that leads out of the study. Review it where it lies.")
        for link in filter(os.path.islink, folder.rglob("*")):
            self._require_readable(link)
        return Results(self._experiment, self._folders).trackings(recording)

    def _judge(self, recording: str, model: str | None) -> dict[str, Any]:
        """What the analysis makes of a recording, without the review's exclusions, which change often."""
        results = Results(self._experiment, self._folders)
        tracking = self._open.tracking if self._open else None
        try:
            if not (tracking and (tracking.name, tracking.model) == (recording, model)):
                tracking = _of_model(self._trackings(recording), model)
            tables = tracking_tables(tracking, results, defaultdict(list))
        except RtgazeError as error:
            return {"problem": _text(str(error)), "badness": 2000, "labels": {"recording": recording}, "trials": []}
        (row,) = tables["recordings"].to_dict("records")
        expected_deg = tracking.samples.reindex(columns=["expected_error_deg"]).iloc[:, 0].dropna()
        row["expected_error_deg"] = expected_deg.median() if len(expected_deg) else math.nan
        rows = tables["trials"][["excluded", "data_loss"]].to_dict("records") if "trials" in tables else []
        trials = [
            trial.values | {"trial_number": str(n)} for n, trial in enumerate(self._experiment.trials(tracking), 1)
        ]
        shown = ("participant", "session", "duration_s", "rate_hz", "data_loss", "accuracy_deg", "expected_error_deg")
        return {name: row[name] for name in (*shown, "excluded")} | {
            "badness": _badness(row, [bool(trial["excluded"]) for trial in rows], self._choices),
            "notes": results.notes,
            "labels": tracking.folder_labels | labels_of(tracking),
            "trials": list(zip(trials, rows, strict=True)),
        }

    def _new_experiment(self) -> Experiment:
        return Experiment(self._choices, read_reviewed(self._found, self._root)._replace(exclusions=()), self._found)

    def _drawn(self) -> list[dict[str, str]]:
        table = self._own_table(AREAS)
        rows = map(plain_cells, AreaTable(table).rows if table.exists() else ())
        return [{name: cell for name, cell in cells.items() if cell} for cells in rows]

    def _change_areas(self, rows: list[dict[str, str]]) -> list[dict[str, str]]:
        """Save the rows, unless the analysis would refuse them in the open recording."""
        table, before = self._own_table(AREAS), self._drawn()
        _save(table, rows)
        try:
            experiment = self._new_experiment()
            if self._open:
                self._open.lay_out(experiment)
        except RtgazeError as error:
            _save(table, before)
            raise RtgazeError(f"Not saved: {str(error).split(': ', 1)[-1]}") from error
        self._experiment, self._judged = experiment, {}
        return self._drawn()

    def _own_table(self, name: str) -> Path:
        return self._require_readable(self._root / name)

    def _is_readable(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self._readable_folders))

    def _require_readable(self, path: Path) -> Path:
        if not self._is_readable(path):
            raise RtgazeError(f"{path} lies outside the study, so the review does not read it. Copy it into the study.")
        return path


def _of_model(trackings: Sequence[Tracking], model: str | None) -> Tracking:
    for tracking in trackings:
        if model in (None, tracking.model):
            return tracking
    raise RtgazeError("The recording has no results of that model. Load the page again.")


def _badness(row: Mapping[str, Any], lost: Sequence[bool], choices: Choices) -> float:
    """The worst of a recording's figures, as a share of its limit. One that is excluded comes before all others."""
    shares = [row[name] / choices.max_error_deg for name in ("accuracy_deg", "expected_error_deg")]
    shares += [row["data_loss"] / max(choices.max_missing, 0.01), sum(lost) / max(len(lost), 1) / MOST_TRIALS_LOST]
    return 1000 * bool(row["excluded"]) + max(share for share in shares if not math.isnan(share))


def _save(table: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """Replace a table in one step, or remove it if no row is left."""
    columns = list(dict.fromkeys(name for row in rows for name in row if name))
    try:
        if not rows:
            table.unlink(missing_ok=True)
            return
        with replacing(table) as scratch, closing(TableWriter(scratch, columns)) as writer:
            for row in rows:
                writer.write(row.get(name, "") for name in columns)
    except OSError as error:
        raise RtgazeError(f"Not saved: {explained(error)}") from error


def _text(name: str) -> str:
    """A path from an old archive may not be Unicode, which JSON cannot hold."""
    return name.encode(errors="replace").decode()
