// The fleet as the stream tells it, in sections. The server decides each object's look and each
// service's members and counts. No DOM here.

// The most urgent first.
export const words = {
  unhealthy: "Down", held: "Failing, kept in", out: "Out", degraded: "Degraded", pending: "Pending", drained: "Drained", healthy: "Passing",
};
export const looks = Object.keys(words);

export const isService = (kind) => kind !== "WorkloadEntry" && !kind.endsWith("Gateway");

// Sorts vm-2 before vm-10, and far faster than a collator does.
const natural = (text) => text.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

const byName = (a, b) => (a.order < b.order ? -1 : Number(a.order > b.order));

// Every target gets the same fields, which keeps the loops over ten thousand of them fast.
function prepare(summary) {
  const { kind, namespace, name, address, hosts = [], look, failing, reason, message, changed, hold, failure, owner, replica, rotation, note } = summary;
  const text = [`${namespace}/${name}`, kind, address, ...hosts, reason, message, hold?.reason, hold?.message, owner === "pilot-status" ? "" : owner, replica];
  return {
    id: `${kind}/${namespace}/${name}`, kind, namespace, name, address, hosts, look, failing, reason, message, changed, hold, failure, rotation, note,
    drainedInVain: summary.inRotation, observed: kind === "WorkloadEntry" && summary.enforced === false, order: natural(name), shared: 0, text: text.join("\n").toLowerCase(),
  };
}

// Notes how much of each name's start it shares with its neighbours, since a tile must show what follows.
function markShared(sorted) {
  for (const [i, target] of sorted.entries()) {
    const before = sorted[i - 1];
    let length = 0;
    while (before && length < target.name.length && target.name[length] === before.name[length]) length++;
    target.shared = length;
    if (before) before.shared = Math.max(before.shared, length);
  }
}

const rankOf = ({ look }) => looks.indexOf(look);

function section(name, namespace, title, tiles, service) {
  const members = tiles.sort(byName);
  markShared(members);
  members.sort((a, b) => rankOf(a) - rankOf(b));
  const counts = {};
  for (const { look } of members) counts[look] = (counts[look] ?? 0) + 1;
  const usualName = members.map((tile) => tile.name.length).sort((a, b) => a - b)[(members.length - 1) >> 1];
  return { name, namespace, title, service, order: natural(`${namespace}/${title}`), counts, usualName, members, rank: rankOf(service ?? members[0]) };
}

const memberId = (service, member) => `WorkloadEntry/${service.namespace}/${member.name}`;

const isExactly = ({ namespace, name, address, hosts }, text) =>
  name === text || address?.toLowerCase() === text || `${namespace}/${name}` === text || hosts.includes(text);

// The page's Unhealthy is all that the server counts as failing, and a hold may be on an object of any look.
const hasState = (target, state) =>
  !state || target.look === state || (state === "unhealthy" && target.failing) || (state === "held" && target.hold);

export class Fleet {
  // Entries, gateways and services by id, and each service's members as the server lists them.
  #targets = new Map();
  #members = new Map();
  // The sections of services, by id. One is dropped when its service or a member changes.
  #ofServices = new Map();
  #sections = [];

  get size() {
    return this.#targets.size;
  }

  apply({ reset, changed = [], removed = [] }) {
    if (reset) for (const all of [this.#targets, this.#members, this.#ofServices]) all.clear();
    const touched = new Set(removed);
    for (const id of removed) for (const all of [this.#targets, this.#members, this.#ofServices]) all.delete(id);
    for (const summary of changed) {
      const target = prepare(summary);
      touched.add(target.id);
      this.#targets.set(target.id, target);
      if (isService(target.kind)) this.#members.set(target.id, (summary.members ?? []).map((member) => ({ ...member, id: memberId(target, member) })));
    }
    if (!reset && touched.size === 0) return;
    for (const [id, members] of this.#members) {
      if (touched.has(id) || members.some((member) => touched.has(member.id))) this.#ofServices.set(id, this.#serviceSection(this.#targets.get(id), members));
    }
    this.#sections = this.#rank([...this.#ofServices.values()]).concat(this.#otherSections());
  }

  // A member's look and note may be its service's: a primary is out of the service of replicas.
  #serviceSection(service, members) {
    const { id, namespace, name, hold, rotation } = service;
    const tiles = members.map((member) => ({ ...(this.#targets.get(member.id) ?? prepare({ kind: "WorkloadEntry", namespace, name: member.name })), ...member }));
    if (tiles.length === 0 || (hold && !tiles.some((tile) => tile.hold?.reason === hold.reason))) tiles.push({ ...service });
    if (rotation?.pods) tiles.push({ ...prepare({ kind: "Pod", namespace, name: "Pods", look: "healthy", note: `${rotation.pods} ready` }), opens: id });
    return section(id, namespace, name, tiles, service);
  }

  // A group routes nothing, so one whose members all have another row comes last, unless it has a tile of its own.
  #rank(sections) {
    const isGroup = ({ service }) => service.kind === "WorkloadGroup";
    const routed = new Set(sections.filter((each) => !isGroup(each)).flatMap(({ members }) => members.map((tile) => tile.id)));
    return sections.map((each) => (isGroup(each) && each.members.every((tile) => routed.has(tile.id)) ? { ...each, rank: looks.length } : each));
  }

  // Each namespace has a section for its gateways, and one for the entries that are in no service.
  #otherSections() {
    const members = new Set([...this.#members.values()].flat().map((member) => member.id));
    const rest = [...this.#targets.values()].filter(({ id, kind }) => !isService(kind) && !members.has(id));
    const titleOf = ({ kind }) => (kind === "WorkloadEntry" ? "No service" : "Gateways");
    return [...Map.groupBy(rest, (target) => `${target.namespace}/${titleOf(target)}`)].map(([name, tiles]) =>
      section(name, tiles[0].namespace, titleOf(tiles[0]), tiles));
  }

  count(matches) {
    let n = 0;
    for (const target of this.#targets.values()) if (matches(target)) n++;
    return n;
  }

  // Returns the sections with the tiles that have the state and every word of the query. A service
  // that has them lends them to its members. The totals count each entry and gateway once, and a
  // service only as unhealthy. What the query names exactly comes first, and exact is its id.
  select(query, state) {
    const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
    const named = (target) => terms.length === 1 && isExactly(target, terms[0]);
    const found = new Set();
    const sections = [];
    for (const each of this.#sections) {
      const { service } = each;
      const missing = terms.filter((term) => !service?.text.includes(term));
      const matching = each.members.filter((tile) => missing.every((term) => tile.text.includes(term)));
      for (const tile of matching) found.add(tile.id);
      if (service && matching.length > 0) found.add(service.id);
      const members = state === "unhealthy" && service?.look === state ? matching : matching.filter((tile) => hasState(tile, state));
      if (members.length === 0) continue;
      const first = members.filter(named);
      const exact = service && named(service) ? service.id : first[0]?.id;
      sections.push({ ...each, members: first.concat(members.filter((tile) => !named(tile))), exact });
    }
    sections.sort((a, b) => !a.exact - !b.exact || a.rank - b.rank || byName(a, b));
    return { sections, totals: this.#totals(found), exact: sections[0]?.exact };
  }

  #totals(ids) {
    const totals = Object.fromEntries(["", ...looks].map((state) => [state, 0]));
    for (const id of ids) {
      const target = this.#targets.get(id);
      if (target?.failing) totals.unhealthy++;
      if (!target || isService(target.kind)) continue;
      for (const state of ["", ...looks]) if (state !== "unhealthy" && hasState(target, state)) totals[state]++;
    }
    return totals;
  }
}
