// Asks for status.json once a second. Names and messages only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const when = (unixTime) => new Date(1000 * unixTime).toLocaleString();
// fetch() refuses an address that holds a login, which a relative one would inherit from the page's.
const here = (path) => new URL(path, location.origin + location.pathname);
const ask = (path, options) => fetch(here(path), { signal: AbortSignal.timeout(5000), ...options });

function write(parent, selector, text) {
  const node = parent.querySelector(selector);
  if (node.textContent !== text) node.textContent = text;
}

// Keeps one element for each item, so that a button stays under the pointer that is pressing it.
function show(container, template, items, keyOf, fill) {
  const old = new Map([...container.children].map((element) => [element.dataset.key, element]));
  items.forEach((item, at) => {
    const key = String(keyOf(item));
    const element = old.get(key) ?? byId(template).content.firstElementChild.cloneNode(true);
    old.delete(key);
    element.dataset.key = key;
    if (container.children[at] !== element) container.insertBefore(element, container.children[at] ?? null);
    fill(element, item, at);
  });
  old.forEach((element) => element.remove());
}

async function refreshPicture(image, at) {
  if (image.dataset.loading) return;
  image.dataset.loading = "yes";
  try {
    const answer = await ask(`sources/${at}.jpg`);
    if (!answer.ok) return;
    const before = image.src;
    image.src = URL.createObjectURL(await answer.blob());
    image.hidden = false;
    URL.revokeObjectURL(before);
  } catch {
    // The next status request reports a lost connection.
  } finally {
    delete image.dataset.loading;
  }
}

function fillSource(element, source, at) {
  element.className = `source ${source.state}`;
  write(element, ".name", `${source.name} (${source.job})`);
  write(element, ".state", source.state);
  write(element, ".reason", source.reason);
  write(element, ".summary", source.state === "unknown" ? "" : source.summary);
  write(element, ".counts", `${source.fps} a second; ${source.frames} judged, ${source.dropped} dropped`);
  if (source.picture && !document.hidden) refreshPicture(element.querySelector("img"), at);
}

function fillIncident(element, incident) {
  const seen = incident.acknowledged_at !== null;
  element.className = `incident ${seen ? "seen" : incident.is_alarm ? "alarm" : "unknown"}`;
  write(element, "h3", [`${incident.source}: ${incident.kind}`, incident.subject].filter(Boolean).join(", "));
  write(element, ".message", incident.details.message ?? "");
  const facts = [`raised ${when(incident.raised_at)}`, incident.ended_at ? `ended ${when(incident.ended_at)}` : "open"];
  if (seen) facts.push(incident.is_false ? "marked false" : "acknowledged");
  write(element, ".counts", facts.join("; "));
  const image = element.querySelector("img");
  image.hidden = !incident.has_snapshot;
  if (incident.has_snapshot && !image.src) image.src = image.parentElement.href = here(`incidents/${incident.id}.jpg`);
  const [acknowledge, markFalse] = element.querySelectorAll("button");
  acknowledge.disabled = seen;
  markFalse.disabled = Boolean(incident.is_false);
}

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
  element.textContent = text;
  return element;
}

function fillBelt(element, { name, belt }) {
  const [left, top, width, height] = [30, 20, 940, 120];
  const x = (metres) => left + (width * metres) / belt.loop_m;
  const y = (metres) => top + (height * metres) / belt.picture_m;
  write(element, "h2", `Belt map: ${name}, ${belt.speed_m_s ? `${belt.speed_m_s.toFixed(2)} m/s` : "stopped"}`);
  const shapes = [shape("rect", { class: "rubber", x: left, y: top, width, height })];
  for (let tenth = 0; tenth <= 10; tenth++) {
    const metres = (belt.loop_m * tenth) / 10;
    shapes.push(shape("text", { class: "scale", x: x(metres), y: 158 }, `${Number(metres.toPrecision(4))} m`));
  }
  for (const defect of belt.defects) {
    const long = Math.min(width, Math.max(6, x(defect.length_mm / 1000) - left));
    const wide = Math.max(6, y(defect.width_mm / 1000) - top);
    const [cx, cy] = [x(defect.along_m), y(defect.across_m)];
    shapes.push(shape("rect", { class: defect.status, x: cx - long / 2, y: cy - wide / 2, width: long, height: wide, rx: 2 }));
    shapes.push(shape("text", { class: "number", x: cx + long / 2 + 3, y: cy + 4 }, defect.defect));
  }
  const camera = x(belt.camera_m);
  shapes.push(shape("line", { class: "camera", x1: camera, x2: camera, y1: top - 4, y2: top + height }));
  shapes.push(shape("text", { class: "scale", x: camera, y: 12 }, "camera"));
  element.querySelector("svg").replaceChildren(...shapes);
  const body = element.querySelector("tbody");
  body.replaceChildren();
  for (const one of belt.defects) {
    const row = body.insertRow();
    const cells = [one.defect, one.label, one.status, one.along_m.toFixed(1), one.across_m.toFixed(2), one.length_mm,
      one.width_mm, one.growth_mm, one.passes, when(one.first_seen), when(one.last_seen)];
    cells.forEach((cell) => (row.insertCell().textContent = cell ?? ""));
  }
}

function announce(state, text) {
  byId("overall").className = state;
  write(byId("overall"), "span", text);
  document.title = `${text} - beltguard`;
}

async function refresh() {
  try {
    const status = await (await ask("status.json")).json();
    show(byId("sources"), "source", status.sources, (source) => source.name, fillSource);
    show(byId("incidents"), "incident", status.incidents, (incident) => incident.id, fillIncident);
    show(byId("belts"), "belt", status.sources.filter((source) => source.belt), (source) => source.name, fillBelt);
    byId("calm").hidden = status.incidents.length > 0;
    byId("problems").hidden = status.problems.length === 0;
    byId("problems").textContent = status.problems.join("\n");
    const count = (state) => status.sources.filter((source) => source.state === state).length;
    const waiting = status.incidents.filter((one) => one.is_alarm && one.acknowledged_at === null).length;
    const parts = [[count("alarm"), "in alarm"], [count("unknown"), "unknown"], [waiting, "to acknowledge"]];
    const text = parts.filter(([number]) => number).map((part) => part.join(" ")).join(", ");
    announce(count("alarm") || waiting ? "alarm" : text ? "unknown" : "ok", text || "All normal");
    document.body.classList.remove("lost");
  } catch {
    announce("unknown", "No answer from beltguard: the state is unknown");
    document.body.classList.add("lost");
  }
}

byId("incidents").addEventListener("click", async ({ target }) => {
  const action = target.dataset.action;
  if (!action) return;
  target.disabled = true;
  const path = `incidents/${target.closest("article").dataset.key}/${action}`;
  await ask(path, { method: "POST", headers: { "X-Beltguard": "1" } }).catch(() => {});
  refresh();
});

(async function poll() {
  await refresh();
  setTimeout(poll, 1000);
})();
