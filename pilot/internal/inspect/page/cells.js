// What the grid's cells show.

import { age, html, mark, number } from "./dom.js";
import { looks, words } from "./fleet.js";

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `550 13px ${getComputedStyle(document.body).fontFamily}`;

export const widthOf = (text) => ruler.measureText(text).width;

// Drops the start of a name if cutting its end would leave it like its neighbours.
function fit({ name, shared }, width) {
  if (widthOf(name) <= width) return name;
  const dash = name.indexOf("-", shared + 1);
  const end = dash < 0 ? name.length : dash;
  const fits = (start) => widthOf(`${start ? "…" : ""}${name.slice(start, end)}${dash < 0 ? "" : "…"}`) <= width;
  if (fits(0)) return name;
  let start = 1;
  while (start < Math.min(shared, end - 1) && !fits(start)) start++;
  const word = name.indexOf("-", start - 1) + 1;
  return `…${name.slice(word > 0 && word <= shared ? word : start)}`;
}

// The counts are the server's, which are those of "get services".
function rotationText({ in: inRotation, total, keptIn }) {
  return `${number(inRotation)} of ${number(total)} in rotation${keptIn ? `, ${number(keptIn)} failing` : ""}`;
}

function headingContent({ namespace, title, counts, service }) {
  const bar = looks.filter((look) => counts[look]).map((look) => {
    const part = html("i", { class: look });
    part.style.flexGrow = counts[look];
    return part;
  });
  return [
    html("span", { class: "place" }, service ? `${namespace} · ${service.kind}` : namespace),
    html("span", { class: "name" }, title),
    html("span", { class: "note" }, html("span", { class: "bar", "aria-hidden": "true" }, bar), service?.rotation && html("span", {}, rotationText(service.rotation))),
  ];
}

function noteOf({ kind, look, reason, message, hold, failure, address, observed, drainedInVain, note }) {
  if (note) return note;
  if (look === "held" && failure) return `${observed ? "Observed" : "Kept in"}: ${failure.reason}`;
  if (hold) return `Held: ${hold.reason}`;
  if (look === "drained") return drainedInVain ? "Drain has no effect" : words[look];
  if (look === "pending") return "No result yet";
  if (reason === "Withdrawn") return reason;
  // A roll-up's message starts with its count.
  if (message && kind !== "WorkloadEntry") return message.split(/[:;,]/)[0];
  return look === "healthy" ? address ?? words[look] : reason ?? words[look];
}

function targetContent(target, nameWidth) {
  return [
    mark(target.look),
    html("span", { class: "name" }, fit(target, nameWidth)),
    html("span", { class: "unseen" }, words[target.look]),
    html("span", { class: "note" }, html("span", {}, noteOf(target)), target.changed && age(target.changed)),
  ];
}

function toggleText({ open, look, alike, hidden }) {
  if (open) return "Show fewer";
  return `+ ${number(alike)} more ${words[look].toLowerCase()}${hidden > alike ? `, ${number(hidden - alike)} other` : ""}`;
}

export function cellNode({ id, opens, heading, target, toggle }, column, nameWidth) {
  const shared = { id: `cell:${id}`, "data-id": id, "data-opens": opens, role: "gridcell", "aria-colindex": column };
  if (heading) {
    const { service, name } = heading;
    const attributes = { role: "rowheader", class: service ? `heading opens ${service.look}` : "heading", title: name };
    return html("div", { ...shared, ...attributes }, headingContent(heading));
  }
  if (toggle) return html("div", { ...shared, class: `toggle hides-${toggle.open ? "none" : toggle.look}`, "aria-expanded": toggle.open }, toggleText(toggle));
  const title = [`${target.kind} ${target.name}`, target.hold?.message ?? target.message].filter(Boolean).join("\n");
  return html("div", { ...shared, class: `tile ${target.look}`, title }, targetContent(target, nameWidth));
}
