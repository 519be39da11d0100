// The trend chart. Each point is drawn flat across the hours that it covers: a sloping line would
// show a fall before it began.

const STEPS = [1, 2, 3, 6, 12, DAY];
const TICK_STEPS = [1, 3, 6, 12, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY, 91 * DAY, 364 * DAY];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/**
 * The hours at which points begin and end. A point has enough scores to mean something, is no wider
 * than a day where the buckets allow, and ends at each of `breaks`, so that it never mixes before
 * and after.
 */
function edgesOf({ from, to }, count, breaks) {
  const mostPoints = Math.max(8, Math.min(count / 20, 100));
  const step = STEPS.find((hours) => (to - from) / hours <= mostPoints) ?? DAY;
  const edges = breaks.filter((hour) => hour < to).map((hour) => bucketOf(hour));
  for (let hour = from; hour < to;) {
    edges.push(hour);
    const width = Math.max(step, widthAt(hour));
    hour = startOf(hour, width) + width;
  }
  return distinct([...edges, to]).sort((a, b) => a - b);
}

/** A point between each two edges that have scores between them. */
function pointsOf(track, view, edges) {
  const found = estimates(track, view, (hour) => edges.findLastIndex((edge) => edge <= hour));
  const points = [...found].map(([at, sums]) => ({ ...sums, from: edges[at], to: edges[at + 1] }));
  return points.sort((a, b) => a.from - b.from);
}

function drawTrend(canvas, trend) {
  return new Chart(canvas, {
    type: "line",
    data: { datasets: trendDatasets(trend) },
    plugins: [
      {
        id: "annotations",
        beforeDatasetsDraw: (chart) => shadeIncidents(chart, trend),
        afterDatasetsDraw: (chart) => drawLines(chart, trend),
      },
    ],
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      layout: { padding: { top: trend.rollouts.length ? 18 : 8 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: { legend: { display: false }, tooltip: trendTooltip(trend) },
      scales: { x: timeAxis(trend.view), y: valueAxis(trend) },
    },
  });
}

/** Two vertices for each point, just inside its edges, and a gap where there are no scores. */
function verticesOf(points, name) {
  return points.flatMap((point, at) => {
    const inset = (point.to - point.from) / 1000;
    const flat = [point.from + inset, point.to - inset].map((x) => ({ x, y: point[name], point }));
    return points[at + 1]?.from > point.to ? [...flat, { x: point.to, y: NaN }] : flat;
  });
}

function trendDatasets({ points, blamedPoints }) {
  const edge = (of, name) => ({
    data: verticesOf(of, name),
    clip: 0,
    borderWidth: 0,
    pointRadius: 0,
    pointHoverRadius: 0,
  });
  const mean = (of, tone) => ({
    ...edge(of, "mean"),
    clip: 4,
    borderColor: colour(tone),
    borderWidth: 2,
    borderJoinStyle: "round",
    borderCapStyle: "round",
  });
  return [
    mean(points, "accent"),
    { ...mean(blamedPoints, "bad"), order: -1 },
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

/** From the best possible figure to just past the worst that is drawn. */
function valueAxis({ series, points, blamedPoints, lines }) {
  const { low, high, lower_is_better: lowerIsBetter } = scaleOf(series);
  const toQuality = (figure) => quality(series, figure);
  // A point with few scores has a wide interval. Let it run off the chart, or it would flatten the rest.
  const worstEnds = points.map((point) => toQuality(point.worst)).sort((a, b) => a - b);
  const means = [...points, ...blamedPoints].map((point) => point.mean);
  const floor = Math.min(worstEnds[points.length >> 2], ...[...means, ...lines].map(toQuality));
  const step = floor < 0.45 ? 0.25 : 0.1;
  const reach = Math.min(1, Math.ceil((1.02 - floor) / step) * step) * (high - low);
  return {
    min: lowerIsBetter ? low : high - reach,
    max: lowerIsBetter ? low + reach : high,
    grid: { color: colour("rule"), drawTicks: false },
    border: { display: false },
    ticks: {
      callback: formatOf(series),
      color: colour("muted"),
      stepSize: step * (high - low),
      padding: 8,
    },
  };
}

function trendTooltip({ series, rollouts }) {
  const describe = (point) =>
    `${formatOf(series)(point.mean)} (${intervalInWords(series, point)}) on ${counted(point.count, "trace")}`;
  return {
    displayColors: false,
    filter: (item) => item.datasetIndex === 0 && item.raw.point,
    callbacks: {
      title: ([item]) => item && spanInWords(item.raw.point),
      label: (item) => describe(item.raw.point),
      footer: ([item]) => item && within(item.raw.point, rollouts).slice(0, 4).map(rolloutInWords),
    },
  };
}

function shadeIncidents({ ctx, chartArea: area, scales }, { incidents }) {
  ctx.save();
  ctx.fillStyle = colour("shade");
  for (const { from, to } of incidents) {
    const [left, right] = [from, to].map((hour) => scales.x.getPixelForValue(hour));
    ctx.fillRect(left, area.top, Math.max(right - left, 2), area.height);
  }
  ctx.restore();
}

/** Horizontal lines for the rules, and vertical ones for rollouts, labelled where there is room. */
function drawLines({ ctx, chartArea: area, scales }, { lines, rollouts }) {
  const stroke = (dashes, x0, y0, x1, y1) => {
    ctx.setLineDash(dashes);
    ctx.stroke(new Path2D(`M${x0} ${y0}L${x1} ${y1}`));
  };
  ctx.save();
  ctx.lineWidth = 1;
  ctx.strokeStyle = colour("muted");
  for (const line of lines) {
    const y = scales.y.getPixelForValue(line);
    stroke([5, 4], area.left, y, area.right, y);
  }
  ctx.strokeStyle = ctx.fillStyle = colour("text");
  ctx.font = `11px ${Chart.defaults.font.family}`;
  let taken = 0;
  for (const { hour, value } of rollouts) {
    const x = scales.x.getPixelForValue(hour);
    stroke([2, 2], x, area.top - 4, x, area.bottom);
    const { width } = ctx.measureText(value);
    const left = Math.min(x - width / 2, area.right - width);
    if (left < taken) continue;
    ctx.fillText(value, left, area.top - 7);
    taken = left + width + 8;
  }
  ctx.restore();
}
