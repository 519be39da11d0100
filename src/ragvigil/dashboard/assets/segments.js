// For each segment, its values side by side, those furthest below all traffic first.

function drawSegments(view) {
  const series = seriesIn(view);
  if (!series.length) return fill("segments");
  if (!data.segments.length) {
    const hint = 'Set segments = ["model", "metadata.tenant"], say, to see where scores differ.';
    return fill("segments", heading("Segments", hint));
  }
  const overall = series.map((each) => summary(each, view));
  const rows = data.segments.map((segment) => segmentRows(segment, series, view, overall));
  const floors = series.map((_, at) =>
    Math.min(0.9, ...rows.flat().map((row) => row.found[at]?.lower ?? 1)),
  );
  const cutShort = data.segments_since !== null && data.segments_since > view.from;
  const note = "Means and 95% intervals, weakest first. The tick is all traffic.";
  fill(
    "segments",
    heading(
      "Segments",
      cutShort ? `${note} Only from ${day(data.segments_since * HOUR)} on.` : note,
    ),
    data.segments.map((segment, at) =>
      segmentCard(segment, rows[at], { series, view, overall, floors }),
    ),
  );
}

/** Each value that has scores in the period, with its estimate for each series, weakest first. */
function segmentRows(segment, series, view, overall) {
  // By the top of the interval, so that a value with two unlucky traces does not lead the list.
  const gap = (row) =>
    Math.min(...row.found.map((found, at) => (found ? found.upper - overall[at].mean : 1)));
  return valuesOf(segment)
    .map((value) => ({
      value,
      found: series.map((each) => summary(trackOf(each, segment, value), view)),
    }))
    .filter((row) => row.found.some(Boolean))
    .sort((a, b) => gap(a) - gap(b));
}

function segmentCard(segment, rows, { series, view, overall, floors }) {
  if (!rows.length)
    return el("div.card", emptyNote(`No trace in this period has a value for ${segment}.`));
  const [shown, more] = folded(`segment-${segment}`, rows, 6);
  const cells = ({ value, found }) => [
    valueButton(segment, value, view),
    number(Math.max(...found.map((each) => each?.count ?? 0))),
    ...found.map((each, at) =>
      rangeCell(each, overall[at], floors[at], alertOn(series[at], segment, value)),
    ),
  ];
  const headers = [segment, "Traces", ...series.map((each) => seriesLabel(each, series))];
  return el(
    "div.card.flush.segment",
    table(`Scores by ${segment}`, headers, shown.map(cells)),
    more,
  );
}

function seriesLabel(series, among) {
  const differsIn = (name) =>
    among.some((other) => other.metric === series.metric && other[name] !== series[name]);
  const detail = joined(
    differsIn("variant") && variantOf(series),
    differsIn("judge") && series.judge,
  );
  return [titled(series.metric), el("small", detail)];
}

function valueButton(segment, value, view) {
  const chosen = view.segment === segment && view.value === value;
  const choose = () => changeView(chosen ? { segment: null, value: null } : { segment, value });
  const attributes = {
    id: `value-${segment}-${value}`,
    title: value,
    "aria-pressed": chosen,
    onclick: choose,
  };
  return el("button.link", attributes, value);
}

/** A mean and its interval on a track from `floor` to 1, with a tick at the mean of all traffic. */
function rangeCell(found, overall, floor, alert) {
  if (!found) return el("span.muted", "–");
  const along = (value) => Math.max(0, (value - floor) / (1 - floor)) * 100;
  const tone = alert ? TONES[alert.state] : found.upper < overall.lower ? "warn" : "plain";
  const words = `${score(found.lower)} to ${score(found.upper)} on ${counted(found.count, "trace")}`;
  const label = alert ? `${words}; ${alert.state}` : words;
  return el(
    `div.range.${tone}`,
    { title: label },
    el("span", score(found.mean)),
    el(
      "span.track",
      { role: "img", "aria-label": label },
      el("i.reach", {
        style: { left: `${along(found.lower)}%`, right: `${100 - along(found.upper)}%` },
      }),
      el("i.tick", { style: { left: `${along(overall.mean)}%` } }),
      el("i.dot", { style: { left: `${along(found.mean)}%` } }),
    ),
  );
}
