// Marking objects on pictures, training, and accepting what the model proposes.

import { COLOURS, Canvas } from "./canvas.js";
import { $, api, button, element, fill, onKeys, poll, toast } from "./page.js";

let canvas, session, number, objects;
let [proposals, earlier, saving] = [[], [], Promise.resolve()];

const path = () => `label/pictures/${number}`;
const className = () => $("class").value.trim();
const without = (list, object) => list.filter((each) => each.box !== object.box);

function draw() {
  const colour = (label) => COLOURS[Math.max(0, session.classes.indexOf(label)) % COLOURS.length];
  canvas.boxes("proposals", proposals.map((each) => ({ ...each, colour: "#fff", dashed: true })), (object) =>
    canvas.ask(object.box, `${object.label} ${object.score.toFixed(2)}`, [
      ["Accept", () => accept([object])],
      ["Dismiss", () => ((proposals = without(proposals, object)), draw())],
    ]));
  canvas.boxes("objects", (objects ?? []).map((each) => ({ ...each, colour: colour(each.label), caption: each.label })), (object) =>
    canvas.ask(object.box, object.label, [
      ["Delete", () => save(without(objects, object))],
      ...(className() === object.label ? [] : [[`Make it: ${className()}`, () => add([{ box: object.box, label: className() }], object)]]),
    ]));
  $("accept").disabled = !proposals.length;
  $("empty").disabled = objects != null;
  $("label-undo").disabled = !earlier.length;
}

/** Saves go out one after another, so that the last one made is the last one written. */
function save(next, undoable = true) {
  if (undoable) earlier.push(objects);
  const where = path();
  objects = next;
  draw();
  saving = saving.then(() => api(where, "PUT", { objects: next })).catch((error) => {
    toast(`Not saved: ${error.message}`, true);
    setTimeout(() => open(number));
  });
}

function add(more, replaced = {}) {
  save([...without(objects ?? [], replaced), ...more.map(({ box, label }) => ({ box, label }))]);
}

function accept(chosen) {
  proposals = chosen.reduce(without, proposals);
  if (chosen.length) add(chosen);
}

async function propose() {
  if (!session.model) return;
  const asked = number;
  await saving;
  const found = await api(`${path()}/proposals`, "POST", { window: canvas.window });
  if (asked === number) proposals = found;
  draw();
}

async function open(index) {
  if (index < 0 || index >= session.pictures.length) return;
  await saving;
  const picture = await api(`label/pictures/${index}`);
  [number, objects, proposals, earlier] = [index, picture.objects, [], []];
  canvas.map.closePopup();
  canvas.tiles(`api/${path()}/{level}/{x}/{y}.jpg`, picture);
  canvas.fit();
  draw();
  await refresh();
  await propose();
}

async function refresh() {
  const before = session;
  session = await api("label");
  const total = session.pictures.reduce((sum, picture) => sum + (picture.objects ?? 0), 0);
  const training = session.progress != null;
  $("marked").textContent = `${total} objects, saved in ${session.file}. A few dozen make a good start.`;
  Object.assign($("training"), { hidden: !training, value: session.progress ?? 0 });
  $("train").disabled = training || !total;
  $("run").disabled = training || !session.model;
  $("propose").disabled = !session.model;
  fill($("notes"), session.notes, (notes) => notes.map((note) => element("p", {}, note)));
  fill($("classes"), session.classes, (names) => names.map((value) => element("option", { value })));
  fill($("pictures"), [number, session.pictures], () => session.pictures.map(({ name, objects: count }, index) => {
    const row = button(name, () => open(index), { className: "row", ariaCurrent: index === number });
    row.append(element("small", {}, count == null ? "not labelled" : `${count} objects`));
    return row;
  }));
  if (before && before.model !== session.model) await propose();
}

export async function startLabelling(onrun) {
  canvas = new Canvas($("label-canvas"), $("label-tools"), { Box: { drag: (box) => add([{ box, label: className() }]) }, Pan: {} });
  const undo = () => earlier.length && save(earlier.pop(), false);
  const actions = {
    propose,
    accept: () => accept(proposals),
    empty: () => save([]),
    "label-undo": undo,
    train: () => saving.then(() => api("label/train", "POST", { overhead: $("overhead").checked })).then(refresh),
    run: () => (toast("Starting…"), api("label/run", "POST").then(onrun)),
  };
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  onKeys($("label"), { p: propose, a: actions.accept, u: undo, ArrowLeft: () => open(number - 1), ArrowRight: () => open(number + 1) });
  await refresh();
  $("overhead").checked = session.on_map;
  if (session.classes.length) [$("class").value] = session.classes;
  await open(0);
  poll($("label"), 700, refresh);
}
