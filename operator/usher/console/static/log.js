// Follows the end of the log that the page shows, and keeps no more of it than a browser draws with ease.
import { pause } from "./page.js";

const MOST = 300_000; // characters. Three times as many while someone reads further up
const places = new WeakMap();

async function read(section) {
  const reply = await fetch(`${section.dataset.log}?after=${places.get(section) ?? ""}`);
  if (!reply.ok) return;
  const { text, place, afresh, cut, ended, notes } = await reply.json();
  places.set(section, place);
  const log = section.querySelector("pre");
  if (text || afresh) {
    const following = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
    if (afresh) log.replaceChildren();
    if (text) log.append(text);
    let excess = log.textContent.length - MOST * (following ? 1 : 3);
    while (excess >= log.firstChild?.length) {
      excess -= log.firstChild.length;
      log.firstChild.remove();
    }
    if (excess > 0) log.firstChild.deleteData(0, excess);
    if (following) log.scrollTop = log.scrollHeight;
  }
  section.querySelector("[download]").hidden = !log.firstChild;
  const empty = ended && !log.firstChild && !notes.length;
  write(section.querySelector("[data-progress]"), [!ended && "Following", cut && "Only its end"].filter(Boolean).join(" · "));
  write(section.querySelector("[data-notes]"), empty ? "It printed nothing." : notes.join(" "));
}

function write(element, words) {
  if (element.textContent !== words) element.textContent = words;
  element.hidden = !words;
}

async function follow() {
  for (;;) {
    const section = document.querySelector("[data-log]");
    if (section && !document.hidden) await read(section).catch(() => {}); // the page says when the console has gone
    await pause(400);
  }
}

follow();
