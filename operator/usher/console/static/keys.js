// Single keys: each element's data-key, and j and k for the rows of a list.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const step = { j: 1, k: -1 }[event.key];
  const target = step ? row(step) : document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
  if (!step) target.click();
});

function row(step) {
  const first = (each) => each?.querySelector("a, button, summary");
  const rows = [...document.querySelectorAll("[data-row]")].filter(first);
  return first(rows[rows.indexOf(document.activeElement.closest("[data-row]")) + step]);
}
