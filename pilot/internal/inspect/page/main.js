// Joins the stream, the address bar, the grid and the panel.

import { Panel } from "./detail.js";
import { byId, capital, clock, count, html, mark, now, number, redraw, refreshAges, setText } from "./dom.js";
import { Fleet, isService, words } from "./fleet.js";
import { Grid } from "./grid.js";
import { Link } from "./link.js";

const states = ["", "unhealthy", "out", "held", "degraded", "drained", "pending", "healthy"];
const unstoredAfter = 15000;

const fleet = new Fleet();
const panel = new Panel();
const grid = new Grid(byId("grid"), byId("rows"), (target) => navigate({ target }));
const search = byId("search");
// In a small window the panel lies over the grid.
const panelCovers = () => getComputedStyle(byId("fleet")).visibility === "hidden";

// What is shown is kept in the address, so that it can be sent to someone.
let view = {};
// typing is set while the latest step of the history is a search that is still being typed.
let typing = false;
let scrolled = false;

const link = new Link((update) => {
  if (update) fleet.apply(update);
  draw();
  // A link's target could not be scrolled to before the fleet was there.
  if (update?.reset && !scrolled) grid.select(view.target || undefined);
  scrolled ||= update?.reset;
});

const filters = states.map((state) => {
  const total = html("strong", {}, "0");
  const button = html("button", { type: "button", class: state || "all", "data-state": state }, total, html("span", {}, state && mark(state), { "": "All", unhealthy: "Unhealthy", held: "Kept in" }[state] ?? words[state]));
  button.addEventListener("click", () => narrow({ state: view.state === state ? "" : state }));
  byId("filters").append(button);
  return { state, button, total };
});

// Each change of the view is a step that Back undoes, but for the letters of one search.
function navigate(change) {
  if (Object.entries(change).every(([name, value]) => view[name] === value)) return;
  const next = { ...view, ...change };
  const address = `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value))}`.replaceAll("%2F", "/");
  if (typing && "q" in change) {
    history.replaceState(null, "", address);
  } else {
    history.replaceState(grid.position, "");
    history.pushState(null, "", address);
  }
  typing = "q" in change;
  show(next);
}

// Changes what the grid lists, and closes the panel if that would hide the result.
function narrow(change) {
  navigate(panelCovers() ? { ...change, target: "" } : change);
}

function show(next) {
  const before = view;
  view = next;
  if (search.value !== view.q) search.value = view.q;
  if (view.q !== before.q || view.state !== before.state) grid.rewind();
  draw();
  if (view.target !== before.target) {
    const leaving = !view.target && byId("detail").contains(document.activeElement);
    document.body.classList.toggle("open", Boolean(view.target));
    panel.open(view.target);
    grid.select(view.target || undefined);
    if (leaving || panelCovers()) focusMain();
  }
}

function focusMain() {
  byId(panelCovers() ? "detail" : "grid").focus();
}

function readAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const state = fragment.get("state");
  typing = false;
  show({ q: fragment.get("q") ?? "", state: states.includes(state) ? state : "", target: fragment.get("target") ?? "" });
  if (history.state) grid.position = history.state;
}

function draw() {
  const { sections, totals } = fleet.select(view.q, view.state);
  for (const { state, button, total } of filters) {
    setText(total, number(totals[state]));
    button.classList.toggle("none", totals[state] === 0);
    button.setAttribute("aria-pressed", state === view.state);
  }
  grid.show(sections);
  setText(byId("empty"), sections.length > 0 || !link.server ? "" : whyEmpty());
  drawLink();
}

function whyEmpty() {
  if (fleet.size > 0) return "Nothing matches.";
  return link.server.loading ? "" : "Nothing is checked yet. Start with: pilot-status enable service/NAME";
}

function notices() {
  const { server, state } = link;
  if (state === "disconnected") return ["The connection to the replica is lost, so what is shown may be out of date. Trying again."];
  if (state === "busy") return ["This replica has as many pages open as it allows. Close one, or open the page of another replica. Trying again."];
  if (!server) return [];
  const overloaded = fleet.count((target) => !isService(target.kind) && target.hold?.reason === "ProberOverloaded");
  return [
    server.staleView && `What is shown may be out of date. This replica has not heard from the API server since ${clock(server.staleView.since)} ` +
      `about ${server.staleView.resources.map((resource) => resource.split(".")[0]).join(", ")}.`,
    server.loading && "The replica is still reading from the API server, so targets may be missing.",
    overloaded && `pilot-status cannot keep up with its probes, so it holds the health of ${count(overloaded, "target")}.`,
    blindness(server.replicas),
    now() - Date.parse(server.unstoredSince) > unstoredAfter &&
      `The status of ${count(server.unstored, "object")} is waiting to be written. This page shows what is stored, as istiod sees it.`,
  ].filter(Boolean);
}

function blindness(replicas) {
  const blind = replicas.filter((replica) => replica.blind).map((replica) => replica.id);
  if (blind.length === 0) return "";
  const outcome = blind.length < replicas.length ? "The other replicas have taken over." : "No other replica can take over.";
  return `${blind.join(", ")} cannot tell the health of targets at the moment. ${outcome}`;
}

function title() {
  if (link.state !== "live") return `${capital(link.state)} · pilot-status`;
  const unhealthy = link.failing ?? fleet.count((target) => target.failing);
  return unhealthy ? `${number(unhealthy)} unhealthy · pilot-status` : "pilot-status";
}

function drawLink() {
  const { server, state } = link;
  const texts = notices();
  redraw(byId("notices"), texts, () => texts.map((text) => html("p", { class: "notice" }, mark("degraded"), text)));
  document.body.dataset.link = state;
  document.title = title();
  setText(byId("link"), capital(state));
  if (!server) return;
  setText(byId("origin"), server.replica + (server.replicas.length > 1 ? `, one of ${server.replicas.length} replicas` : ""));
  setText(byId("version"), server.version);
}

function closePanel() {
  navigate({ target: "" });
  byId("grid").focus();
}

search.addEventListener("input", () => narrow({ q: search.value }));
search.addEventListener("keydown", (event) => {
  if (!["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Escape") navigate(view.target ? { target: "" } : { q: "" });
  const { exact } = fleet.select(view.q, view.state);
  if (event.key === "Enter" && exact) navigate({ target: exact });
  focusMain();
});
// The second click of a double click on a tile may land here.
byId("close").addEventListener("click", (event) => event.detail > 1 || closePanel());
document.addEventListener("keydown", (event) => {
  if (event.target === search || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape" && view.target) closePanel();
  if (event.key === "/") {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
window.addEventListener("popstate", readAddress);
setInterval(refreshAges, 1000);

history.scrollRestoration = "manual";
readAddress();
link.connect();
