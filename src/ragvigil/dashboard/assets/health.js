// The first screen: is it healthy and, if not, since when and where? Filters do not apply here.

const TONES = { firing: "bad", suspect: "warn" };
const HEALTH_TONES = {
  failing: "bad",
  attention: "bad",
  unknown: "idle",
  watch: "warn",
  healthy: "good",
};

const isStale = () => Date.now() > new Date(data.overdue);

/** The page holds the health for later too, since it may be opened long after it was built. */
function healthNow() {
  return data.health.findLast(({ starts }) => starts === null || Date.now() > new Date(starts));
}

function drawNotices() {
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
    data.last_run.error && notice("The last run failed.", data.last_run.error),
    data.newest_trace !== null &&
      traceAge > 2 * DAY * HOUR &&
      notice(`The data is ${duration(traceAge)} old.`, old),
  );
}

function drawHealth() {
  const health = healthNow();
  const firing = data.incidents.filter((incident) => incident.state === "firing");
  const count = Math.min(firing.length || data.incidents.length, 3);
  const [shown, more] = folded("incidents", data.incidents, count, "open incidents");
  document.title = `${health.title} · ${data.title}`;
  document.getElementById("health").dataset.tone = HEALTH_TONES[health.status];
  fill(
    "health",
    el(
      "div.headline",
      el(
        "div.health-status",
        el("span.lamp", { "aria-hidden": true }),
        el("div", el("h2", health.title), el("p", health.detail || sinceAndWhere(health))),
      ),
      data.flagged.slice(0, 1).map(flaggedFigure),
      data.true_rate && trueRate(data.true_rate),
    ),
    shown.length > 0 && el("ul.incidents", shown.map(openIncident)),
    more,
  );
}

function flaggedFigure({ share, flagged, count, judge }) {
  const end = (newestHour + 1) * HOUR;
  const when = Date.now() - end < 2 * HOUR ? "the last 24 hours" : `the 24 hours to ${moment(end)}`;
  return el(
    "div",
    { id: "flagged" },
    el("p", el("strong", percent(share)), " of answers flagged"),
    el("p.muted.small", `${number(flagged)} of ${number(count)} in ${when}`),
    data.flagged.length > 1 && el("p.muted.small", `as judged by ${judge}`),
  );
}

function trueRate({ share, interval, labels, since, until, judge, flagged_share }) {
  const period = [...new Set([day(since), day(until)])].join(" to ");
  const range = interval.map(percent).join(" to ");
  return el(
    "div",
    { id: "true-rate" },
    el("p", el("strong", percent(share)), " unfaithful, by people"),
    el("p.muted.small", `95% interval ${range}, from ${counted(labels, "label")}`),
    el("p.muted.small", `${period}, when ${judge} flagged ${percent(flagged_share)}`),
  );
}

function sinceAndWhere({ since, places: [first, ...others] }) {
  const where = first !== undefined && [", in ", el("strong", place(...(first ?? [])))];
  const more = others.length > 0 && ` Also in ${counted(others.length, "other place")}.`;
  return ["Since ", el("strong", `${moment(since)} UTC`), where, ".", more];
}
