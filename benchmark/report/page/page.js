"use strict";

const [task, condition] = ["task", "condition"].map((id) => document.getElementById(id));

function filter() {
  const admits = (select, values) => !select.value || JSON.parse(values).includes(select.value);
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !(admits(task, section.dataset.tasks) && admits(condition, section.dataset.conditions));
  }
  for (const part of document.querySelectorAll("[data-task]:not([data-task=''])")) {
    part.hidden = task.value !== "" && part.dataset.task !== task.value;
  }
  document.getElementById("nothing").hidden = document.querySelector("section:not([hidden])") !== null;
}

// Numbers start with the largest, and ranks and names with the first. A gap always goes last.
function sort(header) {
  const previous = header.getAttribute("aria-sort");
  const descending = previous ? previous === "ascending" : header.classList.contains("number");
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    const gaps = ("order" in b.dataset) - ("order" in a.dataset);
    const order = "order" in a.dataset
      ? a.dataset.order - b.dataset.order
      : a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    return gaps || (descending ? -order : order);
  });
  body.append(...rows);
}

for (const select of [task, condition]) select.addEventListener("change", filter);
for (const header of document.querySelectorAll("th")) header.addEventListener("click", () => sort(header));
