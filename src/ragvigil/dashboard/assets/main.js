// Drawing the page, and again when the filters, the theme or the time change.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function draw() {
  const view = readView();
  const focused = document.activeElement?.id;
  drawNotices();
  drawHealth();
  drawFilters(view);
  drawTrends(view);
  drawSegments(view);
  drawAnswers(view);
  drawOperations(view);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  fill("theme", dark ? "Light theme" : "Dark theme");
  draw();
}

/** A page that is left open must not go on saying "healthy" once it is overdue. */
function watchTheClock() {
  const wasStale = isStale();
  setTimeout(() => {
    if (isStale() === wasStale) drawNotices();
    else draw();
    watchTheClock();
  }, 60e3);
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.font.size = 11;
fill("title", data.title);
fill("footer", `ragvigil ${data.version} · built ${moment(data.built)} · all times are UTC`);
document
  .getElementById("theme")
  .addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("hashchange", draw);
setTheme(prefersDark.matches);
watchTheClock();
