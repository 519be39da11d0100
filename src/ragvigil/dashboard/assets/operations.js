// The monitor's own work: coverage, quarantine, spend and runs. These have no segments.

function drawOperations(view) {
  // Records and runs go by the clock, so their period ends when the page was built.
  const oldest = Math.min(data.clock_hours.newest, ...data.work.map((bucket) => bucket.hour));
  const span = spanOf(view, data.clock_hours, oldest);
  const work = within(span, data.work);
  const total = (name) => sum(work.map((bucket) => bucket[name]));
  fill(
    "operations",
    heading("The monitor", "For all traffic."),
    el(
      "div.cards.thirds",
      intakeCard(total, within(span, data.quarantined), span),
      coverageCard(view),
      spendCard(total, work),
    ),
    runsCard(),
  );
}

function facts(pairs) {
  return el(
    "dl.facts",
    pairs.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

/** Pairs of reason and count, commonest first. */
function reasons(buckets) {
  const counts = new Map();
  for (const { reason, count } of buckets) counts.set(reason, (counts.get(reason) ?? 0) + count);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function reasonList(name, buckets) {
  const [shown, more] = folded(name, reasons(buckets), 5, "reasons");
  const item = ([reason, count]) =>
    el("li", el("span", reason ?? "No reason given"), el("span", number(count)));
  return [el("ul.reasons.muted.small", shown.map(item)), more];
}

function meter(all, good, bad) {
  const part = (tone, count) => el(`i.${tone}`, { style: { width: `${(count / all) * 100}%` } });
  return el("div.meter", { "aria-hidden": true }, part("plain", good), part("bad", bad));
}

function shareInWords(part, all) {
  return `${number(part)} of ${number(all)} (${percent(part / all)})`;
}

const countOf = (buckets) => sum(buckets.map((bucket) => bucket.count));

function coverageCard(view) {
  const traces = countOf(within(view, data.traces));
  const metrics = allMetrics.filter((metric) => isOfMetric(view, { metric }));
  return el(
    "article.card",
    { id: "coverage" },
    el("h3", "Coverage"),
    el("p.muted.small", "Of the period's published traces, those with each score."),
    traces ? metrics.map((metric) => coverageRow(metric, traces, view)) : emptyNote("No traces."),
  );
}

function coverageRow(metric, traces, view) {
  const ofMetric = (item) => item.metric === metric && !isFlagged(item);
  const unscored = within(view, data.unscored).filter(ofMetric);
  const scored = sum(allSeries.filter(ofMetric).map((series) => summary(series, view)?.count));
  const failed = countOf(unscored.filter((bucket) => bucket.status === "failed"));
  const unjudged = traces - scored - countOf(unscored);
  const why = metric === "feedback" ? "None was given." : "The metric was not selected then.";
  const all = [...unscored, ...(unjudged > 0 ? [{ reason: why, count: unjudged }] : [])];
  return el(
    "div.coverage",
    facts([[titled(metric), shareInWords(scored, traces)]]),
    meter(traces, scored, failed),
    reasonList(`coverage-${metric}`, all),
  );
}

function intakeCard(total, quarantined, span) {
  const { pending, objects_left: unread } = data.last_run;
  const outcomes = [
    ["Scored", total("scored")],
    ["Quarantined", total("quarantined")],
    ["Not RAG", total("ignored")],
    ["Sampled out", total("sampled_out")],
    ["Pending now", pending],
  ];
  const records = sum(outcomes.map(([, count]) => count));
  const rest = [
    ["Duplicates", total("duplicates")],
    ["Objects unread now", unread],
  ];
  return el(
    "article.card",
    { id: "intake" },
    el("h3", "Intake"),
    el("p.muted.small", `What runs read from ${spanInWords(span)}.`),
    records > 0 && [
      facts([["Share of records scored", shareInWords(total("scored"), records)]]),
      meter(records, total("scored"), total("quarantined")),
    ],
    unread > 0 && el("p.notice", `That leaves out ${counted(unread, "unread object")}.`),
    facts([...outcomes, ...rest].map(([name, count]) => [name, number(count)])),
    reasonList("quarantine", quarantined),
  );
}

function spendCard(total, work) {
  const priced = work.some((bucket) => bucket.cost !== null);
  const spend = facts([
    ["Cost", priced ? total("cost").toFixed(2) : "No prices set"],
    ["Requests", number(total("requests"))],
    ["Prompt tokens", SHORT_NUMBER.format(total("prompt_tokens"))],
    ["Completion tokens", SHORT_NUMBER.format(total("completion_tokens"))],
    ["Replies reused", number(total("cached_replies"))],
  ]);
  const asked = total("requests") + total("cached_replies") > 0;
  return el(
    "article.card",
    { id: "spend" },
    el("h3", "Spend"),
    asked ? spend : emptyNote("No LLM was asked in this period."),
  );
}

function runsCard() {
  if (!data.runs.length) return null;
  const [shown, more] = folded("runs", data.runs, 5);
  const counts = ["read", "scored", "quarantined", "pending"];
  const cells = (run) => [
    moment(run.finished_at),
    [badge(run.status === "ok" ? "good" : "bad", run.status), run.error && el("small", run.error)],
    run.mode,
    duration(new Date(run.finished_at) - new Date(run.started_at)),
    ...counts.map((name) => number(run[name])),
  ];
  const headers = ["Latest runs", "Result", "Mode", "Took", ...counts.map(titled)];
  return el(
    "div.card.flush",
    { id: "runs" },
    table("Latest runs", headers, shown.map(cells)),
    more,
  );
}
