// One trace: each unsupported claim is marked in the answer, and set beside the nearest passage.

const RETRIEVAL_METRICS = ["context_precision", "context_relevance"];
const ROLES = { user: "User", assistant: "Assistant", tool: "Tool" };
const OPENING = 110;

const usersText = (selector, ...children) => el(`${selector}.text`, { dir: "auto" }, children);

/** `focus` is the metric to lead with. `name` distinguishes the card from others of the same trace. */
function answerCard(card, focus, name = focus) {
  const scored = card.judgements.filter((each) => each.score !== null);
  const leading = focus ? scored.filter((each) => each.metric === focus) : scored;
  const others = card.judgements.filter((each) => each.applies && !leading.includes(each));
  const header = el(
    "header",
    leading.map(scoreBadge),
    focus && leading.filter(variantOf).map((each) => el("span.tag", variantOf(each))),
    Object.entries(card.segments).map(([segment, value]) => el("span.tag", place(segment, value))),
    el("span.origin.muted.small", `${moment(card.timestamp)} · `, el("code", card.trace_id), toTool(card)),
  );
  if (!card.has_text) return el("article.card.answer", header, emptyNote("Its text is not kept."));
  const key = `${card.trace_key}-${name}`;
  return el(
    "article.card.answer",
    header,
    earlierTurns(card.history, key),
    usersText("h3", card.question),
    el(
      "div.sides",
      el("div", judgedTexts(card, key)),
      el(
        "div",
        leading.map((each) => evidence(each, key)),
        contextsOf(card, key, !focus || RETRIEVAL_METRICS.includes(focus)),
        others.length > 0 &&
          disclosure(`others-${key}`, "Its other metrics", () => others.map((each) => evidence(each, key))),
      ),
    ),
    card.is_cut && el("p.muted.small", "Very long text is cut here. ", showCommand(card.trace_id), " has all of it."),
  );
}

function scoreBadge(judgement) {
  const hasUnsupported = judgement.metric === data.flagged_metric && judgement.score < 1;
  const tone = passes(judgement, judgement.score) ? (hasUnsupported ? "warn" : "good") : "bad";
  return badge(tone, `${titled(judgement.metric)} ${score(judgement.score)}`);
}

function toTool({ url }) {
  const attributes = { href: url, target: "_blank", rel: "noopener noreferrer" };
  return url && [" · ", el("a", attributes, `Open in ${URL.parse(url)?.hostname ?? "your tool"}`)];
}

/** Shell-quotes an unusual id, since the command may be pasted into a terminal. */
function showCommand(id) {
  const word = /^\w[\w.:/-]*$/.test(id) ? id : `-- '${id.replaceAll("'", "'\\''")}'`;
  return el("code", `ragvigil show ${word}`);
}

/** Builds elements from the tree that dashboard/markdown.py makes. */
function markdown(node) {
  if (typeof node === "string") return node;
  const [tag, attributes, ...children] = node;
  return el(tag, { ...attributes }, children.map(markdown));
}

function earlierTurns(history, key) {
  if (!history.length) return null;
  const asked = history.findLast((turn) => turn.role === "user");
  const turn = ({ role, text }) =>
    el("li", el("blockquote", el("small", ROLES[role]), usersText("div.markdown", markdown(text))));
  return el(
    "div.earlier",
    disclosure(`turns-${key}`, counted(history.length, "earlier message"), () =>
      el("ol.passages", history.map(turn)),
    ),
    asked && usersText("p.muted", "After: ", opening(asked.text, 3 * OPENING)),
  );
}

function opening(text, length = OPENING) {
  const characters = Array.from(text.slice(0, 4 * length).replace(/\s+/g, " ").trim());
  return characters.slice(0, length).join("") + (characters.length > length ? "…" : "");
}

function judgedTexts(card, key) {
  const block = (label, tree) => tree && [el("h4", label), usersText("div.markdown", markdown(tree))];
  const expected = card.reference_contexts;
  return [
    block("Answer", card.response),
    block("Reference", card.reference) || null,
    expected.length > 0 &&
      disclosure(`expected-${key}`, counted(expected.length, "reference context"), () =>
        el("ol.passages", expected.map((text) => el("li", usersText("blockquote", text)))),
      ),
  ];
}

function evidence(judgement, key) {
  const { metric, claims, other } = judgement;
  const result = judgement.score === null ? "no score" : score(judgement.score);
  const details = Object.entries(other).map(([name, text]) => [el("small", titled(name)), usersText("p", text)]);
  return [
    el("h4", { title: judgement.judge }, `${titled(metric)}: ${result}`),
    judgement.finding !== "" && usersText("p.finding", judgement.finding),
    claims.length > 0 && el("ol.passages", claims.map(claimItem)),
    details.length > 0 &&
      disclosure(`replies-${key}-${metric}`, "More from the judge", () => el("blockquote", details)),
  ];
}

function claimItem(claim, index) {
  const source = claim.context === null ? "" : `, in context ${claim.context + 1}`;
  return el(
    "li",
    usersText("p", el("mark", { "data-claim": index + 1 }, claim.text)),
    claim.passage && el("blockquote", el("small", `Nearest passage${source}`), usersText("p", claim.passage)),
    claim.reason && usersText("p.muted.small", claim.reason),
  );
}

function contextsOf({ contexts, judgements }, key, isInView) {
  if (contexts === null) return null;
  if (!contexts.length) return el("p.muted.small", "The retrieval returned nothing.");
  const verdicts = judgements.find((each) => each.verdicts.length)?.verdicts ?? [];
  const label = `${counted(contexts.length, "context")} retrieved`;
  const list = () =>
    el("ol.passages", contexts.map((context, at) => contextItem(context, verdicts[at], at, key)));
  return isInView ? [el("h4", label), list()] : disclosure(`contexts-${key}`, label, list);
}

function contextItem({ id, text }, verdict, at, key) {
  const title = el(
    "small",
    joined(`${at + 1}`, verdict && (verdict.useful ? "Useful" : "Not useful")),
    " · ",
    el("code", id),
  );
  const start = opening(text, 2 * OPENING);
  const whole = () => usersText("p", text);
  return el(
    "li",
    el(
      `blockquote.context.${verdict?.useful ? "useful" : "plain"}`,
      title,
      start.length >= text.trim().length
        ? whole()
        : disclosure(`context-${key}-${at}`, usersText("span.opening", start), whole),
      verdict?.reason && usersText("p.muted.small", verdict.reason),
    ),
  );
}
