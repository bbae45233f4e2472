// Pages work without this. It tells the server the time zone, runs countdowns and keeps form ids.
document.cookie = `zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; samesite=lax; max-age=31536000`;

// The server says how many seconds are left, so the viewer's own clock may be wrong.
for (const clock of document.querySelectorAll("[data-seconds-left]")) {
  const end = Date.now() + 1000 * clock.dataset.secondsLeft;
  const timer = setInterval(() => {
    const left = Math.max(Math.round((end - Date.now()) / 1000), 0);
    clock.textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
    if (!left) {
      clearInterval(timer);
      clock.closest("form")?.querySelector("button")?.setAttribute("disabled", "");
    }
  }, 250);
}

// Back to the answer to a POST would ask to send it again, so its entry becomes the form's page.
const formPage = document.querySelector("[data-form-page]")?.dataset.formPage;
if (formPage) {
  for (const form of document.querySelectorAll("form:not([action])")) form.setAttribute("action", location.href);
  history.replaceState(null, "", formPage);
}

// A form's id belongs to the history entry, so that after Back the server knows it again.
const isRevisit = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
let formId = isRevisit ? history.state?.formId : undefined;

function useEntrysId(field) {
  field.value = formId ??= field.value;
  // The answer to a POST may have no address to fetch it from.
  if (history.state?.formId !== formId && formPage !== "") {
    history.replaceState({ ...history.state, formId }, "");
  }
}
document.querySelectorAll("[name=form_id]").forEach(useEntrysId);

// A second click would discard the first answer, which may hold a secret that is shown once.
const PATIENCE_MS = 10_000;
let lastSent = null;
addEventListener("pageshow", () => { lastSent = null; });
addEventListener("submit", (event) => {
  const form = event.target, field = form.querySelector("[name=form_id]");
  if (event.defaultPrevented || !field) return;
  // Another script may have added the form.
  useEntrysId(field);
  const content = `${form.getAttribute("action")} ${new URLSearchParams(new FormData(form, event.submitter))}`;
  if (lastSent?.content === content && event.timeStamp - lastSent.at < PATIENCE_MS) event.preventDefault();
  else lastSent = { content, at: event.timeStamp };
});
