// The review's page. All panels are drawn together, when the server's answer for a sample has come, so they always agree.

import { drawFace, drawScreen, firstWhere, screenPoint } from "./review-drawing.js";
import { $, call, element, fate, figure, figures, request, showStudy } from "./review-study.js";
import { Timeline, clock } from "./review-timeline.js";

const LEGEND = "The ring is filtered gaze. The dots are raw gaze over the last half second.";
const HINTS = { rectangle: "Drag from one corner to the opposite one.", ellipse: "Drag across the ellipse's box.", polygon: "Click each corner, and then press Enter." };
const OWN_CELLS = ["area", "shape", "x", "y", "width", "height", "vertices", "units", "screen"];

const timeline = new Timeline($("timeline"), (time) => goTo(nearest(time)));
const pictures = new Map();
let study, recording, moment, sketch, playing;
let wanted = 0; // the sample that the user has asked for. `moment` is the one that is shown.
let fetching = false;
let visit = 0; // counts the changes of view, so that a late answer is dropped

function say(error) {
  $("message").textContent = error?.message ?? "";
  $("message").hidden = !error;
}

function define(list, values) {
  const pair = ([term, text]) => {
    const both = element("div");
    both.append(element("dt", term), element("dd", text));
    return both;
  };
  $(list).replaceChildren(...Object.entries(values).map(pair));
}

// Moving through the recording

const sampleFrom = (time) => firstWhere(recording.tracks.time.length, (each) => recording.tracks.time[each] >= time);
const lastTrialAt = (sample) => firstWhere(recording.trials.length, (each) => recording.trials[each].start > recording.tracks.time[sample]) - 1;

function nearest(time) {
  const [after, times] = [sampleFrom(time), recording.tracks.time];
  return times[after] - time < time - (times[after - 1] ?? -Infinity) ? after : after - 1;
}

/** Return the index of the trial that a sample lies in, or -1. */
function trialAt(sample) {
  const index = lastTrialAt(sample);
  return index >= 0 && recording.tracks.time[sample] < (recording.trials[index].stop ?? Infinity) ? index : -1;
}

function loadImage(src) {
  const image = Object.assign(new Image(), { src });
  return image.decode().then(() => image, () => null);
}

/** Show a sample. Only one is fetched at a time, and those that were asked for meanwhile are skipped. */
async function show(sample, afresh = false) {
  wanted = Math.min(Math.max(sample, 0), recording.tracks.time.length - 1);
  recording.stale ||= afresh;
  if (fetching) return;
  fetching = true;
  try {
    while (recording && (recording.stale || moment?.sample !== wanted)) {
      const own = Object.assign(recording, { stale: false });
      const next = await call("moment", { ...own.address, sample: wanted });
      for (const shape of next.shapes.filter(({ key }) => key)) {
        if (!pictures.has(shape.key)) pictures.set(shape.key, await loadImage(`api/pictures/${shape.key}`));
        shape.image = pictures.get(shape.key);
      }
      next.image = next.face && (await loadImage(`data:image/jpeg;base64,${next.face}`));
      if (own !== recording) continue;
      moment = next;
      draw();
    }
  } catch (error) {
    play(false);
    say(error);
  }
  fetching = false;
}

function goTo(sample) {
  play(false);
  show(sample);
}

function goToTrial(index) {
  const trial = recording.trials[index];
  if (!trial) return;
  timeline.frame(trial.start, trial.stop ?? trial.start + 5);
  goTo(sampleFrom(trial.start));
}

function play(on) {
  cancelAnimationFrame(playing);
  playing = 0;
  $("play").textContent = on ? "Pause" : "Play";
  if (!on) return;
  const times = recording.tracks.time;
  let [time, before] = [wanted === times.length - 1 ? 0 : times[wanted], performance.now()];
  const step = () => {
    time += (-(before - (before = performance.now())) / 1000) * $("speed").value;
    show(nearest(time));
    if (time < times.at(-1)) playing = requestAnimationFrame(step);
    else play(false);
  };
  step();
}

// Showing it

