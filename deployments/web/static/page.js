// What every part of the page needs. Text only ever enters it as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export const button = (text, onclick, more = {}) => element("button", { onclick, ...more }, text);

const drawn = new WeakMap();

/** Rebuild a container only if its data has changed, so that nothing moves under the pointer. */
export function fill(container, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(container) !== key) container.replaceChildren(...build(data));
  drawn.set(container, key);
}

export async function api(path, method = "GET", body = undefined) {
  const headers = body === undefined ? {} : { "Content-Type": "application/json" };
  const reply = await fetch(new URL(`api/${path}`, location.origin + location.pathname), {
    method,
    headers,
    body: JSON.stringify(body),
  });
  const text = await reply.text();
  const content = text && reply.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!reply.ok) throw new Error(content?.detail ?? reply.statusText);
  return content;
}

let toastTimer;

export function toast(text, bad = false) {
  Object.assign($("toast"), { textContent: text, hidden: false, className: bad ? "bad" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), bad ? 8000 : 3000);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, true);
});

/** Run a task again and again, but only while `page` is in sight. */
export async function poll(page, milliseconds, task) {
  for (;;) {
    if (!document.hidden && !page.hidden) await task().catch((error) => console.debug(error));
    await new Promise((resume) => setTimeout(resume, milliseconds));
  }
}

export function onKeys(page, actions) {
  addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const typing = event.target.matches("input:not([type=checkbox])");
    if (page.hidden || typing || event.ctrlKey || event.metaKey || event.altKey || !action) return;
    event.preventDefault();
    action();
  });
}
