// The panel for one object. It asks again every second while it is open.

import { age, byId, clock, getJSON, html, mark, redraw, setText } from "./dom.js";
import { isService, words } from "./fleet.js";
import { latency, timeline } from "./timeline.js";

const pollEvery = 1000;
const maxMembers = 30;

const owners = {
  "pilot-status": "pilot-status, by probing",
  agent: "the agent on its host",
  istiod: "istiod, from its sidecar",
  other: "another controller",
};

const trafficLooks = { Yes: "healthy", Partly: "degraded", No: "out", Unknown: "pending" };

// A member that is kept in shows its failure in place of the pass that is stored.
function verdict({ look, state, changed, outdated, hold, failure, ...stored }) {
  const { reason, message } = failure ?? stored;
  return [
    html("div", { class: `verdict ${look}` },
      html("p", { class: "headline" }, mark(look), html("strong", {}, words[look]), reason && reason !== words[look] && html("code", {}, reason),
        changed && html("span", { class: "muted" }, "for ", age(changed))),
      html("p", {}, message ?? (state === "pending" ? "No health is stored yet." : "")),
      outdated && html("p", { class: "muted" }, "This is about an earlier version of the object.")),
    hold && html("div", { class: "verdict held" },
      html("p", { class: "headline" }, mark("held"), html("strong", {}, "Held"), html("code", {}, hold.reason)),
      html("p", {}, hold.message)),
  ];
}

// The server words both, as it does for describe. A step that starts with "$ " is a command.
function advice({ traffic, next = [] }) {
  if (!traffic) return [];
  return [
    html("h3", {}, "Traffic"),
    html("p", { class: `traffic ${trafficLooks[traffic.answer]}` }, html("strong", {}, `${traffic.answer}.`), ` ${traffic.why}`),
    html("h3", {}, "Next"),
    ...next.map((step) => (step.startsWith("$ ") ? html("pre", { class: "step" }, html("code", {}, step.slice(2))) : html("p", { class: "step" }, step))),
  ];
}

// The server lists the worst first.
function membersOf({ namespace, members = [] }) {
  if (members.length === 0) return [];
  const link = (name) => html("a", { href: `#target=WorkloadEntry/${[namespace, name].map(encodeURIComponent).join("/")}` }, name);
  return [
    html("h3", {}, members.length > maxMembers ? `Members (${maxMembers} of ${members.length})` : "Members"),
    html("ul", { class: "members" }, members.slice(0, maxMembers).map(({ name, look, note }) =>
      html("li", {}, mark(look), link(name), html("span", { class: "muted" }, note ?? words[look])))),
  ];
}

function factsOf(detail) {
  const { kind, address, hosts, group, services, probe, probeSource, owner, replica, answeredBy, agentConnected } = detail;
  const agent = owner === "agent" && replica === answeredBy && (agentConnected ? "Connected" : "Not connected");
  return Object.entries({
    Address: address, Hosts: hosts?.join(", "), Group: group, "Selected by": services?.join(", "), Probe: probe, "Probe from": probeSource,
    "Decided by": !isService(kind) && owners[owner], Agent: agent, Replica: replica,
  }).filter(([, value]) => value);
}

function attemptsOf({ samples, last, message }) {
  return [
    samples && timeline(samples),
    last && html("p", { class: "muted" }, "Latest, ", age(last.at), ` ago: ${last.outcome} in ${latency(last.latencyMs)}. `,
      last.outcome !== "passed" && last.message !== message && last.message),
  ].filter(Boolean);
}

function podOf({ name, address, look, reason, message, samples, last }) {
  const podName = name.split("@")[0];
  return [
    html("p", { class: "headline" }, mark(look), html("strong", {}, podName), address !== podName && html("span", { class: "muted" }, address), reason),
    look !== "healthy" && message && html("p", {}, message),
    ...attemptsOf({ samples, last, message }),
  ];
}

