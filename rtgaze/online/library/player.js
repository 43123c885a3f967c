// Plays a schedule that Python wrote (rtgaze/online/schedule.py describes it). It knows no procedure of its own.

import { cover, element } from "./screens.js";

const KEYS = { " ": "space", ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down" };
const MIN_SCALE = 0.7; // any smaller, and the strokes of a letter would run together
const LONGEST_REFRESH_MS = 1000 / 30;

const nextFrame = () => new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
const anyOf = (items) => items[Math.floor(Math.random() * items.length)];
const rounded = (value) => Math.round(10 * value) / 10;

/** Return how many of the page's pixels span the same angle as one pixel of the schedule's screen. */
export function degreeScale(schedule, screen) {
  const { width_px, width_cm, distance_cm } = schedule.screen;
  if (!screen.width_cm || !screen.distance_cm) return screen.width_px / width_px;
  return (screen.distance_cm * screen.width_px) / screen.width_cm / ((distance_cm * width_px) / width_cm);
}

export class Player {
  #schedule;
  #host;
  #images = {};
  #canvas;
  #context;
  #audio;
  #pressed = [];
  #marker = null;
  #ended = null; // takes the time at which the step before left the screen
  #refreshMs = LONGEST_REFRESH_MS / 2;

  /**
   * @param {object} schedule
   * @param {object} host The `screen` and the `texts`; `log(type, timeMs, fields)`; `disturbedSince(timeMs)`, which
   *   says whether there was an interruption; `paused()` and `resumed()` for its notice; `newBlock()`; and `play(name)`.
   */
  constructor(schedule, host) {
    this.#schedule = schedule;
    this.#host = host;
  }

  /** Show all steps, and resolve after the last. */
  async play() {
    const { background, pictures, steps } = this.#schedule;
    for (const name of pictures) {
      this.#images[name] = element("img", { src: `pictures/${encodeURIComponent(name)}` });
      await this.#images[name].decode();
    }
    if (steps.some((step) => step.beeps)) this.#audio = new AudioContext();
    const { width_px, height_px, pixel_ratio } = this.#host.screen;
    this.#canvas = element("canvas", { width: Math.round(width_px * pixel_ratio), height: Math.round(height_px * pixel_ratio) });
    Object.assign(this.#canvas.style, { width: `${width_px}px`, height: `${height_px}px` });
    this.#context = this.#canvas.getContext("2d");
    const screen = cover("stage", this.#canvas);
    screen.style.background = background;
    const onKey = (event) => KEYS[event.key] && !event.repeat && (event.preventDefault(), this.#pressed.push(KEYS[event.key]));
    addEventListener("keydown", onKey);

    const block = steps.some((step) => step.target) ? this.#host.newBlock() : null;
    for (const group of groupsOf(steps)) {
      if (group[0].play) await this.#host.play(group[0].play);
      else if (group[0].target) await this.#showTargets(group, block);
      else while (!(await this.#show(group[0])).whole && group[0].keys);
    }
    this.#end(await nextFrame());
    removeEventListener("keydown", onKey);
    screen.remove();
    this.#audio?.close();
  }

  // The places come in a new random order. One that was interrupted, or answered wrongly, is left out and comes again.
  async #showTargets(group, block) {
    const places = group.map((step) => step.anchor);
    const waiting = group.map((step) => ({ ...step, anchor: places.splice(Math.random() * places.length, 1)[0] }));
    for (const step of waiting) {
      const { startMs, x, y, whole, answer } = await this.#show(step);
      const tries = (step.tries ?? 0) + Number(whole);
      if (whole && answer === step.answer) {
        this.#ended = (stopMs) => {
          if (!this.#host.disturbedSince(startMs)) this.#host.log("target", startMs, { stopMs, x, y, kind: step.target, block });
        };
      } else if (tries < this.#schedule.max_tries) {
        waiting.push({ ...(step.answer ? anyOf(group) : step), anchor: step.anchor, tries });
      }
    }
  }

  // Resolves one refresh before the step is to end, so that the next one follows without a gap.
  async #show(step) {
    const { screen } = this.#host;
    const [x, y] = [Math.round(step.anchor[0] * screen.width_px), Math.round(step.anchor[1] * screen.height_px)];
    const scale = this.#scaleOf(step);
    const startMs = await nextFrame();
    this.#end(startMs);
    this.#mark(markerOf(step, x, y, scale), startMs);
    const beeps = [...(step.beeps ?? [])];
    let [nowMs, drawn, answer] = [startMs];
    for (;;) {
      const ageS = (nowMs - startMs) / 1000;
      const [drawing, right, down] = frameAt(step.frames, ageS);
      const wanted = [drawing, x + scale * right, y + scale * down, scale];
      if (drawn !== (drawn = wanted.join())) this.#draw(...wanted);
      if (beeps[0]?.[0] <= ageS) this.#beep(beeps.shift()[1]);
      const pressed = this.#pressed.splice(0);
      if (step.keys && ageS >= step.deaf_s) answer ??= pressed.find((key) => step.keys.includes(key));
      if (this.#host.paused()) {
        await this.#host.resumed();
        return { whole: false };
      }
      if ((answer || !step.keys) && ageS + (1.5 * this.#refreshMs) / 1000 >= step.duration_s) {
        return { startMs, x, y, whole: true, answer: step.answer && answer };
      }
      const beforeMs = nowMs;
      nowMs = await nextFrame();
      this.#refreshMs += 0.1 * (Math.min(nowMs - beforeMs, LONGEST_REFRESH_MS) - this.#refreshMs);
    }
  }

  #scaleOf(step) {
    const [{ screen }, nominal] = [this.#host, this.#schedule.screen];
    if (!step.in_degrees) return Math.min(screen.width_px / nominal.width_px, screen.height_px / nominal.height_px);
    return Math.max(degreeScale(this.#schedule, screen), step.target ? MIN_SCALE : 0);
  }

  #end(timeMs) {
    this.#ended?.(timeMs);
    this.#ended = null;
  }

  #mark(text, timeMs) {
    if (text && text !== this.#marker) this.#host.log("marker", timeMs, { text });
    this.#marker = text;
  }

  // The marker has the time at which the sound is to leave the device, as far as the browser knows it.
  #beep(text) {
    const audio = this.#audio;
    if (audio.state !== "running") return;
    const { pitch_hz, duration_s, loudness, fade_s } = this.#schedule.beep;
    const startS = audio.currentTime + 0.05;
    const [tone, volume] = [new OscillatorNode(audio, { frequency: pitch_hz }), new GainNode(audio, { gain: 0 })];
    volume.gain.setValueAtTime(0, startS);
    for (const [afterS, gain] of [[fade_s, loudness], [duration_s - fade_s, loudness], [duration_s, 0]]) {
      volume.gain.linearRampToValueAtTime(gain, startS + afterS);
    }
    tone.connect(volume).connect(audio.destination);
    tone.start(startS);
    tone.stop(startS + duration_s);
    const { contextTime, performanceTime } = audio.getOutputTimestamp();
    this.#host.log("marker", performanceTime + 1000 * (startS - contextTime), { text });
  }

  #draw(drawing, x, y, scale) {
    const [context, ratio] = [this.#context, this.#host.screen.pixel_ratio];
    context.reset();
    context.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * x, ratio * y);
    for (const [kind, ...values] of this.#schedule.drawings[drawing]) {
      if (kind === "text") drawText(context, this.#host.texts, ...values);
      else if (kind === "image") drawImage(context, this.#images, ...values);
      else SHAPES[kind](context, ...values);
    }
  }
}

// Neighbouring targets of one kind form a group. Any other step is a group of its own.
function groupsOf(steps) {
  const groups = [];
  for (const step of steps) {
    if (step.target && step.target === groups.at(-1)?.[0].target) groups.at(-1).push(step);
    else groups.push([step]);
  }
  return groups;
}

// A drawing that only moves is put between its two nearest places, so that it is smooth at any refresh rate.
function frameAt(frames, ageS) {
  const index = frames.findLastIndex(([timeS]) => timeS <= ageS);
  const [[timeS, drawing, x, y], [nextS, next, nextX, nextY] = []] = frames.slice(index, index + 2);
  if (next !== drawing) return [drawing, x, y];
  const share = (ageS - timeS) / (nextS - timeS);
  return [drawing, x + share * (nextX - x), y + share * (nextY - y)];
}

function markerOf({ marker, lengths = {} }, x, y, scale) {
  const origin = { x, y, width: 0, height: 0 };
  const pairs = Object.entries(lengths).map(([name, value]) => ` ${name}=${rounded(origin[name] + scale * value)}`);
  return marker && marker + pairs.join("");
}

function paint(context, colour, linePx) {
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineWidth: linePx, lineCap: "round" });
  if (linePx) context.stroke();
  else context.fill();
  context.beginPath();
}

// An outline lies inside the shape's edge.
const SHAPES = {
  disc(context, x, y, radius, colour, linePx) {
    context.arc(x, y, radius - linePx / 2, 0, 2 * Math.PI);
    paint(context, colour, linePx);
  },
  rectangle(context, x, y, width, height, colour, linePx, cornerPx) {
    context.roundRect(x - (width - linePx) / 2, y - (height - linePx) / 2, width - linePx, height - linePx, cornerPx);
    paint(context, colour, linePx);
  },
  line(context, x, y, endX, endY, colour, linePx) {
    context.moveTo(x, y);
    context.lineTo(endX, endY);
    paint(context, colour, linePx);
  },
};

function drawImage(context, images, x, y, width, height, name) {
  context.drawImage(images[name], x - width / 2, y - height / 2, width, height);
}

function drawText(context, texts, x, y, name, heightPx, colour, wrapPx) {
  Object.assign(context, { font: `${heightPx}px system-ui, sans-serif`, fillStyle: colour, textAlign: "center", textBaseline: "middle" });
  const lines = [];
  for (const paragraph of texts[name].split("\n")) {
    lines.push("");
    for (const { segment, isWordLike } of new Intl.Segmenter(undefined, { granularity: "word" }).segment(paragraph)) {
      if (isWordLike && context.measureText(lines.at(-1) + segment).width > wrapPx) lines.push("");
      lines.push(lines.pop() + segment);
    }
  }
  lines.forEach((line, row) => context.fillText(line, x, y + 1.35 * heightPx * (row - (lines.length - 1) / 2)));
}
