// The monitor's page. It asks for one view at a time, so a page that is slow, hidden or closed costs the tracker nothing.

import { drawGaze, drawHead, drawHistory, drawPicture } from "./monitor-drawing.js";

const PERIOD_MS = 100;
const PATIENCE_MS = 4000;
const REPLY_MS = 6000;
const GONE = "The monitor does not answer. If it was stopped, run rtgaze monitor again, and open its new address.";
const REQUESTS = { drift: "A drift check", calibration: "A recalibration" };
// For the scenes that wait for a key: what is going on, and what Space and Backspace do.
const SCENES = {
  "paced wait": ["The target waits for the participant's eyes.", "Looking now", "Leave this target out"],
  "paced look": ["The target is being measured.", null, "Looked away: repeat it"],
  "chin rest": ["The head is being guided back.", "Go on anyway", null],
  preview: ["The participant sees the camera's picture.", "Go on", null],
  instruction: ["An instruction is on the screen.", "Go on", null],
  refused: ["The calibration did not work.", "Try again", null],
  result: ["The result is on the screen.", "Accept", "Calibrate again"],
};

const $ = (id) => document.getElementById(id);
let view = { alerts: [] };
let pictureBox, replyTimer, historyShown;
let whenChosen = false;

function setText(id, text, level) {
  if ($(id).textContent !== text) $(id).textContent = $(id).title = text;
  if (level !== undefined && $(id).className !== level) $(id).className = level;
}

function decode(base64) {
  if (!base64) return null;
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  return createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
}

function showAlerts(alerts) {
  const shown = alerts.length ? alerts : [{ level: "good", text: view.remote?.scene ? "A set-up is under way." : "Nothing needs doing." }];
  if ($("alerts").textContent === shown.map((alert) => alert.text).join("")) return;
  const item = ({ level, text }) => Object.assign(document.createElement("li"), { className: level, textContent: text });
  $("alerts").replaceChildren(...shown.map(item));
  document.title = `${alerts.some((alert) => alert.level !== "news") ? "⚠ " : ""}rtgaze monitor`;
}

function showStatus({ name, status, disk, check, remote, now }) {
  setText("name", name ?? "");
  setText("recording", status?.recording ? `● ${status.recording.split(/[\\/]/).at(-1)}` : status ? "Off" : "–", status?.recording ? "good" : "warning");
  const hours = disk?.left_s / 3600;
  const lasts = !hours ? "" : hours > 24 ? ", over a day" : hours > 2 ? `, ${Math.floor(hours)} h` : `, ${Math.floor(60 * hours)} min`;
  setText("disk", disk ? `${(disk.free_bytes / 1e9).toFixed(1)} GB${lasts}` : "–");
  setText("rate", status ? `${status.rate_hz.toFixed(0)} Hz` : "–");
  setText("latency", status ? `${status.latency_ms.toFixed(0)} ms` : "–");
  setText("dropped", `${status?.dropped ?? "–"}`);
  setText("check", check ?? "");
  setText("marker", remote?.marker?.[1] ?? "None yet", remote?.marker ? "" : "muted");
  setText("marker-age", remote?.marker ? `${Math.max(now - remote.marker[0], 0).toFixed(0)} s ago` : "");
}

function showPictures({ status, glimpse, head = [], trail = [], remote }, frame, eyes) {
  const outside = head.some((axis) => Math.abs(axis.share) > 1);
  pictureBox = drawPicture($("face"), frame, "No picture", glimpse?.face, outside ? "warning" : "good");
  const others = status?.other_faces;
  setText("faces", `${others ? `${others + 1} faces are in view` : "Mirrored"}. Click a face to follow it.`, others ? "warning" : "muted");
  drawPicture($("eyes"), eyes, "No eyes");
  drawGaze($("gaze"), status?.screen, trail, remote?.target_px, status && !status.calibrated ? "Not calibrated" : "No gaze");
  drawHead($("head"), head);
  const seen = head.length && head[0].now !== null;
  setText("head-state", !seen ? "" : `${outside ? "Outside" : "Within"} its calibrated range`, outside ? "warning" : "good");
}

function showHistory({ seconds = [], now, limits = {} }) {
  // The bars change once a second, and painting them takes processor time from the tracker.
  if (historyShown === (historyShown = `${Math.floor(now)} ${seconds.length} ${innerWidth} ${innerHeight}`)) return;
  const series = (value) => seconds.map((second) => [Math.max(now - second.time - 1, 0), value(second)]);
  const errors = series((second) => second.expected_error_deg);
  const losses = series((second) => 100 * second.loss);
  const top = 4 * Math.max(1, ...errors.map(([, error]) => Math.ceil(error / 4)));
  drawHistory($("error"), errors, top, "°", limits.error_deg);
  drawHistory($("loss"), losses, 100, "%", 100 * limits.loss);
  const error = errors.findLast(([age, value]) => age < 3 && value !== null)?.[1];
  setText("error-now", error ? `${error.toFixed(1)}° now` : "–", error > limits.error_deg ? "warning" : "");
  const mean = losses.reduce((sum, [, loss]) => sum + loss, 0) / losses.length;
  setText("loss-now", losses.length ? `${mean.toFixed(0)}% on average` : "–", mean > 100 * limits.loss ? "warning" : "");
}

