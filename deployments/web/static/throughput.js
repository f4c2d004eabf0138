// The pipeline's stages, the charts and the list of streams, from two readings of the status.

import { $, button, element, fill } from "./page.js";

const KEPT_READINGS = 300;
const SMOOTHED_READINGS = 4;
const STAGE_NAMES = { retina: "Retina", v1: "V1", v2: "V2", classifier: "Classifier", blobs: "Blobs", second_pass: "Second pass" };
const readings = [];
const rounded = (value) => (Number.isFinite(value) ? value.toFixed(value < 100 ? 1 : 0) : "–");

function chart(colour) {
  const [name, value, holder] = [element("span"), element("b"), element("div")];
  $("charts").append(element("div", {}, element("h3", {}, name, value), holder));
  const axis = { stroke: "#97a3b4", grid: { stroke: "#232a34" }, ticks: { show: false }, font: "11px system-ui" };
  const plot = new uPlot({
    width: 200,
    height: 90,
    legend: { show: false },
    cursor: { show: false },
    scales: { y: { range: (_, __, most) => [0, (most || 1) * 1.15] } },
    axes: [{ show: false }, { ...axis, size: 40, space: 25 }],
    series: [{}, { stroke: colour, fill: `${colour}22`, width: 2, points: { show: false } }],
  }, [[], []], holder);
  new ResizeObserver(() => plot.setSize({ width: holder.clientWidth, height: 90 })).observe(holder);
  return (title, times, values) => {
    [name.textContent, value.textContent] = [title, rounded(values.at(-1))];
    plot.setData([times, values.map((each) => (Number.isFinite(each) ? each : null))]);
  };
}

let charts;

/** How fast `pick` of a reading grew, for each second, up to reading `index`. */
function rate(pick, index = readings.length - 1) {
  const [before, now] = [readings[Math.max(0, index - SMOOTHED_READINGS)], readings[index]];
  const growth = pick(now) - pick(before);
  return growth < 0 ? NaN : growth / (now.time - before.time); // A restart resets some totals.
}

function drawStages(status) {
  const stages = status.stages.map(({ name, queue }, index) => {
    const [frames, busy] = ["count", "seconds"].map((key) => rate((each) => each.stages[index]?.[key]));
    return { name, queue, frames, busy };
  });
  const busiest = Math.max(...stages.map((stage) => stage.busy));
  $("pipeline").replaceChildren(...stages.map(({ name, queue, frames, busy }) =>
    element("li", { className: busy > 0 && busy === busiest ? "bottleneck" : "" },
      element("b", {}, STAGE_NAMES[name] ?? name),
      element("span", {}, `${rounded((1000 * busy) / frames)} ms`),
      element("span", { className: "quiet" }, `${rounded(frames)}/s, queue ${queue}`))));
}

function drawCharts(name, stream) {
  charts ??= ["#ffc94d", "#78beff", "#ff7a7a"].map(chart);
  const times = readings.map((each) => each.time);
  const series = (pick) => readings.map((_, index) => rate((each) => pick(each.streams[name] ?? { latency: {} }), index));
  const frames = series((each) => each.delivered);
  if (stream.raster) charts[0]("Megapixels a second", times, series((each) => each.pixels / 1e6));
  else charts[0]("Frames a second", times, frames);
  charts[1]("Latency, ms", times, series((each) => 1000 * each.latency.seconds).map((sum, at) => sum / frames[at]));
  charts[2]("Dropped a second", times, series((each) => each.dropped));
}

function summary(name, stream) {
  const trouble = stream.reason ?? (stream.camera && stream.camera !== "ok" ? `the picture is ${stream.camera}` : null);
  const frames = rate((each) => each.streams[name]?.delivered);
  const left = (stream.expected - stream.delivered) / frames;
  const progress = stream.expected ? Math.min(1, stream.delivered / stream.expected) : null;
  let detail = trouble ?? `${stream.phase}, ${stream.delivered} done`;
  if (!trouble && progress && left > 0 && Number.isFinite(left)) {
    detail += `, ${left > 90 ? `${Math.round(left / 60)} min` : `${Math.ceil(left)} s`} left`;
  }
  if (stream.failed) detail += `, ${stream.failed} failed`;
  return { name, detail, progress, good: !trouble && stream.phase !== "failed" };
}

export function showThroughput(status, chosen, choose) {
  readings.push(status);
  readings.splice(0, readings.length - KEPT_READINGS);
  drawStages(status);
  drawCharts(chosen, status.streams[chosen]);
  const rows = Object.entries(status.streams).map(([name, stream]) => summary(name, stream));
  fill($("streams"), rows.map((row) => row.name), (names) => names.map((name) => button("", () => choose(name), { className: "row" })));
  rows.forEach(({ name, detail, progress, good }, index) => {
    const row = $("streams").children[index];
    row.ariaCurrent = name === chosen;
    row.replaceChildren(element("b", { className: good ? "good" : "bad" }, name), element("small", {}, detail));
    if (progress != null) row.append(element("progress", { value: progress }));
  });
}
