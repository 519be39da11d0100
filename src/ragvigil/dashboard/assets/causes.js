// What the bad answers have in common. The file has it for the gravest incident; the server, for any.

let causes = data.causes && {
  ...data.causes,
  subject: `The incident since ${moment(data.causes.began)}, as of ${moment(data.causes.found_at)}.`,
};

async function findCauses(subject, parameters) {
  causes = { subject, isBusy: true };
  draw();
  document.getElementById("causes").focus();
  causes = { subject, ...(await ask("why", parameters)) };
  draw();
}

function whyButton(id, incident) {
  if (!incident.is_about_answers || !(isServed || (!incident.until && incident.alert_id === data.causes?.alert_id))) return null;
  const [since, until] = [incident.since ?? incident.time, incident.until];
  const find = () =>
    isServed
      ? findCauses(`The incident since ${moment(since)}.`, { alert: incident.alert_id, since, until })
      : document.getElementById("causes").focus();
  return el("button", { id, onclick: find, disabled: causes?.isBusy ? "" : null }, "Why?");
}

function drawCauses(view) {
  if (!allSeries.length) return fill("causes");
  const forFilters = () => findCauses(sentence(`${filtersInWords(view)}.`), filtersOf(view));
  const attributes = { id: "find-causes", onclick: forFilters, disabled: causes?.isBusy ? "" : null };
  const otherwise = ["For any period, use ", el("code", "ragvigil why"), " or the page of ", el("code", "ragvigil serve"), "."];
  fill(
    "causes",
    heading(
      "Causes",
      causes?.subject ?? "The documents, topics and gaps behind the bad answers.",
      isServed && el("button", attributes, "Find them for these filters"),
    ),
    causes?.isBusy && el("div.card", { role: "status" }, emptyNote("Reading the traces. This takes up to a minute.")),
    causes?.error && el("p.notice", causes.error),
    causes?.topics && causeLists(causes),
    el("p.muted.small", causes?.notes?.map((note) => `${note} `), !isServed && otherwise),
  );
}

function causeLists({ documents, gaps, topics }) {
  const named = (entry) => [usersText("strong", entry.label), entry.example !== entry.label && usersText("p.muted.small", entry.example)];
  const share = (value) => (value === null ? "no score" : percent(value));
  return el(
    "div.cards.thirds.causes",
    causeList("Documents", documents, "None is retrieved for flagged answers more than chance explains.", (each) => [
      el("strong", el("code", each.id)),
      el("p", `${number(each.flagged)} of ${counted(each.traces, "answer")} flagged`),
      each.text_changed &&
        el(
          "p.small",
          `Its text changed on ${moment(each.text_changed)}${each.changed_at_onset ? ", at the onset" : ""}. `,
          `Before that, ${percent(each.flagged_share_before)} were flagged.`,
        ),
    ]),
    causeList("Gaps", gaps, "No topic is known to end mostly in refusals, or in contexts that do not answer.", (each) => [
      named(each),
      el("p", `${number(each.unanswered)} of ${counted(each.traces, "question")} unanswered, ${counted(each.refusals, "refusal")}`),
    ]),
    causeList("Topics", topics, "No question's text is kept.", (each) => [
      named(each),
      el("p", joined(counted(each.traces, "question"), each.trend, `flagged: ${share(each.flagged_share)}`)),
    ]),
  );
}

function causeList(title, entries, ifNone, describe) {
  const [shown, more] = folded(`causes-${title}`, entries, 4);
  const links = (entry) =>
    entry.trace_ids.slice(0, isServed ? 3 : 1).map((id) => [traceLink(title, { trace_id: id }), " "]);
  const item = (entry) => el("li", describe(entry), el("p.traces.small", links(entry)));
  return el("div.card", el("h3", title), shown.length ? el("ol", shown.map(item)) : emptyNote(ifNone), more);
}
