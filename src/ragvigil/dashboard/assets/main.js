// Drawing the page, and again when the filters, the theme or the time change.

const MINUTE = 60e3;
const IDLE_BEFORE_RELOAD = 10 * MINUTE;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let lastUse = Date.now();

function draw() {
  const view = readView();
  const focused = document.activeElement;
  const dark = view.theme ? view.theme === "dark" : prefersDark.matches;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill("theme", dark ? "Light theme" : "Dark theme");
  drawNotices();
  drawHealth();
  drawFilters(view);
  drawTrends(view);
  drawPastIncidents();
  drawSegments(view);
  drawCauses(view);
  drawAnswers(view);
  drawSearch(view);
  drawOperations(view);
  drawTrace();
  if (focused && !focused.isConnected) document.getElementById(focused.id)?.focus();
}

function switchTheme() {
  changeView({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
}

/** A page that is left open must not go on saying "healthy". Over HTTP, it reloads when idle. */
function watchTheClock() {
  const shown = healthNow();
  setTimeout(() => {
    if (location.protocol.startsWith("http") && Date.now() - lastUse > IDLE_BEFORE_RELOAD) {
      history.replaceState({ unfolded: [...unfolded] }, "");
      location.reload();
    }
    drawNotices();
    if (healthNow() !== shown) drawHealth();
    watchTheClock();
  }, MINUTE);
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.font.size = 11;
fill("title", data.title);
fill("footer", `ragvigil ${data.version} · built ${moment(data.built)} · all times are UTC`);
document.getElementById("theme").addEventListener("click", switchTheme);
prefersDark.addEventListener("change", draw);
addEventListener("hashchange", draw);
for (const use of ["pointermove", "keydown", "scroll"])
  addEventListener(use, () => (lastUse = Date.now()));
makeFilters();
makeSearch();
draw();
watchTheClock();