function draw() {
  if (!moment) return;
  const [{ sample }, { tracks }] = [moment, recording];
  const seen = Number.isFinite(tracks.raw_x[sample]);
  drawFace($("face"), moment.image, moment.no_face ?? "");
  drawScreen($("screen"), recording, moment, sketch);
  timeline.point(tracks.time[sample]);
  $("frame").textContent = `Frame ${tracks.frame[sample]}`;
  $("clock").textContent = clock(tracks.time[sample], 3);
  define("sample", {
    Tracking: tracks.blink[sample] ? "Blink" : seen ? "Gaze" : tracks.face[sample] ? "No gaze" : "No face",
    "Raw gaze, px": seen ? `${Math.round(tracks.raw_x[sample])}, ${Math.round(tracks.raw_y[sample])}` : "–",
    "Expected error": figure(tracks.expected_error_deg[sample], 1, "°"),
  });
  $("hint").textContent = sketch ? `${HINTS[sketch.shape]} Escape gives up.` : (moment.missing[0] ?? LEGEND);
  $("hint").className = sketch || moment.missing.length ? "warning" : "muted";
  if (recording.current !== trialAt(sample)) showTrial();
}

function showTrial() {
  const index = (recording.current = moment ? trialAt(moment.sample) : -1);
  const [trial, list] = [recording.trials[index], $("trials")];
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  list.children[index]?.setAttribute("aria-current", "true");
  list.children[index]?.scrollIntoView({ block: "nearest" });
  const values = Object.entries(trial?.variables ?? {}).map((pair) => pair.join("="));
  const note = trial ? values.join(" · ") : recording.trials.length ? "No trial is under way here." : "No marker starts a trial in this recording.";
  $("trial").replaceChildren(trial && recording.verdict?.trials.length ? element("div", ...fate(trial)) : "", element("div", note, "muted"));
  $("exclude-trial").textContent = trial?.by_hand ? "Include trial again" : "Exclude trial";
  $("exclude-trial").disabled = !trial || !recording.verdict;
  for (const tool of $("tools").querySelectorAll("button")) {
    tool.disabled = !trial || !recording.screen;
    tool.title = tool.disabled ? "Go to a trial first." : "";
  }
}

function listTrials() {
  const item = (trial, index) => {
    const line = Object.assign(element("li"), { onclick: () => goToTrial(index) });
    const out = trial.by_hand || trial.excluded;
    const state = out ? element("span", trial.by_hand ? "by hand" : "excluded", "bad") : element("span", trial.data_loss >= 0.005 ? figure(trial.data_loss, 0, "% lost", 100) : "", "muted");
    line.append(element("b", trial.name), element("span", trial.variables.condition ?? Object.values(trial.variables).join(" ")), state);
    return line;
  };
  $("trials").replaceChildren(...recording.trials.map(item));
  showTrial();
}

function listDrawn(rows) {
  const item = (row) => {
    const scope = Object.entries(row).filter(([name]) => !OWN_CELLS.includes(name)).map((pair) => pair.join("="));
    const [line, remove] = [element("li"), element("button", "Remove")];
    remove.onclick = () => call("erase", { row }, true).then(areasChanged).catch(say);
    line.append(element("span", `${row.area}, ${scope.join(" ") || "all trials"}`), remove);
    return line;
  };
  $("drawn").replaceChildren(...rows.map(item));
  $("drawn").hidden = $("drawn-title").hidden = !rows.length;
}

async function judge(own = recording) {
  const verdict = await call("verdict", own.address);
  if (own !== recording) return;
  own.verdict = verdict;
  verdict.trials.forEach((judged, index) => Object.assign(own.trials[index], judged));
  const [text, className] = fate(verdict);
  const notes = verdict.notes ?? [];
  Object.assign($("verdict"), { textContent: [text, ...notes].join(" · "), title: [text, ...notes].join("\n"), className: notes.length && className === "good" ? "warning" : className });
  define("figures", figures(verdict));
  $("kept").textContent = verdict.trial_count ? `${verdict.kept_trials} of ${verdict.trial_count} kept` : "";
  Object.assign($("exclude-recording"), { disabled: false, textContent: verdict.by_hand ? "Include recording again" : "Exclude recording" });
  listTrials();
  timeline.draw();
}

