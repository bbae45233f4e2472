// Keeps the booking page's price, week and pictures up to date as the form changes. The server
// draws them: this asks for the page that the form would lead to, and copies its live regions.
import { selectable } from "./book_week.js";

const PAUSE = 400;
const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const form = document.getElementById("booking"), summary = document.querySelector(".booking > aside");
const fields = form.elements, progress = document.getElementById("progress");
// One request runs at a time. An answer counts only if the form has not changed since it was asked.
let timer, edits = 0, isAsking = false;
const uploads = new Set();

function changed(pause = PAUSE) {
  edits += 1;
  summary.ariaBusy = "true";
  // What it would book is no longer what the form says.
  for (const button of summary.querySelectorAll("form button")) button.disabled = true;
  clearTimeout(timer);
  timer = setTimeout(refresh, pause);
}

const filledIn = () => [...new FormData(form)].filter(([, value]) => value && typeof value === "string");
const address = () => `${form.action}?${new URLSearchParams(filledIn())}`;

function ask(panel) {
  if (!panel) return fetch(address());
  const button = panel.querySelector("[formaction]"), file = panel.querySelector("[type=file]");
  const body = new FormData();
  for (const [name, value] of [...filledIn(), [button.name, button.value], [file.name, file.files[0]]]) body.append(name, value);
  return fetch(button.formAction, { method: "POST", body });
}

async function refresh() {
  if (isAsking) return;
  const asked = edits, [panel] = uploads;
  isAsking = true;
  try {
    const answer = await ask(panel);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (answer.status === 429) {
      progress.textContent = "Waiting for the site.";
      changed(1000 * (answer.headers.get("Retry-After") || 2));
      return;
    }
    if (!page.getElementById("booking")) throw new Error(answer.statusText);
    if (asked === edits) {
      uploads.delete(panel);
      show(page, panel);
    }
    if (asked !== edits || uploads.size) changed();
  } catch {
    progress.textContent = "The price could not be updated. Press “Check price and fit”.";
  } finally {
    isAsking = false;
  }
}

function show(page, panel) {
  const focused = document.activeElement.id;
  for (const region of document.querySelectorAll("[data-live]")) {
    // Only an upload says what became of a file.
    if (region.closest(".if-file") && !panel?.contains(region)) continue;
    region.replaceChildren(...page.getElementById(region.id).childNodes);
  }
  if (panel?.querySelector(".mistake")) panel.querySelector("details").open = true;
  prepareWeek();
  document.getElementById(focused)?.focus({ preventScroll: true });
  summary.ariaBusy = null;
  progress.textContent = "";
  // So that a reload, or Back from the agreement, shows this form.
  history.replaceState(history.state, "", address());
}

// A fit depends on the pool and the hours too.
function refit(panels = form.querySelectorAll(".if-file")) {
  for (const panel of panels) {
    const file = panel.querySelector("[type=file]"), [chosen] = file.files;
    uploads.delete(panel);
    if (chosen?.size > file.dataset.mostBytes) {
      const mistake = Object.assign(document.createElement("p"), { className: "mistake", role: "alert" });
      mistake.textContent = file.dataset.tooLarge;
      panel.querySelector("[data-live]").replaceChildren(mistake);
    } else if (chosen && panel.checkVisibility()) {
      uploads.add(panel);
    }
  }
}

form.addEventListener("input", ({ target }) => {
  if (["from", "first_day", "start", "when"].includes(target.name)) fields.week.value = "";
  if (target.name.startsWith("pool")) fields.shown.value = target.value;
  target.removeAttribute("aria-invalid");
  target.closest(".field, .days")?.querySelector(".mistake")?.remove();
  if (target.closest(".options") || target.name.startsWith("pool")) refit();
  changed();
});

form.addEventListener("click", (event) => {
  const button = event.target.closest("[data-sets]");
  if (!button) return;
  event.preventDefault();
  fields[button.dataset.sets].value = button.value;
  changed(0);
});

const weekRegion = document.getElementById("week-view");
const prepareWeek = selectable(weekRegion, {
  isWeekly: () => fields.when.value === "weekly",
  choose(hours) {
    const [first, last] = [hours[0], hours.at(-1)];
    if (fields.when.value === "weekly") {
      DAYS.forEach((name, day) => (fields[name].checked = hours.some((hour) => hour.day === day)));
      [fields.opens.value, fields.closes.value] = [first.start.slice(11), last.end.slice(11)];
      fields.first_day.value = first.start.slice(0, 10);
    } else {
      fields.when.value = "once";
      [fields.from.value, fields.until.value] = [first.start, last.end];
      // The hour that is under way is booked from now.
      if (first.start === weekRegion.querySelector("table").dataset.present) fields.from.value = "";
    }
    fields.week.value = weekRegion.querySelector("table").dataset.monday;
    refit();
    changed();
  },
});
document.getElementById("week-help").hidden = false;
