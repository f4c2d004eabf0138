// A picture to pan, zoom and draw on. Positions are [x, y] in its pixels.

import { button, element } from "./page.js";

const TILE = 512;
const LEAST_DRAG = 4;
const MOST_CAPTIONS = 60;
export const COLOURS = ["#ffc94d", "#40e0d0", "#ff80ab", "#96e65a", "#ff9f43", "#78beff", "#cda0ff"];

const place = ([x, y]) => [-y, x];
const area = ([x0, y0, x1, y1]) => L.latLngBounds(place([x0, y0]), place([x1, y1]));
const caption = (layer, text, direction) =>
  layer.bindTooltip(element("span", {}, text), { permanent: true, direction, className: "caption" });

export class Canvas {
  /** `tools` maps each button's name to {drag(box, from, to)}, {polygon(points)} or {} for panning. */
  constructor(container, toolbar, tools) {
    const options = { crs: L.CRS.Simple, zoomSnap: 0, minZoom: -12, maxZoom: 4, preferCanvas: true };
    const plain = { attributionControl: false, doubleClickZoom: false, keyboard: false };
    this.map = L.map(container, { ...options, ...plain, fadeAnimation: false, zoomAnimation: false });
    this.map.setView([0, 0], 0).createPane("pictures").style.zIndex = 250;
    this.layers = {};
    this.tools = tools;
    this.buttons = Object.keys(tools).map((name) => button(name, () => this.use(name)));
    toolbar.append(...this.buttons);
    container.addEventListener("pointerdown", (event) => this.press(event));
    new ResizeObserver(() => this.fit()).observe(container);
    this.use(Object.keys(tools)[0]);
  }

  use(name) {
    this.tool = this.tools[name];
    this.corners = [];
    this.replace("sketch", null);
    const draws = Boolean(this.tool.drag || this.tool.polygon);
    this.map.getContainer().classList.toggle("drawing", draws);
    this.map.dragging[draws ? "disable" : "enable"]();
    for (const each of this.buttons) each.ariaPressed = each.textContent === name;
    this.tool.chosen?.();
  }

  replace(name, layer) {
    this.layers[name]?.remove();
    this.layers[name] = layer?.addTo(this.map);
  }

  resize(width, height) {
    const changed = this.size?.[0] !== width || this.size?.[1] !== height;
    this.size = [width, height];
    if (changed) this.fit();
  }

  fit() {
    this.map.invalidateSize({ pan: false });
    if (this.size) this.map.fitBounds(area([0, 0, ...this.size]), { animate: false });
  }

  get window() {
    const seen = this.map.getBounds();
    return [seen.getWest(), -seen.getNorth(), seen.getEast(), -seen.getSouth()];
  }

  image(name, source, size) {
    this.replace(name, source && L.imageOverlay(source, area([0, 0, ...size]), { pane: "pictures" }));
  }

  tiles(url, { width, height, levels }) {
    this.resize(width, height);
    const zooms = { minZoom: -levels - 2.5, minNativeZoom: -levels, maxNativeZoom: 0, maxZoom: 4 };
    const options = { ...zooms, tileSize: TILE, bounds: area([0, 0, width, height]), level: ({ z }) => -z };
    this.replace("picture", levels == null ? null : L.tileLayer(url, options));
  }

  /** Each of `objects` has a `box`, and may have a `caption`, a `colour` and be `dashed`. */
  boxes(name, objects, onclick) {
    const drawn = objects.flatMap((object) => {
      const style = { color: object.colour, weight: 2, fillOpacity: 0.04, dashArray: object.dashed && "5 4" };
      const box = L.rectangle(area(object.box), style);
      box.on("click", () => this.dragged || this.tool.polygon || onclick(object));
      if (!object.caption || objects.length > MOST_CAPTIONS) return [box];
      const top = place([(object.box[0] + object.box[2]) / 2, object.box[1]]);
      return [box, caption(L.circleMarker(top, { radius: 0, stroke: false }), object.caption, "top")];
    });
    this.replace(name, L.layerGroup(drawn));
  }

  /** Each of `shapes` has a `name`, and `points` as shares of the picture. Two make a line. */
  outlines(shapes) {
    const drawn = shapes.map(({ name, points }) => {
      const corners = points.map(([x, y]) => place([x * this.size[0], y * this.size[1]]));
      const style = { color: "#fff", weight: 1.5, fillOpacity: 0.07, interactive: false };
      return caption((points.length > 2 ? L.polygon : L.polyline)(corners, style), name, "center");
    });
    this.replace("outlines", L.layerGroup(drawn));
  }

  /** Offer `choices`, each [text, action], above a box. */
  ask(box, title, choices) {
    const centre = this.map.getCenter();
    const choose = (action) => () => (this.map.closePopup(), action());
    const buttons = choices.map(([text, action]) => button(text, choose(action)));
    const content = element("div", {}, element("p", {}, title), element("div", { className: "choices" }, ...buttons));
    const popup = L.popup({ closeButton: false, closeOnClick: false, minWidth: 200, autoPanPadding: [2, 2] });
    popup.setLatLng(place([(box[0] + box[2]) / 2, box[1]])).setContent(content).openOn(this.map);
    popup.on("remove", () => this.map.stop().panTo(centre, { animate: false }));
  }

  pixel(event) {
    const { lng, lat } = this.map.mouseEventToLatLng(event);
    return [lng, -lat].map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.size[axis])));
  }

  press(down) {
    if (!this.size || down.button || down.target.closest(".leaflet-popup, .leaflet-control")) return;
    if (this.map.getContainer().querySelector(".leaflet-popup")) return void this.map.closePopup();
    this.dragged = false;
    this.onpress?.();
    if (this.tool.polygon) this.corner(down);
    if (this.tool.drag) this.drag(down);
  }

  corner(event) {
    const near = (corner) =>
      this.map.latLngToContainerPoint(place(corner)).distanceTo(this.map.mouseEventToContainerPoint(event)) < 12;
    if (this.corners.length > 2 && (near(this.corners[0]) || near(this.corners.at(-1)))) return this.close();
    this.corners.push(this.pixel(event));
    const dots = this.corners.map((corner) => L.circleMarker(place(corner), { radius: 4, color: "#fff" }));
    this.replace("sketch", L.layerGroup([L.polyline(this.corners.map(place), { color: "#fff" }), ...dots]));
  }

  close() {
    if (this.corners.length > 2) this.tool.polygon(this.corners);
  }

  drag(down) {
    const from = this.pixel(down);
    const box = (to) => [Math.min, Math.max].flatMap((pick) => [pick(from[0], to[0]), pick(from[1], to[1])]);
    const dragging = new AbortController();
    const during = { signal: dragging.signal };
    addEventListener("pointermove", (event) => {
      this.dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > LEAST_DRAG;
      const to = this.pixel(event);
      const style = { color: "#fff", weight: 2, interactive: false };
      this.replace("sketch", this.tool.line ? L.polyline([from, to].map(place), style) : L.rectangle(area(box(to)), style));
    }, during);
    addEventListener("pointerup", (event) => {
      dragging.abort();
      this.replace("sketch", null);
      const to = this.pixel(event);
      if (this.dragged) this.tool.drag(box(to), from, to);
    }, during);
  }
}
