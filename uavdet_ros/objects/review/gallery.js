// The ranked grid of crops. Only the rows in sight exist, so its length costs nothing.

const CARD_WIDTH_PX = 104;
const CAPTION_PX = 26;
const SPARE_ROWS = 2;

class Gallery {
  constructor(onOpen) {
    this.list = byId("gallery");
    this.sheet = byId("cards");
    this.objects = [];
    this.cards = new Map();
    this.columns = 1;
    this.onOpen = onOpen;
    this.list.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => {
      this.draw();
      this.reveal();
    }).observe(this.list);
  }

  show(objects, selected) {
    Object.assign(this, { objects, selected });
    this.draw();
  }

  /** Scroll as little as brings the selected card into sight. */
  reveal() {
    const index = this.objects.indexOf(this.selected);
    if (index < 0 || !this.list.clientWidth) return;
    const top = Math.floor(index / this.columns) * this.rowPx;
    const least = top + this.rowPx + 2 * this.sheet.offsetTop - this.list.clientHeight;
    this.list.scrollTop = clamp(this.list.scrollTop, least, top);
    this.draw();
  }

  draw() {
    const { list, sheet, objects } = this;
    if (!sheet.clientWidth) return;
    this.columns = Math.max(1, Math.floor(sheet.clientWidth / CARD_WIDTH_PX));
    const widthPx = Math.floor(sheet.clientWidth / this.columns);
    this.rowPx = widthPx + CAPTION_PX;
    sheet.style.height = `${Math.ceil(objects.length / this.columns) * this.rowPx}px`;
    const firstRow = Math.max(0, Math.floor(list.scrollTop / this.rowPx) - SPARE_ROWS);
    const lastRow = Math.ceil((list.scrollTop + list.clientHeight) / this.rowPx) + SPARE_ROWS;
    const end = Math.min(objects.length, lastRow * this.columns);

    const cards = new Map();
    for (let index = firstRow * this.columns; index < end; index++) {
      const object = objects[index];
      const card = this.cards.get(object) ?? this.card(object);
      cards.set(object, card);
      Object.assign(card.style, {
        left: `${(index % this.columns) * widthPx}px`,
        top: `${Math.floor(index / this.columns) * this.rowPx}px`,
        width: `${widthPx}px`,
      });
      card.dataset.verdict = object.verdict;
      card.ariaLabel = `${titleOf(object)}, ${object.percent}%, ${VERDICTS[object.verdict]}`;
      card.ariaSelected = object === this.selected;
      card.ariaPosInSet = index + 1;
      card.ariaSetSize = objects.length;
    }
    // Cards that stay are not moved, which would lose a tap that is under way.
    for (const [object, card] of this.cards) if (!cards.has(object)) card.remove();
    [...cards.values()].forEach((card, index) => {
      if (sheet.children[index] !== card) sheet.insertBefore(card, sheet.children[index] ?? null);
    });
    this.cards = cards;
    list.setAttribute("aria-activedescendant", cards.get(this.selected)?.id ?? "");
  }

  card(object) {
    const caption = element(
      "div",
      { className: "caption" },
      element("span", { textContent: titleOf(object) }),
      " ",
      element("b", { textContent: `${object.percent}%` }),
    );
    const card = element("div", { className: "card", id: `object-${object.id}`, role: "option" });
    card.append(thumbnail(object), caption);
    card.classList.toggle("off-map", !object.xy);
    card.addEventListener("click", () => this.onOpen(object));
    return card;
  }
}

/** An object's crop in a square, with its box marked, since a crop may show its neighbours too. */
function thumbnail(object) {
  const square = element("div", { className: "thumbnail" });
  if (!object.crop) return square;
  const [left, top, right, bottom] = object.cropBox;
  const side = Math.max(right - left, bottom - top);
  const placed = (node, [x0, y0, x1, y1]) => {
    const percent = (pixels) => `${(100 * pixels) / side}%`;
    Object.assign(node.style, {
      left: percent(x0 - (left + right - side) / 2),
      top: percent(y0 - (top + bottom - side) / 2),
      width: percent(x1 - x0),
      height: percent(y1 - y0),
    });
    return node;
  };
  const image = element("img", { src: jpegUrl(object.crop), alt: "", draggable: false });
  square.append(placed(image, object.cropBox), placed(element("i"), object.box));
  return square;
}
