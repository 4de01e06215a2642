// The selected object's place in the frame of its best sighting.

const CONTEXT_BOXES = 5; // the close view's width, in lengths of the object
const LEAST_CONTEXT_PX = 160;

class FrameView extends Viewport {
  maxScale = 16;
  extent = [0, 0, 1, 1];

  constructor(onSelect) {
    super(byId("frame"));
    this.onSelect = onSelect;
    this.whole = false;
    byId("whole").addEventListener("click", () => this.toggleWhole());
  }

  show(objects, selected) {
    const changed = selected !== this.selected;
    this.neighbours = objects.filter((each) => each !== selected && each.frame === selected?.frame);
    if (changed && selected) {
      if (selected.frame !== this.selected?.frame) this.image = this.decode(selected.frame.image);
      this.crop = this.decode(selected.crop);
      const { size } = selected.frame;
      this.extent = size ? [0, 0, ...size] : (selected.cropBox ?? selected.box);
      this.canvas.ariaLabel = `${titleOf(selected)} in ${selected.frame.name}`;
    }
    this.selected = selected;
    byId("no-frame").hidden = !selected || Boolean(selected.frame.image);
    if (changed) this.frameSelected();
    this.redraw();
  }

  toggleWhole() {
    this.whole = !this.whole;
    byId("whole").ariaPressed = this.whole;
    this.frameSelected();
  }

  frameSelected() {
    if (!this.selected) return;
    const [left, top, right, bottom] = this.selected.box;
    const length = Math.max(right - left, bottom - top);
    const half = Math.max(LEAST_CONTEXT_PX, CONTEXT_BOXES * length) / 2;
    const [x, y] = [(left + right) / 2, (top + bottom) / 2];
    const close = !this.whole && 2 * half < Math.min(...(this.selected.frame.size ?? [0]));
    this.fit(close ? [x - half, y - half, x + half, y + half] : this.extent);
  }

  /** Fill the canvas with the frame, also for an object at its edge. */
  fit(box) {
    super.fit(box);
    const inside = (middle, sidePx, low, high) => {
      const half = Math.min(sidePx / this.scale, high - low) / 2;
      return clamp(middle, low + half, high - half);
    };
    const [left, top, right, bottom] = this.extent;
    this.x = inside(this.x, this.width, left, right);
    this.y = inside(this.y, this.height, top, bottom);
  }

  decode(base64) {
    return base64 && element("img", { src: jpegUrl(base64), onload: () => this.redraw() });
  }

  /** Return a box of the frame as the canvas's x, y, width and height, with a margin. */
  rectangle([left, top, right, bottom], marginPx = 0) {
    return [
      this.screenX(left) - marginPx,
      this.screenY(top) - marginPx,
      (right - left) * this.scale + 2 * marginPx,
      (bottom - top) * this.scale + 2 * marginPx,
    ];
  }

  paint(context) {
    const { selected, image, crop } = this;
    if (!selected) return;
    context.fillStyle = "#39424e";
    context.fillRect(...this.rectangle(this.extent));
    if (image?.naturalWidth) context.drawImage(image, ...this.rectangle(this.extent));
    // The page's frames are reduced, so the crop goes on top wherever it is the sharper one.
    const density = (each, [left, , right]) => (each?.naturalWidth || 0) / (right - left);
    if (crop && density(crop, selected.cropBox) > density(image, this.extent)) {
      context.drawImage(crop, ...this.rectangle(selected.cropBox));
    }
    const outline = (object, colour, widthPx, marginPx) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: widthPx });
      context.strokeRect(...this.rectangle(object.box, marginPx));
    };
    for (const each of this.neighbours) outline(each, "#ffffffb0", 1, 2);
    outline(selected, "#000000a0", 4, 6);
    outline(selected, "#ffe14d", 2, 6);
  }

  tap(x, y) {
    const under = this.neighbours.find((object) => {
      const [left, top, width, height] = this.rectangle(object.box, TAP_SLOP_PX);
      return x >= left && x <= left + width && y >= top && y <= top + height;
    });
    if (under) this.onSelect(under);
  }
}
