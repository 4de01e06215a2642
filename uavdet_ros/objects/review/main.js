// Holds the selection, and connects the keys and buttons to the views.

const survey = JSON.parse(byId("survey").textContent);
byId("survey").remove(); // frees its copy of the images
for (const object of survey.objects) object.frame = survey.frames[object.frame];

let shown = [];
let selected;

const verdicts = new Verdicts(survey.key, survey.objects, refresh);
const filters = new Filters(() => {
  refresh();
  gallery.reveal();
});
const gallery = new Gallery((object) => {
  select(object);
  showPanel("object");
});
const views = [gallery, new FrameView(select)];
if (byId("map").querySelector("canvas")) views.push(new MapView(survey, select));

function refresh() {
  shown = filters.apply(survey.objects);
  if (!shown.includes(selected)) selected = shown[0];
  for (const view of views) view.show(shown, selected);
  showDetails(selected);
  filters.describe(shown.length, survey.objects.length);
  showProgress();
}

function showProgress() {
  const totals = { open: 0, confirmed: 0, rejected: 0 };
  for (const object of survey.objects) totals[object.verdict]++;
  for (const total of document.querySelectorAll("[data-total]")) {
    total.textContent = count(totals[total.dataset.total]);
  }
  byId("progress").value = totals.confirmed + totals.rejected;
  byId("undo").disabled = !verdicts.history.length;
  for (const button of document.querySelectorAll(".download")) button.disabled = !totals.confirmed;
}

function select(object) {
  selected = object;
  refresh();
  gallery.reveal();
}

function step(places) {
  select(shown[clamp(shown.indexOf(selected) + places, 0, shown.length - 1)]);
}

function decide(verdict) {
  if (!selected) return;
  const [object, index] = [selected, shown.indexOf(selected)];
  verdicts.set(object, verdict);
  const stays = filters.apply([object]).length > 0;
  const next = verdict === "open" && stays ? object : shown[index + 1];
  select(next ?? (stays ? object : shown[index - 1]));
  say(`${titleOf(object)}: ${VERDICTS[verdict].toLowerCase()}`);
}

function undo() {
  const object = verdicts.undo();
  if (!object) return;
  if (!filters.apply([object]).length) filters.form.reset();
  select(object);
  say(`Undone. ${titleOf(object)}: ${VERDICTS[object.verdict].toLowerCase()}`);
}

/** On a narrow screen, one panel is shown at a time. */
function showPanel(name) {
  document.body.dataset.panel = name;
  for (const tab of byId("tabs").children) tab.ariaPressed = tab.value === name;
}

const MOVES = {
  arrowright: () => step(1),
  arrowleft: () => step(-1),
  arrowdown: () => step(gallery.columns),
  arrowup: () => step(-gallery.columns),
  home: () => step(-Infinity),
  end: () => step(Infinity),
};
const USES_ARROWS = "[type=radio], [type=range], #facts, #unplaced";
const ACTIONS = {
  c: () => decide("confirmed"),
  x: () => decide("rejected"),
  backspace: () => decide("open"),
  u: undo,
  f: () => byId("whole").click(),
  p: copyCoordinates,
  "?": () => byId("about").showModal(),
};

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || byId("about").open) return;
  const key = event.key.toLowerCase();
  let action;
  if (event.ctrlKey || event.metaKey) action = key === "z" && !event.shiftKey && undo;
  else if (key in MOVES) action = !event.target.matches(USES_ARROWS) && MOVES[key];
  else if (key === "enter") action = event.target === gallery.list && (() => showPanel("object"));
  else action = !event.repeat && ACTIONS[key]; // a key that is held down decides nothing unseen
  if (!action) return;
  event.preventDefault();
  action();
});

for (const [id, action] of Object.entries({
  confirm: ACTIONS.c,
  reject: ACTIONS.x,
  clear: ACTIONS.backspace,
  undo,
  previous: MOVES.arrowleft,
  next: MOVES.arrowright,
  "open-about": ACTIONS["?"],
  "selected-crop": () => showPanel("object"),
})) {
  byId(id).addEventListener("click", action);
}
for (const tab of byId("tabs").children) tab.addEventListener("click", () => showPanel(tab.value));
for (const button of document.querySelectorAll("[aria-expanded]")) {
  button.addEventListener("click", () => (button.ariaExpanded = button.ariaExpanded === "false"));
}
// After a filter is set with the mouse, the arrows go on stepping through the objects.
filters.form.addEventListener("pointerup", () => setTimeout(() => gallery.list.focus()));

offerDownloads(survey);
document.body.classList.remove("loading");
select(survey.objects.find((object) => object.verdict === "open"));
gallery.list.focus();
