// For each segment, its values side by side, those furthest behind all traffic first.

function drawSegments(view) {
  const series = seriesIn(view);
  if (!series.length) return fill("segments");
  if (!data.segments.length) {
    const hint = 'Set segments = ["model", "metadata.tenant"], say, to see where scores differ.';
    return fill("segments", heading("Segments", hint));
  }
  const overall = series.map((each) => summary(each, view));
  const rows = data.segments.map((segment) => segmentRows(segment, series, view, overall));
  const floors = series.map((each, at) => {
    const found = present(rows.flat().map((row) => row.found[at]));
    return Math.min(0.9, ...found.map(({ worst }) => quality(each, worst)));
  });
  const cutShort = data.segments_since !== null && data.segments_since > view.from;
  const notes = [
    "With 95% intervals, weakest first. The tick is all traffic.",
    cutShort && `Only from ${day(data.segments_since * HOUR)} on.`,
    !data.segments_are_listed && "These keys were found in the traces. The setting “segments” lists your own.",
  ];
  fill(
    "segments",
    heading("Segments", present(notes).join(" ")),
    data.segments.map((segment, at) =>
      segmentCard(segment, rows[at], { series, view, overall, floors }),
    ),
  );
}

/** Each value that has scores in the period, with its estimate for each series, weakest first. */
function segmentRows(segment, series, view, overall) {
  // By the better end of the interval, so that two unlucky traces do not put a value first.
  const lead = (found, at) =>
    found ? quality(series[at], found.best) - quality(series[at], overall[at].mean) : 1;
  const gap = (row) => Math.min(...row.found.map(lead));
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
    ...found.map((each, at) =>
      rangeCell(series[at], each, overall[at], floors[at], blame(series[at], segment, value)),
    ),
  ];
  const headers = [segment, ...series.map((each) => seriesLabel(each, series))];
  return el(
    "div.card.flush.segment",
    table(`Scores by ${segment}`, headers, shown.map(cells)),
    more,
  );
}

/** A fall everywhere raises an alert on every value, so only what an incident names is red. */
function blame(series, segment, value) {
  const isNamed = data.incidents.some((incident) => isAt(incident, segment, value));
  return isNamed ? alertOn(series, segment, value) : undefined;
}

function seriesLabel(series, among) {
  const differsIn = (name) =>
    among.some((other) => other.metric === series.metric && other[name] !== series[name]);
  const detail = joined(
    differsIn("variant") && variantOf(series),
    differsIn("judge") && series.judge,
  );
  return [nameOf(series), el("small", detail)];
}

function valueButton(segment, value, view) {
  const chosen = view.segment === segment && view.value === value;
  const choose = () => changeView(chosen ? { segment: null, value: null } : { segment, value });
  const attributes = {
    id: `value-${segment}-${value}`,
    "aria-pressed": chosen,
    onclick: choose,
  };
  return el("button.link", attributes, value);
}

/** A figure and its interval, on the part of its scale that is in use. The tick is all traffic. */
function rangeCell(series, found, overall, floor, alert) {
  if (!found) return el("span.muted", "–");
  const along = (figure) => {
    const towardsBest = Math.max(0, (quality(series, figure) - floor) / (1 - floor));
    return 100 * (scaleOf(series).lower_is_better ? 1 - towardsBest : towardsBest);
  };
  const isWorse = quality(series, found.best) < quality(series, overall.worst);
  const tone = alert ? TONES[alert.state] : isWorse ? "warn" : "plain";
  const label = joined(intervalInWords(series, found), alert?.state);
  return el(
    `div.range.${tone}`,
    { title: label },
    el("span.value", formatOf(series)(found.mean)),
    el("small", `of ${number(found.count)}`),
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
