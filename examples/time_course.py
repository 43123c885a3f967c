# %% [markdown]
# # From webcam videos to a time course of looks
#
# Run the cells in Jupyter (through Jupytext), VS Code or Spyder, or run the file as a script.
# Everything is written into the current folder.

# %%
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import rtgaze
from rtgaze import demo

# %% [markdown]
# ## The videos, and what was on the screen
#
# The demo's rendered participant stands in for yours. They look at the targets of a calibration, and then at six more.
# We treat each of those six as a trial, whose target is on the left, in the middle or on the right.

# %%
Path("videos").mkdir(exist_ok=True)
shutil.copyfile(demo.VIDEO, "videos/p01.mp4")
videos = pd.DataFrame([{"video": path, "participant": path.stem} for path in sorted(Path("videos").glob("*.mp4"))])

screen = rtgaze.Screen(width_px=1920, height_px=1080, width_cm=53, height_cm=30, distance_cm=60)
targets = pd.read_csv(demo.TARGETS)

shown = targets[targets["kind"] == "validation"]
sides = pd.cut(shown["x"], [0, 640, 1280, 1920], labels=["left", "middle", "right"])
texts = [f"trial {number} target={side}" for number, side in enumerate(sides, 1)]
markers = pd.DataFrame({"time": [*shown["start"], shown["stop"].max()], "text": [*texts, "trial_end"]})

# %% [markdown]
# ## Import and track them

# %%
rtgaze.import_video(videos, "study", targets=targets, markers=markers, screen=screen, process=False)
print(rtgaze.process("study"))

# %% [markdown]
# ## Look at one recording before you trust the numbers

# %%
recording = rtgaze.read_recording("study/p01")
print(recording)
recording.plot().savefig("p01.png")

# %% [markdown]
# ## Count the looks at each third of the screen

# %%
areas = pd.DataFrame({"area": ["left", "middle", "right"], "x": [320, 960, 1600]})
areas = areas.assign(shape="rectangle", y=540, width=640, height=1080)
analysis = rtgaze.analyze("study", areas=areas)
analysis.save("analysis")
print(analysis)

# %% [markdown]
# ## Plot the time course
#
# The table `looks` has a row for each participant, role and time bin. The eyes reach the target within half a second.

# %%
course = analysis.tables["looks"].pivot_table(index="time_s", columns="role", values="proportion")
course.plot(xlabel="Time from the target's onset (s)", ylabel="Proportion of looks")
plt.savefig("time_course.png")
