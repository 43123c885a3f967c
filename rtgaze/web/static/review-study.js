// The review's list of recordings, and what its two views share: calls, and verdicts in words.

import { clock } from "./review-timeline.js";

const GONE = "The review does not answer. If it was stopped, run rtgaze review again, and open its new address.";

export const $ = (id) => document.getElementById(id);
/** Return an element. Users' text only ever goes in through here or `textContent`, so it stays text. */
export const element = (tag, textContent = "", className = "") => Object.assign(document.createElement(tag), { textContent, className });

/** Call the server, with GET unless `post` is set. Returns the response, or throws an error for the user. */
export async function request(name, values = {}, post = false) {
  const given = Object.entries(values).filter(([, value]) => value != null);
  const sent = post ? fetch(`api/${name}`, { method: "POST", body: JSON.stringify(values) }) : fetch(`api/${name}?${new URLSearchParams(given)}`);
  const response = await sent.catch(() => Promise.reject(new Error(GONE)));
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? "The review failed. Its terminal says why.");
  return response;
}

export const call = async (...given) => (await request(...given)).json();
export const figure = (value, decimals, unit, scale = 1) => (Number.isFinite(value) ? `${(scale * value).toFixed(decimals)}${unit}` : "–");
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** Return what the analysis does with a recording or a trial, and the class for that text. */
export function fate({ problem, by_hand, excluded, badness }) {
  if (problem) return [problem, "bad"];
  if (by_hand || excluded) return [by_hand ? capital(by_hand) : `Excluded: ${excluded}`, "bad"];
  return badness > 0.8 ? ["Kept, but worth a look", "warning"] : ["Kept", "good"];
}

export const figures = (verdict) => ({
  Rate: figure(verdict.rate_hz, 0, " Hz"),
  "Measured error": figure(verdict.accuracy_deg, 1, "°"),
  "Expected error": figure(verdict.expected_error_deg, 1, "°"),
  "Data loss": figure(verdict.data_loss, 0, "%", 100),
});

function row(name, verdict) {
  const link = Object.assign(element("a", name), { href: `#${new URLSearchParams({ recording: name })}` });
  const line = Object.assign(element("tr"), { onclick: () => (location.hash = link.hash) });
  line.appendChild(element("td")).append(link);
  const person = [verdict.participant, verdict.session].filter(Boolean).join(", session ");
  const length = verdict.duration_s ? clock(verdict.duration_s) : "–";
  const kept = verdict.trial_count ? `${verdict.kept_trials} of ${verdict.trial_count}` : "–";
  const numbers = [length, ...Object.values(figures(verdict)), kept].map((text) => element("td", text, "number"));
  line.append(element("td", person), ...numbers, "badness" in verdict ? element("td", ...fate(verdict)) : element("td", "Not yet checked", "muted"));
  return line;
}

const verdicts = new Map();

/** List the recordings, and sort them as their verdicts come, for as long as `wanted()` holds. */
export async function showStudy({ name, recordings, command }, wanted) {
  $("study-name").textContent = name;
  $("command").textContent = command;
  const rank = (recording) => verdicts.get(recording)?.badness ?? -1;
  const list = () => $("recordings").replaceChildren(...recordings.toSorted((a, b) => rank(b) - rank(a)).map((each) => row(each, verdicts.get(each) ?? {})));
  list();
  for (const [done, recording] of recordings.entries()) {
    $("progress").textContent = `Checking ${done + 1} of ${recordings.length}…`;
    const [before, verdict] = [verdicts.get(recording), await call("verdict", { recording, trials: false })];
    verdicts.set(recording, verdict);
    if (!wanted()) return;
    if (JSON.stringify(before) !== JSON.stringify(verdict)) list();
  }
  const kept = [...verdicts.values()].filter((verdict) => fate(verdict)[1] !== "bad");
  $("progress").textContent = `${kept.length} of ${recordings.length} recordings are kept`;
}
