"use strict";
// Everything that comes from the node enters the page as text nodes, never as markup.

const colours = ["var(--first)", "var(--second)"];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const milliseconds = (seconds) => (1000 * seconds).toFixed(2);

function html(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function card(title, content) {
  return html("section", html("h2", title), content);
}

function table(title, header, rows) {
  const line = (tag, cells) => html("tr", ...cells.map((cell) => html(tag, String(cell))));
  return card(title, rows.length ? html("table", line("th", header), ...rows.map((row) => line("td", row))) : "none");
}

// Each series is {name, points}; the points are [x, y], with x from 0 to 1.
function chart(title, series, xLabels) {
  const box = { left: 40, right: 312, top: 16, bottom: 128 };
  const highest = Math.max(0, ...series.flatMap((one) => one.points.map((point) => point[1]))) || 1;
  const step = 10 ** Math.floor(Math.log10(highest));
  const ceiling = step * Math.ceil(highest / step);
  const x = (share) => box.left + share * (box.right - box.left);
  const y = (value) => box.bottom - (value / ceiling) * (box.bottom - box.top);
  const drawing = svg("svg", { viewBox: "0 0 320 146", role: "img", "aria-label": title });
  for (const value of [0, ceiling / 2, ceiling]) {
    drawing.append(
      svg("line", { x1: box.left, x2: box.right, y1: y(value), y2: y(value) }),
      svg("text", { x: box.left - 4, y: y(value) + 4, "text-anchor": "end" }, short.format(value)),
    );
  }
  ["start", "middle", "end"].forEach((anchor, index) =>
    drawing.append(svg("text", { x: x(index / 2), y: 142, "text-anchor": anchor }, xLabels[index])),
  );
  series.forEach((one, index) => {
    const points = one.points.map((point) => `${x(point[0])},${y(point[1])}`).join(" ");
    drawing.append(
      svg("polyline", { points, style: `stroke:${colours[index]}` }),
      svg("text", { x: x(index / 2), y: 10, style: `fill:${colours[index]}` }, one.name),
    );
  });
  return card(title, drawing);
}

function trend(title, history, scale, columns) {
  const seconds = Math.max(history.length - 1, 1);
  const series = Object.entries(columns).map(([name, key]) => ({
    name: `${name} ${short.format(scale * (history.at(-1)?.[key] ?? 0))}`,
    points: history.map((sample, index) => [index / seconds, scale * sample[key]]),
  }));
  return chart(title, series, [`${seconds} s ago`, "", "now"]);
}

function histogram({ title, low, high, counts }) {
  const points = counts.flatMap((count, bin) => [bin, bin + 1].map((edge) => [edge / counts.length, count]));
  return chart(title, [{ name: "", points }], [low, (low + high) / 2, high].map(String));
}

function showVerdict(lines, trouble) {
  const verdict = document.getElementById("verdict");
  verdict.textContent = lines.join("\n");
  verdict.className = trouble ? "trouble" : "";
}

function show(status, { history, plots }) {
  document.title = document.getElementById("title").textContent = `trigfarm on ${status.node}`;
  document.getElementById("identity").textContent =
    `${status.state} on ${status.device} · ${status.slices.length} of ${status.all_slices} slices · ` +
    `conditions ${status.conditions.digest} · ${status.events.received.toLocaleString("en")} events`;
  const trouble = [...status.held_up_by, ...status.warnings];
  showVerdict(trouble.length ? trouble : [status.summary], trouble.length);

  document.getElementById("trends").replaceChildren(
    trend("Events a second", history, 1, { built: "built_hz", acknowledged: "acknowledged_hz" }),
    trend("Latency in the node, ms", history, 1000, { median: "p50_s", p99: "p99_s" }),
    trend("Data, MB/s", history, 1e-6, { in: "received_bytes_per_s", out: "published_bytes_per_s" }),
    table("Stages, ms a batch", ["stage", "median", "p99"],
      Object.entries(status.latency.stages).map(([name, one]) => [name, milliseconds(one.p50_s), milliseconds(one.p99_s)])),
  );
  document.getElementById("tables").replaceChildren(
    table("Sources", ["", "address", "state"], status.sources.map((one, index) => [index, one.address, one.state])),
    table("Faults", ["fault", "count"], Object.entries(status.faults)),
    table("FEDs with the most faults", ["FED", "fault", "count"], status.worst_feds.map((one) => [one.fed, one.fault, one.count])),
    table("Lumi sections", ["run", "lumi", "built", "acknowledged"],
      status.sections.map((one) => [one.run, one.lumi, one.built, one.acknowledged]).reverse()),
  );
  document.getElementById("plots").replaceChildren(
    ...plots.map(histogram),
    card("Cabled FEDs that send nothing", status.silent_feds.join(" ") || "none"),
  );
}

async function refresh() {
  const read = async (path) => (await fetch(path, { signal: AbortSignal.timeout(3000) })).json();
  try {
    show(...(await Promise.all([read("status"), read("plots")])));
  } catch (error) {
    showVerdict([`The node does not answer, so all below is old (${error.message})`], true);
  }
  setTimeout(refresh, 1000);
}

refresh();
