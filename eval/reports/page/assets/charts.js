// Figures of lines, drawn by Plotly as they scroll into view. A recipe has one colour everywhere.

const COLOURS = 8;
const DASHES = ["solid", "dash", "dot", "dashdot"];
const MOST_BANDS = 8; // More would hide each other.
let plotly;

// The page's security policy knows this script by its hash.
function loadPlotly() {
  plotly ??= unpackText(page.plotly).then((code) => document.head.append(element("script", {}, code)));
  return plotly;
}

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly reads some tags in a label.
const escaped = (text) => text.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function styleOf(recipe) {
  const number = page.recipes.indexOf(recipe);
  if (number < 0) return { color: themed("muted"), dash: "dot" };
  return { color: themed(`line-${number % COLOURS}`), dash: DASHES[Math.floor(number / COLOURS) % DASHES.length] };
}

function tracesOf(line, panel) {
  const { color, dash } = styleOf(line.recipe);
  const { x, y, low, high } = line;
  const hovertemplate = `${escaped(line.name)}<br>%{x}: %{y:.3~f}<extra></extra>`;
  if (panel.across) {
    const away = (ends = y) => ends.map((end, place) => Math.abs(end - y[place]));
    const error_x = { array: away(high), arrayminus: away(low), color, thickness: 1, width: 0 };
    return [{ x: y, y: x.map(escaped), error_x, mode: "markers", marker: { color, size: 7 }, meta: line, orientation: "h",
      offsetgroup: line.recipe, hovertemplate: `${escaped(line.name)}<br>%{y}: %{x:.3~f}<extra></extra>` }];
  }
  const isSeed = line.kind === "seed";
  const isCrowded = line.kind === "estimates" && panel.lines.length > MOST_BANDS;
  const mode = { points: "markers", estimates: "lines+markers" }[line.kind] ?? "lines";
  const traces = [{ x, y, mode, hovertemplate, meta: line, opacity: isSeed ? 0.55 : 1,
    line: { color, dash, width: isSeed ? 1 : isCrowded ? 1.3 : 2.2 },
    marker: { color, size: line.kind === "points" ? 8 : isCrowded ? 3 : 5 } }];
  if (low && !isCrowded && line.kind !== "points") {
    traces.unshift({ x: [...x, ...x.toReversed()], y: [...high, ...low.toReversed()], mode: "lines", fill: "toself",
      fillcolor: color, opacity: 0.12, line: { width: x.length > 1 ? 0 : 6, color }, hoverinfo: "skip" });
  }
  if (line.ending) {
    traces.push({ x: x.slice(-1), y: y.slice(-1), mode: "markers", marker: { color, size: 10, symbol: "x" }, cliponaxis: false,
      hovertemplate: `${escaped(line.ending)}<extra></extra>` });
  }
  return traces;
}

function layoutOf(panel) {
  const axis = { gridcolor: themed("rule"), zerolinecolor: themed("muted"), automargin: true, fixedrange: true };
  const ticks = [...new Set(panel.lines.flatMap((line) => line.x))];
  const xaxis = { ...axis, title: { text: escaped(panel.x), standoff: 6 }, showgrid: Boolean(panel.across), zeroline: false };
  if (panel.doubling) Object.assign(xaxis, { type: "log", tickvals: ticks });
  else if (!panel.across && ticks.length <= 8) xaxis.tickvals = ticks;
  const yaxis = panel.across ? { type: "category", autorange: "reversed" } : panel.share ? { range: [-0.04, 1.04] } : {};
  return {
    xaxis, yaxis: { ...axis, ...yaxis }, showlegend: false, hovermode: "closest", dragmode: false, scattermode: panel.across && "group",
    margin: { l: 34, r: 10, t: 6, b: 30 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: themed("muted"), size: 11, family: getComputedStyle(document.body).fontFamily },
  };
}

// Where a point leads, if anywhere. A line's `by` names the part of the address that its x gives.
const placeOfPoint = (line, point) => line.to && inStudy({ ...line.to, ...(line.by && { [line.by]: line.x[point] }) });

const plotsDue = new Map();
const plotWatcher = new IntersectionObserver(async (entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    plotWatcher.unobserve(target);
    await loadPlotly();
    const panel = plotsDue.get(target);
    if (!panel) continue;
    const traces = panel.lines.flatMap((line) => tracesOf(line, panel));
    await Plotly.newPlot(target, traces, layoutOf(panel), { displayModeBar: false, responsive: true });
    target.on?.("plotly_click", ({ points: [point] }) => {
      const place = point.data.meta && placeOfPoint(point.data.meta, point.pointIndex);
      if (place) go(hashOf(place));
    });
    target.ariaBusy = "false";
  }
}, { rootMargin: "150px" });

function dropPlots() {
  for (const plot of plotsDue.keys()) {
    if (plot.isConnected) continue;
    plotWatcher.unobserve(plot);
    plotsDue.delete(plot);
    window.Plotly?.purge(plot);
  }
}

// The same numbers, for the keyboard and for reading off.
function numbersOf(panel) {
  const rounded = (number) => String(Number(number.toPrecision(3)));
  const rows = () => panel.lines.flatMap((line) => line.x.map((x, point) => [
    line.name, String(x),
    line.to ? link(placeOfPoint(line, point), {}, rounded(line.y[point])) : rounded(line.y[point]),
    line.low ? `${rounded(line.low[point])} to ${rounded(line.high[point])}` : ""]));
  const details = fold("Numbers");
  const header = ["", panel.across ? "" : panel.x, "value", "95% interval"];
  details.addEventListener("toggle", () => details.append(plainTable(panel.title, header, rows())), { once: true });
  return details;
}

function plotOf(panel) {
  const places = new Set(panel.lines.flatMap((line) => line.x)).size;
  const recipes = new Set(panel.lines.map((line) => line.recipe)).size;
  const style = panel.across && `height: ${60 + places * Math.min(14 + 7 * recipes, 80)}px`;
  const plot = element("div", { class: "plot", role: "img", "aria-label": panel.title, "aria-busy": "true", style });
  plotsDue.set(plot, panel);
  plotWatcher.observe(plot);
  return element("figure", { class: classes("card", panel.across && "wide") },
    element("figcaption", {}, panel.title), plot, numbersOf(panel));
}

function swatch(recipe) {
  const { color, dash } = styleOf(recipe);
  return element("i", { class: "swatch", style: `border-top: 3px ${{ solid: "solid", dot: "dotted" }[dash] ?? "dashed"} ${color}` });
}

// The legend is also the way to see one recipe alone, beside its baseline.
function figureOf({ title, about, panels }, only) {
  const recipes = [...new Set(panels.flatMap((panel) => panel.lines.map((line) => line.recipe)))];
  const alone = recipes.includes(only) ? only : undefined;
  const isShown = (line) => !alone || line.recipe === alone || !page.recipes.includes(line.recipe);
  const choices = [{ label: "All" }, ...recipes.map((name) => ({ name, label: [swatch(name), name] }))];
  const shown = panels.map((panel) => ({ ...panel, lines: panel.lines.filter(isShown) }));
  return element("section", { class: "figure" }, heading(title), element("p", { class: "about" }, about),
    tabs("Lines", choices, alone, ({ name }) => here({ only: name })),
    element("div", { class: "panels" }, shown.filter((panel) => panel.lines.length).map(plotOf)));
}
