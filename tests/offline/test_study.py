import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from rtgaze.core.errors import RtgazeError
from rtgaze.exchange.clips import Import, make_recording
from rtgaze.offline import process as offline
from rtgaze.offline.parallel import run_all
from rtgaze.offline.results import read_processing
from rtgaze.recording.folder import RecordingFolder
from tests import manual
from tools.simulate import clips

RECORDINGS = 65


@pytest.fixture
def recording(clip, tmp_path):
    make_recording(Import(clip, tmp_path / "out", screen=clips.SCREEN, targets=clip.with_name("targets.csv")))
    return RecordingFolder(tmp_path / "out")


def test_only_what_has_changed_is_computed_again(recording):
    def run(**request):
        frames = []
        ((folder, _, up_to_date),) = offline.process_recording(
            recording, offline.Request(**request), lambda: frames.append(1)
        )
        return bool(frames), up_to_date, (folder / "samples.csv").read_bytes()

    *did, first = run()
    assert (did, run()) == ([True, False], (False, True, first))
    assert run(mapping="polynomial")[:2] == run(events="idt")[:2] == (False, False)
    assert run() == (False, False, first)

    targets = recording.folder / "targets.csv"
    targets.write_bytes(b"".join(line for n, line in enumerate(targets.read_bytes().splitlines(True)) if n != 2))
    *did, fewer = run()
    assert (did, fewer != first) == ([False, False], True)

    folder = offline.output_folder(recording)
    for name, networks in (("samples.csv", False), ("observations.bin", True)):
        (folder / name).write_bytes((folder / name).read_bytes()[:5000])
        if networks:
            (folder / "events.csv").unlink()
        assert run() == (networks, False, fewer)


def test_one_recording_on_two_cores_gives_the_same_files_as_on_one(recording):
    def checksums(workers):
        offline.process(recording.folder, workers=workers, force=True)
        made = read_processing(offline.output_folder(recording)).checksums
        return made["samples.csv"], made["events.csv"]

    assert checksums(2) == checksums(1)


def test_a_worker_that_dies_fails_only_its_own_item():
    results = dict(run_all(eval, ["1 + 1", "__import__('os')._exit(1)", "1 / 0", "3"], 2))
    assert (results.pop("1 + 1"), results.pop("3")) == (2, 3)
    assert all(isinstance(error, RtgazeError) for error in results.values())
    assert sorted(("died" in str(e), "ZeroDivision" in str(e)) for e in results.values()) == [
        (False, True),
        (True, False),
    ]


def results_in(study):
    files = [
        path
        for name in ("samples.csv", "events.csv", "processing.json")
        for path in study.glob(f"*/processed/*/{name}")
    ]
    assert not list(study.rglob("*.unfinished"))
    return {path.relative_to(study): path.read_bytes() for path in files}


def test_cores_and_a_cluster_that_loses_a_worker_give_the_serial_results(tmp_path):
    serial, images = tmp_path / "serial", clips.demo_images()
    for number in range(RECORDINGS):
        video = clips.write_video(tmp_path / "face.mkv", images[3 * number : 3 * number + 12])
        make_recording(Import(video, serial / f"{number:02d}"))
    (serial / "07" / "video.mkv").write_text("not a video")
    cores, cluster = (shutil.copytree(serial, tmp_path / name) for name in ("cores", "cluster"))
    for study, workers in ((serial, 1), (cores, 2)):
        done = clips.run("process", study, "--workers", workers)
        assert (done.returncode, done.stderr.splitlines()[-1]) == (
            1,
            f"rtgaze: 1 of {RECORDINGS} failed: {study / '07'}",
        )
    assert len(results_in(serial)) == 3 * (RECORDINGS - 1)
    assert results_in(cores) == results_in(serial)
    assert clips.run("process", cores, "--workers", 1).stdout.count("is up to date") == RECORDINGS - 1

    with ExitStack() as running:

        def start(*words):
            command = [
                sys.executable,
                "-m",
                *words,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
            started = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, env=variables))
            running.callback(started.kill)
            return started

        file = tmp_path / "scheduler.json"
        start("distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", file)
        clips.wait_until(lambda: file.exists() and "}" in file.read_text())
        address = re.search(r"tcp://[\d.:]+", file.read_text())[0]
        workers = [start("distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        (written,) = manual.taken_by(__file__)
        ours = {"study": cluster, "tcp://head-node:8786": address}
        with clips.start(*(ours.get(word, word) for word in written.split()[1:])) as run:
            clips.wait_until(lambda: len(list(cluster.glob("*/processed/*/processing.json"))) > 20, 120)
            workers[0].kill()
            assert len(list(cluster.glob("*/processed/*/processing.json"))) < RECORDINGS - 1
            _, errors = run.communicate(timeout=120)
    assert (run.returncode, f"1 of {RECORDINGS} failed" in errors) == (1, True)
    assert results_in(cluster) == results_in(serial)
