// Notices whatever makes the page's pixels, or the video, unfit for a while.

const CHECK_MS = 250; // a move to a screen of another pixel ratio need not fire any event

/** Fires "change", with the `cause`, whether it is `on`, and its `timeMs` in the event's `detail`. */
export class Interruptions extends EventTarget {
  /** The causes that are in force: hidden, fullscreen, zoom, resized or camera. */
  causes = new Set();

  #usual = null;
  #timer;
  #listening = new AbortController();

  /** Begin to watch. */
  start() {
    const listen = (target, name) => target.addEventListener(name, () => this.#check(), { signal: this.#listening.signal });
    listen(document, "visibilitychange");
    listen(document, "fullscreenchange");
    listen(window, "resize");
    listen(visualViewport, "resize");
    this.#timer = setInterval(() => this.#check(), CHECK_MS);
    this.#check();
  }

  /** Take the page's present size and pixel ratio as those that must hold from now on, and return them. */
  fixScreen() {
    return (this.#usual ??= { width: innerWidth, height: innerHeight, ratio: devicePixelRatio });
  }

  stop() {
    clearInterval(this.#timer);
    this.#listening.abort();
  }

  set(cause, on, timeMs = performance.now()) {
    if (on === this.causes.has(cause)) return;
    this.causes[on ? "add" : "delete"](cause);
    this.dispatchEvent(new CustomEvent("change", { detail: { cause, on, timeMs } }));
  }

  #check() {
    const usual = this.#usual;
    const windowed = !document.fullscreenElement;
    const zoomed = Math.abs(visualViewport.scale - 1) > 0.001 || (usual !== null && devicePixelRatio !== usual.ratio);
    const resized = usual !== null && (innerWidth !== usual.width || innerHeight !== usual.height);
    const now = { hidden: document.hidden, fullscreen: windowed, zoom: zoomed, resized: resized && !windowed && !zoomed };
    // New causes first, so that there is no moment without one when one cause gives way to another.
    for (const on of [true, false]) for (const cause in now) if (now[cause] === on) this.set(cause, on);
  }
}
