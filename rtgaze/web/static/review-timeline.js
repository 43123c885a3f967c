// The review's timeline. Its rows are drawn once for each view, and only the playhead is drawn for every sample.

import { colour, firstWhere, prepare } from "./review-drawing.js";

const GUTTER = 132;
const OVERVIEW = 10;
const SHORTEST_S = 0.5;
const GAP_S = 0.2; // no line joins samples that are further apart
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const EVENTS = { fixation: "#3b6a8c", saccade: "#e8edf2", blink: "#cc79a7", pursuit: "#2fc49b" };

/** Return seconds as 1:05.250, or as 1:01:05.250. */
export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export class Timeline {
  #canvas;
  #rows; // a picture of everything but the playhead
  #recording;
  #width = 1; // of a row. It is kept, because asking the canvas for every sample is slow.
  #from = 0;
  #span = 1;
  #now = 0;

  /** `onSeek` is given the time that the user points at. */
  constructor(canvas, onSeek) {
    this.#canvas = canvas;
    let inOverview;
    const seek = (event) => {
      const share = Math.min(Math.max((event.offsetX - GUTTER) / this.#width, 0), 1);
      if (this.#recording) onSeek(inOverview ? share * this.#length : this.#from + share * this.#span);
    };
    canvas.onpointerdown = (event) => {
      inOverview = event.offsetY < OVERVIEW + 4;
      canvas.setPointerCapture(event.pointerId);
      seek(event);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && seek(event);
    const wheel = (event) => {
      event.preventDefault();
      const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey && event.deltaY;
      if (sideways) this.#look(this.#from + (sideways / this.#width) * this.#span, this.#span);
      else this.zoom(Math.exp(event.deltaY / 400), this.#from + ((event.offsetX - GUTTER) / this.#width) * this.#span);
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
  }

  get #length() { return this.#recording.tracks.time.at(-1); }
  #x(time) { return GUTTER + ((time - this.#from) / this.#span) * this.#width; }

  /** Show another recording whole, or nothing. */
  open(recording) {
    this.#recording = recording;
    this.#now = 0;
    if (recording) this.#look(0, Infinity);
    else prepare(this.#canvas);
  }

  /** Multiply the time that is in view by `factor`, keeping the time `about` in its place. */
  zoom(factor, about = this.#now) {
    if (!this.#recording) return;
    const span = Math.min(Math.max(this.#span * factor, SHORTEST_S), this.#length);
    this.#look(about - ((about - this.#from) * span) / this.#span, span);
  }

  /** Bring a span of time into view, with some room round it. */
  frame(start, stop) {
    this.#look(start - (stop - start), Math.max(3 * (stop - start), SHORTEST_S));
  }

  /** Move the playhead, and the view too if the playhead has left it. */
  point(time) {
    this.#now = time;
    const margin = Math.min(GAP_S, this.#span / 10);
    if (time < this.#from - margin || time > this.#from + this.#span + margin) this.#look(time - this.#span / 4, this.#span);
    else this.#drawPlayhead();
  }

  #look(from, span) {
    if (!this.#recording) return;
    this.#span = Math.min(span, this.#length);
    this.#from = Math.min(Math.max(from, 0), this.#length - this.#span);
    this.draw();
  }

  #drawPlayhead() {
    if (!this.#rows) return;
    const [context, width, height] = prepare(this.#canvas);
    context.drawImage(this.#rows, 0, 0, width, height);
    context.fillStyle = colour("text");
    if (this.#now >= this.#from) context.fillRect(Math.min(this.#x(this.#now), width - 1) - 1, OVERVIEW + 18, 2, height);
    context.fillRect(GUTTER + (this.#now / this.#length) * (this.#width - 2), 0, 2, OVERVIEW);
  }

  /** Draw every row again. */
  draw() {
    this.#width = this.#canvas.clientWidth - GUTTER;
    if (!this.#recording || this.#width <= 0) return;
    const [context, width, height] = prepare(this.#canvas);
    const { tracks, screen, trials, blocks, events, markers, errorTopDeg } = this.#recording;
    const trialSpans = trials.map(({ start, stop, name, by_hand, excluded }) => [start, stop ?? start, name, by_hand || excluded ? "#a8502c" : "#2c6b5c"]);
    const gaze = (axis, filtered, raw) => (top, size) => {
      const range = [-0.1 * screen[axis], 1.1 * screen[axis]];
      this.#trace(context, raw, range, top, size, "#f0b42990");
      this.#trace(context, filtered, range, top, size, colour("accent"));
    };
    const missing = (each) => (tracks.blink[each] ? EVENTS.blink : Number.isNaN(tracks.raw_x[each]) || !tracks.face[each] ? colour("bad") : null);
    // A row without a height shares the room that is left.
    const rows = [
      ["Trials and checks", 20, (...place) => this.#spans(context, [...blocks.map((block) => [...block, "#4a4f78"]), ...trialSpans], ...place)],
      ["Markers", 18, (...place) => this.#markers(context, markers, ...place)],
      screen && ["Gaze x, right is up", 0, (top, size) => gaze(0, tracks.x, tracks.raw_x)(top + size, -size)],
      screen && ["Gaze y", 0, gaze(1, tracks.y, tracks.raw_y)],
      errorTopDeg && [`Expected error, 0–${errorTopDeg}°`, 0, (top, size) => this.#trace(context, tracks.expected_error_deg, [0, errorTopDeg], top + size, -size, colour("good"))],
      ["Events", 14, (...place) => this.#spans(context, events.map(([start, stop, kind]) => [start, stop, kind, EVENTS[kind] ?? colour("muted")]), ...place)],
      ["Blinks and loss", 10, (...place) => this.#flags(context, missing, ...place)],
    ].filter(Boolean);
    let top = OVERVIEW + 22;
    const share = (height - top - rows.reduce((sum, row) => sum + row[1] + 3, 0)) / rows.filter((row) => !row[1]).length;
    for (const [label, own, drawRow] of rows) {
      const size = own || share;
      context.fillStyle = colour("muted");
      context.fillText(label, 0, top + size / 2, GUTTER - 6);
      context.save();
      context.beginPath();
      context.rect(GUTTER, top, this.#width, size);
      context.fillStyle = colour("well");
      context.fill();
      context.clip();
      drawRow(top, size);
      context.restore();
      top += size + 3;
    }
    this.#axis(context, width, height, trialSpans);
    this.#rows = new OffscreenCanvas(this.#canvas.width, this.#canvas.height);
    this.#rows.getContext("2d").drawImage(this.#canvas, 0, 0);
    this.#drawPlayhead();
  }

  /** The bar of the whole recording with the part in view, and the times. */
  #axis(context, width, height, trialSpans) {
    const bar = (start, stop, fillStyle) =>
      Object.assign(context, { fillStyle }).fillRect(GUTTER + (Math.max(start, 0) / this.#length) * this.#width, 0, Math.max(((stop - Math.max(start, 0)) / this.#length) * this.#width, 1), OVERVIEW);
    bar(0, this.#length, colour("well"));
    for (const [start, stop, , ink] of trialSpans) bar(start, stop, ink);
    bar(this.#from, this.#from + this.#span, "#ffffff40");
    context.fillStyle = colour("muted");
    context.fillText("Whole recording", 0, OVERVIEW / 2 + 1);
    const step = TICKS_S.find((each) => (each / this.#span) * this.#width > 80) ?? TICKS_S.at(-1);
    for (let tick = Math.ceil(this.#from / step); tick * step < this.#from + this.#span; tick++) {
      const x = this.#x(tick * step);
      context.fillStyle = "#ffffff14";
      context.fillRect(x, OVERVIEW + 6, 1, height);
      context.fillStyle = colour("muted");
      if (x < width - 50) context.fillText(clock(tick * step, step < 1 ? 1 : 0), x + 4, OVERVIEW + 13);
    }
  }

  /** The samples in view, and one more on each side. */
  #inView() {
    const { time } = this.#recording.tracks;
    const [first, end] = [this.#from, this.#from + this.#span].map((edge) => firstWhere(time.length, (each) => time[each] > edge));
    return [time, Math.max(first - 1, 0), Math.min(end + 1, time.length)];
  }

  /** A line through the samples or, where many share a pixel, a bar from their least to their greatest value. */
  #trace(context, values, [low, high], top, size, ink) {
    const [time, first, end] = this.#inView();
    const y = (value) => top + size * Math.min(Math.max((value - low) / (high - low), 0.02), 0.98);
    context.fillStyle = context.strokeStyle = ink;
    if (end - first > 3 * this.#width) {
      const [least, most] = [Infinity, -Infinity].map((value) => new Float64Array(this.#canvas.clientWidth + 1).fill(value));
      for (let each = first; each < end; each++) {
        const column = Math.floor(this.#x(time[each]));
        if (values[each] < least[column]) least[column] = values[each];
        if (values[each] > most[column]) most[column] = values[each];
      }
      least.forEach((value, column) => value < Infinity && context.fillRect(column, y(value), 1, y(most[column]) - y(value) + Math.sign(size)));
      return;
    }
    context.beginPath();
    for (let each = first; each < end; each++) {
      const place = [this.#x(time[each]), y(values[each])];
      if (Number.isNaN(values[each - 1]) || time[each] - time[each - 1] > GAP_S) context.moveTo(...place);
      context.lineTo(...place);
      if (8 * (end - first) < this.#width) context.fillRect(place[0] - 1.5, place[1] - 1.5, 3, 3);
    }
    context.lineWidth = 1.25;
    context.stroke();
  }

  /** A mark for each sample to which `inkOf` gives a colour, and for the frames that gave no sample. */
  #flags(context, inkOf, top, size) {
    const [time, first, end] = this.#inView();
    const { frame } = this.#recording.tracks;
    let drawnTo = 0;
    for (let each = first; each < end - 1; each++) {
      const [frames, stop] = [frame[each + 1] - frame[each], time[each + 1]];
      const own = inkOf(each);
      const [left, right] = [this.#x(own ? time[each] : time[each] + (stop - time[each]) / frames), this.#x(stop)];
      if (!(own || frames > 1) || right <= drawnTo) continue;
      context.fillStyle = own ?? colour("muted");
      context.fillRect(Math.round(left), top, Math.max(Math.round(right) - Math.round(left), right - left, 0.5), size);
      drawnTo = Math.max(right, left + 0.5);
    }
  }

  #spans(context, spans, top, size) {
    let drawn = "";
    for (const [start, stop, text, ink] of spans) {
      const [left, right] = [Math.max(this.#x(start), GUTTER), Math.min(this.#x(stop), GUTTER + this.#width)];
      if (right < left || drawn === (drawn = `${Math.round(left)} ${Math.round(right)} ${ink}`)) continue;
      context.fillStyle = ink;
      context.fillRect(left, top, Math.max(right - left - 1, 1), size);
      context.fillStyle = ink === EVENTS.saccade ? colour("well") : colour("text");
      if (right - left > 12 && context.measureText(text).width + 7 < right - left) context.fillText(text, left + 3, top + size / 2 + 1);
    }
  }

  /** A tick for each marker, with as much of its text as fits before the next. */
  #markers(context, markers, top, size) {
    let drawnTo = 0;
    markers.forEach(([time, text], each) => {
      const x = this.#x(time);
      if (x < Math.max(GUTTER, drawnTo) || x > GUTTER + this.#width) return;
      const room = Math.min(this.#x(markers[each + 1]?.[0] ?? Infinity), GUTTER + this.#width) - x - 8;
      context.fillStyle = colour("muted");
      context.fillRect(x, top, 1, size);
      drawnTo = x + 1;
      const letters = Math.floor(room / 6.5);
      context.fillStyle = colour("text");
      if (letters > 3) context.fillText(text.length > letters ? `${text.slice(0, letters - 1)}…` : text, x + 4, top + size / 2 + 1, room);
    });
  }
}
