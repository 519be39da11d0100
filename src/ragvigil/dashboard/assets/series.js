// The figures on the page, and sums over them.
// A series is one metric by one variant and judge. A track is its sums for all traffic or one segment value.
// The share of flagged answers is a series too: the mean of scores that are 1 where flagged.

const SHARE = { low: 0, high: 1, lower_is_better: true };
const Z = 1.959964;

const seriesKey = (item) => JSON.stringify([item.metric, item.variant, item.judge]);
const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);
const distinct = (values) => [...new Set(values)];
const isFlagged = (item) => item.statistic === "flagged";

const allTracks = data.tracks.flatMap((track) => {
  const ofFlagged = {
    ...track,
    statistic: "flagged",
    total: track.flagged,
    squares: track.flagged,
  };
  return track.flagged ? [ofFlagged, track] : [track];
});
const allSeries = allTracks
  .filter((track) => !track.segment)
  .sort((a, b) => a.metric.localeCompare(b.metric) || sum(b.count) - sum(a.count));
const allMetrics = distinct([...allSeries, ...data.unscored].map((item) => item.metric));
const tracksByPlace = new Map(
  allTracks.map((track) => [trackKey(track, track.segment, track.value), track]),
);

function trackKey(series, segment, value) {
  return JSON.stringify([seriesKey(series), isFlagged(series), segment, segment ? value : null]);
}

function trackOf(series, segment, value) {
  return tracksByPlace.get(trackKey(series, segment, value));
}

function valuesOf(segment) {
  const values = data.tracks.filter((track) => track.segment === segment).map((t) => t.value);
  return distinct(values).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
}

const scaleOf = (series) => (isFlagged(series) ? SHARE : data.scales[series.metric]);
const nameOf = (series) => (isFlagged(series) ? "Flagged answers" : titled(series.metric));
const formatOf = (series) => (isFlagged(series) ? percent : score);

/** A figure as a share of the way from the worst possible (0) to the best (1). */
function quality(series, figure) {
  const { low, high, lower_is_better: lowerIsBetter } = scaleOf(series);
  return (lowerIsBetter ? high - figure : figure - low) / (high - low);
}

function passes(series, figure) {
  return quality(series, figure) >= quality(series, scaleOf(series).threshold);
}

/** The mean and its 95% interval. The formula is that of ragvigil.statistics.mean_interval. */
function estimate(series, { count, failing, total, squares }) {
  const { low, high } = scaleOf(series);
  const size = count + Z * Z;
  const centre = (total + (Z * Z * (low + high)) / 2) / size;
  const meanSquare = (squares + (Z * Z * (low * low + high * high)) / 2) / size;
  const reach = Z * Math.sqrt(Math.max(meanSquare - centre ** 2, 0) / size);
  const [lower, upper] = [Math.max(centre - reach, low), Math.min(centre + reach, high)];
  const [worst, best] = scaleOf(series).lower_is_better ? [upper, lower] : [lower, upper];
  return { count, failing, total, mean: total / count, lower, upper, worst, best };
}

/** An estimate for each group of a track's buckets between two hours. */
function estimates(track, { from, to }, groupOf) {
  const groups = new Map();
  track?.hour.forEach((hour, index) => {
    if (hour < from || hour >= to) return;
    const key = groupOf(hour);
    const group = groups.get(key) ?? { count: 0, failing: 0, total: 0, squares: 0 };
    for (const name in group) group[name] += track[name][index];
    groups.set(key, group);
  });
  return new Map([...groups].map(([key, sums]) => [key, estimate(track, sums)]));
}

/** Undefined if the track has no score in the span. */
function summary(track, span) {
  return estimates(track, span, () => "all").get("all");
}

function intervalInWords(series, { lower, upper }) {
  return `${formatOf(series)(lower)} to ${formatOf(series)(upper)}`;
}

/** Whether a rule's line, or an alert's, is in the units of the series. */
function sharesUnits(series, { metric, statistic }) {
  return metric === series.metric && statistic === (series.statistic ?? "mean");
}

/** The lines that rules set for a series, on all traffic or on a segment. */
function linesFor(series, segment) {
  const holds = (line) => sharesUnits(series, line) && [null, segment].includes(line.segment);
  return distinct(data.lines.filter(holds).map((line) => line.line));
}

function isAlertOn(series, alert) {
  return seriesKey(alert) === seriesKey(series) && isFlagged(alert) === isFlagged(series);
}

/** Whether an alert is on this value of a segment, or blames it. */
function isAt(alert, segment, value) {
  return [alert, alert.diagnosis].some(
    (at) => at?.segment === segment && at.segment_value === value,
  );
}

/** The gravest open alert on a series: anywhere, or else on one value of a segment. */
function alertOn(series, segment, value) {
  const fits = (alert) => isAlertOn(series, alert) && (!segment || isAt(alert, segment, value));
  const gravest = data.alerts.find(fits);
  return data.incidents.find((each) => each.alert_id === gravest?.alert_id) ?? gravest;
}

function isFiring(series) {
  return data.alerts.some(
    (alert) => alert.state === "firing" && seriesKey(alert) === seriesKey(series),
  );
}
