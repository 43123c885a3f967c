// The camera's frames, each with its time on the page's clock, performance.now().

const WANTED = { width: { ideal: 1280 }, height: { ideal: 720 }, frameRate: { ideal: 30 }, facingMode: "user" };
const QUEUED_FRAMES = 30; // that may wait for a busy page
const WINDOW_MS = 10000; // in which at least one frame is expected to arrive without waiting
const LATE_MS = 30;
const SILENT_MS = 1000;
const CHECK_MS = 250;

/** Opens the camera, notices when it stops, and opens it again when it is back. */
export class Camera {
  /** The live picture, for the participant to sit down by. */
  video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  /** How many frames have come. */
  frames = 0;
  /** Is called with each VideoFrame and its time in ms. The frame is closed afterwards. */
  onFrame = () => {};
  /** Is called with true and the last frame's time when frames stop, and with false when they come again. */
  onLost = () => {};

  #constraints;
  #track;
  #timer;
  #lastMs;
  #lost = false;
  #reopening = false;
  #closed = false;

  /** @param {MediaTrackConstraints} constraints Replace parts of what the camera is asked for. */
  constructor(constraints) {
    this.#constraints = { ...WANTED, ...constraints };
  }

  /** Ask for the camera. Rejects as getUserMedia does. */
  async open() {
    await this.#connect();
    // Another camera would not fit the calibration.
    const { deviceId } = this.#track.getSettings();
    if (deviceId) this.#constraints.deviceId = { exact: deviceId };
    if (!window.MediaStreamTrackProcessor) this.#readVideo();
    let checkedMs = (this.#lastMs = performance.now());
    let quietMs = 0;
    this.#timer = setInterval(() => {
      // Only checks count, and not the time between them, since a stalled page hears no frames either.
      quietMs = this.#lastMs > checkedMs - CHECK_MS || document.hidden ? 0 : quietMs + CHECK_MS;
      checkedMs = performance.now();
      if (quietMs >= SILENT_MS || this.#track.readyState === "ended") this.#handleLoss();
    }, CHECK_MS);
  }

  /** Turn the camera off. */
  close() {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#track?.stop();
  }

  async #connect() {
    const stream = await navigator.mediaDevices.getUserMedia({ video: this.#constraints });
    [this.#track] = stream.getVideoTracks();
    if (this.#closed) return this.#track.stop();
    this.video.srcObject = stream;
    this.video.play();
    if (window.MediaStreamTrackProcessor) this.#readTrack();
  }

  async #handleLoss() {
    if (!this.#lost) this.onLost((this.#lost = true), this.#lastMs);
    if (this.#track.readyState !== "ended" || this.#reopening) return;
    this.#reopening = true;
    await this.#connect().catch(() => new Promise((resolve) => setTimeout(resolve, SILENT_MS)));
    this.#reopening = false;
  }

  // Chromium queues the frames for a busy page. The camera's own stamps say how much longer each has waited than the
  // promptest of the recent ones, and that wait is taken off its arrival.
  async #readTrack() {
    const recent = [];
    for await (const frame of new MediaStreamTrackProcessor({ track: this.#track, maxBufferSize: QUEUED_FRAMES }).readable) {
      const arrivedMs = performance.now();
      const stampMs = frame.timestamp / 1000;
      recent.push({ arrivedMs, lagMs: arrivedMs - stampMs });
      while (recent[0].arrivedMs < arrivedMs - WINDOW_MS) recent.shift();
      this.#deliver(frame, stampMs + Math.min(...recent.map((each) => each.lagMs)));
    }
  }

  // Other browsers hand over only their newest frame, at the display's refresh. A busy page misses the others.
  #readVideo() {
    this.video.requestVideoFrameCallback((refreshMs, { captureTime }) => {
      this.#readVideo();
      const frame = new VideoFrame(this.video);
      // After a delay, the video may already hold a newer frame than the one whose time we were told.
      if (performance.now() - refreshMs > LATE_MS) frame.close();
      else this.#deliver(frame, captureTime ?? performance.now());
    });
  }

  #deliver(frame, timeMs) {
    this.frames++;
    this.#lastMs = timeMs;
    if (this.#lost) this.onLost((this.#lost = false), timeMs);
    try {
      this.onFrame(frame, timeMs);
    } finally {
      frame.close();
    }
  }
}
