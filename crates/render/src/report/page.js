// A selection this small is unfolded, so that what matched can be seen.
const UNFOLDED = 20;

const all = (selector) => [...document.querySelectorAll(selector)];
const search = document.getElementById("search");
const changes = all(".change").map((row) => [row, row.textContent.toLowerCase()]);
let picked = null;
let unfolded = [];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const shown = [];
  for (const [row, text] of changes) {
    row.hidden = (picked && row.dataset.node !== picked.dataset.node) || !words.every((word) => text.includes(word));
    if (!row.hidden) shown.push(row);
  }
  unfolded.forEach((row) => (row.open = false));
  unfolded = shown.length <= UNFOLDED ? shown.filter((row) => !row.open) : [];
  unfolded.forEach((row) => (row.open = true));
  const place = picked ? ` in ${picked.querySelector("text").textContent}` : "";
  document.getElementById("found").textContent = `${shown.length} of ${changes.length}${place}`;
  // The form sticks to the top of the window, so the first match may be far above it.
  const heading = search.form.previousElementSibling;
  if (heading.getBoundingClientRect().top < 0) heading.scrollIntoView();
}

function touches(line, box) {
  const { e: left, f: top } = box.transform.baseVal[0].matrix;
  const ends = [0, line.getTotalLength()].map((length) => line.getPointAtLength(length));
  for (const end of ends) Object.assign(end, { x: end.x - left, y: end.y - top });
  return ends.some((end) => box.querySelector("rect").isPointInStroke(end));
}

function pick(box) {
  picked = box === picked ? null : box;
  all("g").forEach((each) => each.setAttribute("aria-pressed", each === picked));
  all("path").forEach((line) => line.classList.toggle("picked", picked !== null && touches(line, picked)));
  filter();
}

if (search) {
  search.addEventListener("input", filter);
  search.form.addEventListener("submit", (event) => event.preventDefault());
  search.form.addEventListener("reset", () => setTimeout(() => pick(null)));
  for (const box of all("g")) {
    box.tabIndex = 0;
    box.role = "button";
    box.addEventListener("click", () => pick(box));
    box.addEventListener("keydown", (event) => event.key === "Enter" && pick(box));
  }
  pick(null);
}
