"""The words that an online participant reads, where they differ from those in the lab or come in addition."""

from collections.abc import Mapping

from rtgaze.procedures.texts import TEXTS

PAGE_TEXTS: Mapping[str, str] = {
    "next": "Continue",
    "retry": "Try again",
    "agree": "I agree",
    "decline": "I do not agree",
    "declined": "Nothing was recorded. You can close this tab.",
    "unfit_browser": "This browser cannot run the study. Please use a recent Chrome, Edge or Firefox on a computer.",
    "needs_https": "The camera works only if the study's address begins with https. Please tell the researchers.",
    "allow_camera": "Please allow this page to use your camera.",
    "camera_refused": "The camera is blocked. Allow it with the symbol beside the address bar, and try again.",
    "no_camera": "No camera could be opened. Plug one in, close other programs that use it, and try again.",
    "full_screen": "The study will now fill your screen. Please leave it so until the end.",
    "seating": (
        "Put your computer on a table, and sit so that your face about fills the outline.\n"
        "Light should fall on your face, and not come from behind you.\n"
        "If you wear glasses, make sure that no reflection hides your eyes.\n"
        "From now on, do not move the screen or the camera."
    ),
    "slow": TEXTS["slow"],
    "card": "Hold a bank card flat against the screen.\nDrag the red corner until the picture is as large as the card.",
    "distance": (
        "Now we measure how far away you sit. Keep your head still.\n\n"
        "Close your right eye, and keep looking at the square.\n"
        "Press Space to start the red dot, and watch it from the corner of your eye.\n"
        "Press Space again the moment that it vanishes."
    ),
    "distance_left": "Still to do:",
    "distance_result": "Open both eyes again. Is this about your distance from the screen?",
    "distance_again": "No, measure again",
    "distance_unsure": "That measurement cannot be right. Match the card closely, and keep looking at the square.",
    "sit_closer": "The pictures would not fit on your screen from this distance. Sit closer, and measure again.",
    # The page cannot see the head, so the pointer leads it and does not follow it.
    "head": (
        "Keep your eyes on the dot, while you draw slow, wide circles with your nose.\n\n"
        "The blue pointer shows which way to turn your head."
    ),
    "lean": (
        "Keep your eyes on the dot, and your face towards the screen.\n\n"
        "Lean the way the blue pointer shows: up is forwards, and down is back."
    ),
    "preview_quick": "Watch the flower. When it has a blue pointer, turn your head the way that it points.",
    "battery_end": "That was the last task. Please keep this tab open.",
    "interrupted_fullscreen": "The study is paused, because it no longer fills the screen.",
    "interrupted_zoom": "The study is paused, because the page was zoomed. Please zoom back to how it was.",
    "interrupted_resized": "The study is paused, because the page changed its size. Please put it back as it was.",
    "interrupted_camera": "The study is paused, because the camera has stopped. Please check that it is plugged in.",
    "interrupted_hidden": "The study is paused while this tab is hidden.",
    "to_full_screen": "Fill the screen again",
    "go_on_anyway": "I cannot fix this. Go on anyway.",
    "uploading": "The camera is off. Your recording is being sent. Please keep this tab open.",
    "upload_stuck": (
        "Your recording is not getting through. Please check your connection, and keep this tab open.\n"
        "If that does not help, save the rest as a file and send it to the researchers."
    ),
    "save_file": "The camera is off. Please save this file, and send it to the researchers.",
    "save": "Save the file",
}
