// Opening one trace, by a link such as #trace=ID. The server has those that the file lacks.

// Only the server adds connect-src to the page's content security policy: see as_served in page.py.
const isServed = document.querySelector("meta[http-equiv]").content.includes("connect-src");

/** Resolves to the server's answer, or to `{error}`. */
async function ask(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  // A page that was opened with a password in its address may not fetch relative addresses.
  const url = new URL(`api/${path}?${new URLSearchParams(given)}`, location.origin + location.pathname);
  try {
    const reply = await fetch(url);
    return reply.ok ? await reply.json() : { error: await reply.text() };
  } catch {
    return { error: "The server did not answer. Check that “ragvigil serve” is running." };
  }
}

/** The page's filters, as the server takes them. A period that reaches the newest trace stays open. */
function filtersOf(view) {
  const iso = (hour) => new Date(hour * HOUR).toISOString();
  return {
    since: view.period === "all" ? null : iso(view.from),
    until: view.to > newestHour ? null : iso(view.to),
    ...(view.value === data.other ? {} : { segment: view.segment, value: view.value }),
  };
}

function filtersInWords(view) {
  const { segment, value } = filtersOf(view);
  return `${place(segment, value)}, ${spanInWords(view)}`;
}

/** The ends of a long hexadecimal id are enough to match it with a message's. */
function shortId(id) {
  return /^[\da-f-]{32,}$/i.test(id) ? `${id.slice(0, 8)}…${id.slice(-4)}` : opening(id, 40);
}

function traceLink(where, { trace_id: id, trace_key: key = null }, label = el("code", shortId(id))) {
  const name = `${where}-${key ?? id}`;
  const href = fragmentWith({ trace: id, key });
  return el("a", { href, id: name, title: id, onclick: () => (openedBy = name) }, label);
}

function tracesOfIncident(incident) {
  const traces = data.named[incident.alert_id] ?? [];
  const links = traces.map((trace) => [" ", traceLink(incident.alert_id, trace)]);
  return traces.length > 0 && el("p.traces.small", el("span.muted", "Worst traces:"), links);
}

let traceInView = null;
let openedBy = null;

async function drawTrace() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [id, key] = [asked.get("trace"), asked.get("key")];
  const dialog = document.getElementById("trace");
  const wanted = id && JSON.stringify([id, key]);
  if (wanted === traceInView) return;
  traceInView = wanted;
  if (!id) {
    dialog.close();
    return document.getElementById(openedBy)?.focus();
  }

  const show = (content) => {
    fill("trace", el("button.close", { autofocus: "", onclick: () => dialog.close() }, "Close"), content);
    if (!dialog.open) dialog.showModal();
    dialog.firstChild.focus();
  };
  const held = key ? data.cards[key] : Object.values(data.cards).find((card) => card.trace_id === id);
  if (held && !(isServed && held.is_cut)) return show(answerCard(held, null, "alone"));
  if (!isServed) return show(el("p.card", "This file leaves that trace out. ", showCommand(id), " has it."));
  show(el("p.card.muted", "Looking it up…"));
  const card = await ask("trace", { id, key });
  if (wanted === traceInView) show(card.error ? el("p.card", card.error) : answerCard(card, null, "alone"));
}

document.getElementById("trace").addEventListener("close", () => {
  if (traceInView) changeView({ trace: null, key: null });
});
