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
}

function setUpFilter(figure) {
  const reason = figure.querySelector("select");
  const search = figure.querySelector("input");
  const rows = [...figure.querySelector("tbody").rows];
  const filter = () => {
    const words = search.value.trim().toLowerCase();
    for (const row of rows) {
      const hasReason = !reason.value || row.dataset.reason === reason.value;
      const hasWords = [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(words));
      row.hidden = !(hasReason && hasWords);
    }
    const shown = rows.filter((row) => !row.hidden).length;
    figure.querySelector("output").textContent = `${shown} of ${rows.length} shown`;
  };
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

function setUpSorting(table) {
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
    });
  }
}

function openLinkedSection() {
  const folded = document.getElementById(location.hash.slice(1))?.querySelector(".section");
  if (folded) folded.open = true;
}

document.querySelectorAll(".risks").forEach(setUpRisks);
document.querySelectorAll(".review").forEach(setUpFilter);
document.querySelectorAll(".review table").forEach(setUpSorting);
for (const control of document.querySelectorAll(".control")) control.hidden = false;
addEventListener("hashchange", openLinkedSection);
openLinkedSection();
