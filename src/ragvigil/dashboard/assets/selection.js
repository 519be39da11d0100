// What the filters select. They live in the address, so that a view can be shared.
// Times are hours since the epoch. A timeline has a tally's newest hour, and its bucket widths by age.

const DAY = 24;
const FIRST_MONDAY = 4 * DAY;
const PERIODS = new Map([
  ["24h", { label: "24 hours", hours: DAY }],
  ["3d", { label: "3 days", hours: 3 * DAY }],
  ["7d", { label: "7 days", hours: 7 * DAY }],
  ["30d", { label: "30 days", hours: 30 * DAY }],
  ["90d", { label: "90 days", hours: 90 * DAY }],
  ["all", { label: "All", hours: Infinity }],
]);

const newestHour = data.trace_hours.newest;
const oldestHour = Math.min(newestHour, ...data.traces.map((bucket) => bucket.hour));
const startOf = (hour, width) => Math.floor((hour - FIRST_MONDAY) / width) * width + FIRST_MONDAY;

/** The width of the stored bucket that holds this hour. */
function widthAt(hour, timeline = data.trace_hours) {
  return timeline.tiers.findLast(([before]) => hour < before)?.[1] ?? 1;
}

function bucketOf(hour, timeline = data.trace_hours) {
  return startOf(hour, widthAt(hour, timeline));
}

function readView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [since, until] = [hourIn(asked.get("since")), hourIn(asked.get("until")) || Infinity];
  const period = PERIODS.has(asked.get("period")) ? asked.get("period") : fittingPeriod();
  const dates = since < until ? { since, until } : null;
  const hasPlace = asked.get("segment") && asked.has("value");
  return {
    period: dates ? null : period,
    dates,
    theme: ["light", "dark"].includes(asked.get("theme")) ? asked.get("theme") : "",
    metric: allMetrics.includes(asked.get("metric")) ? asked.get("metric") : "",
    segment: hasPlace ? asked.get("segment") : "",
    value: hasPlace ? asked.get("value") : null,
    ...spanOf({ period, dates }, data.trace_hours, oldestHour),
  };
}

/** A time with no zone is in UTC. NaN if the text is no time. */
function hourIn(text) {
  return text ? hourOf(/T[\d:.]+$/.test(text) ? `${text}Z` : text) : NaN;
}

/** A period that shows a firing incident with what came before it; else a week, or all there is. */
function fittingPeriod() {
  const falls = data.incidents.filter((each) => each.state === "firing" && each.is_about_answers);
  const start = Math.min(...falls.map((incident) => hourOf(incident.since ?? incident.time)));
  return periodThatHolds(falls.length ? 3 * (newestHour - start) : 7 * DAY);
}

function periodThatHolds(wanted) {
  const hours = Math.min(wanted, newestHour + 1 - oldestHour);
  return [...PERIODS.keys()].find((period) => PERIODS.get(period).hours >= hours);
}

/** The whole buckets that cover some dates, or else a period up to the timeline's end. */
function spanOf({ period, dates }, timeline, oldest) {
  const end = timeline.newest + 1;
  const first = dates ? dates.since : end - PERIODS.get(period).hours;
  const endsBeforeData = dates !== null && dates.until <= oldest;
  const from = bucketOf(endsBeforeData ? first : Math.max(first, oldest), timeline);
  if (!dates || dates.until >= end) return { from, to: Math.max(end, from + 1) };
  const last = Math.ceil(dates.until) - 1;
  return { from, to: bucketOf(last, timeline) + widthAt(last, timeline) };
}

function within({ from, to }, buckets) {
  return buckets.filter((bucket) => bucket.hour >= from && bucket.hour < to);
}

/** The fragment of the address, after some changes. Null removes a filter. */
function fragmentWith(changes) {
  const asked = new URLSearchParams(location.hash.slice(1));
  // The default period follows the incidents, and so would differ when the link is opened.
  for (const [name, value] of Object.entries({ period: readView().period, ...changes })) {
    if (value === null) asked.delete(name);
    else asked.set(name, value);
  }
  return `#${asked}`;
}

function changeView(changes) {
  location.hash = fragmentWith(changes);
}

/** The filters that select these hours, whatever arrives later. */
function fixedDates(from, to) {
  const iso = (hour) => `${new Date(Math.floor(hour) * HOUR).toISOString().slice(0, 16)}Z`;
  return { period: null, since: iso(from), until: iso(to) };
}

function isOfMetric(view, item) {
  return !view.metric || item.metric === view.metric;
}

/** The series that have scores in the period: flagged answers first, then those that are firing. */
function seriesIn(view) {
  return allSeries
    .filter((series) => isOfMetric(view, series) && summary(series, view))
    .sort((a, b) => isFlagged(b) - isFlagged(a) || isFiring(b) - isFiring(a));
}
