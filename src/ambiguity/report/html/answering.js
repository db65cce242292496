// The form on which a person answers cases. All that it knows of them, it reads from the page.
"use strict";

const DIGITS = [..."1234567890"];
const KEPT_AFTER_SAVING = 30 * 24 * 3600 * 1000; // milliseconds

// One form's answers, by case key. Each is an item of its own in the browser's storage, so that two
// open pages overwrite none of each other's. Where storage is refused, they live in memory alone.
class Answers {
  constructor(store, onChange) {
    this.prefix = `ambiguity answer ${JSON.stringify(store)} `;
    this.placeItem = `ambiguity place ${JSON.stringify(store)}`;
    this.byKey = new Map(); // {id, label, at, savedAt, previous}
    this.isKept = true;
    this.withStorage((storage) => {
      for (const item of Object.keys(storage)) this.take(item, storage.getItem(item));
    });
    addEventListener("storage", ({ key, newValue }) => {
      if (key && this.take(key, newValue)) onChange();
    });
  }

  withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      this.isKept = false;
    }
  }

  take(item, json) {
    if (!item.startsWith(this.prefix)) return false;
    const key = item.slice(this.prefix.length);
    if (json) this.byKey.set(key, JSON.parse(json));
    else this.byKey.delete(key);
    return true;
  }

  // Without an answer, the case has none any more.
  set(key, answer) {
    const item = this.prefix + key;
    const json = JSON.stringify(answer);
    this.take(item, json);
    this.withStorage((storage) => (json ? storage.setItem(item, json) : storage.removeItem(item)));
  }

  get place() {
    return this.withStorage((storage) => JSON.parse(storage.getItem(this.placeItem)));
  }

  set place(place) {
    this.withStorage((storage) => storage.setItem(this.placeItem, JSON.stringify(place)));
  }
}

// A class that is a digit gets that key, so that pressing 1 never means the class "0".
function digitsOf(classes) {
  if (classes.length > DIGITS.length) return new Map();
  const free = DIGITS.filter((digit) => !classes.includes(digit));
  return new Map(classes.map((name) => [name, DIGITS.includes(name) ? name : free.shift()]));
}

function folded(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();
}

// The classes with every typed word in their names: an equal one first, then those that start so.
function matching(words, typed) {
  const wanted = folded(typed);
  const rank = ([name, shown]) => {
    const spellings = [folded(name), folded(shown)];
    if (name === typed) return 0;
    if (spellings.includes(wanted)) return 1;
    if (spellings.some((each) => each.startsWith(wanted))) return 2;
    return wanted.split(/\s+/).every((word) => spellings.join(" ").includes(word)) ? 3 : Infinity;
  };
  const ranked = [...words].map((each) => [rank(each), each[0]]).filter(([at]) => at < Infinity);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, name]) => name);
}

