// The monitor's own work: coverage, quarantine, spend and runs. These have no segments.

function drawOperations(view) {
  // Runs go by the clock, so their period ends when the page was built.
  const from = Math.floor(hourOf(data.built)) + 1 - PERIODS.get(view.period).hours;
  const work = data.work.filter((bucket) => bucket.hour >= from);
  const total = (name) => sum(work.map((bucket) => bucket[name]));
  const quarantined = data.quarantined.filter((bucket) => bucket.hour >= from);
  fill(
    "operations",
    heading("The monitor", "For all traffic."),
    el(
      "div.cards.thirds",
      coverageCard(view),
      intakeCard(total, quarantined),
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

function reasonList(pairs) {
  const item = ([reason, count]) =>
    el("li", el("span", reason ?? "No reason given"), el("span", number(count)));
  return el("ul.reasons.muted.small", pairs.map(item));
}

function coverageCard(view) {
  const metrics = allMetrics.filter((metric) => isOfMetric(view, { metric }));
  const rows = metrics.map((metric) => coverageRow(metric, view)).filter(Boolean);
  return el(
    "article.card",
    { id: "coverage" },
    el("h3", "Coverage"),
    rows.length ? rows : emptyNote("No traces."),
  );
}

function coverageRow(metric, view) {
  const ofMetric = (item) => item.metric === metric;
  const unscored = data.unscored.filter((bucket) => ofMetric(bucket) && bucket.hour >= view.from);
  const scored = sum(allSeries.filter(ofMetric).map((series) => summary(series, view)?.count));
  const failed = sum(
    unscored.filter((bucket) => bucket.status === "failed").map((bucket) => bucket.count),
  );
  const all = scored + sum(unscored.map((bucket) => bucket.count));
  if (!all) return null;
  const part = (tone, count) => el(`i.${tone}`, { style: { width: `${(count / all) * 100}%` } });
  const share = `${percent(scored / all)} scored${failed ? `, ${number(failed)} failed` : ""}`;
  return el(
    "div.coverage",
    facts([[titled(metric), share]]),
    el("div.meter", { "aria-hidden": true }, part("plain", scored), part("bad", failed)),
    reasonList(reasons(unscored).slice(0, 3)),
  );
}

function intakeCard(total, quarantined) {
  const [shown, more] = folded("quarantine", reasons(quarantined), 4);
  return el(
    "article.card",
    { id: "intake" },
    el("h3", "Intake"),
    facts([
      ["Scored", number(total("scored"))],
      ["Pending now", number(data.runs[0]?.pending)],
      ["Sampled out", number(total("sampled_out"))],
      ["Duplicates", number(total("duplicates"))],
      ["Not RAG", number(total("ignored"))],
      ["Quarantined", number(total("quarantined"))],
    ]),
    reasonList(shown),
    more,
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