function attempts(detail) {
  const { kind, owner, replica, answeredBy, replicas: pods = [] } = detail;
  if (isService(kind) || owner !== "pilot-status") return [];
  const shown = [...attemptsOf(detail), ...pods.flatMap(podOf)];
  const why = replica && replica !== answeredBy
    ? `Replica ${replica} probes this target, and only its page has the attempts. This is the page of ${answeredBy}.`
    : "No attempts to show.";
  return [html("h3", {}, kind.endsWith("Gateway") ? "Pods or addresses" : "Probe latency"), ...(shown.length ? shown : [html("p", { class: "muted" }, why)])];
}

function history(transitions = []) {
  if (transitions.length === 0) return [];
  return [
    html("h3", {}, "Transitions"),
    html("ol", { class: "transitions" }, transitions.toReversed().map((t) =>
      html("li", {}, mark(t.look),
        html("p", {}, html("strong", {}, words[t.look]), " ", t.reason !== words[t.look] && (t.failure?.reason ?? t.reason), t.hold && `, held: ${t.hold.reason}`),
        t.at && html("time", { class: "muted", datetime: t.at, title: new Date(t.at).toLocaleString() }, clock(t.at)),
        html("p", { class: "muted message" }, t.hold?.message ?? t.message)))),
  ];
}

export class Panel {
  #parts = Object.fromEntries(["problem", "verdict", "advice", "members", "facts", "attempts", "history"].map((name) => [name, html("section", { class: `part-${name}` })]));
  #polling;

  constructor() {
    byId("detail-body").append(...Object.values(this.#parts));
  }

  // Shows the object with an id such as "WorkloadEntry/shop/pay-1", or without one closes.
  open(id) {
    this.#polling?.abort();
    byId("detail").hidden = !id;
    if (!id) return;
    const [kind, namespace = "", name = ""] = id.split("/");
    setText(byId("detail-kind"), name ? `${kind} in ${namespace}` : "");
    setText(byId("detail-name"), name);
    for (const part of Object.values(this.#parts)) redraw(part, null, () => []);
    if (!name) {
      this.#take({ body: { error: `This link was cut off: its target "${id}" should have the form KIND/NAMESPACE/NAME.` } });
      return;
    }
    this.#polling = new AbortController();
    this.#poll(`api/targets/${[kind, namespace, name].map(encodeURIComponent).join("/")}`, this.#polling.signal);
  }

  async #poll(path, signal) {
    while (!signal.aborted) {
      if (!document.hidden) {
        const answer = await getJSON(path, signal);
        if (!signal.aborted) this.#take(answer);
      }
      await new Promise((resolve) => setTimeout(resolve, pollEvery));
    }
  }

  // What was shown stays, faded, while the replica cannot tell. It goes when the object has.
  #take(answer) {
    const { problem, ...parts } = this.#parts;
    const text = answer ? answer.body.error : "The replica does not answer, so this may be out of date.";
    if (answer?.ok) this.#show(answer.body);
    if (answer?.status === 404) for (const part of Object.values(parts)) redraw(part, null, () => []);
    byId("detail").classList.toggle("unsure", !answer?.ok);
    redraw(problem, [text], () => text && html("p", { class: "notice" }, text));
  }

  #show(detail) {
    const { look, reason, message, changed, outdated, hold, samples, last, replicas, replica, owner, transitions } = detail;
    const facts = factsOf(detail);
    redraw(this.#parts.verdict, [look, reason, message, changed, outdated, hold], () => verdict(detail));
    redraw(this.#parts.advice, [detail.traffic, detail.next], () => advice(detail));
    redraw(this.#parts.members, [detail.members], () => membersOf(detail));
    redraw(this.#parts.facts, facts, () => html("dl", {}, facts.flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)])));
    redraw(this.#parts.attempts, [samples, last, replicas, replica, owner], () => attempts(detail));
    redraw(this.#parts.history, [transitions], () => history(transitions));
  }
}
