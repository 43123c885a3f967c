// Encodes the frames, and packs them with the log into numbered pieces.
//
// A piece is one line of JSON and then its frames' bytes. It begins with a keyframe and lists each frame's time, so it
// can be read without any other piece. Times in a piece are seconds on the page's clock.

// Chromium and Firefox bring their own encoders for VP9, so all recordings are alike. VP8 is several times slower in Chromium.
export const ENCODING = { codec: "vp09.00.31.08", hardwareAcceleration: "prefer-software", latencyMode: "realtime", framerate: 30 };
export const PIECE_MS = 2000;
const OVERDUE_MS = 3000; // a piece is closed by now even if no frame comes
const LOG_COPIES = 3; // a record goes into this many pieces, so that it outlives a lost one
const MAX_WAITING = 15; // frames in the encoder; a computer that cannot keep up drops the next ones
const MIN_STEP_MS = 2; // the recording keeps whole milliseconds, and two frames must not share one

export const seconds = (timeMs) => Math.round(timeMs * 10) / 10000;

/** Resolve to whether this browser can encode the video. */
export async function canRecord() {
  return Boolean((await window.VideoEncoder?.isConfigSupported({ ...ENCODING, width: 1280, height: 720 }))?.supported);
}

export class Recorder {
  #describe;
  #onPiece;
  #bitRate;
  #encoder;
  #size = { width: null, height: null };
  #chunks = [];
  #logs = [[]]; // the records of this piece, and of those before it
  #records = 0;
  #number = 0;
  #startMs = performance.now();
  #keyMs = -Infinity;
  #lastMs = -Infinity;
  #timer = setInterval(() => performance.now() - this.#startMs > OVERDUE_MS && this.cut(), 250);

  /**
   * @param {number} bitRate Of the video, in bits a second.
   * @param {() => object} describe Returns the fields that every piece repeats.
   * @param {(piece: Blob, number: number) => void} onPiece
   */
  constructor(bitRate, describe, onPiece) {
    this.#bitRate = bitRate;
    this.#describe = describe;
    this.#onPiece = onPiece;
  }

  /** Add a record to the log, and return it. */
  log(type, timeMs, fields) {
    const record = { n: this.#records++, type, time: seconds(timeMs), ...fields };
    this.#logs[0].push(record);
    return record;
  }

  /** Encode a VideoFrame, which the caller still has to close. */
  addFrame(frame, timeMs) {
    if (this.#encoder?.state !== "configured") this.#startEncoder(frame);
    if (timeMs < this.#lastMs + MIN_STEP_MS || this.#encoder.encodeQueueSize > MAX_WAITING) return;
    const keyFrame = timeMs - this.#keyMs >= PIECE_MS;
    if (keyFrame) this.#keyMs = timeMs;
    this.#lastMs = timeMs;
    const stamped = new VideoFrame(frame, { timestamp: Math.round(timeMs * 1000) });
    this.#encoder.encode(stamped, { keyFrame });
    stamped.close();
  }

  /** Close the piece now. The next frame begins a new one. */
  cut() {
    this.#keyMs = -Infinity;
    this.#pack(performance.now(), false);
  }

  /** Encode what is waiting, and hand over the last piece. */
  async close() {
    clearInterval(this.#timer);
    if (this.#encoder?.state === "configured") await this.#encoder.flush().catch(console.error);
    this.#pack(performance.now(), true);
  }

  // Also after an error, as when the browser takes the encoder from a tab that has been idle.
  #startEncoder(frame) {
    if (this.#size.width === null) this.#size = { width: frame.displayWidth, height: frame.displayHeight };
    this.#keyMs = -Infinity;
    this.#encoder = new VideoEncoder({ output: (chunk) => this.#addChunk(chunk), error: console.error });
    this.#encoder.configure({ ...ENCODING, ...this.#size, bitrate: this.#bitRate });
  }

  #addChunk(chunk) {
    const isKey = chunk.type === "key";
    const timeMs = chunk.timestamp / 1000;
    if (isKey && this.#chunks.length && timeMs - this.#startMs > PIECE_MS / 2) this.#pack(timeMs, false);
    if (!isKey && !this.#chunks.length) return; // its keyframe left with the piece before
    const bytes = new Uint8Array(chunk.byteLength);
    chunk.copyTo(bytes);
    this.#chunks.push({ bytes, row: [seconds(timeMs), bytes.length, Number(isKey)] });
  }

  #pack(stopMs, last) {
    const header = {
      rtgaze: 1,
      ...this.#describe(),
      piece: this.#number,
      last,
      start: seconds(this.#startMs),
      stop: seconds(stopMs),
      codec: "vp9",
      ...this.#size,
      frames: this.#chunks.map((chunk) => chunk.row),
      log: this.#logs.toReversed().flat(),
    };
    const piece = new Blob([JSON.stringify(header), "\n", ...this.#chunks.map((chunk) => chunk.bytes)]);
    this.#chunks = [];
    this.#logs = [[], ...this.#logs.slice(0, LOG_COPIES - 1)];
    this.#startMs = stopMs;
    this.#onPiece(piece, this.#number++);
  }
}
