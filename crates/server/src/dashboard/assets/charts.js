// Stacked bars. Each series has a texture as well as a colour, and each chart has its table.

import { h, table } from "./dom.js";

const HEIGHT = 210;
const TILE = 8;
const DAY_SECONDS = 86_400;
/** Strokes over one tile, as x1, y1, x2, y2. */
const TEXTURES = {
  solid: [],
  rising: [[0, 8, 8, 0], [-2, 2, 2, -2], [6, 10, 10, 6]],
  crossed: [[0, 8, 8, 0], [0, 0, 8, 8]],
  level: [[0, 4, 8, 4]],
  dots: [[3, 4, 5, 4]],
};
const charts = new Set();

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function paint({ tone, texture }) {
  const size = Math.round(TILE * devicePixelRatio);
  const pen = h("canvas", { width: size, height: size }).getContext("2d");
  pen.scale(size / TILE, size / TILE);
  pen.fillStyle = colour(`${tone}-fill`);
  pen.fillRect(0, 0, TILE, TILE);
  pen.strokeStyle = colour("surface");
  pen.globalAlpha = 0.6;
  for (const [x1, y1, x2, y2] of TEXTURES[texture]) {
    pen.moveTo(x1, y1);
    pen.lineTo(x2, y2);
  }
  pen.stroke();
  return pen.createPattern(pen.canvas, "repeat");
}

/**
 * `x` is `{ name, values, step, isTime, format }`, and `series` is a list of
 * `{ name, tone, texture, values }`, lowest first.
 */
export function stackedBars({ label, x, series, format, top }) {
  const plot = h("div.plot", { role: "img", "aria-label": `${label}. The same figures follow as a table.` });
  const swatches = series.map(() => h("canvas.swatch", { "aria-hidden": "true" }));
  const readouts = series.map(() => h("b"));
  const pointed = h("li.pointed");
  const keys = series.map(({ name }, i) => h("li", null, swatches[i], name, readouts[i]));
  const showAt = (at) => {
    pointed.textContent = at == null ? "" : x.format(x.values[at]);
    series.forEach(({ values }, i) => (readouts[i].textContent = at == null ? "" : format(values[at])));
  };

  const chart = { plot, drawn: null, observer: new ResizeObserver(() => chart.draw()) };
  chart.draw = () => {
    chart.drawn?.destroy();
    if (plot.clientWidth === 0) return;
    series.forEach((each, i) => paintSwatch(swatches[i], each));
    const settings = options({ x, series, format, top, showAt, width: plot.clientWidth });
    chart.drawn = new uPlot(settings, [x.values, ...stacked(series).reverse()], plot);
  };
  chart.observer.observe(plot);
  charts.add(chart);

  const rows = x.values.map((at, i) => [x.format(at), ...series.map(({ values }) => format(values[i]))]);
  const figures = table(label, [x.name, ...series.map(({ name }) => name)], rows);
  return [plot, h("ul.legend", null, keys, pointed), h("details", null, h("summary", null, "Show as a table"), figures)];
}

function paintSwatch(canvas, series) {
  canvas.width = canvas.height = 14 * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.fillStyle = paint(series);
  pen.fillRect(0, 0, canvas.width, canvas.height);
}

function stacked(series) {
  let below = [];
  return series.map(({ values }) => (below = values.map((value, i) => value + (below[i] ?? 0))));
}

/** In the reader's own locale, with the date wherever it changes. */
function timeLabels(_, ticks, __, ___, stepSeconds) {
  const dates = ticks.map((at) => new Date(at * 1000));
  const days = dates.map((date) => date.toLocaleDateString(undefined, { day: "numeric", month: "short" }));
  if (stepSeconds >= DAY_SECONDS) return days;
  const timeStyle = stepSeconds < 60 ? "medium" : "short";
  return dates.map((date, i) => `${date.toLocaleTimeString(undefined, { timeStyle })}\n${days[i] === days[i - 1] ? "" : days[i]}`);
}

function options({ x, series, format, top, showAt, width }) {
  const axis = { stroke: colour("muted"), font: `12px ${colour("font")}`, ticks: { show: false } };
  const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
  const bar = (each) => ({
    fill: paint(each),
    width: 0,
    points: { show: false },
    paths: uPlot.paths.bars({ size: [0.78, 56] }),
  });
  return {
    width,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    hooks: { setCursor: [({ cursor }) => showAt(cursor.idx)] },
    scales: {
      x: { time: x.isTime, range: () => [x.values[0] - x.step * 0.6, x.values.at(-1) + x.step * 0.6] },
      y: { range: (_, __, most) => [0, top ?? Math.max(1, most) * 1.05] },
    },
    axes: [
      { ...axis, grid: { show: false }, ...(x.isTime ? { size: 44, space: 80, values: timeLabels } : { size: 28, incrs: wholeSteps }) },
      {
        ...axis,
        size: 54,
        grid: { stroke: colour("line"), width: 1 },
        incrs: top ? [top / 4] : wholeSteps,
        values: (_, ticks) => ticks.map(format),
      },
    ],
    // The tallest running total is drawn first, and the lower ones over it.
    series: [{}, ...series.map(bar).reverse()],
  };
}

/** Frees the charts that have left the page. */
export function dropCharts() {
  for (const chart of charts) {
    if (chart.plot.isConnected) continue;
    chart.observer.disconnect();
    chart.drawn?.destroy();
    charts.delete(chart);
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of charts) chart.draw();
});