function showControls({ status, remote }) {
  $("requests").hidden = Boolean(remote?.scene);
  $("keys").hidden = !remote?.scene;
  $("drift").disabled = !status?.calibrated;
  $("calibration").disabled = !status;
  setText("calibration", status?.calibrated === false ? "Calibrate" : "Recalibrate");
  $("when").hidden = !remote?.has_window || Boolean(remote.request);
  // rtgaze's own window would cover an experiment that is running.
  if (!whenChosen) $("when").value = remote?.has_breaks || remote?.marker ? "break" : "now";
  const waits = remote?.request && !remote.now;
  const unheard = remote?.has_breaks ? "" : " So far it has taken none.";
  setText("waiting", waits ? `${REQUESTS[remote.request]} waits for the experiment's next break.${unheard}` : "");
  $("withdraw").hidden = !waits;
  const [about, ...labels] = SCENES[remote?.scene] ?? ["A set-up is on the participant's screen."];
  setText("scene", about);
  ["Space", "Backspace"].forEach((key, index) => {
    $(key.toLowerCase()).disabled = !labels[index];
    // A paced target keeps both labels, so that the buttons stay where they are.
    const label = labels[index] ?? (remote?.scene === "paced look" ? SCENES["paced wait"][1] : null);
    $(key.toLowerCase()).hidden = !label;
    setText(key.toLowerCase(), `${label} (${key})`);
  });
}

async function refresh() {
  let pictures = [];
  try {
    const response = await fetch("api/view", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Error(response.statusText);
    view = await response.json();
    pictures = await Promise.all([decode(view.glimpse?.frame), decode(view.glimpse?.eyes)]);
  } catch {
    view = { alerts: [{ level: "bad", text: GONE }] };
  }
  document.body.classList.toggle("away", !view.status);
  showAlerts(view.alerts);
  showStatus(view);
  showPictures(view, ...pictures);
  for (const picture of pictures) picture?.close();
  showHistory(view);
  showControls(view);
}

/** Send a command, show the outcome, and return whether it was carried out. */
async function send(command, values, done = "") {
  let error = GONE;
  try {
    error = (await (await fetch(`api/${command}`, { method: "POST", body: JSON.stringify(values) })).json()).error;
  } catch {
    // `error` says so already.
  }
  setText("reply", error ?? done, error ? "bad" : "good");
  clearTimeout(replyTimer);
  replyTimer = setTimeout(() => setText("reply", ""), REPLY_MS);
  return !error;
}

for (const procedure of Object.keys(REQUESTS)) {
  $(procedure).onclick = () => send("request", { procedure, now: $("when").value === "now" });
}
$("withdraw").onclick = () => send("request", {});
$("when").onchange = () => (whenChosen = true);

for (const key of ["space", "backspace"]) $(key).onclick = () => send("press", { key });
document.onkeydown = (event) => {
  const key = { " ": "space", Backspace: "backspace" }[event.key];
  if (!key || $("keys").hidden || event.target === $("note")) return;
  event.preventDefault();
  document.activeElement.blur(); // or Space would also click the button that has the focus
  if (!event.repeat) $(key).click();
};

$("note-form").onsubmit = async (event) => {
  event.preventDefault();
  if (await send("note", { text: $("note").value }, "The note is in the recording.")) {
    $("note").value = "";
    $("note").blur();
  }
};

$("face").onclick = ({ offsetX, offsetY }) => {
  if (!pictureBox) return;
  const [x, y, width, height] = pictureBox;
  const [across, down, face] = [(offsetX - x) / width, (offsetY - y) / height, view.glimpse.face];
  if (across < 0 || across > 1 || down < 0 || down > 1) return;
  if (face && Math.abs(across - face[0]) < face[2] / 2 && Math.abs(down - face[1]) < face[3] / 2) return;
  if (view.status.calibrated && !confirm("Follow the face that you clicked? The calibration holds only for the person who made it.")) return;
  send("pick", { across, down }, "Following the face nearest to your click.");
};

while (true) {
  const paused = new Promise((resolve) => setTimeout(resolve, view.status ? PERIOD_MS : 5 * PERIOD_MS));
  if (!document.hidden) await refresh();
  await paused;
}
