// Incidents in words: the open ones under the health status, and the past ones under the charts.

const onsetOf = (incident) => hourOf(incident.since ?? incident.time);
const endOf = (incident) => (incident.until ? hourOf(incident.until) : Infinity);

/** Capitalises a summary, unless it starts with a segment's name, whose case matters. */
function sentence(text) {
  return /^\S+ = /.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

function openIncident(incident, index) {
  const { state, severity, related, related_ids: relatedIds } = incident;
  const label = state === "firing" && severity === "critical" ? "critical" : state;
  const others = related.map((other) => el("p.muted.small", sentence(other.summary)));
  return el(
    "li",
    badge(TONES[state], titled(label)),
    el(
      "div",
      el("p", sentence(incident.summary || incident.rule)),
      incident.diagnosis?.text && el("p.muted", incident.diagnosis.text),
      tracesOfIncident(incident),
      el(
        "p.muted.small",
        `As of ${moment(incident.time)}.`,
        state === "firing" && [
          " If this is the new normal: ",
          el("code", `ragvigil accept ${incident.alert_id}`),
        ],
      ),
      relatedIds.length > 0 &&
        disclosure(`related-${index}`, counted(relatedIds.length, "related alert"), () => others),
    ),
    el("span.actions", whyButton(`why-${index}`, incident), showButton(`incident-${index}`, incident)),
  );
}

function drawPastIncidents() {
  if (!data.past_incidents.length) return fill("past");
  const [shown, more] = folded("past", data.past_incidents, 3);
  fill(
    "past",
    heading("Past incidents", "Each as it read when it fired."),
    el("div.card", el("ul.incidents", shown.map(pastIncident)), more),
  );
}

function pastIncident(incident, index) {
  const hours = endOf(incident) - onsetOf(incident);
  const dates = spanInWords({ from: onsetOf(incident), to: endOf(incident) });
  return el(
    "li",
    el(
      "div",
      el("p", el("strong", dates), ` · closed after ${duration(hours * HOUR)}`),
      el("p", sentence(incident.summary || incident.rule)),
      el("p.muted", incident.diagnosis?.text, " ", sentence(incident.ending ?? "")),
    ),
    el("span.actions", whyButton(`why-past-${index}`, incident), showButton(`past-${index}`, incident)),
  );
}

/** Filters the page to an incident, with what came before it and after. */
function showButton(id, incident) {
  if (!incident.is_about_answers) return null;
  const [segment, value] = incident.place ?? [null, null];
  const [from, to] = [onsetOf(incident), endOf(incident)];
  const margin = Math.max(to - from, DAY);
  const period = incident.until
    ? fixedDates(from - margin, to + margin)
    : { period: periodThatHolds(3 * (newestHour - from)), since: null, until: null };
  const show = () => {
    changeView({ metric: incident.metric, segment, value, ...period });
    document.getElementById("trends").focus();
    document.getElementById("trends").scrollIntoView();
  };
  return el("button", { id, onclick: show }, "Show");
}