async function open(name, model, current) {
  $("name").textContent = name;
  Object.assign($("verdict"), { textContent: "Opening…", title: "", className: "muted" });
  for (const id of ["figures", "trials", "trial", "kept", "sample", "frame", "clock", "drawn"]) $(id).replaceChildren();
  for (const id of ["face", "screen"]) drawFace($(id), null, "");
  $("exclude-recording").disabled = $("exclude-trial").disabled = true;
  const outline = await call("outline", { recording: name, model });
  const address = { recording: name, model: outline.model };
  const values = new Float64Array(await (await request("tracks", address)).arrayBuffer());
  if (!current()) return;
  const count = values.length / outline.tracks.length;
  const tracks = Object.fromEntries(outline.tracks.map((track, index) => [track, values.subarray(index * count, (index + 1) * count)]));
  const own = (recording = { ...outline, address, tracks, errorTopDeg: tracks.expected_error_deg.some(Number.isFinite) ? 5 : 0 });
  $("model").replaceChildren(...outline.models.map((each) => new Option(each, each, false, each === outline.model)));
  $("model").hidden = outline.models.length < 2;
  $("verdict").textContent = "Checking…";
  listDrawn(outline.drawn);
  listTrials();
  timeline.open(recording);
  await show(sampleFrom(outline.trials[0]?.start ?? 0));
  await judge(own);
}

async function route() {
  const [own, address] = [++visit, new URLSearchParams(location.hash.slice(1))];
  const current = () => own === visit;
  play(false);
  say(null);
  $("ask").close();
  recording = moment = null;
  pictures.clear();
  chooseTool(null);
  timeline.open(null);
  try {
    study ??= await call("study");
    const name = address.get("recording") ?? (study.recordings.length === 1 ? study.recordings[0] : null);
    [$("study").hidden, $("recording").hidden, $("back").hidden] = [name !== null, name === null, study.recordings.length === 1];
    await (name === null ? showStudy(study, current) : open(name, address.get("model"), current));
  } catch (error) {
    if (!current()) return;
    $("verdict").textContent = "";
    say(error);
  }
}

// Excluding, and drawing areas

/** Ask for a text, and for one of `scopes` if there are any. The dialog stays open until `save` succeeds. */
function ask({ title, label, verb, scopes = [] }, save) {
  play(false);
  [$("ask-title").textContent, $("ask-label").textContent, $("confirm").textContent] = [title, label, verb];
  $("answer").value = $("ask-error").textContent = "";
  $("scope").replaceChildren(...scopes);
  $("scope-label").hidden = !scopes.length;
  $("ask-form").onsubmit = async (event) => {
    event.preventDefault();
    $("confirm").disabled = true;
    try {
      const saved = await save($("answer").value, $("scope").value);
      $("ask").close();
      (scopes.length ? areasChanged(saved) : judge()).catch(say);
    } catch (error) {
      $("ask-error").textContent = error.message;
    }
    $("confirm").disabled = false;
  };
  $("ask").showModal();
}

/** Exclude the trial with this index, or else the recording. If it is excluded by hand, take that back. */
function toggleExclusion(index) {
  const [subject, name] = [index === undefined ? recording.verdict : recording.trials[index], recording.address.recording];
  if (!subject || !recording.verdict) return;
  const values = { recording: name, number: index === undefined ? null : index + 1 };
  const title = index === undefined ? `Exclude the whole of ${name}` : `Exclude trial ${subject.name} of ${name}`;
  if (subject.by_hand) call("include", values, true).then(() => judge()).catch(say);
  else ask({ title, label: "Why? The reason goes into the report.", verb: "Exclude" }, (reason) => call("exclude", { ...values, reason }, true));
}

async function areasChanged(rows) {
  listDrawn(rows);
  await show(wanted, true);
  await judge();
}

