// A textarea made fit for code: line numbers, a marked error, and indenting.

const INDENT = "  ";

export class Editor {
  /** Tab moves the focus until the viewer has begun to edit, and again after Escape, so it is never trapped. */
  #isEditing = false;
  #lineCount = 0;

  /** @param {string} name The one that the template gave it. */
  constructor(name) {
    this.root = /** @type {HTMLElement} */ (document.getElementById(`editor-${name}`));
    this.area = /** @type {HTMLTextAreaElement} */ (this.#part("textarea"));
    this.area.addEventListener("input", () => this.#changed());
    this.area.addEventListener("scroll", () => this.#follow());
    this.area.addEventListener("keydown", (event) => this.#press(event));
    this.area.addEventListener("pointerdown", () => (this.#isEditing = true));
    this.area.addEventListener("blur", () => (this.#isEditing = false));
    this.#changed();
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.area.dispatchEvent(new Event("input", { bubbles: true }));
  }

  /**
   * Shows an error, and marks its line if it has one.
   *
   * @param {string} message
   * @param {{ line: number, column: number }} [place] Both count from 1.
   */
  fault(message, place) {
    this.#show(message, place?.line);
    if (!place) return this.area.focus();
    const above = this.text.split("\n").slice(0, place.line - 1);
    const at = above.reduce((sum, line) => sum + line.length + 1, place.column - 1);
    this.area.setSelectionRange(at, at);
    this.area.focus();
    this.area.scrollTop = this.#topOf(place.line) - this.area.clientHeight / 2;
    this.#follow();
  }

  /**
   * Marks a line, and leaves the focus where it is.
   *
   * @param {number} [line]
   */
  mark(line) {
    const mark = this.#part(".editor-mark");
    mark.hidden = !line;
    mark.dataset.line = String(line ?? "");
    if (line) mark.style.top = `${this.#topOf(line)}px`;
  }

  /** @param {string} selector */
  #part(selector) {
    return /** @type {HTMLElement} */ (this.root.querySelector(selector));
  }

  /** @param {number} line */
  #topOf(line) {
    const { lineHeight, paddingTop } = getComputedStyle(this.area);
    return parseFloat(paddingTop) + (line - 1) * parseFloat(lineHeight);
  }

  /**
   * @param {string} message
   * @param {number} [line]
   */
  #show(message, line) {
    Object.assign(this.#part(".editor-fault"), { hidden: !message, textContent: message });
    this.area.ariaInvalid = message ? "true" : null;
    this.mark(line);
  }

  #changed() {
    this.#show("");
    const count = this.text.split("\n").length;
    if (count === this.#lineCount) return;
    this.#lineCount = count;
    const numbers = Array.from({ length: count }, (_, index) => index + 1);
    this.#part(".editor-lines").textContent = numbers.join("\n");
  }

  #follow() {
    for (const part of [".editor-lines", ".editor-mark"]) {
      this.#part(part).style.translate = `0 ${-this.area.scrollTop}px`;
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, shiftKey } = event;
    if (this.area.readOnly || event.isComposing || key === "Shift") return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key !== "Tab") this.#isEditing = key !== "Escape";
    if (!this.#isEditing || (key !== "Tab" && key !== "Enter")) return;
    event.preventDefault();
    const { selectionStart: start, selectionEnd: end } = this.area;
    const lineStart = this.text.slice(0, start).lastIndexOf("\n") + 1;
    if (key === "Enter") this.#type(`\n${/^[ \t]*/.exec(this.text.slice(lineStart, start))}`);
    else if (start === end && !shiftKey) this.#type(INDENT);
    else this.#shift(lineStart, shiftKey);
  }

  /**
   * Moves every line that the selection touches.
   *
   * @param {number} from Where the first of them starts.
   * @param {boolean} isOutward
   */
  #shift(from, isOutward) {
    const { selectionStart: start, selectionEnd: end } = this.area;
    const to = `${this.text}\n`.indexOf("\n", Math.max(start, end - 1));
    const old = this.text.slice(from, to);
    const moved = isOutward ? old.replace(/^( {1,2}|\t)/gm, "") : old.replace(/^(?=.)/gm, INDENT);
    if (moved === old) return;
    this.area.setSelectionRange(from, to);
    this.#type(moved);
    const caret = Math.max(from, start + moved.length - old.length);
    if (start === end) this.area.setSelectionRange(caret, caret);
    else this.area.setSelectionRange(from, from + moved.length);
  }

  /** @param {string} text */
  #type(text) {
    // No other way of changing a textarea can be undone with Ctrl+Z.
    document.execCommand("insertText", false, text);
  }
}
