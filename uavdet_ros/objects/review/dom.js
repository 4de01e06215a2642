// Small helpers for the document. Text always goes in as text, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const count = (number) => number.toLocaleString("en");
const titleOf = (object) => `${object.name} ${object.id}`;
const jpegUrl = (base64) => `data:image/jpeg;base64,${base64}`;

let noticeTimer;

/** Show a passing message, which screen readers speak too. */
function say(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").textContent = ""), 3000);
}
