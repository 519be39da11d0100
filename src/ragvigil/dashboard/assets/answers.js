// The worst answers, with each unsupported claim marked and set beside the nearest passage.

const RETRIEVAL_METRICS = ["context_precision", "context_relevance"];

function drawAnswers(view) {
  if (!allSeries.length) return fill("answers");
  const [shown, more] = folded(
    "answers",
    inTurns(data.examples.filter((each) => isSelected(each, view))),
    4,
  );
  const retention = data.retention_days
    ? ` Text is removed after ${counted(data.retention_days, "day")}.`
    : "";
  const none = `The page holds no low score for these filters. \`ragvigil worst\` lists them all.${retention}`;
  fill(
    "answers",
    heading("Worst answers", "The worst scores of each metric, with the judge's evidence."),
    shown.length ? shown.map(answerCard) : el("div.card", emptyNote(none)),
    more,
  );
}

function isSelected(example, view) {
  if (example.hour < view.from || example.hour >= view.to || !isOfMetric(view, example)) return false;
  if (!view.segment) return true;
  const value = example.segments[data.segments.indexOf(view.segment)];
  if (view.value !== data.other) return value === view.value;
  return value !== null && (value === data.other || !trackOf(example, view.segment, value));
}

/** Scores of different series do not compare, so each series gives its worst in turn; a firing one, two. */
function inTurns(examples) {
  const urgency = (example) => (isFiring(example) ? 2 : 0) + (example.claims.length ? 1 : 0);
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

function answerCard(example) {
  const tags = data.segments.map(
    (name, at) => example.segments[at] !== null && place(name, example.segments[at]),
  );
  const header = el(
    "header",
    badge(
      passes(example, example.score) ? "warn" : "bad",
      `${titled(example.metric)} ${score(example.score)}`,
    ),
    variantOf(example) && el("span.tag", variantOf(example)),
    present(tags).map((tag) => el("span.tag", tag)),
    el("span.origin.muted.small", `${moment(example.timestamp)} · `, el("code", example.trace_id)),
  );
  if (example.response === null)
    return el("article.card.answer", header, emptyNote("Its text has been removed."));
  return el(
    "article.card.answer",
    header,
    el("h3.text", { dir: "auto" }, example.question),
    el("div.sides", el("div", judgedTexts(example)), el("div", evidence(example))),
  );
}

function judgedTexts(example) {
  const block = (field, label) => {
    const text =
      field === example.judged_field ? marked(example[field], example.claims) : example[field];
    return [el("h4", label), el("p.text", { dir: "auto" }, text)];
  };
  const judgesReference = example.judged_field === "reference" && example.reference !== null;
  return [block("response", "Answer"), judgesReference && block("reference", "Reference")];
}

/** The text with its claims marked and numbered. Spans count code points, and may overlap. */
function marked(text, claims) {
  const characters = Array.from(text);
  const spans = claims.flatMap((claim, at) => (claim.span ? [[...claim.span, at + 1]] : []));
  const pieces = [];
  let done = 0;
  for (const [start, end, label] of spans.sort((a, b) => a[0] - b[0])) {
    const claimed = characters.slice(Math.max(start, done), end).join("");
    if (!claimed) continue;
    pieces.push(
      characters.slice(done, start).join(""),
      el("mark", { "data-claim": label }, claimed),
    );
    done = end;
  }
  return [...pieces, characters.slice(done).join("")];
}

function evidence(example) {
  const contexts = el(
    "ol.passages",
    example.contexts.map((text, at) => contextItem(text, example.useful[at])),
  );
  const cut =
    example.contexts.length < example.context_count
      ? `, the first ${example.contexts.length} shown`
      : "";
  const retrieved = `${counted(example.context_count, "context")} retrieved${cut}`;
  if (RETRIEVAL_METRICS.includes(example.metric)) return [el("h4", retrieved), contexts];
  const finding = example.refusal
    ? "The answer is a refusal."
    : "The answer does not fit the question well.";
  return [
    example.claims.length > 0 && [
      el(
        "h4",
        `${example.unsupported_count} of ${counted(example.claim_count, "claim")} unsupported`,
      ),
      el("ol.passages", example.claims.map(claimItem)),
    ],
    example.metric === "answer_relevancy" && [el("h4", "Finding"), el("p.text", finding)],
    example.context_count === 0 && el("p.muted.small", "The retrieval returned nothing."),
    example.context_count > 0 &&
      disclosure(`contexts-${example.trace_key}-${example.metric}`, retrieved, () => contexts),
  ];
}

function claimItem(claim, index) {
  return el(
    "li",
    el("p.text", { dir: "auto" }, el("mark", { "data-claim": index + 1 }, claim.text)),
    claim.passage &&
      el(
        "blockquote.text",
        el("small", "Nearest passage"),
        el("p", { dir: "auto" }, claim.passage),
      ),
    claim.reason && el("p.text.muted.small", claim.reason),
  );
}

function contextItem(text, useful) {
  const verdict = useful !== undefined && el("small", useful ? "Useful" : "Not useful");
  return el(
    "li",
    el(`blockquote.text.${useful ? "useful" : "plain"}`, verdict, el("p", { dir: "auto" }, text)),
  );
}
