// A card for each series: its mean over the period, and its trend.

let drawnCharts = [];

function drawTrends(view) {
  drawnCharts.forEach((chart) => chart.destroy());
  const cards = seriesIn(view).map((series) => trendCard(series, view));
  const legend = el(
    "p.legend.muted.small",
    el("span.key.mean", "mean"),
    el("span.key.interval", "95% interval"),
    el("span.key.line", "rule's line"),
    el("span.key.fired", "alert fired"),
    el("span.key.resolved", "resolved"),
  );
  const none = allSeries.length > 0 && emptyNote("No scores match these filters.");
  fill(
    "trends",
    cards.length
      ? [
          el(
            "div.cards",
            cards.map((card) => card.node),
          ),
          legend,
        ]
      : none,
  );
  drawnCharts = cards.filter((card) => card.plot).map((card) => card.plot());
}

function trendCard(series, view) {
  const track = trackOf(series, view.segment, view.value);
  const found = summary(track, view);
  const alert = alertOn(series, view.segment, view.value);
  const name = el(
    "div",
    el("h3", titled(series.metric), alert && badge(TONES[alert.state], titled(alert.state))),
    el("p.muted.small", joined(variantOf(series), series.judge)),
  );
  if (!found) {
    return {
      node: el("article.card.trend", el("header", name), emptyNote("No scores in this segment.")),
    };
  }
  const step = stepFor(view, found.count);
  const points = pointsOf(track, view, step);
  const canvas = el("canvas", { role: "img", "aria-label": trendInWords(series, points) });
  const blamed = view.segment ? null : blamedTrack(series, alert);
  const trend = {
    view,
    step,
    points,
    blamedPoints: blamed ? pointsOf(blamed, view, step) : [],
    lines: distinct([...linesFor(series.metric, view.segment), ...breachedLine(alert)]),
    marks: marksOn(series, view),
  };
  const node = el(
    "article.card.trend",
    el("header", name, meanFigure(found)),
    el("div.plot", canvas),
    blamed && el("p.key.blamed.muted.small", place(blamed.segment, blamed.value)),
    pointsTable(series, points, found),
  );
  return { node, plot: () => drawTrend(canvas, trend) };
}

/** The part of the traffic that a firing alert points at, to draw beside all traffic. */
function blamedTrack(series, alert) {
  const spot = alert?.state === "firing" && spotOf(alert);
  return spot?.segment ? trackOf(series, spot.segment, spot.segment_value) : null;
}

/** A drop rule's line moves with its baseline, so only an alert knows where it stood. */
function breachedLine(alert) {
  const isOfMean = alert?.state === "firing" && data.rules_of_mean.includes(alert.rule);
  return isOfMean && alert.line !== null ? [alert.line] : [];
}

function meanFigure({ mean, lower, upper }) {
  return el(
    "div.figure",
    el("p.mean", score(mean)),
    el("p.muted.small", `period mean, ${score(lower)} to ${score(upper)}`),
  );
}

function marksOn(series, view) {
  const isHere = (change) =>
    !view.segment || (change.segment === view.segment && change.segment_value === view.value);
  return data.changes
    .filter((change) => seriesKey(change) === seriesKey(series) && isHere(change))
    .map((change) => ({ ...change, hour: Math.min(hourOf(change.time), view.to - 0.01) }))
    .filter((mark) => mark.hour >= view.from);
}

function trendInWords(series, points) {
  const lowest = points.reduce((a, b) => (b.mean < a.mean ? b : a));
  return (
    `${titled(series.metric)} went from ${score(points[0].mean)} to ${score(points.at(-1).mean)}. ` +
    `It was lowest, at ${score(lowest.mean)}, from ${moment(lowest.from * HOUR)}.`
  );
}

/** The chart's figures, for readers without a pointer. They are laid out when first opened. */
function pointsTable(series, points, { count, low }) {
  const row = (point) => [
    moment(point.from * HOUR),
    score(point.mean),
    `${score(point.lower)} to ${score(point.upper)}`,
    number(point.count),
  ];
  const addTable = ({ target }) => {
    if (target.children.length > 1) return;
    target.append(
      table(titled(series.metric), ["From", "Mean", "95% interval", "Traces"], points.map(row)),
    );
  };
  const passing = `${percent(1 - low / count)} at or above ${data.threshold}`;
  return el(
    "details.points",
    { ontoggle: addTable },
    el("summary.muted.small", `${counted(count, "trace")} · ${passing}`),
  );
}
