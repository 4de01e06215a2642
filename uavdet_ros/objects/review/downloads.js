// Files of the confirmed objects. The page knows no format: it joins the text that the command's
// own writers made for each object.

function offerDownloads(survey) {
  for (const format of survey.exports) {
    const button = element("button", { textContent: format.label, className: "download" });
    button.addEventListener("click", () => download(format, survey.objects));
    byId("downloads").append(button);
  }
}

async function download(format, objects) {
  const confirmed = new Set(objects.filter((o) => o.verdict === "confirmed").map((o) => o.id));
  const { head, entries, separator, tail } = await unpack(format.pieces);
  const texts = entries.filter(([id]) => confirmed.has(id)).map(([, text]) => text);
  const href = URL.createObjectURL(new Blob([head, texts.join(separator), tail]));
  element("a", { href, download: format.file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  say(`Exported ${count(texts.length)} to ${format.file}`);
}

function unpack(base64) {
  const packed = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
