// Records a participant's webcam with your study's markers, for rtgaze to track afterwards. It needs no framework.

import { Camera } from "./camera.js";
import { Interruptions } from "./interruptions.js";
import { Player, degreeScale } from "./player.js";
import { Recorder, canRecord, seconds } from "./recorder.js";
import { ask, deliver, element, notice, pause, seat, tell } from "./screens.js";
import { Uploader, newIdentity } from "./uploader.js";

const BIT_RATE = 4e6; // docs/benchmarks.md has what lower rates cost
const ID_PARAMETERS = ["participant", "PROLIFIC_PID", "workerId"];
const MAX_LABEL = 100; // characters
const AREAS_EVERY_MS = 50; // at most, for areas that keep moving
const SETTLE_MS = 500;
const SCREEN_CM = [5, 1000]; // the sides and distances that rtgaze accepts
const DISTANCE_CM = [15, 500];

/**
 * Prepare a session. Nothing is recorded or sent until the participant has consented.
 *
 * @param {object} [options]
 * @param {string} [options.participant] By default the link's `participant`, `PROLIFIC_PID` or `workerId`, or a random id.
 * @param {string} [options.session] A label; by default the link's `session`.
 * @param {string} [options.task] Another label.
 * @param {"server" | "file" | ((piece: Blob, name: string) => Promise)} [options.upload] Where the recording goes: to
 *   `rtgaze online serve`, into one file that the participant saves, or to your function, which is called again if it rejects.
 * @param {number} [options.bitRate] Of the video, in bits a second.
 * @param {MediaTrackConstraints} [options.camera] Replace parts of what the camera is asked for: 1280×720 at 30 Hz.
 * @returns {Promise<Session>} It rejects, after telling the participant, if this browser cannot record.
 */
export async function createSession(options = {}) {
  const { upload = "server" } = options;
  if (typeof upload !== "function" && upload !== "server" && upload !== "file") {
    throw new Error('rtgaze: `upload` must be "server", "file" or a function.');
  }
  const texts = await readJson("texts.json");
  if (!isSecureContext || !(await canRecord()) || !document.fullscreenEnabled) {
    const text = isSecureContext ? texts.unfit_browser : texts.needs_https;
    tell(text);
    throw new Error(`rtgaze: ${text}`);
  }
  return new Session({ ...options, upload }, texts, await newIdentity());
}

/** One participant's visit. It fires "pause" when a notice covers the page, and "resume" when that has gone. */
class Session extends EventTarget {
  /** Every word that the library shows, from texts.json. */
  texts;
  /** The participant's id. */
  participant;

  #options;
  #camera;
  #uploader;
  #recorder = null;
  #interruptions = new Interruptions();
  #labels;
  #screen = null; // its record in the log
  #geometry = {};
  #notice = null;
  #disturbedMs = -Infinity; // when an interruption last began or ended
  #blocks = 0;
  #trials = 0;
  #inTrial = false;
  #areas = { text: null, timeMs: -Infinity };
  #pending = []; // what is to be logged at the next animation frame
  #frameRequest = null;
  #finished = false;
  #warnOfLeaving = (event) => event.preventDefault();

  constructor(options, texts, identity) {
    super();
    const link = new URLSearchParams(location.search);
    const label = (value) => [...String(value ?? "").trim()].slice(0, MAX_LABEL).join("") || null;
    const ids = [options.participant, ...ID_PARAMETERS.map((name) => link.get(name))];
    this.participant = ids.map(label).find(Boolean) ?? identity.id.slice(0, 8);
    const session = label(options.session ?? link.get("session"));
    this.#labels = { upload: identity.id, participant: this.participant, session, task: label(options.task) };
    this.texts = texts;
    this.#options = options;
    this.#camera = new Camera(options.camera);
    this.#uploader = new Uploader(identity, options.upload);
  }

