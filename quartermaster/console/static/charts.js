// Values under the pointer or the arrow keys, and zooming, for the charts of charts.html.
// The server draws every picture: a zoom fetches the page for the new span.

// A shorter drag, in pixels, is a click.
const LEAST_DRAG = 12;
const speech = element("p", { className: "unseen", role: "status" });
let loading = new AbortController();
let shown = location.search;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Replaces the elements that match with those of another page. If that page has none, as after
// an error or the end of the session, the browser goes there and shows why.
async function replaceFrom(address, selector) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  try {
    const response = await fetch(address, { signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page.querySelector(selector)) throw new Error(response.statusText);
    for (const fresh of page.querySelectorAll(selector)) {
      if (fresh.ownerDocument === page) document.getElementById(fresh.id)?.replaceWith(fresh);
    }
    return true;
  } catch {
    if (!signal.aborted) location.assign(address);
    return false;
  }
}

async function show(address) {
  const charts = () => document.querySelectorAll(".chart");
  charts().forEach((chart) => (chart.ariaBusy = "true"));
  if (!(await replaceFrom(address, "[data-follows-chart]"))) return false;
  shown = new URL(address, location).search;
  charts().forEach(enliven);
  return true;
}

async function move(chart, address, focused = ".plot") {
  if (!address || !(await show(address))) return;
  history.pushState(null, "", address);
  const fresh = document.getElementById(chart.id);
  (fresh?.querySelector(focused) ?? fresh?.querySelector(".plot"))?.focus({ preventScroll: true });
}

function enliven(chart) {
  const { edges, times, units, series } = JSON.parse(chart.dataset.readings);
  const [plot, cursor, readout, help] = [".plot", ".cursor", ".readout", "[data-help]"].map(
    (selector) => chart.querySelector(selector),
  );
  const [first, length, last] = [edges[0], edges.at(-1) - edges[0], times.length - 1];
  const across = (time) => (time - first) / length;
  const link = (action) => chart.querySelector(`[data-move=${action}]`)?.href;
  let current = -1;
  let pressed = null;

  function timeAt(event) {
    const box = plot.getBoundingClientRect();
    return first + length * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  }

  function stepAt(time) {
    return Math.min(edges.findLastIndex((edge) => edge <= time), last);
  }

  function shade(from, to) {
    cursor.setAttribute("x", `${100 * across(Math.min(from, to))}%`);
    cursor.setAttribute("width", `${(100 * Math.abs(to - from)) / length}%`);
  }

  function read(step) {
    current = Math.min(Math.max(step, 0), last);
    const rows = series
      .filter(({ texts }) => texts[current] !== null)
      .map(({ style, label, texts }) =>
        element("div", { className: style }, `${label} `, element("b", {}, texts[current])),
      );
    readout.replaceChildren(element("strong", {}, times[current]), ` (${units})`, ...rows);
    readout.hidden = false;
    shade(edges[current], edges[current + 1]);
    // Beside the cursor, on the side with more room.
    const [left, right] = [0, 1].map((n) => plot.clientWidth * across(edges[current + n]));
    const room = plot.clientWidth - readout.offsetWidth;
    const x = left < plot.clientWidth / 2 ? right + 12 : left - 12 - readout.offsetWidth;
    readout.style.left = `${Math.min(Math.max(x, 0), room)}px`;
  }

  function clear() {
    [readout.hidden, pressed] = [true, null];
    shade(first, first);
  }

  function zoom(from, to) {
    const address = new URL(location);
    address.searchParams.set("from", new Date(Math.min(from, to)).toISOString());
    address.searchParams.set("to", new Date(Math.max(from, to)).toISOString());
    move(chart, address.href);
  }

  async function pick(time) {
    if (!chart.dataset.picks || chart.ariaBusy) return;
    const address = `${chart.dataset.picks}?at=${new Date(time).toISOString()}`;
    if (!(await replaceFrom(address, "#picked"))) return;
    speech.textContent = document.querySelector("#picked h2").textContent;
    document.querySelector("#picked h2").scrollIntoView({ block: "nearest" });
  }

  const isDrag = (event) => pressed && Math.abs(event.clientX - pressed.clientX) >= LEAST_DRAG;

  Object.assign(plot, { tabIndex: 0, role: "application", ariaLabel: "Values in the chart" });
  plot.setAttribute("aria-describedby", help.id);
  help.hidden = false;

  plot.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    pressed = event;
    plot.setPointerCapture(event.pointerId);
    read(stepAt(timeAt(event)));
  });
  plot.addEventListener("pointermove", (event) => {
    read(stepAt(timeAt(event)));
    if (isDrag(event)) shade(timeAt(pressed), timeAt(event));
  });
  plot.addEventListener("pointerup", (event) => {
    if (isDrag(event)) zoom(timeAt(pressed), timeAt(event));
    else if (pressed) pick(timeAt(event));
    pressed = null;
  });
  // A finger leaves as soon as it is lifted, and its values should stay.
  plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || clear());
  plot.addEventListener("pointercancel", clear);
  plot.addEventListener("blur", clear);

  plot.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const say = (step) => {
      read(step);
      speech.textContent = [...readout.childNodes].map((node) => node.textContent).join(", ");
    };
    const zoomIn = () => {
      if (readout.hidden || !link("in")) return move(chart, link("in"));
      const from = (first + edges[current]) / 2;
      zoom(from, from + length / 2);
    };
    const action = {
      ArrowLeft: () => say(current - 1),
      ArrowRight: () => say(current + 1),
      PageUp: () => say(current - 12),
      PageDown: () => say(current + 12),
      Home: () => say(0),
      End: () => say(last),
      Enter: () => pick(edges[Math.max(current, 0)]),
      Escape: clear,
      "+": zoomIn,
      "=": zoomIn,
      "-": () => move(chart, link("out")),
      0: () => move(chart, link("reset")),
    }[event.key];
    if (action) {
      event.preventDefault();
      action();
    }
  });

  for (const button of chart.querySelectorAll("[data-move][href]")) {
    button.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      move(chart, button.href, `[data-move=${button.dataset.move}]`);
    });
  }
}

document.querySelector("main").append(speech);
document.querySelectorAll(".chart").forEach(enliven);
addEventListener("popstate", () => location.search === shown || show(location.href));
