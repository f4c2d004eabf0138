import { startLabelling } from "./label.js";
import { $, api, poll } from "./page.js";
import { showWatch } from "./watch.js";

let page;

function show(name) {
  page = name;
  for (const tab of $("pages").children) {
    $(tab.dataset.page).hidden = tab.dataset.page !== name;
    tab.ariaPressed = tab.dataset.page === name;
  }
}

for (const tab of $("pages").children) tab.onclick = () => show(tab.dataset.page);

poll(document.body, 1000, async () => {
  const status = await api("status").catch(() => null);
  $("connection").textContent = status ? "" : "Foveate does not answer";
  if (!status) return;
  $("pages").hidden = !(status.labelling && status.stages.length);
  if (!page) {
    show(status.labelling ? "label" : "watch");
    if (status.labelling) await startLabelling(() => show("watch"));
  }
  if (page === "watch") showWatch(status);
});
