// Lays sections out in rows of cells. No DOM here.

// A folded section has at least quietRows, and at most urgentRows even if more needs attention,
// so that no large section pushes another's failures out of sight.
const quietRows = 2;
const urgentRows = 4;

function fold({ name, members }, columns, { expanded, selected }) {
  const urgent = members.filter((target) => target.look !== "healthy").length;
  const room = Math.min(Math.max(Math.ceil((urgent + 1) / columns), quietRows), urgentRows) * columns;
  const tile = (target) => ({ id: `${name}|${target.id}`, opens: target.opens ?? target.id, target });
  if (members.length <= room) return members.map(tile);

  const shown = members.slice(0, room - 1);
  const rest = members.slice(room - 1);
  const open = expanded.has(name);
  // The target whose panel is open is never folded away.
  const hidden = open ? -1 : rest.findIndex((target) => target.id === selected);
  if (hidden >= 0) rest.unshift(...shown.splice(-1, 1, ...rest.splice(hidden, 1)));
  const { look } = rest[0];
  const toggle = { section: name, open, look, alike: rest.filter((target) => target.look === look).length, hidden: rest.length };
  // The toggle keeps its place when it opens, so it never has to be hunted for.
  return [...shown.map(tile), { id: `toggle:${name}`, toggle }, ...(open ? rest.map(tile) : [])];
}

// A cell has an id, one of heading, target or toggle, and the id of what it opens. If stacked, a heading has a row of its own.
export function arrange(sections, layout) {
  const { tilesFor, stacked } = layout;
  const rows = [];
  for (const section of sections) {
    const size = tilesFor(section.usualName);
    const { columns } = size;
    const cells = fold(section, columns, layout);
    const { members, ...heading } = section;
    const head = { id: `section:${section.name}`, opens: section.service?.id, heading };
    if (stacked) rows.push({ ...size, first: true, last: false, cells: [head] });
    for (let start = 0; start < cells.length; start += columns) {
      const first = start === 0 && !stacked;
      rows.push({ ...size, first, last: start + columns >= cells.length, cells: [...(first ? [head] : []), ...cells.slice(start, start + columns)] });
    }
  }
  return rows;
}
