// The review's pictures of one sample: the camera's frame, and gaze over the screen. Also what the timeline shares.

const style = getComputedStyle(document.documentElement);
export const colour = (name) => style.getPropertyValue(`--${name}`);
const TRAIL_S = 0.5;

/** Clear a canvas, and return its context in CSS pixels with its width and height. */
export function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return [context, width, height];
}

/** Return the first index below `count` for which `isPast` holds, or `count`. It must hold for all later ones too. */
export function firstWhere(count, isPast) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

function drawEmpty(context, width, height, text) {
  context.fillStyle = colour("well");
  context.fillRect(0, 0, width, height);
  Object.assign(context, { fillStyle: colour("muted"), textAlign: "center", font: "14px system-ui, sans-serif" });
  context.fillText(text, width / 2, height / 2, width - 16);
}

export function drawFace(canvas, image, absence) {
  const [context, width, height] = prepare(canvas);
  if (!image) return drawEmpty(context, width, height, absence);
  const scale = Math.min(width / image.width, height / image.height);
  context.drawImage(image, (width - scale * image.width) / 2, (height - scale * image.height) / 2, scale * image.width, scale * image.height);
}

/** Return the scale at which the participant's screen fits a canvas, and where its corner then lies. */
function fit(canvas, [widthPx, heightPx]) {
  const scale = Math.min(canvas.clientWidth / widthPx, canvas.clientHeight / heightPx);
  return [scale, (canvas.clientWidth - scale * widthPx) / 2, (canvas.clientHeight - scale * heightPx) / 2];
}

/** Return the pixel of the participant's screen that is under the pointer, or else the nearest. */
export function screenPoint(canvas, screen, event) {
  const [scale, ...corner] = fit(canvas, screen);
  return [event.offsetX, event.offsetY].map((at, axis) => Math.round(Math.min(Math.max((at - corner[axis]) / scale, 0), screen[axis])));
}

/** Draw a moment's shapes, the gaze of its sample with a trail, and the area that is being drawn. */
export function drawScreen(canvas, { screen, tracks }, moment, sketch) {
  const [context, width, height] = prepare(canvas);
  if (!screen) return drawEmpty(context, width, height, "This recording has no screen.");
  const [scale, left, top] = fit(canvas, screen);
  context.translate(left, top);
  context.scale(scale, scale);
  context.beginPath();
  context.rect(0, 0, ...screen);
  context.fillStyle = "#303030";
  context.fill();
  context.clip();
  for (const shape of moment.shapes) {
    context.beginPath();
    SHAPES[shape.kind]?.(context, shape, 1 / scale);
  }
  drawGaze(context, tracks, moment.sample, screen, 1 / scale);
  if (sketch?.points.length) drawSketch(context, sketch, 1 / scale);
}

function paint(context, { colour: rgb, line_px }) {
  context.fillStyle = context.strokeStyle = `rgb(${rgb})`;
  context.lineWidth = line_px;
  if (line_px) context.stroke();
  else context.fill();
}

/** Stroke the path with a dark edge, so that it shows on any picture. */
function strokeEdged(context, ink, width, dot) {
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2 * dot], [ink, width]]) Object.assign(context, { strokeStyle, lineWidth }).stroke();
}

const boxOf = ({ centre: [x, y], size_px: [width, height] }) => [x - width / 2, y - height / 2, width, height];

// `dot` is one pixel of the page, in pixels of the participant's screen.
const SHAPES = {
  Image: (context, shape) => shape.image && context.drawImage(shape.image, ...boxOf(shape)),
  Disc(context, shape) {
    context.arc(...shape.centre, shape.radius_px, 0, 2 * Math.PI);
    paint(context, shape);
  },
  Rectangle(context, shape) {
    context.rect(...boxOf(shape));
    paint(context, shape);
  },
  Line(context, shape) {
    for (const point of [shape.start, shape.end]) context.lineTo(...point);
    paint(context, shape);
  },
  Area(context, { name, role, corners }, dot) {
    const ink = colour(role === "target" ? "good" : "muted");
    for (const corner of corners) context.lineTo(...corner);
    context.closePath();
    strokeEdged(context, ink, 1.5 * dot, dot);
    const text = [name, "other"].includes(role) ? name : `${name}: ${role}`;
    const [x, y] = corners.reduce((highest, corner) => (corner[1] < highest[1] ? corner : highest));
    context.font = `${12 * dot}px system-ui, sans-serif`;
    context.fillStyle = "#000b";
    context.fillRect(x + dot, y + dot, context.measureText(text).width + 8 * dot, 17 * dot);
    context.fillStyle = role === "target" ? ink : colour("text");
    context.fillText(text, x + 5 * dot, y + 10 * dot);
  },
};

function drawGaze(context, { time, x, y, raw_x, raw_y }, sample, screen, dot) {
  context.fillStyle = colour("warning");
  for (let each = sample; each >= 0 && time[sample] - time[each] < TRAIL_S; each--) {
    context.globalAlpha = 1 - (time[sample] - time[each]) / TRAIL_S;
    context.beginPath();
    context.arc(raw_x[each], raw_y[each], (each === sample ? 4 : 2.5) * dot, 0, 2 * Math.PI);
    context.fill();
  }
  context.globalAlpha = 1;
  const place = [x[sample], y[sample]].map((value, axis) => Math.min(Math.max(value, 0), screen[axis]));
  context.setLineDash(place[0] === x[sample] && place[1] === y[sample] ? [] : [4 * dot, 4 * dot]); // it is beyond the edge
  context.beginPath();
  context.arc(...place, 12 * dot, 0, 2 * Math.PI);
  strokeEdged(context, colour("accent"), 2.5 * dot, dot);
}

function drawSketch(context, { shape, points, pointer }, dot) {
  const [[x, y], [toX, toY]] = [points[0], pointer];
  context.beginPath();
  if (shape === "rectangle") context.rect(x, y, toX - x, toY - y);
  else if (shape === "ellipse") context.ellipse((x + toX) / 2, (y + toY) / 2, Math.abs(toX - x) / 2, Math.abs(toY - y) / 2, 0, 0, 2 * Math.PI);
  else for (const point of [...points, pointer, points[0]]) context.lineTo(...point);
  context.setLineDash([6 * dot, 4 * dot]);
  strokeEdged(context, colour("text"), 2 * dot, dot);
}
