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

  /** Return the objects that pass, in their order, and bring the form's labels up to date. */
  apply(objects) {
    const chosen = new FormData(this.form);
    const classes = new Set(chosen.getAll("class").map(Number));
    const least = Number(chosen.get("least"));
    const verdict = chosen.get("verdict");
    const shown = objects.filter(
      (object) =>
        classes.has(object.kind) &&
        object.percent >= least &&
        (verdict === "all" || object.verdict === verdict),
    );
    byId("least-value").textContent = `${least}%`;
    byId("shown").textContent = `${count(shown.length)} of ${count(objects.length)} shown`;
    byId("show-all").hidden = shown.length === objects.length;
    return shown;
  }
}