function asCsv(rows, { formula, number }) {
  const [startsFormula, isNumber] = [new RegExp(formula), new RegExp(number)];
  const plain = (text) => (startsFormula.test(text) && !isNumber.test(text) ? `'${text}` : text);
  const cell = (text) => `"${plain(text).replaceAll('"', '""')}"`;
  return rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

class AnswerForm {
  constructor(root, number) {
    this.root = root;
    this.dialog = root.closest("dialog");
    this.settings = JSON.parse(root.dataset.settings);
    this.cases = this.settings.cases;
    this.keys = new Set(this.cases.map(({ key }) => key)); // those whose answers are saved
    this.templates = root.querySelectorAll("template");
    this.field = this.find("input");
    this.field.setAttribute("aria-controls", `options-${number}`);
    this.find(".options").id = `options-${number}`;
    this.digits = digitsOf(this.settings.classes.map(([name]) => name));
    this.answers = new Answers(this.settings.store, () => this.showProgress());
    for (const [key, { savedAt }] of [...this.answers.byKey]) {
      if (!this.keys.has(key) && Date.now() - savedAt > KEPT_AFTER_SAVING) this.answers.set(key);
    }
    this.listen();
    root.hidden = false;
    const place = this.answers.place;
    this.show(place?.page === this.settings.page ? place.index : this.nextUnanswered(0));
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  answerAt(index) {
    return this.answers.byKey.get(this.cases[index]?.key);
  }

  // The index after the last case stands for the end.
  nextUnanswered(index) {
    while (this.answerAt(index)) index += 1;
    return index;
  }

  // They include those from an older page whose cases are not on this one.
  get unsaved() {
    return [...this.answers.byKey].filter(([, answer]) => !answer.savedAt);
  }

  // The index of the case that was answered last, or -1.
  get latest() {
    const times = this.cases.map((_, index) => this.answerAt(index)?.at ?? 0);
    return times.indexOf(times.reduce((most, at) => Math.max(most, at), 1));
  }

  // How each class is shown, by its name. Those that a person has added are among them.
  get words() {
    const words = new Map(this.settings.classes);
    for (const { label } of this.answers.byKey.values()) {
      if (!words.has(label)) words.set(label, label);
    }
    return words;
  }

  listen() {
    this.actions = {
      back: () => this.goTo(this.index - 1),
      skip: () => this.goTo(this.index + 1),
      skipped: () => this.goTo(this.nextUnanswered(0)),
      undo: () => this.undo(),
      save: () => this.save(),
    };
    for (const [name, action] of Object.entries(this.actions)) {
      this.find(`[name=${name}]`).addEventListener("click", action);
    }
    this.field.addEventListener("input", () => this.showOptions());
    document.addEventListener("keydown", (event) => {
      const isShown = !this.dialog || this.dialog.open;
      if (isShown && !event.isComposing && this.press(event)) event.preventDefault();
    });
    addEventListener("beforeunload", (event) => {
      if (this.unsaved.length) event.preventDefault();
    });
    this.dialog?.previousElementSibling.querySelector("button").addEventListener("click", () => {
      this.dialog.showModal();
      this.root.focus({ preventScroll: true });
    });
  }

  // Returns whether the key was taken. One that is held down gives a single answer.
  press({ key, target, ctrlKey, metaKey, altKey, shiftKey, repeat }) {
    const isTyping = target === this.field;
    const hasText = this.field.value !== "";
    let action;
    if ((ctrlKey || metaKey) && !altKey) {
      if (key.toLowerCase() === "s") action = this.actions.save;
      if (key.toLowerCase() === "z" && !shiftKey && !hasText) action = this.actions.undo;
    } else if (key === "ArrowLeft" || key === "ArrowRight") {
      if (altKey || (isTyping && hasText)) return false;
      this.goTo(this.index + (key === "ArrowLeft" ? -1 : 1));
      return true;
    } else if (this.index === this.cases.length) {
      return false;
    } else if (isTyping && (key === "ArrowUp" || key === "ArrowDown")) {
      this.highlight(Math.max(0, this.highlighted + (key === "ArrowUp" ? -1 : 1)));
      return true;
    } else if (isTyping) {
      if (key === "Enter") action = () => this.enter();
      if (key === "Escape" && (hasText || this.digits.size)) action = () => this.stopTyping();
    } else if (key === "/") {
      action = () => this.field.focus();
    } else if (this.digits.size && DIGITS.includes(key)) {
      const [name] = [...this.digits].find(([, digit]) => digit === key) ?? [];
      action = () => name !== undefined && this.answer(name);
    } else if (/^\S$/u.test(key)) {
      this.field.focus(); // which then receives the character
    }
    if (action && !repeat) action();
    return Boolean(action);
  }

  // A new class takes a second Enter, since what matches no class is mostly a slip.
  enter() {
    if (this.highlighted >= 0) this.answer(this.offered[this.highlighted]);
    else if (this.field.value.trim()) this.highlight(0);
  }

  stopTyping() {
    this.field.value = "";
    const staysInField = !this.digits.size && document.activeElement === this.field;
    if (!staysInField) this.root.focus({ preventScroll: true });
    this.showOptions();
  }

  answer(label) {
    const answered = this.index;
    const { key, id } = this.cases[answered];
    const at = Math.max(Date.now(), (this.answerAt(this.latest)?.at ?? 0) + 1);
    this.answers.set(key, { id, label, at, previous: this.answerAt(answered) });
    this.goTo(this.nextUnanswered(answered + 1));
    this.showVerdict(answered);
  }

  undo() {
    const index = this.latest;
    if (index < 0) return;
    const { previous, savedAt } = this.answerAt(index);
    const restored = previous && savedAt ? { ...previous, savedAt: undefined } : previous;
    this.answers.set(this.cases[index].key, restored);
    this.goTo(index);
    if (savedAt) this.find(".verdict").append(" The file that you saved has the undone answer.");
  }

  save() {
    // A page cannot see a cancelled download, so a second file again has all that the first had.
    for (const [key] of this.unsaved) this.keys.add(key);
    const all = [...this.keys].map((key) => [key, this.answers.byKey.get(key)]);
    const answers = all.filter(([, answer]) => answer);
    if (!answers.length) return;
    const { labelColumn } = this.settings;
    const naming = ["key", "id"].filter((name) => name !== labelColumn);
    const rows = answers.map(([key, { id, label }]) => [
      ...naming.map((name) => ({ key, id })[name]),
      label,
    ]);
    const csv = asCsv([[...naming, labelColumn], ...rows], this.settings);
    const link = element("a");
    link.href = URL.createObjectURL(new Blob([csv], { type: "text/csv;charset=utf-8" }));
    link.download = "answers.csv";
    link.click();
    for (const [key, answer] of answers) this.answers.set(key, { ...answer, savedAt: Date.now() });
    this.showProgress();
    this.root.focus({ preventScroll: true });
  }

  // A case that does not fit the window is shown from its top.
  goTo(index) {
    this.show(index);
    const { top, bottom } = this.root.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) this.root.scrollIntoView();
  }

  show(index) {
    this.index = Math.min(Math.max(index, 0), this.cases.length);
    this.answers.place = { page: this.settings.page, index: this.index };
    const inputs = this.templates[this.index]?.content.querySelector(".inputs");
    this.find(".case").replaceChildren(inputs?.cloneNode(true) ?? "");
    this.find(".case").hidden = this.find(".choice").hidden = !inputs;
    this.find(".end").hidden = Boolean(inputs);
    this.stopTyping();
    this.showProgress();
    this.showVerdict(this.index);
  }

  showProgress() {
    const total = this.cases.length;
    const answered = this.cases.filter((_, index) => this.answerAt(index)).length;
    const unsaved = this.unsaved.length;
    const atEnd = this.index === total;
    this.find(".position").textContent = atEnd ? "The end" : `Case ${this.index + 1} of ${total}`;
    this.find("progress").value = answered;
    const saving = unsaved ? `, ${unsaved} not saved` : answered ? ", all saved" : "";
    this.find(".tally").textContent = `${answered} answered${saving}`;
    let left = total ? "Every case on this page has an answer." : "No case waits for an answer.";
    if (answered < total) left = `You have skipped ${total - answered} of ${total}.`;
    this.find(".left").textContent = unsaved ? `${left} Now save the answers.` : left;
    this.find("[name=skipped]").hidden = answered === total;
    this.find("[name=save]").classList.toggle("is-unsaved", unsaved > 0);
    const hasAny = unsaved || [...this.keys].some((key) => this.answers.byKey.has(key));
    this.find("[name=save]").disabled = !hasAny;
    this.find("[name=back]").disabled = this.index === 0;
    this.find("[name=skip]").disabled = atEnd;
    this.find("[name=undo]").disabled = !answered;
    this.find(".no-storage").hidden = this.answers.isKept;
  }

  // What the model said enters the page only here, and only for a case that has an answer.
  showVerdict(index) {
    const answer = this.answerAt(index);
    const verdict = this.find(".verdict");
    verdict.replaceChildren();
    if (!answer) return;
    const which = index === this.index ? "To this case" : `Before, to case ${index + 1}`;
    const given = element("b", this.words.get(answer.label));
    const reveal = this.templates[index].content.querySelector(".reveal").cloneNode(true);
    verdict.append(`${which} (${answer.id}), you said `, given, ". ", reveal);
  }

  showOptions() {
    const typed = this.field.value.trim().normalize("NFC");
    const words = this.words;
    const known = typed ? matching(words, typed) : [...words.keys()];
    const isSpelt = (name) => name.normalize("NFC").toLowerCase() === typed.toLowerCase();
    const isNew = typed && ![...words].flat().some(isSpelt);
    this.offered = isNew ? [...known, typed] : known;
    const options = this.find(".options");
    const buttons = this.offered.map((name, index) => {
      const button = element("button", words.get(name) ?? `New class “${name}”`);
      if (!typed && this.digits.has(name)) button.prepend(element("kbd", this.digits.get(name)));
      button.id = `${options.id}-${index}`;
      button.setAttribute("role", "option");
      button.tabIndex = this.digits.size ? 0 : -1;
      button.classList.toggle("is-given", name === this.answerAt(this.index)?.label);
      // The second click of a double click would answer the next case unseen.
      button.addEventListener("click", ({ detail }) => detail < 2 && this.answer(name));
      return button;
    });
    options.replaceChildren(...buttons);
    this.highlight(typed && known.length ? 0 : -1);
  }

  highlight(index) {
    const buttons = [...this.find(".options").children];
    this.highlighted = Math.min(index, buttons.length - 1);
    const chosen = buttons[this.highlighted];
    for (const button of buttons) button.setAttribute("aria-selected", button === chosen);
    this.field.setAttribute("aria-activedescendant", chosen?.id ?? "");
    chosen?.scrollIntoView({ block: "nearest" });
  }
}

document.querySelectorAll(".answering").forEach((root, number) => new AnswerForm(root, number));
