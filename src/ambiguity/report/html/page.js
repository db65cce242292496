// The page's controls. They only hide, show and reorder what the page holds, and carry no data.
"use strict";

function setUpRisks(figure) {
  const slider = figure.querySelector("input");
  const stops = [...figure.querySelectorAll(".stop")];
  const show = () => {
    const chosen = stops[slider.valueAsNumber];
    for (const stop of stops) stop.hidden = stop !== chosen;
    figure.querySelector("output").textContent = chosen.dataset.label;
    slider.setAttribute("aria-valuetext", chosen.dataset.label);
  };
  slider.addEventListener("input", show);
  show();
  figure.nextElementSibling.open = false;
}

const PRINTED_ROWS = 10; // of each reason

function setUpReview(figure) {
  const [reason, label] = figure.querySelectorAll("select");
  const search = figure.querySelector("input");
  const table = figure.querySelector("table");
  const body = table.tBodies[0];
  const ranked = [...body.rows];
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const counts = new Map();
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join("\n");
      const fits = (select) => !select.value || row.dataset[select.name] === select.value;
      row.hidden = !(fits(reason) && fits(label) && words.every((word) => text.includes(word)));
      const count = (counts.get(row.dataset.reason) ?? 0) + !row.hidden;
      counts.set(row.dataset.reason, count);
      row.classList.toggle("unprinted", count > PRINTED_ROWS);
    }
    const shown = `${ranked.filter((row) => !row.hidden).length} of ${ranked.length} shown`;
    figure.querySelector("output").textContent = shown;
    const filters = [reason, label, search].map((each) => each.value.trim()).filter(Boolean);
    const notice = `This list is filtered by “${filters.join("” and “")}”: ${shown}.`;
    figure.querySelector(".filtered").textContent = filters.length ? notice : "";
  };
  figure.querySelector("[type=reset]").addEventListener("click", () => {
    for (const each of [reason, label, search]) each.value = "";
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    body.append(...ranked);
    filter();
  });
  setUpSorting(table, filter);
  figure.addEventListener("input", filter);
  filter();
}

const collator = new Intl.Collator(undefined, { numeric: true });

// In a column of numbers, cells without one come last in either direction.
function compareCells(first, second, direction) {
  const firstIsNumber = "order" in first.dataset;
  const secondIsNumber = "order" in second.dataset;
  if (firstIsNumber !== secondIsNumber) return firstIsNumber ? -1 : 1;
  if (firstIsNumber) return direction * (first.dataset.order - second.dataset.order);
  return direction * collator.compare(first.textContent, second.textContent);
}

function setUpSorting(table, afterwards) {
  const headers = [...table.tHead.querySelectorAll("th")];
  const body = table.tBodies[0];
  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", direction === 1 ? "ascending" : "descending");
      const cell = (row) => row.cells[header.cellIndex];
      body.append(...[...body.rows].sort((a, b) => compareCells(cell(a), cell(b), direction)));
      afterwards();
    });
  }
}

// The browser would scroll before the section is open, and not at all for the same link twice.
function goTo(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  const folded = target.closest(".section") ?? target.querySelector(".section");
  if (folded) folded.open = true;
  target.scrollIntoView();
}

function unfoldForPrint() {
  const folded = [...document.querySelectorAll(".section:not([open]), .overview:not([open])")];
  for (const each of folded) each.open = true;
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
}

// What is wider than its frame says so.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    target.classList.toggle("is-cut", target.scrollWidth > target.clientWidth + 1);
  }
});
const menu = new ResizeObserver(([{ target }]) => {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight}px`;
});

document.querySelectorAll(".risks").forEach(setUpRisks);
document.querySelectorAll(".review").forEach(setUpReview);
for (const frame of document.querySelectorAll(".scroll")) widths.observe(frame);
menu.observe(document.querySelector("nav"));
for (const control of document.querySelectorAll(".control")) control.hidden = false;
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => goTo(link.hash));
}
addEventListener("hashchange", () => goTo(location.hash));
addEventListener("beforeprint", unfoldForPrint);
goTo(location.hash);
