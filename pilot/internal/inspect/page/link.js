// The page's connection to its replica, and how far what came over it can be trusted.

import { getJSON, setClock } from "./dom.js";

const reconnectAfter = 2000;
// The server sends something every five seconds. A tunnel can die without closing.
const silentAfter = 12000;
const hiddenPollEvery = 10000;
const tooManyRequests = 429;

export class Link {
  // What the replica last said of itself.
  server;
  // How many are unhealthy, as the replica last told a hidden tab. Undefined while the stream tells.
  failing;
  #state = "connecting";
  #stream;
  #timer;
  #polling;

  // onChange is given the stream's update, if the change came with one.
  constructor(onChange) {
    this.onChange = onChange;
    document.addEventListener("visibilitychange", () => this.connect());
    // A browser may stop a hidden tab altogether, and its title would then be out of date.
    document.addEventListener("freeze", () => this.#become("connecting"));
  }

  // One of connecting, disconnected, busy, loading, stale and live.
  get state() {
    if (this.#state !== "open") return this.#state;
    if (this.server.staleView) return "stale";
    return this.server.loading ? "loading" : "live";
  }

  // A hidden tab gives its stream up, since browsers allow only six connections to one address.
  connect() {
    this.#stop();
    if (document.hidden) {
      this.#poll();
      return;
    }
    // Nothing is live until the new stream has spoken.
    if (this.#state === "open") this.#become("connecting");
    this.#timer = setTimeout(() => this.#retry(), silentAfter);
    this.#stream = new EventSource("api/stream");
    this.#stream.addEventListener("error", () => this.#diagnose());
    this.#stream.addEventListener("message", (event) => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#retry(), silentAfter);
      this.#hear(JSON.parse(event.data));
    });
  }

  async #poll() {
    const { signal } = (this.#polling = new AbortController());
    const answer = await getJSON("api/status", signal);
    if (signal.aborted) return;
    if (answer?.ok) this.#hear(answer.body);
    else this.#become("disconnected");
    this.#timer = setTimeout(() => this.#poll(), hiddenPollEvery);
  }

  #hear(update) {
    this.server = update.server;
    this.failing = update.failing;
    setClock(this.server.now);
    this.#become("open", update);
  }

  #retry(state = "disconnected") {
    this.#stop();
    this.#timer = setTimeout(() => this.connect(), reconnectAfter);
    this.#become(state);
  }

  // An EventSource does not tell why it was refused, so this asks again.
  async #diagnose() {
    this.#retry(this.#state === "busy" ? "busy" : "disconnected");
    this.#polling = new AbortController();
    const { signal } = this.#polling;
    const response = await fetch("api/stream", { method: "HEAD", signal }).catch(() => undefined);
    if (!signal.aborted) this.#become(response?.status === tooManyRequests ? "busy" : "disconnected");
  }

  #stop() {
    this.#stream?.close();
    this.#polling?.abort();
    clearTimeout(this.#timer);
  }

  #become(state, update) {
    this.#state = state;
    this.onChange(update);
  }
}
