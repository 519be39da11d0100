// The controls for period, metric and segment. They live in the address, so a view can be shared.

function drawFilters(view) {
  if (!allSeries.length) return fill("filters");
  fill(
    "filters",
    el(
      "div.periods",
      { role: "group", "aria-label": "Period" },
      [...PERIODS].map((each) => periodButton(each, view)),
    ),
    metricSelect(view),
    data.segments.length > 0 && segmentSelect(view),
    el("p.muted.small", `${moment(view.from * HOUR)} to ${moment(view.to * HOUR)} UTC`),
  );
}

function periodButton([period, { label }], view) {
  const choose = () => changeView({ period });
  return el(
    "button",
    { id: `period-${period}`, "aria-pressed": period === view.period, onclick: choose },
    label,
  );
}

function option(value, label, isChosen) {
  return el("option", { value, selected: isChosen ? "" : null }, label);
}

function metricSelect(view) {
  const choose = ({ target }) => changeView({ metric: target.value || null });
  return el(
    "select",
    { id: "metric", "aria-label": "Metric", onchange: choose },
    option("", "All metrics"),
    allMetrics.map((metric) => option(metric, titled(metric), metric === view.metric)),
  );
}

function segmentSelect(view) {
  const choose = ({ target }) => changeView(JSON.parse(target.value));
  const optionFor = (segment, value) =>
    option(
      JSON.stringify({ segment, value }),
      place(segment, value),
      segment === view.segment && value === view.value,
    );
  return el(
    "select",
    { id: "segment", "aria-label": "Segment", onchange: choose },
    option(JSON.stringify({ segment: null, value: null }), "All traffic"),
    data.segments.flatMap((segment) => valuesOf(segment).map((value) => optionFor(segment, value))),
  );
}
