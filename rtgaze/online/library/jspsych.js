// The extension and the plugins for jsPsych 8, whose own script must be loaded first.

import { ask } from "./screens.js";

const { ParameterType } = jsPsychModule;
const VERSION = "1.0.0";

/**
 * Give it to initJsPsych with `params: { session }`. It stores every trial's data with the recording, and pauses the
 * timeline during an interruption.
 *
 * Give it also to each screen of a trial, with any of these `params`, which may be functions or timeline variables:
 * `start`, an object of the trial's variables, begins a trial when the screen appears; `marker` logs that text then;
 * `cross`, a selector, names a fixation cross that stays for the screen's `trial_duration`; and `end: true` ends the
 * trial when the screen goes.
 */
export class RtgazeExtension {
  static info = { name: "rtgaze", version: VERSION, data: { trial: { type: ParameterType.INT } } };

  #jsPsych;
  #trial = null;
  #ending = false;

  constructor(jsPsych) {
    this.#jsPsych = jsPsych;
  }

  async initialize({ session }) {
    if (!session) throw new Error("rtgaze: give the extension `params: { session }`.");
    this.session = session;
    session.addEventListener("pause", () => this.#jsPsych.pauseExperiment());
    session.addEventListener("resume", () => this.#jsPsych.resumeExperiment());
    const settings = this.#jsPsych.getInitSettings();
    const theirs = settings.on_data_update;
    settings.on_data_update = (data) => {
      theirs(data);
      session.saveData(data, this.#trial);
      if (this.#ending) [this.#trial, this.#ending] = [null, false];
    };
  }

  on_start() {}

  on_load(params = {}) {
    const { start, marker, cross } = this.#evaluate(params);
    if (start) this.#trial = this.session.startTrial(start === true ? {} : start);
    if (marker) this.session.mark(marker);
    if (!cross) return;
    const target = this.#jsPsych.getDisplayElement().querySelector(cross);
    const durationMs = this.#evaluate(this.#jsPsych.getCurrentTrial().trial_duration);
    if (!target || !durationMs) throw new Error(`rtgaze: a cross needs an element "${cross}" and a trial_duration.`);
    this.session.cross(target, durationMs / 1000);
  }

  on_finish(params = {}) {
    this.#ending = Boolean(this.#evaluate(params.end));
    if (this.#ending) this.session.endTrial();
    return {};
  }

  // jsPsych evaluates the parameters of plugins, but not those of extensions.
  #evaluate(value) {
    if (typeof value === "function") return this.#evaluate(value());
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    if (Object.getPrototypeOf(value) !== Object.prototype && "name" in value) return this.#jsPsych.evaluateTimelineVariable(value.name);
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, this.#evaluate(each)]));
  }
}

function plugin(name, parameters, run) {
  return class {
    static info = { name: `rtgaze-${name}`, version: VERSION, parameters, data: {} };

    constructor(jsPsych) {
      this.jsPsych = jsPsych;
    }

    async trial(_, trial, onLoad) {
      onLoad();
      await run(sessionOf(this.jsPsych), trial, this.jsPsych);
      return {};
    }
  };
}

function sessionOf(jsPsych) {
  if (!jsPsych.extensions.rtgaze) throw new Error("rtgaze: add RtgazeExtension to the extensions of initJsPsych.");
  return jsPsych.extensions.rtgaze.session;
}

const QUICK = { quick: { type: ParameterType.BOOL, default: false } };

/** Shows `html`, your consent form, and opens the camera. The study stops here if the participant declines. */
export const Consent = plugin("consent", { html: { type: ParameterType.HTML_STRING, default: undefined } }, async (session, { html }) => {
  // Not abortExperiment: that calls on_finish, which often sends the participant to a page that says they took part.
  if (!(await session.askConsent(html))) await new Promise(() => {});
});
export const Seating = plugin("seating", {}, (session) => session.seat());
export const Calibration = plugin("calibration", QUICK, (session, { quick }) => session.calibrate({ quick }));
export const Validation = plugin("validation", QUICK, (session, { quick }) => session.validate({ quick }));
export const Battery = plugin("battery", {}, (session) => session.battery());
/** Turns the camera off, and ends once everything has arrived. */
export const Finish = plugin("finish", {}, (session) => session.finish());

/**
 * Return a part of a timeline that measures the screen and the distance with jsPsych's virtual chin rest, whose script
 * must be loaded. It repeats until the result is possible and, with `forBattery`, until the battery fits on the screen.
 */
export function measureScreen(session, { forBattery = false } = {}) {
  const { texts } = session;
  const html = (text) => Object.assign(document.createElement("p"), { className: "rtgaze-text", textContent: text }).outerHTML;
  const inline = (text) => Object.assign(document.createElement("span"), { textContent: text }).outerHTML;
  let measured, problem;
  const chinRest = {
    type: jsPsychVirtualChinrest,
    adjustment_prompt: html(texts.card),
    adjustment_button_prompt: inline(texts.next),
    blindspot_prompt: html(texts.distance),
    blindspot_measurements_prompt: inline(texts.distance_left),
    viewing_distance_report: `${html(texts.distance_result)}<p id="distance-estimate"></p>`,
    redo_measurement_button_label: inline(texts.distance_again),
    blindspot_done_prompt: inline(texts.next),
    css_classes: ["rtgaze-chin-rest"],
    on_finish: (data) => (measured = { pixelsPerCm: 10 * data.px2mm, distanceCm: data.view_dist_mm / 10 }),
  };
  const Check = plugin("screen-check", {}, async () => {
    if (!session.setGeometry(measured)) problem = texts.distance_unsure;
    else problem = forBattery && !(await session.batteryFits()) ? texts.sit_closer : null;
    if (problem) await ask("message", [problem], { retry: texts.retry });
  });
  return { timeline: [chinRest, { type: Check }], loop_function: () => problem !== null };
}
