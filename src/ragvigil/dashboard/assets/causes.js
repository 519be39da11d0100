// What the bad answers have in common. The file has it for the gravest incidents; the server, for any.

function storedCauses(found) {
  const incident = data.incidents.find((each) => each.alert_id === found?.alert_id);
  return incident && { ...found, subject: `${subjectOf(incident)} As of ${moment(found.found_at)}.` };
}

function subjectOf({ rule, segment, segment_value: value, since, time }) {
  return sentence(`${rule}, in ${place(segment, value)}, since ${moment(since ?? time)}.`);
}

let causes = storedCauses(data.causes[0]);

async function findCauses(subject, parameters) {
  causes = { subject, isBusy: true };
  draw();
  document.getElementById("causes").focus();
  causes = { subject, ...(await ask("why", parameters)) };
  draw();
}

function whyButton(id, incident) {
  const { alert_id: alert, until } = incident;
  const stored = !until && data.causes.find((found) => found.alert_id === alert);
  if (!incident.is_about_answers || !(isServed || stored)) return null;
  const find = () => {
    if (isServed) return findCauses(subjectOf(incident), { alert, since: incident.since ?? incident.time, until });
    causes = storedCauses(stored);
    draw();
    document.getElementById("causes").focus();
  };
  return el("button", { id, onclick: find, disabled: causes?.isBusy ? "" : null }, "Why?");
}

function drawCauses(view) {
  if (!allSeries.length) return fill("causes");
  const forFilters = () => findCauses(sentence(`${filtersInWords(view)}.`), filtersOf(view));
  const attributes = { id: "find-causes", onclick: forFilters, disabled: causes?.isBusy ? "" : null };
  const otherwise = [
    causes ? "This file does not rate contexts, so it can miss gaps. For those, or any period, use " : "Use ",
    el("code", "ragvigil why"),
    " or the page of ",
    el("code", "ragvigil serve"),
    ".",
  ];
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

function causeLists({ documents, suspects, gaps, topics }) {
  const named = (entry) => [usersText("strong", entry.label), entry.example !== entry.label && usersText("p.muted.small", entry.example)];
  const share = (value) => (value === null ? "no score" : percent(value));
  const ranked = [...documents, ...suspects.map((each) => ({ ...each, isSuspect: true }))];
  const noCulprit = "None is retrieved for flagged answers more than chance explains.";
  const remark = suspects.length > 0 && "Chance, or a hard question, can explain a suspect.";
  return el(
    "div.cards.thirds.causes",
    causeList("Documents", ranked, noCulprit, (each) => [
      el("p", each.isSuspect ? badge("plain", "Suspect") : badge("bad", "Culprit"), " ", el("code", each.id)),
      el("p", `${number(each.flagged)} of ${counted(each.traces, "answer")} flagged`),
      each.note && el("p.small", each.note),
    ], remark && [!documents.length && `${noCulprit} `, remark]),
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

function causeList(title, entries, ifNone, describe, remark = null) {
  const [shown, more] = folded(`causes-${title}`, entries, 4);
  const links = (entry) =>
    entry.trace_ids.slice(0, isServed ? 3 : 1).map((id) => [traceLink(title, { trace_id: id }), " "]);
  const item = (entry) => el("li", describe(entry), el("p.traces.small", links(entry)));
  return el("div.card", el("h3", title), remark && el("p.muted.small", remark), shown.length ? el("ol", shown.map(item)) : emptyNote(ifNone), more);
}
