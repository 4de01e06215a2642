// Which objects are shown: by class, confidence and verdict.

class Filters {
  constructor(onChange) {
    this.form = byId("filters");
    this.form.addEventListener("input", onChange);
    byId("show-all").addEventListener("click", () => {
      this.form.reset();
      onChange();
    });
  }

  /** Return the objects that pass, in their order. */
  apply(objects) {
    const chosen = new FormData(this.form);
    const classes = new Set(chosen.getAll("class").map(Number));
    const least = Number(chosen.get("least"));
    const verdict = chosen.get("verdict");
    return objects.filter(
      (object) =>
        classes.has(object.kind) &&
        object.percent >= least &&
        (verdict === "all" || object.verdict === verdict),
    );
  }

  describe(shown, total) {
    byId("least-value").textContent = `${this.form.elements.least.value}%`;
    byId("shown").textContent = `${count(shown)} of ${count(total)} shown`;
    byId("show-all").hidden = shown === total;
    byId("none-shown").hidden = shown > 0;
  }
}
