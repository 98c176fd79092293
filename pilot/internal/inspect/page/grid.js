// The grid. Only the rows in view are in the DOM, so the keyboard's cursor is a cell's id
// rather than a focused element, and it follows its target as rows move.

import { cellNode, widthOf } from "./cells.js";
import { html } from "./dom.js";
import { arrange } from "./rows.js";

const spareRows = 4;
// A section's tiles widen if most of its names are long, within these bounds. A tile's name has all but tileMargins of it.
const narrowestTile = 180;
const widestTile = 320;
const tileMargins = 52;
// Below this width, a heading stands above its tiles.
const stackedBelow = 520;

export class Grid {
  #sections = [];
  #rows = [];
  #expanded = new Set();
  #drawn = new Map(); // A row's content, as JSON, to its element.
  #cursor;
  #selected;

  constructor(viewport, body, onOpen) {
    Object.assign(this, { viewport, body, onOpen });
    viewport.addEventListener("scroll", () => this.#draw(), { passive: true });
    viewport.addEventListener("keydown", (event) => this.#key(event));
    viewport.addEventListener("focus", () => this.#draw());
    viewport.addEventListener("click", (event) => {
      const id = event.target.closest("[data-id]")?.dataset.id;
      // Opening the panel moves the tiles, so the second click of a double click lands on another.
      if (id === undefined || event.detail > 1) return;
      this.#cursor = id;
      this.#activate();
    });
    new ResizeObserver(() => this.#arrange()).observe(viewport);
  }

  show(sections) {
    this.#sections = sections;
    this.#arrange();
  }

  select(id) {
    this.#selected = id;
    this.#arrange();
    if (!id) return;
    // An entry has a tile in each of its services. The one under the cursor is the one that was meant.
    const cells = this.#rows.flatMap((row) => row.cells).filter((cell) => cell.opens === id);
    if (!cells.some((cell) => cell.id === this.#cursor)) this.#cursor = cells[0]?.id ?? this.#cursor;
    this.#reveal(this.#place().row);
  }

  // Where the reader is, for Back to return to.
  get position() {
    return { top: this.viewport.scrollTop, cursor: this.#cursor };
  }

  set position({ top, cursor }) {
    this.#cursor = cursor;
    this.viewport.scrollTop = top;
    this.#draw();
  }

  rewind() {
    this.#cursor = undefined;
    this.viewport.scrollTop = 0;
  }

  #length(name) {
    return parseFloat(getComputedStyle(this.viewport).getPropertyValue(name));
  }

  #arrange() {
    const stacked = this.body.clientWidth < stackedBelow;
    this.viewport.classList.toggle("stacked", stacked);
    const room = this.body.clientWidth - this.#length("--heading") - 8;
    const letter = widthOf("checkout-10.7") / 13;
    const tilesFor = (letters) => {
      const tile = Math.min(Math.max(letters * letter + tileMargins, narrowestTile), widestTile);
      const columns = Math.max(1, Math.floor(room / tile));
      return { columns, nameWidth: Math.floor(room / columns) - tileMargins };
    };
    this.#rows = arrange(this.#sections, { tilesFor, stacked, expanded: this.#expanded, selected: this.#selected });
    this.body.style.height = `${this.#rows.length * this.#length("--row")}px`;
    this.viewport.setAttribute("aria-rowcount", this.#rows.length);
    this.viewport.setAttribute("aria-colcount", tilesFor(0).columns + 1);
    this.#draw();
  }

  // Column 0 is the heading's, in every row. Without a cursor, it is on the first tile in view.
  #place() {
    for (const [row, { cells, first }] of this.#rows.entries()) {
      const index = cells.findIndex((cell) => cell.id === this.#cursor);
      if (index >= 0) return { row, column: first ? index : index + 1 };
    }
    return { row: Math.ceil(this.viewport.scrollTop / this.#length("--row")), column: 1 };
  }

  #cellAt({ row, column }) {
    const { cells, first } = this.#rows[Math.max(0, Math.min(row, this.#rows.length - 1))] ?? { cells: [] };
    return cells[Math.max(0, Math.min(first ? column : column - 1, cells.length - 1))];
  }

  #draw() {
    const height = this.#length("--row");
    const from = Math.max(0, Math.floor(this.viewport.scrollTop / height) - spareRows);
    const to = Math.min(this.#rows.length, from + Math.ceil(this.viewport.clientHeight / height) + 2 * spareRows);
    const drawn = new Map();
    for (let index = from; index < to; index++) {
      const row = this.#rows[index];
      const content = JSON.stringify(row);
      const node = this.#drawn.get(content) ?? html("div", { role: "row", class: `row${row.first ? " first" : ""}${row.last ? " last" : ""}` },
        row.cells.map((cell, i) => cellNode(cell, row.first ? i + 1 : i + 2, row.nameWidth)));
      node.style.setProperty("--columns", row.columns);
      node.setAttribute("aria-rowindex", index + 1);
      node.style.top = `${index * height}px`;
      drawn.set(content, node);
    }
    for (const [content, node] of this.#drawn) if (!drawn.has(content)) node.remove();
    // Rows that stay are not moved: that would swallow a click that is under way.
    let next = this.body.firstChild;
    for (const node of drawn.values()) {
      if (node === next) next = next.nextSibling;
      else this.body.insertBefore(node, next);
    }
    this.#drawn = drawn;

    const cursor = this.#cellAt(this.#place())?.id;
    this.viewport.removeAttribute("aria-activedescendant");
    for (const node of this.body.querySelectorAll("[data-id]")) {
      node.classList.toggle("cursor", node.dataset.id === cursor);
      node.setAttribute("aria-selected", Boolean(this.#selected) && node.dataset.opens === this.#selected);
      if (node.dataset.id === cursor) this.viewport.setAttribute("aria-activedescendant", node.id);
    }
  }

  #reveal(row) {
    const height = this.#length("--row");
    const { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = Math.min(row * height, Math.max(scrollTop, (row + 1) * height - clientHeight));
    this.#draw();
  }

  #activate() {
    const { id, opens, toggle } = this.#cellAt(this.#place()) ?? {};
    this.#cursor = id;
    if (toggle) this.#expanded.delete(toggle.section) || this.#expanded.add(toggle.section);
    if (opens) this.onOpen(opens);
    this.#arrange();
  }

  #key(event) {
    if (event.altKey || event.metaKey || this.#rows.length === 0) return;
    const { row, column } = this.#place();
    const last = this.#rows.length - 1;
    const page = Math.floor(this.viewport.clientHeight / this.#length("--row"));
    const here = this.#cellAt({ row, column });
    const step = (by, wrapped) => {
      const next = { row, column: column + by };
      return this.#cellAt(next) !== here || !this.#rows[wrapped.row] ? next : wrapped;
    };
    const moves = {
      ArrowLeft: step(-1, { row: row - 1, column: Infinity }),
      ArrowRight: step(1, { row: row + 1, column: 0 }),
      ArrowUp: { row: row - 1, column },
      ArrowDown: { row: row + 1, column },
      PageUp: { row: row - page, column },
      PageDown: { row: row + page, column },
      Home: { row: 0, column: 1 },
      End: { row: last, column: Infinity },
    };
    if (Object.hasOwn(moves, event.key)) {
      this.#cursor = this.#cellAt(moves[event.key]).id;
      this.#reveal(this.#place().row);
    } else if (event.key === "Enter" || event.key === " ") {
      this.#activate();
    } else {
      return;
    }
    event.preventDefault();
  }
}
