// The trend chart: a mean with its interval, the rules' lines, and marks where alerts changed.

const STEPS = [1, 2, 3, 6, 12, DAY, 7 * DAY];
const TICK_STEPS = [1, 3, 6, 12, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY, 91 * DAY, 364 * DAY];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Hours to a point: enough scores in each for it to mean something, and enough points for a trend. */
function stepFor(view, count) {
  const hours = view.to - view.from;
  const possible = STEPS.filter((step) => step >= view.width);
  const mostPoints = Math.max(6, Math.min(count / 10, 16), Math.min(count / 20, 100));
  return possible.find((step) => hours / step <= mostPoints) ?? possible.at(-1);
}

/** A point in the middle of each step that has scores. */
function pointsOf(track, view, step) {
  const points = [...estimates(track, view, (hour) => startOf(hour, step))].map(
    ([start, found]) => {
      const [from, to] = [Math.max(start, view.from), Math.min(start + step, view.to)];
      return { ...found, from, to, x: (from + to) / 2 };
    },
  );
  return points.sort((a, b) => a.x - b.x);
}

function drawTrend(canvas, trend) {
  const { view, step, points, blamedPoints, lines, marks } = trend;
  // The wide interval of a thin point runs off the chart, rather than flatten all the others.
  const typicalLower = points.map((point) => point.lower).sort((a, b) => a - b)[points.length >> 2];
  const floor = Math.min(
    typicalLower,
    ...[...points, ...blamedPoints].map((point) => point.mean),
    ...lines,
  );
  return new Chart(canvas, {
    type: "line",
    data: { datasets: trendDatasets(points, blamedPoints, step) },
    plugins: [{ id: "annotations", afterDatasetsDraw: (chart) => annotate(chart, trend) }],
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      layout: { padding: { top: 10 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: { legend: { display: false }, tooltip: trendTooltip(points, marks) },
      scales: { x: timeAxis(view), y: scoreAxis(floor) },
    },
  });
}

function isAlone(points, at, step) {
  const isNear = (other) => Math.abs(other?.x - points[at]?.x) <= step;
  return !isNear(points[at - 1]) && !isNear(points[at + 1]);
}

function trendDatasets(points, blamedPoints, step) {
  const edge = (of, name) => ({
    data: of.map((point) => ({ x: point.x, y: point[name] })),
    spanGaps: step,
    clip: 0,
    borderWidth: 0,
    pointRadius: 0,
    pointHoverRadius: 0,
  });
  const mean = (of, tone) => ({
    ...edge(of, "mean"),
    clip: 6,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: 2,
    borderJoinStyle: "round",
    pointRadius: ({ dataIndex }) => (isAlone(of, dataIndex, step) ? 3 : 0),
    pointHoverRadius: 4,
  });
  return [
    mean(points, "accent"),
    mean(blamedPoints, "bad"),
    { ...edge(points, "upper"), fill: "+1", backgroundColor: colour("band") },
    edge(points, "lower"),
  ];
}

function timeAxis({ from, to }) {
  const placeTicks = (axis) => {
    const room = Math.max(3, Math.floor(axis.chart.width / 80));
    const gap =
      TICK_STEPS.find((hours) => (to - from) / hours <= room) ?? Math.ceil((to - from) / room);
    axis.ticks = [];
    for (let hour = startOf(from - 1, gap) + gap; hour <= to; hour += gap)
      axis.ticks.push({ value: hour });
  };
  const label = (hour) => (hour % DAY ? CLOCK : DATE).format(hour * HOUR);
  return {
    type: "linear",
    min: from,
    max: to,
    afterBuildTicks: placeTicks,
    grid: { display: false },
    border: { color: colour("rule") },
    ticks: { callback: label, color: colour("muted"), maxRotation: 0 },
  };
}

function scoreAxis(floor) {
  const stepSize = floor < 0.55 ? 0.2 : 0.1;
  return {
    min: Math.max(0, Math.floor((floor - 0.02) / stepSize) * stepSize),
    max: 1,
    grid: { color: colour("rule"), drawTicks: false },
    border: { display: false },
    ticks: { callback: score, color: colour("muted"), stepSize, padding: 8 },
  };
}

function trendTooltip(points, marks) {
  const pointAt = (item) => points[item.dataIndex];
  const describe = ({ mean, lower, upper, count }) =>
    `${score(mean)} (${score(lower)} to ${score(upper)}) on ${counted(count, "trace")}`;
  const changesIn = ({ from, to }) =>
    marks
      .filter((mark) => mark.hour >= from && mark.hour < to)
      .slice(0, 4)
      .map((mark) =>
        `${titled(mark.state)}: ${place(mark.segment, mark.segment_value)}`.slice(0, 60),
      );
  return {
    displayColors: false,
    filter: (item) => item.datasetIndex === 0,
    callbacks: {
      title: ([item]) =>
        item && `${moment(pointAt(item).from * HOUR)} to ${moment(pointAt(item).to * HOUR)}`,
      label: (item) => describe(pointAt(item)),
      footer: ([item]) => item && distinct(changesIn(pointAt(item))),
    },
  };
}

function annotate({ ctx, chartArea: area, scales }, { points, step, lines, marks }) {
  const stroke = (tone, dashes, x0, y0, x1, y1) => {
    ctx.strokeStyle = ctx.fillStyle = colour(tone);
    ctx.setLineDash(dashes);
    ctx.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
  };
  ctx.save();
  ctx.lineWidth = 1;
  for (const line of lines) {
    const y = scales.y.getPixelForValue(line);
    stroke("muted", [5, 4], area.left, y, area.right, y);
  }
  // A band needs two points, so a point with no neighbour gets a whisker.
  for (const point of points.filter((_, at) => isAlone(points, at, step))) {
    const x = scales.x.getPixelForValue(point.x);
    const bottom = Math.min(scales.y.getPixelForValue(point.lower), area.bottom);
    stroke("accent", [], x, scales.y.getPixelForValue(point.upper), x, bottom);
  }
  for (const mark of marks) {
    const x = scales.x.getPixelForValue(mark.hour);
    const fired = mark.state === "firing";
    stroke(fired ? "bad" : "good", [], x, area.top, x, area.bottom);
    // The shapes differ too, for readers who do not tell red from green.
    ctx.fill(
      new Path2D(fired ? `M${x - 5} ${area.top - 8}h10l-5 9z` : `M${x - 5} ${area.top}h10l-5 -9z`),
    );
  }
  ctx.restore();
}
