// The monitor's pictures. Each function repaints one canvas from what the server sent.

const style = getComputedStyle(document.documentElement);
const colours = {};
const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Each axis: its label, the words at its two ends, and its unit.
const AXES = {
  right_cm: ["Sideways", "left", "right", " cm"],
  up_cm: ["Height", "low", "high", " cm"],
  distance_cm: ["Distance", "near", "far", " cm"],
  yaw_deg: ["Turn", "left", "right", "°"],
  pitch_deg: ["Nod", "down", "up", "°"],
};
const GAUGE_SHARES = 2.2; // how many times the calibrated range a gauge spans
const TRAIL_S = 1.5;
const HISTORY_S = 60;

/** Clear a canvas, and return its context and size in CSS pixels, with the size of the page's text. */
function begin(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const size = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d");
  const em = parseFloat(style.fontSize);
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `${0.88 * em}px system-ui, sans-serif`, textBaseline: "middle", lineCap: "round" });
  return { pen, width, height, em };
}

/** Return the largest box of this shape in the middle of an area, as x, y, width and height. */
function fit(shape, width, height) {
  const scale = Math.min(width / shape.width, height / shape.height);
  return [(width - scale * shape.width) / 2, (height - scale * shape.height) / 2, scale * shape.width, scale * shape.height];
}

function box(pen, fill, x, y, width, height, radius = 6) {
  pen.fillStyle = colour(fill);
  pen.beginPath();
  pen.roundRect(x, y, width, height, radius);
  pen.fill();
}

function disc(pen, fill, x, y, radius) {
  box(pen, fill, x - radius, y - radius, 2 * radius, 2 * radius, radius);
}

function line(pen, stroke, width, ...points) {
  Object.assign(pen, { strokeStyle: colour(stroke), lineWidth: width });
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function write(pen, text, x, y, align = "center", fill = "muted") {
  Object.assign(pen, { fillStyle: colour(fill), textAlign: align });
  pen.fillText(text, x, y);
}

/** Draw a picture, or else the words `instead`, with a frame round a face. Returns the picture's box. */
export function drawPicture(canvas, picture, instead, face, level) {
  const { pen, width, height } = begin(canvas);
  box(pen, "well", 0, 0, width, height);
  if (!picture) return write(pen, instead, width / 2, height / 2);
  const [x, y, wide, high] = fit(picture, width, height);
  pen.clip();
  pen.drawImage(picture, x, y, wide, high);
  if (face) {
    Object.assign(pen, { strokeStyle: colour(level), lineWidth: 2 });
    pen.beginPath();
    pen.roundRect(x + wide * (face[0] - face[2] / 2), y + high * (face[1] - face[3] / 2), wide * face[2], high * face[3], 14);
    pen.stroke();
  }
  return [x, y, wide, high];
}

/** Draw the participant's screen, any target, and the trail, whose points are an age in seconds, x and y. */
export function drawGaze(canvas, screen, trail, target, instead) {
  const { pen, width, height, em } = begin(canvas);
  const pixels = { width: screen?.width_px ?? 16, height: screen?.height_px ?? 9 };
  const [left, top, wide, high] = fit(pixels, width, height);
  box(pen, "line", left, top, wide, high);
  box(pen, "well", left + 1, top + 1, wide - 2, high - 2);
  line(pen, "panel", 1, [left + wide / 2, top + 2], [left + wide / 2, top + high - 2]);
  line(pen, "panel", 1, [left + 2, top + high / 2], [left + wide - 2, top + high / 2]);
  // Gaze beyond the canvas stays in view at its edge.
  const place = (x, y) => [
    clamp(left + (wide * x) / pixels.width, em / 2, width - em / 2),
    clamp(top + (high * y) / pixels.height, em / 2, height - em / 2),
  ];
  if (target && screen) {
    const [x, y] = place(...target);
    [["warning", 1], ["well", 0.8], ["warning", 0.2]].forEach(([fill, size]) => disc(pen, fill, x, y, size * em));
  }
  trail.forEach(([age, x, y], index) => {
    pen.globalAlpha = 0.8 * Math.max(1 - age / TRAIL_S, 0);
    const before = trail[index - 1];
    if (before && before[0] - age < 0.2) line(pen, "accent", 2, place(before[1], before[2]), place(x, y));
    disc(pen, "accent", ...place(x, y), 0.2 * em);
  });
  const [age, x, y] = trail.at(-1) ?? [Infinity];
  pen.globalAlpha = 1;
  if (age > 0.5) return write(pen, instead, width / 2, height / 2 + 2 * em);
  const fill = x >= 0 && x <= pixels.width && y >= 0 && y <= pixels.height ? "accent" : "warning";
  disc(pen, fill, ...place(x, y), 0.45 * em);
  pen.globalAlpha = 0.22;
  disc(pen, fill, ...place(x, y), 1.3 * em);
}

/** Draw a gauge for each axis of the head, with the calibrated range in its middle. */
export function drawHead(canvas, axes) {
  const { pen, width, height, em } = begin(canvas);
  if (!axes.length) return write(pen, "The range appears after the calibration.", width / 2, height / 2);
  const [left, right] = [8.2 * em, width - 7.8 * em];
  const at = (share) => (left + right) / 2 + ((right - left) / 2) * clamp(share / GAUGE_SHARES, -1, 1);
  axes.forEach((axis, row) => {
    const [label, low, high, unit] = AXES[axis.name];
    const y = (height * (row + 0.5)) / axes.length;
    write(pen, label, 0, y, "left", "text");
    write(pen, low, left - 0.7 * em, y, "right");
    write(pen, high, right + 0.7 * em, y, "left");
    line(pen, "well", 0.55 * em, [left, y], [right, y]);
    pen.globalAlpha = 0.35;
    line(pen, "good", 0.55 * em, [at(-1), y], [at(1), y]);
    pen.globalAlpha = 1;
    if (axis.now === null) return;
    const [outside, away] = [Math.abs(axis.share) > 1, Math.round(axis.now - axis.rest)];
    disc(pen, outside ? "warning" : "good", at(axis.share), y, 0.45 * em);
    write(pen, `${away > 0 ? "+" : away < 0 ? "−" : ""}${Math.abs(away)}${unit}`, width, y, "right", outside ? "warning" : "text");
  });
}

/** Draw a bar for each second of the last minute. `values` are ages in seconds with a value, or with null. */
export function drawHistory(canvas, values, top, unit, limit) {
  const { pen, width, height, em } = begin(canvas);
  const [left, upper, lower] = [2.9 * em, 0.5 * em, height - 1.4 * em];
  const x = (age) => width - ((width - left) * age) / HISTORY_S;
  const y = (value) => lower - (lower - upper) * Math.min(value / top, 1);
  for (const value of [0, top / 2, top]) {
    line(pen, "line", 1, [left, y(value)], [width, y(value)]);
    write(pen, `${value}${unit}`, left - 0.4 * em, y(value), "right");
  }
  write(pen, "1 min ago", left, height - 0.5 * em, "left");
  write(pen, "now", width, height - 0.5 * em, "right");
  for (const [age, value] of values.filter(([age, value]) => value !== null && age < HISTORY_S)) {
    const high = Math.max(lower - y(value), 1.5);
    box(pen, value > limit ? "warning" : "accent", x(age + 1), lower - high, 0.8 * (x(0) - x(1)), high, 1);
  }
}
