// Keeps the page up to date. It asks, and holds no connection open: a browser has only six for all of its tabs.
const ASK_EVERY = 300;
const REDRAW_EVERY = 10_000; // even if nothing has changed, since durations grow and freezes end

const page = document.querySelector("#page");
let drawnAt = Date.now();
let wake = () => {};

export function refresh() {
  drawnAt = 0;
  wake();
}

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

async function update() {
  const address = location.href;
  const due = Date.now() - drawnAt > REDRAW_EVERY;
  if (due) drawnAt = Date.now();
  const reply = await fetch(address, { headers: due ? {} : { "Usher-Version": page.dataset.version } });
  const text = await reply.text();
  if (reply.status === 204 || address !== location.href) return;
  const fresh = new DOMParser().parseFromString(text, "text/html");
  if (!fresh.querySelector("#page")) throw new Error(text);
  writeTimes(fresh);
  const focused = document.activeElement;
  morph(page, fresh.querySelector("#page"));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // its row has moved
  document.title = fresh.title;
}

// Makes `old` like `fresh` with the fewest changes, so that what is focused, selected or opened stays so.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.containsNode(old, true)) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, kind);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(kind(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let place = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
    if (kept) morph(kept, child);
  }
}

// Text goes with the element before it, so that a new row does not move the others.
function kind(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return `after ${node.previousSibling ? kind(node.previousSibling) : ""}`;
  return `${node.nodeName} ${node.id} ${node.dataset.ask ?? ""}`;
}

function relative(moment) {
  const seconds = Math.abs(moment - Date.now()) / 1000;
  if (seconds < 60) return moment > Date.now() ? "in a moment" : "just now";
  const [size, unit] = seconds >= 2 * 86400 ? [86400, "d"] : seconds >= 2 * 3600 ? [3600, "h"] : [60, "m"];
  const span = Math.floor(seconds / size) + unit;
  return moment > Date.now() ? `in ${span}` : `${span} ago`;
}

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const inFull = format({ dateStyle: "full", timeStyle: "long" });
const today = format({ timeStyle: "short" });
const otherDay = format({ month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

function writeTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (isNaN(moment)) continue;
    const local = (moment.toDateString() === new Date().toDateString() ? today : otherDay)(moment);
    time.textContent = { local, relative: relative(moment), both: `${local} (${relative(moment)})` }[time.dataset.form];
    time.title = inFull(moment);
  }
}

async function follow() {
  for (;;) {
    if (drawnAt || document.hidden) await Promise.race([pause(ASK_EVERY), new Promise((done) => (wake = done))]);
    if (document.hidden) continue;
    const answered = await update().then(() => true, () => false);
    document.querySelector("#gone").hidden = answered;
    if (!answered) await pause(2000);
  }
}

writeTimes(document);
follow();
