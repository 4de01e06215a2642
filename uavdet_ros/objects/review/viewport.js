// A canvas that pans and zooms by mouse, touch, keys and its panel's buttons.

const TAP_SLOP_PX = 6;
const ZOOM_STEP = 1.6;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/**
 * Shows a plane whose y points down. A subclass gives `paint(context)`, `extent` (the box of all
 * that there is to see), `maxScale`, and `tap(x, y)` if it wants taps.
 */
class Viewport {
  constructor(panel) {
    this.canvas = panel.querySelector("canvas");
    this.context = this.canvas.getContext("2d");
    Object.assign(this, { x: 0, y: 0, scale: 1, width: 0, height: 0 });
    this.pointers = new Map();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    panel.querySelector(".zoom-in").addEventListener("click", () => this.zoom(ZOOM_STEP));
    panel.querySelector(".zoom-out").addEventListener("click", () => this.zoom(1 / ZOOM_STEP));
    const on = (name, handler) => this.canvas.addEventListener(name, handler, { passive: false });
    on("pointerdown", (event) => this.press(event));
    on("pointermove", (event) => this.drag(event));
    on("pointerup", (event) => this.release(event));
    on("pointercancel", (event) => this.pointers.delete(event.pointerId));
    on("keydown", (event) => this.key(event));
    on("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
      this.zoom(2 ** clamp(-pixels / 200, -1, 1), event.offsetX, event.offsetY);
    });
  }

  screenX(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  screenY(y) {
    return (y - this.y) * this.scale + this.height / 2;
  }

  /** Show this box, and keep to it through resizes until the person moves the view. */
  fit(box) {
    this.fitted = box;
    this.x = (box[0] + box[2]) / 2;
    this.y = (box[1] + box[3]) / 2;
    if (this.width) this.scale = Math.min(this.scaleFor(box), this.maxScale);
    this.redraw();
  }

  scaleFor([left, top, right, bottom]) {
    return Math.min(this.width / (right - left), this.height / (bottom - top));
  }

  pan(rightPx, downPx) {
    this.fitted = null;
    const [left, top, right, bottom] = this.extent;
    this.x = clamp(this.x - rightPx / this.scale, left, right);
    this.y = clamp(this.y - downPx / this.scale, top, bottom);
    this.redraw();
  }

  /** Zoom about a point of the canvas, which stays where it is. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const before = this.scale;
    const least = Math.min(this.scaleFor(this.extent) / 2, this.maxScale);
    this.scale = clamp(before * factor, least, this.maxScale);
    const shift = 1 - this.scale / before;
    this.pan((x - this.width / 2) * shift, (y - this.height / 2) * shift);
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      if (!this.width) return;
      const ratio = this.canvas.width / this.width;
      this.context.setTransform(ratio, 0, 0, ratio, 0, 0);
      this.context.clearRect(0, 0, this.width, this.height);
      this.paint(this.context);
    });
  }

  resize() {
    const { canvas } = this;
    this.width = canvas.clientHeight && canvas.clientWidth;
    this.height = canvas.clientHeight;
    if (!this.width) return;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    if (this.fitted) this.fit(this.fitted);
    this.redraw();
  }

  press(event) {
    if (event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.travelPx = this.pointers.size ? Infinity : 0;
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  }

  drag(event) {
    if (!this.pointers.has(event.pointerId)) return;
    const before = this.grip();
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    const after = this.grip();
    this.travelPx += Math.hypot(after.x - before.x, after.y - before.y);
    if (this.travelPx <= TAP_SLOP_PX) return;
    this.pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) this.zoom(after.spread / before.spread, after.x, after.y);
  }

  /** The middle of the fingers, and how far apart they are. */
  grip() {
    const [[x0, y0], [x1, y1] = [x0, y0]] = this.pointers.values();
    return { x: (x0 + x1) / 2, y: (y0 + y1) / 2, spread: Math.hypot(x1 - x0, y1 - y0) };
  }

  release(event) {
    if (this.pointers.delete(event.pointerId) && this.travelPx <= TAP_SLOP_PX) {
      this.tap?.(event.offsetX, event.offsetY);
    }
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    // After a click on the canvas, the arrows still step through the objects.
    if (event.shiftKey && event.key in PAN_KEYS) {
      this.pan(...PAN_KEYS[event.key].map((sign) => (sign * this.width) / 5));
    } else if (event.key in ZOOM_KEYS) this.zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
  }
}
