// Files of the confirmed objects. The page knows no format: it joins the text that the command's
// own writers made for each object.

function offerDownloads(survey) {
  for (const format of survey.exports) {
    const button = element("button", { textContent: format.label, className: "download" });
    button.addEventListener("click", () => download(format, survey.objects));
    byId("downloads").append(button);
  }
}

function download(format, objects) {
  const entries = format.entries
    .filter(([rank]) => objects[rank].verdict === "confirmed")
    .map(([, text]) => text);
  const file = new Blob([format.head, entries.join(format.separator), format.tail]);
  const link = element("a", { href: URL.createObjectURL(file), download: format.file });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  const leftOut = objects.filter((each) => each.verdict === "confirmed").length - entries.length;
  const caveat = leftOut ? ` It leaves out ${count(leftOut)} with no latitude and longitude.` : "";
  say(`${format.file} holds ${count(entries.length)} confirmed.${caveat}`);
}
