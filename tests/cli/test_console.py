import os
import sys

from rtgaze.cli.console import import_quietly


def test_what_native_code_prints_during_an_import_is_dropped_and_later_errors_are_not(tmp_path, monkeypatch, capfd):
    (tmp_path / "noisy.py").write_text("import os; os.write(2, b'objc[1]: Class A is implemented in both')")
    monkeypatch.syspath_prepend(tmp_path)
    import_quietly("noisy")
    os.write(2, b"later")
    assert sys.modules.pop("noisy")
    assert capfd.readouterr().err == "later"
