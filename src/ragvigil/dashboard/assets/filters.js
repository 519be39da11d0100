// The controls for period, metric and segment.

const TYPING_PAUSE = 250;

/** The controls are built once, since replacing a `select` loses what was being typed into it. */
function makeFilters() {
  if (!data.traces.length) return;
  fill(
    "filters",
    el("div.periods", { role: "group", "aria-label": "Period" }, [...PERIODS].map(periodButton)),
    metricSelect(),
    segmentSelect(),
    el("a.muted.small", { id: "dates", title: "A link to these dates, whatever arrives later" }),
  );
}

function drawFilters(view) {
  if (!data.traces.length) return;
  const [metric, segment, absent, dates] = ["metric", "segment", "absent", "dates"].map((id) =>
    document.getElementById(id),
  );
  for (const period of PERIODS.keys())
    document.getElementById(`period-${period}`).ariaPressed = period === view.period;
  metric.value = view.metric;

  const isAbsent = view.segment !== "" && !valuesOf(view.segment).includes(view.value);
  absent.hidden = !isAbsent;
  absent.textContent = isAbsent ? view.value : "";
  absent.value = isAbsent ? placeKey(view.segment, view.value) : "";
  segment.value = placeKey(view.segment || null, view.value);
  segment.hidden = !data.segments.length && !isAbsent;
  fill("absence", isAbsent && absenceNotice(view));

  dates.href = fragmentWith(fixedDates(view.from, view.to));
  dates.textContent = spanInWords(view);
}

function periodButton([period, { label }]) {
  const choose = () => changeView({ period, since: null, until: null });
  return el("button", { id: `period-${period}`, onclick: choose }, label);
}

function option(value, label) {
  return el("option", { value }, label);
}

function metricSelect() {
  const choose = ({ target }) => changeView({ metric: target.value || null });
  return el(
    "select",
    { id: "metric", "aria-label": "Metric", onchange: choose },
    option("", "All metrics"),
    allMetrics.map((metric) => option(metric, titled(metric))),
  );
}

function placeKey(segment, value) {
  return JSON.stringify({ segment, value });
}

/** An option starts with its value, so that typing the value finds it. */
function segmentSelect() {
  let waiting;
  // Each letter that is typed changes the choice, so the page waits for a pause.
  const choose = ({ target: { value } }) => {
    clearTimeout(waiting);
    waiting = setTimeout(() => changeView(JSON.parse(value)), TYPING_PAUSE);
  };
  const group = (segment) =>
    el(
      "optgroup",
      { label: segment },
      valuesOf(segment).map((value) => option(placeKey(segment, value), value)),
    );
  return el(
    "select",
    { id: "segment", "aria-label": "Segment", onchange: choose },
    option(placeKey(null, null), "All traffic"),
    el("option", { id: "absent", disabled: "" }),
    data.segments.map(group),
  );
}

/** Why a link's segment value has nothing to show. */
function absenceNotice({ segment, value }) {
  const isPooled = valuesOf(segment).includes(data.other);
  let why = "No scored trace has that value.";
  if (!data.segments.includes(segment)) why = `Add ${segment} to \`segments\` to follow it.`;
  if (isPooled)
    why = `Only the ${data.followed} busiest values have one. Its traces, if any, are in ${data.other}.`;
  const button = (label, changes) => el("button", { onclick: () => changeView(changes) }, label);
  return el(
    "p.notice",
    el("strong", `${place(segment, value)} has no chart of its own.`),
    ` ${why} `,
    isPooled && button(`Show ${data.other}`, { value: data.other }),
    button("Show all traffic", { segment: null, value: null }),
  );
}
