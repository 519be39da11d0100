// A card for each series: its figure over the period, and its trend.

let drawnCharts = [];

function drawTrends(view) {
  drawnCharts.forEach((chart) => chart.destroy());
  const cards = seriesIn(view).map((series) => trendCard(series, view));
  const legend = el(
    "p.legend.muted.small",
    el("span.key.mean", "mean or share"),
    el("span.key.interval", "95% interval"),
    el("span.key.line", "rule's line"),
    el("span.key.incident", "incident"),
    el("span.key.rollout", "rollout"),
  );
  const none = allSeries.length > 0 && emptyNote("No scores match these filters.");
  const nodes = cards.map((card) => card.node);
  fill("trends", cards.length ? [el("div.cards", nodes), legend] : none);
  drawnCharts = cards.filter((card) => card.plot).map((card) => card.plot());
}

function trendCard(series, view) {
  const track = trackOf(series, view.segment, view.value);
  const found = summary(track, view);
  const alert = alertOn(series, view.segment, view.value);
  const name = el(
    "div",
    el("h3", nameOf(series), alert && badge(TONES[alert.state], titled(alert.state))),
    el("p.small", place(view.segment, view.value)),
    el("p.muted.small", joined(scaleInWords(series), variantOf(series), series.judge)),
  );
  if (!found) {
    const none = emptyNote("No scores to show for this segment and period.");
    return { node: el("article.card.trend", el("header", name), none) };
  }
  const incidents = incidentsOn(series, view);
  const rollouts = rolloutsIn(view);
  const breaks = [
    ...incidents.flatMap(({ from, to }) => [from, to]),
    ...rollouts.map((r) => r.hour),
  ];
  const edges = edgesOf(view, found.count, breaks);
  const points = pointsOf(track, view, edges);
  const canvas = el("canvas", { role: "img", "aria-label": trendInWords(series, view, points) });
  const isBlaming = !view.segment && alert?.state === "firing" && alert.place;
  const blamed = isBlaming ? trackOf(series, ...alert.place) : null;
  const trend = {
    series,
    view,
    points,
    blamedPoints: blamed ? pointsOf(blamed, view, edges) : [],
    lines: distinct([...linesFor(series, view.segment), ...breachedLine(series, alert)]),
    incidents,
    rollouts,
  };
  const node = el(
    "article.card.trend",
    el("header", name, periodFigure(series, found)),
    el("div.plot", canvas),
    blamed && el("p.key.blamed.muted.small", place(blamed.segment, blamed.value)),
    pointsTable(series, trend, found),
  );
  return { node, plot: () => drawTrend(canvas, trend) };
}

function scaleInWords(series) {
  if (isFlagged(series)) return "with an unsupported claim";
  const { low, high, lower_is_better: lowerIsBetter } = scaleOf(series);
  return joined(
    series.metric === "feedback" && "from users, where 1 is good",
    (low !== 0 || high !== 1) && `${low} to ${high}`,
    lowerIsBetter && "lower is better",
  );
}

/** The line of a drop or rise rule moves with its baseline, so it is taken from the firing alert. */
function breachedLine(series, alert) {
  const hasLine = alert?.state === "firing" && alert.line !== null && sharesUnits(series, alert);
  return hasLine ? [alert.line] : [];
}

function periodFigure(series, found) {
  const what = isFlagged(series) ? "in the period" : "period mean";
  return el(
    "div.figure",
    el("p.mean", formatOf(series)(found.mean)),
    el("p.muted.small", `${what}, ${intervalInWords(series, found)}`),
  );
}

/** The hours of each incident on this metric that may concern the traffic in view. */
function incidentsOn(series, { segment, value, from, to }) {
  const firing = [...data.incidents, ...data.alerts].filter(
    (alert) => alert.state === "firing" && alert.kind !== "health",
  );
  const isEverywhere = (alert) => !alert.segment && alert.place?.[0] !== segment;
  const isHere = (alert) => !segment || isEverywhere(alert) || isAt(alert, segment, value);
  const fits = (alert) => alert.metric === series.metric && isHere(alert);
  // The many alerts of one incident date it differently, so only the gravest is drawn.
  return [...firing.filter(fits).slice(0, 1), ...data.past_incidents.filter(fits)]
    .map((alert) => ({ from: Math.max(onsetOf(alert), from), to: Math.min(endOf(alert), to) }))
    .filter((span) => span.from < span.to);
}

function rolloutsIn(view) {
  const rollouts = data.rollouts.map((rollout) => ({ ...rollout, hour: hourOf(rollout.time) }));
  return within(view, rollouts).sort((a, b) => a.hour - b.hour);
}

function trendInWords(series, view, points) {
  const format = formatOf(series);
  const worst = points.reduce((a, b) =>
    quality(series, b.mean) < quality(series, a.mean) ? b : a,
  );
  return (
    `${nameOf(series)} in ${place(view.segment, view.value)} went from ` +
    `${format(points[0].mean)} to ${format(points.at(-1).mean)}. ` +
    `The worst was ${format(worst.mean)}, from ${spanInWords(worst)}.`
  );
}

/** The chart's figures, for readers without a pointer. */
function pointsTable(series, { points, rollouts }, { count, failing, total }) {
  const row = (point) => [
    moment(point.from * HOUR),
    formatOf(series)(point.mean),
    intervalInWords(series, point),
    number(point.count),
    within(point, rollouts).map(rolloutInWords).join("; "),
  ];
  const headers = [
    "From",
    isFlagged(series) ? "Share" : "Mean",
    "95% interval",
    "Traces",
    "Rollout",
  ];
  const { threshold, lower_is_better: lowerIsBetter } = scaleOf(series);
  const passing = `${percent(1 - failing / count)} at or ${lowerIsBetter ? "below" : "above"} ${threshold}`;
  const label = joined(
    counted(count, "trace"),
    isFlagged(series) ? `${number(total)} flagged` : passing,
  );
  const node = disclosure(`points-${trackKey(series)}`, label, () =>
    table(nameOf(series), headers, points.map(row)),
  );
  node.classList.add("points");
  return node;
}

function rolloutInWords({ segment, value, time }) {
  return `${place(segment, value)} began ${moment(time)}`;
}