function chooseTool(shape) {
  sketch = shape ? { shape, points: [] } : null;
  if (shape) play(false);
  for (const tool of $("tools").querySelectorAll("button")) tool.setAttribute("aria-pressed", tool.dataset.shape === shape);
  $("screen").classList.toggle("drawing", Boolean(shape));
  draw();
}

function finishSketch() {
  const [{ shape, points }, index] = [sketch, recording.current];
  const trial = recording.trials[index];
  if (!trial) return chooseTool(null);
  const scope = (name) => new Option(`Trials with ${name}=${name === "trial" ? trial.name : trial.variables[name]}`, name);
  const values = { recording: recording.address.recording, number: index + 1, shape, points_px: points };
  const scopes = [new Option("All trials", ""), ...trial.scopes.map(scope)];
  ask({ title: `A new ${shape}, for every recording`, label: "Its name", verb: "Save area", scopes }, (name, chosen) => call("draw", { ...values, name, scope: chosen }, true));
}

$("screen").onpointerdown = $("screen").onpointermove = $("screen").onpointerup = (event) => {
  if (!sketch) return;
  sketch.pointer = screenPoint($("screen"), recording.screen, event);
  if (event.type === "pointerdown") {
    $("screen").setPointerCapture(event.pointerId);
    sketch.points.push(sketch.pointer);
  } else if (event.type === "pointerup" && sketch.shape !== "polygon" && sketch.points.length) {
    if (String(sketch.points[0]) === String(sketch.pointer)) sketch.points = [];
    else {
      sketch.points.push(sketch.pointer);
      finishSketch();
    }
  }
  draw();
};

// Buttons and keys

const second = (sign) => goTo(nearest(recording.tracks.time[wanted] + sign));
const ACTIONS = {
  play: () => play(!playing),
  previous: (event) => (event.shiftKey ? second(-1) : goTo(wanted - 1)),
  next: (event) => (event.shiftKey ? second(1) : goTo(wanted + 1)),
  "previous-trial": () => goToTrial(Math.max(lastTrialAt(wanted) - (trialAt(wanted) >= 0), 0)),
  "next-trial": () => goToTrial(lastTrialAt(wanted) + 1),
  "zoom-in": () => timeline.zoom(0.5),
  "zoom-out": () => timeline.zoom(2),
  "zoom-all": () => timeline.zoom(Infinity),
  "exclude-trial": () => toggleExclusion(recording.current),
  "exclude-recording": () => toggleExclusion(),
};
const KEYS = {
  " ": ACTIONS.play,
  ArrowLeft: ACTIONS.previous,
  ArrowRight: ACTIONS.next,
  ArrowUp: ACTIONS["previous-trial"],
  ArrowDown: ACTIONS["next-trial"],
  Home: () => goTo(0),
  End: () => goTo(Infinity),
  "+": ACTIONS["zoom-in"],
  "=": ACTIONS["zoom-in"],
  "-": ACTIONS["zoom-out"],
  0: ACTIONS["zoom-all"],
  x: ACTIONS["exclude-trial"],
  X: ACTIONS["exclude-trial"],
  Escape: () => chooseTool(null),
};

for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = (event) => recording && action(event);
for (const tool of $("tools").querySelectorAll("button")) tool.onclick = () => recording && chooseTool(sketch?.shape === tool.dataset.shape ? null : tool.dataset.shape);
$("model").onchange = () => (location.hash = new URLSearchParams({ recording: $("name").textContent, model: $("model").value }));
$("speed").onchange = () => $("speed").blur(); // or it would keep the arrow keys
$("cancel").onclick = () => $("ask").close();
$("ask").onclose = () => chooseTool(null);
$("message").onclick = () => say(null);
onkeydown = (event) => {
  const action = event.key === "Enter" && sketch?.points.length > 2 ? finishSketch : KEYS[event.key];
  if (!action || !recording || $("ask").open || event.target.matches("select") || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
};
onresize = () => {
  timeline.draw();
  draw();
};
onhashchange = route;
route();
