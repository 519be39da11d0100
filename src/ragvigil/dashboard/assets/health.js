// The first screen: is it healthy and, if not, since when and where? Filters do not apply here.

const TONES = { firing: "bad", suspect: "warn" };

const isStale = () => Date.now() > new Date(data.overdue);

function drawNotices() {
  const [lastRun] = data.runs;
  const traceAge = Date.now() - data.newest_trace * 1000;
  const notice = (lead, text) => el("p.notice", el("strong", lead), " ", text);
  const stale = data.last_success
    ? `The last good run finished ${ago(data.last_success)}, at ${moment(data.last_success)} UTC.`
    : `It was built ${ago(data.built)}.`;
  const old = `The newest trace is from ${moment(data.newest_trace * 1000)} UTC, and periods end there.`;
  fill("updated", `Updated ${ago(data.built)}`);
  fill(
    "notices",
    isStale() && notice("This page is stale.", stale),
    lastRun?.status === "failed" && notice("The last run failed.", lastRun.error),
    data.newest_trace !== null &&
      traceAge > 2 * DAY * HOUR &&
      notice(`The data is ${duration(traceAge)} old.`, old),
  );
}

function drawHealth() {
  const { tone, title, detail } = verdict();
  const open = incidents();
  const firing = open.filter(([alert]) => alert.state === "firing");
  const [shown, more] = folded(
    "alerts",
    open,
    Math.min(firing.length || open.length, 3),
    "open alerts",
  );
  document.title = `${title} · ${data.title}`;
  document.getElementById("health").dataset.tone = tone;
  fill(
    "health",
    el(
      "div.verdict",
      el("span.lamp", { "aria-hidden": true }),
      el("div", el("h2", title), el("p", detail)),
    ),
    shown.length > 0 && el("ul.incidents", shown.map(incidentItem)),
    more,
  );
}

function verdict() {
  const firing = data.alerts.filter((alert) => alert.state === "firing");
  if (firing.length)
    return { tone: "bad", title: troubleTitle(firing), detail: sinceAndWhere(firing) };
  if (!allSeries.length) {
    return {
      tone: "idle",
      title: "No scores yet",
      detail: "They appear once a run has scored a trace.",
    };
  }
  if (isStale() || data.runs[0]?.status === "failed") {
    const detail = "No alert was firing at the last run, but the monitor is not up to date.";
    return { tone: "idle", title: "Health unknown", detail };
  }
  if (data.alerts.length) {
    const detail = "No alert is firing. Some scores are low, on too little evidence to be sure.";
    return { tone: "warn", title: "Worth watching", detail };
  }
  const recovery = data.changes.findLast((change) => change.state === "resolved");
  const detail = recovery ? ` The last one was resolved on ${moment(recovery.time)} UTC.` : "";
  return { tone: "good", title: "Healthy", detail: `No alert is firing.${detail}` };
}

function troubleTitle(firing) {
  const metrics = distinct(
    firing.filter((alert) => alert.kind !== "health").map((alert) => alert.metric),
  );
  if (metrics.length === 0) return "The monitor needs attention";
  if (metrics.length > 2) return `${metrics.length} metrics are failing`;
  return `${titled(metrics.join(" and "))} ${metrics.length === 1 ? "is" : "are"} failing`;
}

function sinceAndWhere(firing) {
  const start = Math.min(...firing.map((alert) => new Date(alert.since ?? alert.time)));
  const spots = firing.filter((alert) => alert.kind !== "health").map(spotOf);
  const places = distinct(spots.map((spot) => place(spot.segment, spot.segment_value)));
  const named = places.slice(0, 2).join(" and ");
  const others = places.length > 2 ? ` and ${places.length - 2} more` : "";
  const where = places.length > 0 && [", in ", el("strong", named), others];
  return ["Since ", el("strong", `${moment(start)} UTC`), where, "."];
}

/** Where an alert points: at its own segment, or else at the one that its diagnosis names. */
function spotOf(alert) {
  return !alert.segment && alert.diagnosis?.segment ? alert.diagnosis : alert;
}

/** Open alerts, with those that tell of the same metric in the same place as one. */
function incidents() {
  const groups = new Map();
  for (const alert of data.alerts) {
    const { segment, segment_value: value } = spotOf(alert);
    const key = alert.kind === "health" ? alert.alert_id : trackKey(alert, segment ?? "", value);
    groups.set(key, [...(groups.get(key) ?? []), alert]);
  }
  return [...groups.values()];
}

function incidentItem([alert, ...others], index) {
  const { segment, segment_value: value } = spotOf(alert);
  const label =
    alert.state === "firing" && alert.severity === "critical" ? "critical" : alert.state;
  const show = () => {
    changeView({ metric: alert.metric, segment, value });
    document.getElementById("filters").scrollIntoView();
  };
  const related = others.map(
    (other) => `${other.rule} on ${place(other.segment, other.segment_value)} (${other.state})`,
  );
  return el(
    "li",
    badge(TONES[alert.state], titled(label)),
    el(
      "div",
      el("p", alert.summary || alert.rule),
      el("p.muted", `${alert.diagnosis?.text ?? ""} As of ${moment(alert.time)}.`),
      related.length > 0 && el("p.muted.small", `Also: ${related.join("; ")}.`),
    ),
    alert.kind !== "health" && el("button", { id: `incident-${index}`, onclick: show }, "Show"),
  );
}
