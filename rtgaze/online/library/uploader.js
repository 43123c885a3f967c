// Sends the pieces in order, and keeps each until it has arrived.

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 4000;
const PATIENCE_MS = 120000; // for one request, which a dead connection would otherwise hold for ever

const hex = (bytes) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Return a secret key, and the upload's public id. The id is a hash of the key, so a server can tell whose it is. */
export async function newIdentity() {
  const key = hex(crypto.getRandomValues(new Uint8Array(32)));
  return { key, id: hex(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(key))).slice(0, 32) };
}

export class Uploader {
  /** The pieces that have yet to arrive, oldest first. */
  waiting = [];
  /** The pieces that will not be sent: the server refused them, or the participant is to save them. */
  kept = [];
  /** How many pieces have arrived. */
  arrived = 0;

  #identity;
  #destination;

  /**
   * @param {{id: string, key: string}} identity
   * @param {"server" | "file" | ((piece: Blob, name: string) => Promise)} destination
   */
  constructor(identity, destination) {
    this.#identity = identity;
    this.#destination = destination;
  }

  add(blob, number) {
    if (this.#destination === "file") this.kept.push({ blob, number });
    else if (this.waiting.push({ blob, number }) === 1) this.#sendAll();
  }

  /** Let the browser save, as one file, every piece that has not arrived. */
  save() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([...this.kept, ...this.waiting].map((piece) => piece.blob)));
    link.download = `${this.#identity.id}.rtgaze`;
    link.click();
  }

  async #sendAll() {
    let pauseMs = FIRST_PAUSE_MS;
    while (this.waiting.length) {
      try {
        if (await this.#send(this.waiting[0])) this.arrived++;
        else this.kept.push(this.waiting[0]);
        this.waiting.shift();
        pauseMs = FIRST_PAUSE_MS;
      } catch (error) {
        console.warn("rtgaze will try this upload again:", error);
        await new Promise((resolve) => setTimeout(resolve, pauseMs));
        pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
      }
    }
  }

  // Resolves to whether the piece was taken, and rejects if another try may help.
  async #send({ blob, number }) {
    const { id, key } = this.#identity;
    if (this.#destination !== "server") {
      await this.#destination(blob, `${id}-${String(number).padStart(6, "0")}.rtgaze`);
      return true;
    }
    const { ok, status } = await fetch(`upload/${id}/${number}`, {
      method: "PUT",
      body: blob,
      headers: { "Content-Type": "application/octet-stream", "X-Upload-Key": key },
      redirect: "error", // a page that a proxy redirects to would answer "OK" without storing anything
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (status >= 500 || status === 408 || status === 429) throw new Error(`The server answered ${status}.`);
    return ok;
  }
}
