// The worst answers that the page holds, for the present filters.

function drawAnswers(view) {
  if (!allSeries.length) return fill("answers");
  const selected = data.examples.filter((each) => isSelected(each, view));
  const [shown, more] = folded("answers", repeatsLast(inTurns(selected)), 4);
  const retention = data.retention_days
    ? ` Text is removed after ${counted(data.retention_days, "day")}.`
    : "";
  const card = (example) => answerCard(data.cards[example.trace_key], example.metric);
  const none = emptyNote(`The page holds no low score for these filters.${retention}`);
  fill(
    "answers",
    heading("Worst answers", "The worst scores of each metric, with the judge's evidence."),
    shown.length ? shown.map(card) : el("div.card", none),
    more,
    !isServed && leftOut(),
  );
}

function leftOut() {
  const total = sum(data.traces.map((bucket) => bucket.count));
  return el(
    "p.muted.small",
    { id: "left-out" },
    `This file holds ${number(Object.keys(data.cards).length)} of ${counted(total, "trace")}: `,
    "the worst, and those that open alerts name. For any other, use ",
    el("code", "ragvigil show"),
    " or ",
    el("code", "ragvigil worst"),
    ", or search the page of ",
    el("code", "ragvigil serve"),
    ".",
  );
}

function isSelected(example, view) {
  if (example.hour < view.from || example.hour >= view.to || !isOfMetric(view, example)) return false;
  if (!view.segment) return true;
  const value = example.segments[data.segments.indexOf(view.segment)];
  if (view.value !== data.other) return value === view.value;
  return value !== null && (value === data.other || !trackOf(example, view.segment, value));
}

/** A popular question would otherwise fill the list with one answer. */
function repeatsLast(examples) {
  const [seen, firsts, repeats] = [new Set(), [], []];
  for (const example of examples) {
    const { question, response, trace_key: key } = data.cards[example.trace_key];
    const text = JSON.stringify([question ?? key, response]);
    (seen.has(text) ? repeats : firsts).push(example);
    seen.add(text);
  }
  return [...firsts, ...repeats];
}

/** Scores of different series do not compare, so series take turns to give their worst. A firing one gives two. */
function inTurns(examples) {
  const urgency = (example) => (isFiring(example) ? 2 : 0) + (example.metric === data.flagged_metric ? 1 : 0);
  const taken = new Map();
  const turns = examples
    .toSorted((a, b) => quality(a, a.score) - quality(b, b.score) || hourOf(b.timestamp) - hourOf(a.timestamp))
    .map((example) => {
      const turn = taken.get(seriesKey(example)) ?? 0;
      taken.set(seriesKey(example), turn + (isFiring(example) ? 0.5 : 1));
      return { example, turn: Math.floor(turn) };
    });
  return turns
    .sort((a, b) => a.turn - b.turn || urgency(b.example) - urgency(a.example))
    .map(({ example }) => example);
}
