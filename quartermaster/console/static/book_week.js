// Choosing hours in the week view: by dragging, or with two taps or key presses.

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const hourOf = (cell) => cell.parentElement.sectionRowIndex;
const dayOf = (cell) => cell.cellIndex - 1;
const between = (value, a, b) => Math.min(a, b) <= value && value <= Math.max(a, b);

// A cell's time is on the viewer's wall clock, so it is counted as if that were UTC.
const startOf = (cell) => cell.id.slice("at-".length);
const endOf = (cell) => new Date(Date.parse(`${startOf(cell)}Z`) + 3600e3).toISOString().slice(0, 16);

// `region` holds the table, which the page replaces at any time. `choose` gets the cells in order.
// Returns a function to call after each replacement.
export function selectable(region, { isWeekly, choose }) {
  // By id: where a choice began, and the cell that the Tab key reaches.
  let anchor = null, current = null, isDragging = false, awaitsEnd = false, pointer = "";
  const cells = () => [...region.querySelectorAll("td")];
  const open = (element) => element?.closest(".week td:not(.closed)");

  function extendTo(last) {
    const first = document.getElementById(anchor) ?? last;
    const [from, to] = [first.id, last.id].sort();
    const isChosen = isWeekly()
      ? (cell) => between(dayOf(cell), dayOf(first), dayOf(last)) && between(hourOf(cell), hourOf(first), hourOf(last))
      : (cell) => from <= cell.id && cell.id <= to;
    const chosen = cells().filter(isChosen).sort((a, b) => (a.id < b.id ? -1 : 1));
    for (const cell of cells()) cell.classList.toggle("chosen", chosen.includes(cell));
    current = last.id;
    prepare();
    last.focus({ preventScroll: true });
    choose(chosen.map((cell) => ({ start: startOf(cell), end: endOf(cell), day: dayOf(cell) })));
  }

  function begin(cell) {
    anchor = cell.id;
    extendTo(cell);
  }

  // The first tap chooses an hour, and the second the last hour.
  function tap(cell) {
    const isSecond = awaitsEnd && document.getElementById(anchor);
    awaitsEnd = !isSecond;
    (isSecond ? extendTo : begin)(cell);
  }

  region.addEventListener("pointerdown", (event) => {
    pointer = event.pointerType;
    const cell = open(event.target);
    // A finger that drags scrolls the page.
    if (!cell || pointer !== "mouse" || event.button) return;
    [isDragging, awaitsEnd] = [true, false];
    (event.shiftKey && anchor ? extendTo : begin)(cell);
  });
  region.addEventListener("pointermove", (event) => {
    const cell = isDragging && open(event.target);
    if (cell && cell.id !== current) extendTo(cell);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (isDragging = false));
  region.addEventListener("click", (event) => {
    const cell = open(event.target);
    if (cell && pointer !== "mouse") tap(cell);
    pointer = "";
  });
  region.addEventListener("keydown", (event) => {
    const cell = event.target.closest("td"), step = STEPS[event.key];
    if (!cell || !(step || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!step) return open(cell) && tap(cell);
    const next = cell.closest("tbody").rows[hourOf(cell) + step[0]]?.cells[cell.cellIndex + step[1]];
    if (next?.tagName !== "TD") return;
    if (event.shiftKey && open(cell) && open(next)) {
      if (!cell.classList.contains("chosen") || !anchor) anchor = cell.id;
      awaitsEnd = false;
      extendTo(next);
    }
    current = next.id;
    prepare();
    next.focus();
  });

  function prepare() {
    const table = region.querySelector("table");
    if (!table) return;
    table.role = "grid";
    table.ariaMultiSelectable = "true";
    const usable = cells().filter(open).sort((a, b) => (a.id < b.id ? -1 : 1));
    const stop = document.getElementById(current) ?? table.querySelector(".chosen") ?? usable[0];
    for (const cell of cells()) {
      cell.tabIndex = cell === stop ? 0 : -1;
      cell.ariaSelected = cell.classList.contains("chosen");
      cell.ariaDisabled = open(cell) ? null : "true";
    }
  }

  prepare();
  return prepare;
}