  /**
   * Show your consent form. If the participant agrees, open the camera and fill the screen.
   *
   * @param {string} html The form. It is your own HTML, so never put a link's parameters into it.
   * @returns {Promise<boolean>} Whether they agreed. If not, a last message stays on the page.
   */
  async askConsent(html) {
    if (!html?.trim()) throw new Error("rtgaze: give the text of your consent form.");
    const { texts } = this;
    const form = element("div", { className: "rtgaze-form", innerHTML: html });
    if ((await ask("consent", [form], { agree: texts.agree, decline: texts.decline })) === "decline") {
      tell(texts.declined);
      return false;
    }
    for (;;) {
      const waiting = tell(texts.allow_camera);
      const failure = await this.#camera.open().catch((error) => error);
      waiting.remove();
      if (!failure) break;
      await ask("message", [failure.name === "NotAllowedError" ? texts.camera_refused : texts.no_camera], { retry: texts.retry });
    }
    // Only now, because the browser leaves full screen to ask about the camera.
    await ask("message", [texts.full_screen], { next: texts.next });
    await document.documentElement.requestFullscreen().catch(console.error);
    await settledSize();
    this.#startLog();
    return true;
  }

  /** Show the participant their own picture, with advice on how to sit. */
  async seat() {
    this.#requireConsent();
    await seat(this.#camera, this.texts);
  }

  /**
   * Give the measured size of a pixel and the viewing distance. Without them, results are in pixels and not in degrees.
   *
   * @param {{pixelsPerCm: number, distanceCm: number}} geometry The pixels are CSS pixels, at the present zoom.
   * @returns {boolean} Whether a screen and a person can have these values. If not, they are ignored.
   */
  setGeometry({ pixelsPerCm, distanceCm }) {
    const within = (value, [least, most]) => value >= least && value <= most;
    const sidesCm = [innerWidth / pixelsPerCm, innerHeight / pixelsPerCm];
    if (!within(distanceCm, DISTANCE_CM) || !sidesCm.every((side) => within(side, SCREEN_CM))) return false;
    this.#geometry = { devicePixelsPerCm: pixelsPerCm * devicePixelRatio, distanceCm: Math.round(10 * distanceCm) / 10 };
    if (this.#screen) this.#logScreen();
    return true;
  }

  /** Show the calibration's targets. `quick` shows 9 in place of 38, and is less accurate. */
  calibrate({ quick = false } = {}) {
    return this.#play(quick ? "quick-calibration" : "calibration");
  }

  /** Show the targets by which accuracy is measured. `quick` shows 5 in place of 14. */
  validate({ quick = false } = {}) {
    return this.#play(quick ? "quick-validation" : "validation");
  }

  /** Resolve to whether the battery's stimuli fit on the screen, at the distance that was given. */
  async batteryFits() {
    const schedule = await readJson(await this.#batteryFile());
    const screen = this.#measure({ width: innerWidth, height: innerHeight, ratio: devicePixelRatio });
    const [width, height] = schedule.needs_px.map((length) => length * degreeScale(schedule, screen));
    return screen.distance_cm !== null && width <= screen.width_px && height <= screen.height_px;
  }

  /** Show the battery, in a study that was written with it. Call it after a calibration. */
  async battery() {
    if (!(await this.batteryFits())) throw new Error("rtgaze: the battery does not fit. Ask batteryFits() before it.");
    await this.#playFile(await this.#batteryFile());
  }

  /**
   * Begin a trial, at the animation frame that draws what you have just put on the page.
   * Until it ends, each element with a `data-area` attribute is an area of that name.
   *
   * @param {object} [variables] Such as `condition`, and `target`, which names an area.
   * @returns {number} The trial's number, from 1.
   */
  startTrial(variables = {}) {
    this.mark(`trial ${++this.#trials}`, variables);
    this.#atNextFrame(() => {
      this.#inTrial = true;
      this.#areas = { text: null, timeMs: -Infinity };
    });
    return this.#trials;
  }

  /** End the trial, at the next animation frame. */
  endTrial() {
    this.mark("trial_end");
    this.#atNextFrame(() => (this.#inTrial = false));
  }

  /** Log a marker, such as `mark("response", { correct: 1 })`, with the time of the next animation frame. */
  mark(words, variables = {}) {
    const text = formatMarker(words, variables);
    this.#atNextFrame((timeMs) => this.#log("marker", timeMs, { text }));
  }

  /** Say that the participant is to look at the middle of this element for so many seconds, from the next animation frame. */
  cross(target, durationS) {
    this.#atNextFrame((timeMs) => {
      const { x, y } = placeOf(target);
      this.#log("marker", timeMs, { text: formatMarker("cross", { x, y, duration: durationS }) });
    });
  }

  /** Store a row of responses with the recording. `trial` is the number that `startTrial` returned. */
  saveData(values, trial = null) {
    const flat = (value) => (typeof value === "object" && value !== null ? JSON.stringify(value) : value);
    const entries = Object.entries(values).map(([name, value]) => [name, flat(value)]);
    this.#log("data", performance.now(), { values: Object.fromEntries(entries), trial: trial && String(trial) });
  }

  /** Turn the camera off, leave full screen, and resolve once everything has arrived or has been saved. */
  async finish() {
    this.#requireConsent();
    if (this.#pending.length) await new Promise((resolve) => this.#atNextFrame(resolve));
    this.#finished = true;
    this.#interruptions.stop();
    this.#camera.close();
    this.#showNotice(null);
    await this.#recorder.close();
    if (document.fullscreenElement) await document.exitFullscreen();
    await deliver(this.#uploader, this.texts);
    removeEventListener("beforeunload", this.#warnOfLeaving);
  }

  #requireConsent() {
    if (!this.#recorder) throw new Error("rtgaze: ask for consent first.");
    if (this.#finished) throw new Error("rtgaze: the session has finished.");
  }

  #log(type, timeMs, { stopMs, ...fields }) {
    if (this.#finished) return;
    return this.#recorder?.log(type, timeMs, stopMs ? { ...fields, stop: seconds(stopMs) } : fields);
  }

  #startLog() {
    const { bitRate = BIT_RATE } = this.#options;
    const { causes } = this.#interruptions;
    const describe = () => ({ ...this.#labels, screen: this.#screen, interrupted: [...causes] });
    this.#recorder = new Recorder(bitRate, describe, (piece, number) => this.#uploader.add(piece, number));
    const link = Object.fromEntries(new URLSearchParams(location.search));
    this.#log("start", performance.now(), { user_agent: navigator.userAgent, date: new Date().toISOString(), link, bit_rate: bitRate });
    this.#interruptions.addEventListener("change", ({ detail: { cause, on, timeMs } }) => {
      this.#log("interruption", timeMs, { cause, on });
      this.#disturbedMs = performance.now();
      if (cause === "hidden" && on) {
        this.#onFrame(); // a hidden page has no animation frames, and may be about to close
        this.#recorder.cut();
      }
      this.#showNotice([...causes].find((each) => each !== "hidden") ?? (causes.size ? "hidden" : null));
    });
    this.#camera.onLost = (lost, timeMs) => this.#interruptions.set("camera", lost, timeMs);
    this.#interruptions.start();
    addEventListener("beforeunload", this.#warnOfLeaving);
  }

  // The video begins with the first target or marker, so that it holds no more of the participant than is needed.
  #startVideo() {
    this.#requireConsent();
    if (this.#screen) return;
    this.#logScreen();
    this.#camera.onFrame = (frame, timeMs) => document.hidden || this.#finished || this.#recorder.addFrame(frame, timeMs);
  }

  #logScreen() {
    this.#screen = this.#log("screen", performance.now(), this.#measure(this.#interruptions.fixScreen()));
  }

  #measure({ width, height, ratio }) {
    const { devicePixelsPerCm, distanceCm = null } = this.#geometry;
    const cm = (pixels) => (devicePixelsPerCm ? Math.round((100 * pixels * ratio) / devicePixelsPerCm) / 100 : null);
    return { width_px: width, height_px: height, pixel_ratio: ratio, width_cm: cm(width), height_cm: cm(height), distance_cm: distanceCm };
  }

  #showNotice(cause) {
    const before = this.#notice;
    before?.remove();
    this.#notice = cause && notice(cause, this.texts, () => this.#showNotice(null));
    if (!before !== !this.#notice) this.dispatchEvent(new Event(this.#notice ? "pause" : "resume"));
  }

  async #resumed() {
    if (this.#notice) await new Promise((resolve) => this.addEventListener("resume", resolve, { once: true }));
  }

  #play(name) {
    return this.#playFile(new URL(`schedules/${name}.json`, import.meta.url));
  }

  async #playFile(url) {
    const schedule = await readJson(url);
    await this.#resumed();
    this.#startVideo();
    const host = {
      screen: this.#screen,
      texts: this.texts,
      log: (...record) => this.#log(...record),
      disturbedSince: (timeMs) => this.#interruptions.causes.size > 0 || this.#disturbedMs > timeMs,
      paused: () => this.#notice !== null,
      resumed: () => this.#resumed(),
      newBlock: () => ++this.#blocks,
      play: (name) => this.#play(name),
    };
    await new Player(schedule, host).play();
  }

  // The last number in the participant's id picks the order of the tasks, as it does in the lab.
  async #batteryFile() {
    const files = await readJson(new URL("schedules/batteries.json", import.meta.url));
    const number = this.participant.match(/\d+/g)?.at(-1) ?? `0x${this.#labels.upload}`;
    const count = BigInt(files.length);
    return new URL(`schedules/${files[(BigInt(number) + count - 1n) % count]}`, import.meta.url);
  }

  #atNextFrame(action) {
    this.#startVideo();
    this.#pending.push(action);
    if (document.hidden) this.#onFrame();
    else this.#frameRequest ??= requestAnimationFrame(() => this.#onFrame());
  }

  #onFrame() {
    const timeMs = performance.now();
    cancelAnimationFrame(this.#frameRequest);
    for (const action of this.#pending.splice(0)) action(timeMs);
    if (this.#inTrial) this.#logAreas(timeMs);
    this.#frameRequest = this.#inTrial && !this.#finished ? requestAnimationFrame(() => this.#onFrame()) : null;
  }

  #logAreas(timeMs) {
    if (timeMs - this.#areas.timeMs < AREAS_EVERY_MS) return;
    const areas = [...document.querySelectorAll("[data-area]")]
      .map((each) => ({ area: each.dataset.area, ...placeOf(each), picture: pictureOf(each) }))
      .filter(({ width, height }) => width && height);
    const text = JSON.stringify(areas);
    if (text === this.#areas.text) return;
    this.#areas = { text, timeMs };
    this.#log("areas", timeMs, { areas });
  }
}

// Some systems let a window grow to full screen bit by bit.
async function settledSize() {
  const size = () => `${innerWidth}x${innerHeight}`;
  for (let before; before !== size(); ) {
    before = size();
    await pause(SETTLE_MS);
  }
}

async function readJson(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`rtgaze: ${url} could not be loaded (${response.status}).`);
  return response.json();
}

function placeOf(target) {
  const { left, top, width, height } = target.getBoundingClientRect();
  const place = { x: left + width / 2, y: top + height / 2, width, height };
  return Object.fromEntries(Object.entries(place).map(([name, value]) => [name, Math.round(10 * value) / 10]));
}

function pictureOf(area) {
  const source = (area.matches("img") ? area : area.querySelector("img"))?.getAttribute("src");
  return source && !/^(data|blob):/.test(source) ? source : null;
}

// A marker's names cannot hold spaces or "=", and its values cannot hold double quotes.
function formatMarker(words, variables) {
  const pairs = Object.entries(variables)
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([name, value]) => [name.replace(/[\s=]+/g, "_"), String(value).replaceAll('"', "'")])
    .map(([name, value]) => (/\s|^$/.test(value) ? `${name}="${value}"` : `${name}=${value}`));
  return [words, ...pairs].join(" ");
}
