import "./forms.js";
import "./keys.js";
import "./log.js";
import { refresh } from "./page.js";

// The address follows the filters, so that a view can be reloaded or kept.
function filter(event) {
  if (event.target.closest("#filters") === null) return;
  if (event.type === "submit") event.preventDefault();
  const chosen = [...new FormData(document.querySelector("#filters"))].filter(([, value]) => value);
  history.replaceState(null, "", location.pathname + (chosen.length ? `?${new URLSearchParams(chosen)}` : ""));
  refresh();
}
addEventListener("input", filter);
addEventListener("submit", filter);

addEventListener("click", (event) => {
  if (!event.target.closest("#theme")) return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = localStorage.theme = other === system ? "" : other;
});
