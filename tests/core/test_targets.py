import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtgaze import RtgazeError, Screen
from rtgaze.core.targets import Target, read_targets, split_blocks

SCREEN = Screen(2560, 1440)
CLEAN = [Target(0, 1.697, 253, 141), Target(1.697, 3.5, 2303, 141.5)]


def read(tmp_path, content, duration_s=10):
    path = tmp_path / "targets.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_targets(path, SCREEN, duration_s)


SAVED = {
    "clean": "start,stop,x,y\n0,1.697,253,141\n1.697,3.5,2303,141.5\n",
    "excel": "\ufeffStart,Stop,X,Y\r\n0,1.697,253,141\r\n1.697,3.5,2303,141.5\r\n,,,\r\n",
    "decimal commas": "sep=;\nstart;stop;x;y\n0;1,697;253;141\n1,697;3,5;2303;141,5",
    "thousands marks": "start;stop;x;y\n0;1,697;253;141\n1,697;3,5;2.303;141,5",
    "tabs and a title": b"Sitzung f\xfcr P1\n\ny\tx\tstop\tstart\n141\t253\t1.697\t0\n\n141.5\t2303\t3.5\t1.697\n",
    "shuffled": 'n, start, stop, x, y, kind\n"a, b", 1.697, 3.5, 2303, 141.5, CALIBRATION\n,0,1.697,253,141,\n',
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


BAD = {
    "no column y": "start,stop,x\n0,1,2\n",
    "no targets": "start,stop,x,y\n",
    "two columns named 'x'": "start,stop,x,y,x\n0,1,2,3,4\n",
    "line 3: x is 'left'": "start,stop,x,y\n0,1,2,3\n1,2,left,3\n",
    "start is '#DIV/0!'": "start,stop,x,y\n#DIV/0!,1,2,3\n1,2,3,4\n",
    "line 2: y is ''": "start,stop,x,y\n0,1,2\n",
    "line 2: x is 'nan'": "start,stop,x,y\n0,1,nan,3\n",
    "line 2: more cells": "start,stop,x,y\n0,1,5,200,300\n",
    "two ways": 'start,stop,x,y\n0,1,"1,234",3\n',
    "start before stop": "start,stop,x,y\n2,1,2,3\n",
    "off the screen": "start,stop,x,y\n0,1,-400,3\n",
    "in seconds": "start,stop,x,y\n0,1000,2,3\n1000,2000,2,3\n",
    "one target at a time": "start,stop,x,y\n0,2,2,3\n1,3,2,3\n",
    "'valid' is not known": "start,stop,x,y,kind\n0,2,2,3,valid\n",
}


@pytest.mark.parametrize(("message", "content"), BAD.items(), ids=BAD)
def test_a_bad_table_names_its_fault(tmp_path, message, content):
    with pytest.raises(RtgazeError, match=message):
        read(tmp_path, content)


@given(st.text(alphabet='0123456789,;.\t\n\r "-eE\0x', max_size=60))
def test_any_table_gives_targets_on_the_screen_or_a_clear_error(tmp_path_factory, body):
    with contextlib.suppress(RtgazeError):
        for target in read(tmp_path_factory.getbasetemp(), "start,stop,x,y\n0,0.5,1,1\n" + body):
            assert target.start < target.stop
            assert 0 <= target.x <= SCREEN.width_px


def test_blocks_end_at_another_kind_or_after_a_pause_once_they_can_be_fitted():
    slow = [Target(5 * n, 5 * n + 1, n, 0) for n in range(4)]
    later = [Target(30, 31, 0, 0), Target(31, 32, 5, 5, "pursuit")]
    checks = [Target(32, 33, 1, 1, "validation"), Target(33, 34, 2, 2, "validation")]
    drifts = [Target(34, 35, 1, 1, "drift"), Target(35, 36, 1, 1, "drift")]
    assert split_blocks(slow + later + checks + drifts) == [slow, later, checks, drifts[:1], drifts[1:]]
