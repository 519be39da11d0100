// Numbers, times and names as people read them. All times are in UTC, like the tables.

const HOUR = 3600e3;

const utc = (parts) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...parts });
const DATE = utc({ day: "numeric", month: "short" });
const DATE_AND_YEAR = utc({ day: "numeric", month: "short", year: "numeric" });
const CLOCK = utc({ hour: "2-digit", minute: "2-digit" });
const NUMBER = new Intl.NumberFormat("en");
const SHORT_NUMBER = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

const hourOf = (time) => new Date(time).getTime() / HOUR;
const number = (value) => NUMBER.format(value ?? 0);
const score = (value) => value.toFixed(2);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function day(time) {
  const date = new Date(time);
  const thisYear = date.getUTCFullYear() === new Date().getUTCFullYear();
  return (thisYear ? DATE : DATE_AND_YEAR).format(date);
}

function moment(time) {
  return `${day(time)}, ${CLOCK.format(new Date(time))}`;
}

function spanInWords({ from, to }) {
  return `${moment(from * HOUR)} to ${moment(to * HOUR)} UTC`;
}

function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 90) return counted(seconds, "second");
  if (seconds < 90 * 60) return counted(Math.round(seconds / 60), "minute");
  if (seconds < 48 * 3600) return counted(Math.round(seconds / 3600), "hour");
  return counted(Math.round(seconds / 86400), "day");
}

function ago(time) {
  const age = Date.now() - new Date(time);
  return age < 90e3 ? "just now" : `${duration(age)} ago`;
}

/** Rounding never hides that a share is above none or below all. */
function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(share * 100)}%`;
}

function titled(name) {
  const words = name.replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** A series' variant, less the metric's own name: "without reference". */
function variantOf({ metric, variant }) {
  return (variant?.startsWith(metric) ? variant.slice(metric.length) : (variant ?? ""))
    .replaceAll("_", " ")
    .trim();
}

function joined(...parts) {
  return parts.filter(Boolean).join(" · ");
}

function place(segment, value) {
  return segment ? `${segment} = ${value}` : "all traffic";
}
