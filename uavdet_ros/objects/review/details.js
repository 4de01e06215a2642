// The facts about the selected object, and its coordinates for copying.

function showDetails(object) {
  document.body.classList.toggle("nothing-selected", !object);
  for (const id of ["confirm", "reject"]) byId(id).disabled = !object;
  byId("clear").hidden = !object || object.verdict === "open";
  byId("selected-title").textContent = object ? titleOf(object) : "Nothing selected";
  byId("selected-score").textContent = object ? `${object.percent}%` : "";
  byId("selected-verdict").textContent = object ? VERDICTS[object.verdict] : "";
  byId("selected-verdict").dataset.verdict = object?.verdict ?? "";
  byId("selected-crop").replaceChildren(object ? thumbnail(object) : "");
  const rows = [
    ...(object?.coordinates ?? []).map(([label, text]) => factRow(label, text, true)),
    ...(object?.facts ?? []).map(([label, text]) => factRow(label, text, false)),
    ...(object ? [factRow("Frame", object.frame.name, false)] : []),
  ];
  byId("facts").replaceChildren(...rows);
}

function factRow(label, text, copyable) {
  const value = element("span", { textContent: text });
  const definition = element("dd", {}, value);
  if (copyable) {
    const button = element("button", { textContent: "Copy", ariaLabel: `Copy ${label}` });
    button.addEventListener("click", () => copy(value));
    definition.append(button);
  }
  const term = element("dt", { textContent: label });
  return element("div", { className: copyable ? "coordinates" : "" }, term, definition);
}

function copyCoordinates() {
  const value = document.querySelector(".coordinates span");
  if (value) copy(value);
  else say("This object has no position to copy.");
}

async function copy(value) {
  try {
    await navigator.clipboard.writeText(value.textContent);
    say(`Copied ${value.textContent}`);
  } catch {
    getSelection().selectAllChildren(value);
    say("The browser withholds the clipboard. The coordinates are selected for you to copy.");
  }
}
