// The map: the ground that was seen, the flight's path, and each object with its ellipse.

const MARKER_PX = 5;
const CROWD = 500; // with more in sight, markers shrink and only the selected one has an ellipse
const REACH_PX = 20; // of a tap
const LEAST_EXTENT_M = 30;
const SCALE_BAR_PX = 110;
const TURN = 2 * Math.PI;

class MapView extends Viewport {
  maxScale = 60; // pixels a metre

  constructor(survey, onSelect) {
    super(byId("map"));
    Object.assign(this, { paths: survey.paths, footprints: survey.footprints, onSelect });
    this.ground = element("canvas");
    this.objects = [];
    const places = survey.objects.flatMap((object) => (object.xy ? [object.xy] : []));
    this.extent = boundsOf([...places, ...this.paths.flat(), ...this.footprints.flat()]);
    this.fit(this.extent);
    byId("fit").addEventListener("click", () => this.fit(this.extent));
  }

  show(objects, selected) {
    this.objects = objects.filter((object) => object.xy);
    const changed = selected !== this.selected;
    this.selected = selected;
    if (changed && selected?.xy && !this.fitted && !this.inSight(selected.xy, -REACH_PX)) {
      [this.x, this.y] = selected.xy;
    }
    byId("not-on-map").hidden = !selected || Boolean(selected.xy);
    this.redraw();
  }

  inSight([x, y], marginPx) {
    return (
      Math.abs(x - this.x) * this.scale < this.width / 2 + marginPx &&
      Math.abs(y - this.y) * this.scale < this.height / 2 + marginPx
    );
  }

  /** Select the nearest marker. Further taps go through those that lie on top of each other. */
  tap(x, y) {
    const distance = ({ xy }) => Math.hypot(this.screenX(xy[0]) - x, this.screenY(xy[1]) - y);
    const near = this.objects.filter((object) => distance(object) < REACH_PX);
    near.sort((one, other) => distance(one) - distance(other));
    const pile = near.filter((object) => distance(object) < distance(near[0]) + MARKER_PX);
    if (pile.length) this.onSelect(pile[(pile.indexOf(this.selected) + 1) % pile.length]);
  }

  paint(context) {
    const style = getComputedStyle(this.canvas);
    const names = ["seen", "path", "paper", "accent", ...Object.keys(VERDICTS)];
    this.colours = Object.fromEntries(names.map((n) => [n, style.getPropertyValue(`--${n}`)]));
    context.drawImage(this.groundLayer(), 0, 0, this.width, this.height);
    this.paintObjects(context);
    if (this.selected?.xy) this.paintSelection(context);
    this.showScale();
  }

  /** The part that only a move of the view changes, drawn once for each view. */
  groundLayer() {
    const { ground, canvas, colours } = this;
    const view = [this.x, this.y, this.scale, canvas.width, canvas.height, colours.seen].join();
    if (view === this.groundView) return ground;
    this.groundView = view;
    Object.assign(ground, { width: canvas.width, height: canvas.height });
    const context = ground.getContext("2d");
    context.setTransform(this.context.getTransform());
    Object.assign(context, { fillStyle: colours.seen, strokeStyle: colours.path });
    Object.assign(context, { lineWidth: 1.5, lineJoin: "round" });
    const trace = (points) => {
      context.beginPath();
      for (const [x, y] of points) context.lineTo(this.screenX(x), this.screenY(y));
    };
    for (const footprint of this.footprints) {
      trace(footprint);
      context.fill();
    }
    for (const path of this.paths) {
      trace(path);
      context.stroke();
      context.strokeRect(this.screenX(path[0][0]) - 3, this.screenY(path[0][1]) - 3, 6, 6);
    }
    return ground;
  }

