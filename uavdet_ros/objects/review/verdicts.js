// What the person decided, kept in the browser's storage.

const VERDICTS = { open: "To review", confirmed: "Confirmed", rejected: "Rejected" };

/**
 * Sets each object's `verdict`. Every verdict is an item of its own in the storage, so that two
 * tabs never overwrite each other's work. It is also kept under the sighting that was judged, so
 * that it outlasts a survey into the same folder with other options, which gives new ids.
 */
class Verdicts {
  constructor(surveyKey, objects, onChangeElsewhere) {
    this.prefix = `uavdet-review/1/${surveyKey}/`;
    this.objects = objects;
    this.history = [];
    this.unsaved = new Set();
    for (const object of objects) object.verdict = "open";
    this.load();
    this.usingStorage(() => {
      localStorage.setItem(this.prefix, "");
      localStorage.removeItem(this.prefix);
    });
    addEventListener("storage", (event) => {
      if (event.key !== null && !event.key.startsWith(this.prefix)) return;
      this.load();
      onChangeElsewhere();
    });
    addEventListener("beforeunload", (event) => this.unsaved.size && event.preventDefault());
  }

  set(object, verdict) {
    if (object.verdict === verdict) return;
    this.history.push([object, object.verdict]);
    this.save(object, verdict);
  }

  /** Take back the last change, and return its object. */
  undo() {
    const [object, verdict] = this.history.pop() ?? [];
    if (object) this.save(object, verdict);
    return object;
  }

  keysOf(object) {
    const judged = object.sighting && `uavdet-review/1/${location.pathname}/${object.sighting}`;
    return [judged, this.prefix + object.id].filter(Boolean);
  }

  load() {
    this.usingStorage(() => {
      for (const object of this.objects) {
        const stored = this.keysOf(object).map((key) => localStorage.getItem(key)).find(Boolean);
        if (!this.unsaved.has(object)) object.verdict = stored in VERDICTS ? stored : "open";
      }
    });
  }

  save(object, verdict) {
    object.verdict = verdict;
    this.unsaved.add(object);
    this.usingStorage(() => {
      for (const each of this.unsaved) {
        for (const key of this.keysOf(each)) {
          if (each.verdict === "open") localStorage.removeItem(key);
          else localStorage.setItem(key, each.verdict);
        }
        this.unsaved.delete(each);
      }
    });
  }

  usingStorage(action) {
    try {
      action();
      byId("unsaved").hidden = true;
    } catch {
      byId("unsaved").hidden = false;
    }
  }
}
