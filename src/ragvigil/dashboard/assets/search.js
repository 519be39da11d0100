// Searching all the tables, on a page that `ragvigil serve` serves.

const search = { asked: null, traces: [], cursor: null, error: null, isBusy: false };

function makeSearch() {
  if (!isServed) return;
  const field = (id, label, attributes) => el("label", el("span.muted.small", label), el("input", { id, ...attributes }));
  const choice = (id, label) => el("label.choice.small", el("input", { id, type: "checkbox" }), label);
  const bound = { type: "number", step: "any", inputmode: "decimal" };
  const metrics = allMetrics.filter((metric) => metric !== "feedback");
  const option = (metric) =>
    el("option", { value: metric, selected: metric === data.flagged_metric ? "" : null }, titled(metric));
  fill(
    "search",
    heading("Search", "Every trace in the tables, the latest published first."),
    el(
      "div.card",
      el(
        "form",
        { role: "search", onsubmit: startSearch },
        field("search-text", "A trace’s or document’s id, or words of the question or answer", { type: "search", maxlength: 600 }),
        el("label", el("span.muted.small", "Score"), el("select", { id: "search-metric" }, metrics.map(option))),
        field("search-least", "At least", bound),
        field("search-most", "At most", bound),
        el("button", "Search"),
        choice("search-contexts", "Also in the text of contexts, which is slower"),
        choice("search-within", el("span", { id: "search-filters" })),
      ),
      el("div", { id: "matches" }),
      el("p.muted.small", { id: "search-state", role: "status" }),
    ),
  );
}

function startSearch(event) {
  event.preventDefault();
  const names = ["text", "metric", "least", "most"];
  const asked = Object.fromEntries(names.map((name) => [name, document.getElementById(`search-${name}`).value]));
  if (document.getElementById("search-contexts").checked) asked.contexts = "yes";
  if (document.getElementById("search-within").checked) Object.assign(asked, filtersOf(readView()));
  Object.assign(search, { asked, traces: [], cursor: null });
  continueSearch();
}

/** The server answers within a second with what it has, so an empty answer is followed up. */
async function continueSearch() {
  const { asked } = search;
  search.isBusy = true;
  drawSearch(readView());
  const { traces = [], cursor = null, error = null } = await ask("search", { ...asked, cursor: search.cursor });
  if (asked !== search.asked) return;
  Object.assign(search, { traces: [...search.traces, ...traces], cursor, error, isBusy: false });
  if (cursor && !traces.length) continueSearch();
  else drawSearch(readView());
}

function drawSearch(view) {
  if (!isServed) return;
  const { asked, traces, cursor, error, isBusy } = search;
  const match = (trace) =>
    el(
      "li",
      traceLink("match", trace, usersText("span", trace.question ?? "Its text is not kept.")),
      el(
        "p.muted.small",
        Object.entries(trace.scores).map(([metric, value]) => scoreBadge({ metric, score: value })),
        moment(trace.timestamp),
        el("code", opening(trace.trace_id, 40)),
      ),
    );
  const outcome = `${counted(traces.length, "trace")}${cursor ? " so far" : ""}.`;
  fill("search-filters", `Within the page’s filters: ${filtersInWords(view)}`);
  fill(
    "matches",
    traces.length > 0 && el("ol.matches", traces.map(match)),
    cursor && !isBusy && el("button.more", { onclick: continueSearch }, "Search further"),
  );
  fill("search-state", isBusy ? "Searching…" : asked && (error ?? outcome));
}