  paintObjects(context) {
    const inSight = this.objects.filter((object) =>
      this.inSight(object.xy, MARKER_PX + object.ellipse[0] * this.scale),
    );
    this.crowded = inSight.length > CROWD;
    context.lineWidth = 1;
    for (const object of this.crowded ? [] : inSight) {
      if (object.verdict === "rejected" || object.ellipse[0] * this.scale < MARKER_PX) continue;
      // The more ellipses there are to review, the fainter they are, or they would hide the map.
      context.globalAlpha = object.verdict === "open" ? clamp(15 / inSight.length, 0.12, 0.6) : 0.8;
      context.strokeStyle = this.colours[object.verdict];
      this.traceEllipse(context, object);
      context.stroke();
    }
    context.globalAlpha = 1;
    const radiusPx = this.crowded ? MARKER_PX / 2 : MARKER_PX;
    for (const verdict of ["rejected", "open", "confirmed"]) {
      const marker = this.marker(verdict, verdict === "confirmed" ? MARKER_PX : radiusPx);
      for (const object of inSight) {
        if (object.verdict === verdict) this.stamp(context, marker, object);
      }
    }
  }

  /** Whole pixels of the device make this a plain copy, which is several times quicker. */
  stamp(context, marker, { xy }) {
    const ratio = this.canvas.width / this.width;
    const corner = (middle) => Math.round(middle * ratio - marker.width / 2) / ratio;
    const side = marker.width / ratio;
    context.drawImage(marker, corner(this.screenX(xy[0])), corner(this.screenY(xy[1])), side, side);
  }

  /** A marker on a canvas of its own. Its shape tells the verdict, as well as its colour. */
  marker(verdict, radiusPx) {
    const side = Math.ceil(3.5 * radiusPx * devicePixelRatio);
    const stamp = element("canvas", { width: side, height: side });
    const context = stamp.getContext("2d");
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, side / 2, side / 2);
    context.rotate(TURN / 8);
    const widthPx = 2 * radiusPx;
    if (verdict === "open") context.arc(0, 0, radiusPx, 0, TURN);
    else if (verdict === "confirmed") context.rect(-radiusPx, -radiusPx, widthPx, widthPx);
    else {
      context.rect(-radiusPx, -1, widthPx, 2);
      context.rect(-1, -radiusPx, 2, widthPx);
    }
    Object.assign(context, { fillStyle: this.colours[verdict], strokeStyle: this.colours.paper });
    context.lineWidth = radiusPx / 2;
    context.stroke();
    context.fill();
    return stamp;
  }

  paintSelection(context) {
    const { selected, colours } = this;
    Object.assign(context, { fillStyle: colours.accent, strokeStyle: colours.accent });
    this.traceEllipse(context, selected);
    context.globalAlpha = 0.15;
    context.fill();
    Object.assign(context, { globalAlpha: 1, lineWidth: 1.5 });
    context.stroke();
    const [x, y] = [this.screenX(selected.xy[0]), this.screenY(selected.xy[1])];
    const armPx = this.crowded ? this.width + this.height : 20;
    context.beginPath();
    for (const [right, down] of Object.values(PAN_KEYS)) {
      context.moveTo(x + 9 * right, y + 9 * down);
      context.lineTo(x + armPx * right, y + armPx * down);
    }
    for (const [colour, widthPx] of [[colours.paper, 5], [colours.accent, 2.5]]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: widthPx });
      context.stroke();
    }
    this.stamp(context, this.marker(selected.verdict, MARKER_PX), selected);
  }

  traceEllipse(context, { xy, ellipse: [longM, shortM, angle] }) {
    const [x, y] = [this.screenX(xy[0]), this.screenY(xy[1])];
    context.beginPath();
    context.ellipse(x, y, longM * this.scale, shortM * this.scale, angle, 0, TURN);
  }

  showScale() {
    const mostM = SCALE_BAR_PX / this.scale;
    const decade = 10 ** Math.floor(Math.log10(mostM));
    const lengthM = decade * [5, 2, 1].find((step) => step === 1 || step * decade <= mostM);
    byId("scale").style.width = `${lengthM * this.scale}px`;
    byId("scale").textContent = lengthM < 1000 ? `${lengthM} m` : `${count(lengthM / 1000)} km`;
  }
}

/** The box round some points, with a margin. */
function boundsOf(points) {
  const range = (axis) => {
    let [low, high] = points.length ? [Infinity, -Infinity] : [0, 0];
    for (const point of points) {
      low = Math.min(low, point[axis]);
      high = Math.max(high, point[axis]);
    }
    const half = Math.max(LEAST_EXTENT_M, 1.15 * (high - low)) / 2;
    return [(low + high) / 2 - half, (low + high) / 2 + half];
  };
  const [[left, right], [top, bottom]] = [range(0), range(1)];
  return [left, top, right, bottom];
}
