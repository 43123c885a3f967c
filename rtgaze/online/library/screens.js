// The pages with words and buttons: consent, seating, notices, and the wait for the last upload.

const SLOW_HZ = 20; // a camera lengthens its exposure in dim light
const RATE_WINDOW_MS = 2000;
const PATIENCE_MS = 20000; // without progress, after which the participant may save the rest as a file

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraph = (text) => element("p", { className: "rtgaze-text" }, text);
const button = (text, name, onclick) => element("button", { name, onclick }, text);
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Cover the page with these elements, and return the cover. */
export function cover(name, ...children) {
  const screen = element("div", { className: `rtgaze-screen rtgaze-${name}` }, element("div", {}, ...children));
  // Beside the body, which jsPsych empties and styles as its own.
  return document.documentElement.appendChild(screen);
}

/** Show the content above a button for each label, and resolve to the name of the one that is pressed. */
export function ask(name, content, labels) {
  return new Promise((resolve) => {
    const buttons = Object.entries(labels).map(([choice, label]) =>
      button(label, choice, () => {
        screen.remove();
        resolve(choice);
      }),
    );
    const screen = cover(name, ...content.map((each) => (typeof each === "string" ? paragraph(each) : each)), ...buttons);
  });
}

/** Show a text that stays. */
export const tell = (text) => cover("message", paragraph(text));

/** Show the mirrored camera under an outline of where the face belongs, until the participant goes on. */
export async function seat(camera, texts) {
  const video = element("video", { srcObject: camera.video.srcObject, muted: true, autoplay: true, playsInline: true });
  const mirror = element("div", { className: "rtgaze-mirror" }, video, element("div", { className: "rtgaze-outline" }));
  const warning = element("p", { className: "rtgaze-warning" });
  let counted = camera.frames;
  const timer = setInterval(() => {
    warning.textContent = camera.frames - counted < (SLOW_HZ * RATE_WINDOW_MS) / 1000 ? texts.slow : "";
    counted = camera.frames;
  }, RATE_WINDOW_MS);
  await ask("seating", [mirror, texts.seating, warning], { next: texts.next });
  clearInterval(timer);
  video.srcObject = null;
}

/** Say what has interrupted the study, and how to put it right. Return the notice. */
export function notice(cause, texts, onDismiss) {
  const mend = button(texts.to_full_screen, "fullscreen", () => document.documentElement.requestFullscreen());
  const dismiss = button(texts.go_on_anyway, "dismiss", onDismiss);
  return cover("notice", paragraph(texts[`interrupted_${cause}`]), ...(cause === "fullscreen" ? [mend] : []), dismiss);
}

/** Resolve once every piece has arrived, or the participant has saved those that have not. */
export async function deliver(uploader, texts) {
  let saved = false;
  const words = paragraph("");
  const progress = element("progress", { max: uploader.waiting.length });
  const done = button(texts.next, "next", () => (saved = true));
  const save = button(texts.save, "save", () => {
    uploader.save();
    done.hidden = false;
  });
  done.hidden = true;
  const screen = cover("upload", words, progress, save, done);
  let movedMs = performance.now();
  while (!saved && uploader.waiting.length + uploader.kept.length) {
    const sent = progress.max - uploader.waiting.length;
    if (sent > progress.value) movedMs = performance.now();
    progress.value = sent;
    progress.hidden = !uploader.waiting.length;
    const stuck = performance.now() - movedMs > PATIENCE_MS;
    save.hidden = !progress.hidden && !stuck;
    words.textContent = texts[progress.hidden ? "save_file" : stuck ? "upload_stuck" : "uploading"];
    await pause(100);
  }
  screen.remove();
}
