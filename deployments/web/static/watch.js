// One stream's picture, and what can be done on it.

import { COLOURS, Canvas } from "./canvas.js";
import { startLearning } from "./learning.js";
import { $, api, button, element, fill, onKeys, poll, toast } from "./page.js";
import { showThroughput } from "./throughput.js";

let canvas, correct, chosen, stream, view, scene, paused, redrawn;

function pause(on) {
  if (on && !paused && view) api(`${stream.path}/views/${view.view}`, "PUT");
  paused = on;
  $("pause").ariaPressed = on;
}

async function send(mark) {
  await correct({ view: view?.view, ...mark });
  canvas.use("Look");
  pause(false);
}

function examine(object) {
  const others = stream.names.filter((name) => name !== object.label);
  canvas.ask(object.box, `${object.label} ${object.score.toFixed(2)}`, [
    ["Not one", () => send({ box: object.box })],
    ...others.map((label) => [`It is: ${label}`, () => send({ box: object.box, label })]),
    ["Wrong box", () => (canvas.use("Add missed"), (redrawn = object))],
    ["Leave", () => pause(false)],
  ]);
}

function addMissed(box) {
  const mark = (label) => () => send({ box, label, instead_of: redrawn?.box });
  if (redrawn || stream.names.length === 1) return mark(redrawn?.label ?? stream.names[0])();
  return canvas.ask(box, "What is it?", stream.names.map((label) => [label, mark(label)]));
}

async function addShape(kind, key, points) {
  let number = 1;
  while (`${kind.slice(0, -1)}-${number}` in stream[kind]) number += 1;
  const shares = points.map((point) => point.map((value, axis) => +(value / canvas.size[axis]).toFixed(4)));
  canvas.use("Look");
  pause(false);
  await api(stream.path, "PATCH", { [kind]: { ...stream[kind], [`${kind.slice(0, -1)}-${number}`]: { [key]: shares } } });
  toast("Saved. It counts from now on.");
}

function showBoxes(name, detections) {
  canvas.boxes(name, detections.map((each) => ({
    ...each,
    colour: COLOURS[(each.track ?? stream.names.indexOf(each.label)) % COLOURS.length],
    caption: each.track == null ? stream.names.length > 1 && each.label : `#${each.track % 1000}`,
  })), examine);
}

async function showFrame() {
  const [path, attention] = [stream.path, $("attention").ariaPressed === "true"];
  const next = await api(`${path}/view?attention=${attention}`);
  if (!next || next.view === view?.view) return;
  const picture = element("img", { src: `api/${path}/views/${next.view}.jpg` });
  await picture.decode();
  if (paused || path !== stream.path) return;
  view = next;
  canvas.resize(view.width, view.height);
  canvas.image("picture", picture, canvas.size);
  canvas.image("heat", attention && view.attention ? view.attention.png : null, view.attention?.size ?? []);
  showBoxes("objects", view.detections);
  const shapes = [...Object.entries(stream.zones), ...Object.entries(stream.lines)];
  canvas.outlines(shapes.map(([name, shape]) => ({ name, points: shape.polygon ?? shape.points })));
  $("version").textContent = view.model;
}

async function showScene() {
  const next = await api(`${stream.path}/scene?after=${scene?.pieces ?? 0}`);
  if (scene && (scene.source !== next.source || next.pieces < scene.pieces)) return void (scene = null);
  if (!scene) canvas.tiles(`api/${stream.path}/scene/{level}/{x}/{y}.jpg?of=${encodeURIComponent(next.source)}`, next);
  const all = [...(scene?.all ?? []), ...next.detections];
  if (!scene || next.detections.length) showBoxes("objects", all);
  [view, scene] = [null, { ...next, all }];
  $("version").textContent = `${next.objects} objects, ${stream.model}`;
}

function showShapes() {
  const rows = ["zones", "lines"].flatMap((kind) => Object.keys(stream[kind]).map((name) => ({ kind, name })));
  const remove = ({ kind, name }) => () => api(stream.path, "PATCH", { [kind]: { ...stream[kind], [name]: undefined } });
  fill($("shapes"), rows, () => rows.map((row) => element("li", {}, element("span"), button("Remove", remove(row)))));
  rows.forEach(({ kind, name }, index) => {
    const counts = Object.entries(stream.counts?.[kind][name] ?? {}).map(([what, count]) => `${count} ${what}`);
    $("shapes").children[index].firstChild.replaceChildren(`${name} `, element("small", {}, counts.join(", ")));
  });
}

function start() {
  const hint = (text, holds) => () => {
    [$("watch-hint").textContent, redrawn] = [text, null];
    if (holds) pause(true);
  };
  canvas = new Canvas($("watch-canvas"), $("watch-tools"), {
    Look: { chosen: hint("Click a detection to reject or relabel it. Pressing on the picture pauses it.") },
    "Add missed": { drag: addMissed, chosen: hint("Drag a box round the object.", true) },
    Zone: {
      polygon: (points) => addShape("zones", "polygon", points),
      chosen: hint("Click each corner, then the first again."),
    },
    Line: {
      line: true,
      drag: (_, from, to) => addShape("lines", "points", [from, to]),
      chosen: hint("Drag from one end to the other."),
    },
  });
  canvas.onpress = () => pause(true);
  correct = startLearning(() => stream);
  $("pause").onclick = () => pause(!paused);
  $("attention").onclick = () => ($("attention").ariaPressed = $("attention").ariaPressed !== "true");
  const leave = () => (canvas.map.closePopup(), canvas.use("Look"), pause(false));
  onKeys($("watch"), { " ": () => pause(!paused), Enter: () => canvas.close(), Escape: leave });
  poll($("watch"), 150, async () => (stream.raster ? showScene() : paused || showFrame()));
}

export function showWatch(status) {
  const names = Object.keys(status.streams);
  if (!names.length) return;
  if (!names.includes(chosen)) [chosen] = names;
  const path = `streams/${encodeURIComponent(chosen)}`;
  if (stream && stream.path !== path) {
    [view, scene] = [];
    pause(false);
    for (const layer of Object.keys(canvas.layers)) canvas.replace(layer, null);
  }
  stream = { ...status.streams[chosen], path };
  if (!canvas) start();
  for (const each of canvas.buttons.slice(2)) each.disabled = !stream.live;
  showThroughput(status, chosen, (name) => (chosen = name));
  showShapes();
}
