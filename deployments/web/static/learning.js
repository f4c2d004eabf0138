// Beside a stream's picture: the review queue, the versions, the events and the V1 cells.

import { $, api, button, element, fill, onKeys, poll, toast } from "./page.js";

const SHOWN_EVENTS = 8;
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString();
const percent = (share) => `${100 * share}%`;

/** `watched()` gives the chosen stream's status and its `path` in the API. */
export function startLearning(watched) {
  const made = [];
  let doubt;

  async function correct(path, body) {
    const stream = watched().path;
    made.push(`${stream}/corrections/${(await api(`${stream}/${path}`, "POST", body)).id}`);
    $("undo").disabled = false;
    toast("Correction stored.");
  }

  async function undo() {
    if (!made.length) return;
    await api(made.pop(), "DELETE");
    $("undo").disabled = !made.length;
    toast("Correction withdrawn.");
  }

  async function answer(label) {
    const id = doubt?.id;
    if (!id) return;
    doubt = null;
    await (label === undefined ? api(`${watched().path}/review/${id}`, "DELETE") : correct(`review/${id}`, { label }));
    await review();
  }

  async function review() {
    const { path, names } = watched();
    const doubts = await api(`${path}/review`);
    doubt = doubts.find((each) => each.id === doubt?.id) ?? doubts[0];
    $("review-count").textContent = doubts.length ? `${doubts.length} to look at` : "";
    fill($("review"), doubt ?? null, (shown) => {
      if (!shown) return [element("p", { className: "quiet" }, "Nothing is in doubt.")];
      const [[x0, y0, x1, y1], [width, height], frame] = [shown.box, shown.size, element("i")];
      const edges = { left: x0 / width, top: y0 / height, width: (x1 - x0) / width, height: (y1 - y0) / height };
      for (const [edge, share] of Object.entries(edges)) frame.style[edge] = percent(share);
      return [
        element("div", { className: "doubt" }, element("img", { src: `api/${path}/review/${shown.id}.jpg`, alt: shown.label }), frame),
        element("div", { className: "choices" },
          ...names.map((name, index) => button(`${name} (${name === shown.label ? "Y" : index + 1})`, () => answer(name))),
          button("No (N)", () => answer(null)),
          button("Skip (S)", () => answer())),
      ];
    });
  }

  async function versions() {
    const { path, studying } = watched();
    const history = await api(`${path}/versions`);
    const act = (...request) => () => api(...request).then(versions);
    const refusals = Object.entries(history.refusals).map(([reason, count]) => `${count} refused for ${reason}.`);
    $("learning").textContent = [studying ? "Tuning…" : "", history.pinned ? "Pinned." : "", ...refusals].join(" ");
    $("export").href = `api/${path}/corrections.zip`;
    fill($("versions"), { path, ...history }, () => history.versions.toReversed().map(({ number, cause, time }) => {
      const current = number === history.current;
      const unpins = current && history.pinned;
      return element("li", { className: current ? "current" : "" },
        element("span", {}, `${number}: ${cause} `, time && element("small", {}, clock(time))),
        !current && button("Roll back", act(`${path}/versions/${number}/rollback`, "POST")),
        button(unpins ? "Unpin" : "Pin", act(`${path}/pin`, "PUT", { version: unpins ? null : number })));
    }));
  }

  async function events() {
    const { path, live } = watched();
    const recent = (await api(`${path}/events`)).filter((event) => event.label).slice(0, SHOWN_EVENTS);
    fill($("events"), recent, () => recent.map((event) =>
      element("figure", {},
        event.crop && element("img", { src: `api/${path}/events/${event.id}.jpg`, alt: event.label }),
        element("figcaption", {}, `${event.zone ?? event.line} ${event.direction ?? event.type} `,
          element("small", {}, live ? clock(event.time) : `${event.time.toFixed(1)} s`)))));
  }

  async function cells() {
    const every = await api(`${watched().path}/prototypes`);
    const most = Math.max(...every.map((cell) => cell.wins), 1e-9);
    fill($("cells"), every, () => every.map(({ png, wins }) => {
      const bar = element("i");
      bar.style.width = percent(wins / most);
      return element("div", { title: `${(100 * wins).toFixed(1)}% of wins` }, element("img", { src: png, alt: "" }), bar);
    }));
  }

  $("undo").onclick = undo;
  const digits = Object.fromEntries([..."123456789"].map((key) => [key, () => answer(watched().names[key - 1] ?? doubt?.label)]));
  onKeys($("watch"), { ...digits, u: undo, y: () => answer(doubt?.label), n: () => answer(null), s: () => answer() });
  for (const [milliseconds, task] of [[1500, review], [1000, versions], [1500, events], [5000, cells]]) {
    poll($("watch"), milliseconds, task);
  }
  return (mark) => correct("corrections", mark);
}
