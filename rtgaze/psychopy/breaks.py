"""The one call that an experiment makes between trials. It runs in the experiment's own process."""

from typing import Any


def between_trials(win: Any, tracker: Any, chin_rest: bool = True) -> list[dict[str, Any]]:
    """Guide the head back if it has left its calibrated range, and do what the experimenter asked for in the monitor.

    It returns at once if there is nothing to do.

    Args:
        win: The experiment's window, which is hidden while the tracker shows its own.
        tracker: The ioHub device. In Builder it is called `eyetracker`.
        chin_rest: Whether to guide the head. Turn it off for people who cannot follow instructions.

    Returns:
        What `runSetupProcedure` returned for each procedure, with its name as `procedure`. It is empty if none ran.
    """
    if not (due := tracker.getDueProcedures(chin_rest)):
        return []
    from psychopy.iohub.util import hideWindow, showWindow

    background = background_of(win)
    hideWindow(win)
    try:
        return [
            {"procedure": name} | tracker.runSetupProcedure({"procedure": name, "background": background})
            for name in due
        ]
    finally:
        showWindow(win)
        win.flip()


def background_of(win: Any) -> list[int]:
    """Return the red, green and blue of a PsychoPy window's background, from 0 to 255."""
    return [round(float(part)) for part in win._color.rgb255]
