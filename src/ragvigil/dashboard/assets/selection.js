// What the filters select, and the sums over it.
// A series is one metric by one variant and judge. A track is a series on one part of the traffic.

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

const seriesKey = (item) => JSON.stringify([item.metric, item.variant, item.judge]);
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
const distinct = (values) => [...new Set(values)];
const startOf = (hour, width) => Math.floor((hour - FIRST_MONDAY) / width) * width + FIRST_MONDAY;

const allSeries = data.tracks
  .filter((track) => !track.segment)
  .sort((a, b) => a.metric.localeCompare(b.metric) || sum(b.count) - sum(a.count));
const allMetrics = distinct([...allSeries, ...data.unscored].map((item) => item.metric));
const oldestHour = Math.min(data.newest_hour, ...allSeries.flatMap((series) => series.hour));
const tracksByPlace = new Map(
  data.tracks.map((track) => [trackKey(track, track.segment, track.value), track]),
);

function trackKey(series, segment, value) {
  return JSON.stringify([seriesKey(series), segment, segment ? value : null]);
}

function trackOf(series, segment, value) {
  return tracksByPlace.get(trackKey(series, segment, value));
}

function valuesOf(segment) {
  const values = data.tracks.filter((track) => track.segment === segment).map((t) => t.value);
  return distinct(values).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

/** The filters in the address. One that names nothing on this page is ignored. */
function readView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const period = PERIODS.has(asked.get("period")) ? asked.get("period") : fittingPeriod();
  const isPlace =
    asked.get("segment") && valuesOf(asked.get("segment")).includes(asked.get("value"));
  return {
    period,
    theme: ["light", "dark"].includes(asked.get("theme")) ? asked.get("theme") : "",
    metric: allMetrics.includes(asked.get("metric")) ? asked.get("metric") : "",
    segment: isPlace ? asked.get("segment") : "",
    value: isPlace ? asked.get("value") : null,
    ...spanOf(PERIODS.get(period).hours),
  };
}

/** A period that shows a firing alert with what came before it; else a week, or all there is. */
function fittingPeriod() {
  const falls = data.alerts.filter((alert) => alert.state === "firing" && alert.kind !== "health");
  const start = Math.min(...falls.map((alert) => hourOf(alert.since ?? alert.time)));
  const wanted = falls.length ? 3 * (data.newest_hour - start) : 7 * DAY;
  const hours = Math.min(wanted, data.newest_hour + 1 - oldestHour);
  return [...PERIODS.keys()].find((period) => PERIODS.get(period).hours >= hours);
}

/** The hours up to the newest score, from the start of a stored bucket, and that bucket's width. */
function spanOf(hours) {
  const wanted = Math.max(oldestHour, data.newest_hour + 1 - hours);
  const width = data.tiers.findLast(([before]) => wanted < before)?.[1] ?? 1;
  return { from: startOf(wanted, width), to: data.newest_hour + 1, width };
}

function changeView(changes) {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) asked.delete(name);
    else asked.set(name, value);
  }
  // An empty fragment would scroll to the top.
  location.hash = asked.toString() || "all";
}

function isOfMetric(view, item) {
  return !view.metric || item.metric === view.metric;
}

/** The series that have scores in the period, those with a firing alert first. */
function seriesIn(view) {
  return allSeries
    .filter((series) => isOfMetric(view, series) && summary(series, view))
    .sort((a, b) => isFiring(b) - isFiring(a));
}

function isFiring(series) {
  return alertOn(series)?.state === "firing";
}

/** The mean and its 95% interval. The formula is that of ragvigil.statistics.mean_interval. */
function estimate({ count, low, total, squares }) {
  const z = 1.959964;
  const size = count + z * z;
  const centre = (total + (z * z) / 2) / size;
  const variance = Math.max((squares + (z * z) / 2) / size - centre ** 2, 0);
  const reach = z * Math.sqrt(variance / size);
  const [lower, upper] = [Math.max(centre - reach, 0), Math.min(centre + reach, 1)];
  return { count, low, mean: total / count, lower, upper };
}

/** An estimate for each group of a track's buckets between two hours. */
function estimates(track, { from, to }, groupOf) {
  const groups = new Map();
  track?.hour.forEach((hour, index) => {
    if (hour < from || hour >= to) return;
    const group = groups.get(groupOf(hour)) ?? { count: 0, low: 0, total: 0, squares: 0 };
    for (const name in group) group[name] += track[name][index];
    groups.set(groupOf(hour), group);
  });
  return new Map([...groups].map(([key, sums]) => [key, estimate(sums)]));
}

/** Undefined if the track has no score in the span. */
function summary(track, span) {
  return estimates(track, span, () => "all").get("all");
}

/** The lines that rules set for the mean of a metric, on all traffic or on a segment. */
function linesFor(metric, segment) {
  const holds = (line) => line.segment === null || line.segment === segment;
  const ofMean = data.lines.filter((line) => line.metric === metric && line.statistic === "mean");
  return distinct(ofMean.filter(holds).map((line) => line.line));
}

/** The gravest open alert on a series: anywhere, or else on one value of a segment. */
function alertOn(series, segment, value) {
  const isThere = (spot) => spot?.segment === segment && spot?.segment_value === value;
  return data.alerts.find(
    (alert) =>
      seriesKey(alert) === seriesKey(series) &&
      (!segment || isThere(alert) || isThere(alert.diagnosis)),
  );
}
