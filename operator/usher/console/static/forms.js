// An action's form is a dialog outside the part of the page that is redrawn, so nothing disturbs what is typed.
import { refresh } from "./page.js";

const GONE = "The console does not answer. Is `usher console` still running?";
const drafts = new Map(); // by address: forms that were closed with something typed in them
let opening = false;

function tell(words, link, failed) {
  const result = Object.assign(document.createElement("p"), { textContent: words, className: failed ? "bad" : "good" });
  if (link) result.append(" ", Object.assign(document.createElement("a"), { href: link, textContent: "Open it" }));
  document.querySelector("#results").replaceChildren(result);
  const fade = () => (result.matches(":hover, :focus-within") ? setTimeout(fade, 2000) : result.remove());
  setTimeout(fade, 15_000);
}

async function fetchDialog(address) {
  const reply = await fetch(address).catch(() => Promise.reject(new Error(GONE)));
  if (!reply.ok) throw new Error(await reply.text());
  const dialog = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("dialog");
  dialog.addEventListener("input", () => drafts.set(address, dialog));
  dialog.addEventListener("close", () => dialog.open || dialog.remove());
  dialog.querySelector("[data-close]").addEventListener("click", () => dialog.close());
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) dialog.querySelector("form").requestSubmit();
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!(await send(event.target))) return;
    drafts.delete(address);
    dialog.close();
  });
  return dialog;
}

async function post(form) {
  try {
    const reply = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    return reply.ok || reply.status === 422 ? await reply.json() : { problem: await reply.text() };
  } catch {
    return { problem: GONE };
  }
}

async function send(form) {
  if (form.ariaBusy) return false;
  for (const each of form.querySelectorAll("[data-refusal]")) each.textContent = "";
  for (const each of form.elements) each.ariaInvalid = null;
  form.ariaBusy = "true";
  const { said, link, problem, field } = await post(form);
  form.ariaBusy = null;
  if (problem === undefined) {
    tell(said, link);
    refresh();
    return true;
  }
  if (!form.isConnected) tell(problem, null, true); // it was closed meanwhile
  const beside = field && form.querySelector(`[data-refusal="${field}"]`);
  (beside || form.querySelector('[data-refusal=""]')).textContent = problem;
  if (beside) {
    beside.closest("details")?.setAttribute("open", "");
    form.elements[field].ariaInvalid = "true";
    form.elements[field].focus();
  }
  return false;
}

addEventListener("click", async (event) => {
  const address = event.target.closest("[data-ask]")?.dataset.ask;
  // The second half of a double click may land on whatever a closing dialog uncovers.
  if (event.detail > 1 && event.target.closest("a, [data-ask]")) return event.preventDefault();
  if (!address || opening) return;
  opening = true;
  try {
    document.body.appendChild(drafts.get(address) ?? (await fetchDialog(address))).showModal();
  } catch (error) {
    tell(error.message, null, true);
  } finally {
    opening = false;
  }
});
