// Sorts and searches the tables.

// A cell with no figure is NaN, and sorts last either way.
function figureIn(text) {
  return parseFloat(text.replace(/[,<]/g, "").replace(/^(-?)inf/, "$1Infinity"));
}

function sortBy(header, body) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const isNumber = header.classList.contains("number");
  const collator = new Intl.Collator("en", { numeric: true });
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    const key = isNumber ? figureIn(text) : text;
    return { row, key, isMissing: isNumber ? Number.isNaN(key) : !text };
  });
  const compare = isNumber ? (a, b) => (a > b) - (a < b) : collator.compare;
  keyed.sort((a, b) => a.isMissing - b.isMissing || sign * compare(a.key, b.key));
  body.append(...keyed.map((each) => each.row));
}

function search(query, body, counter) {
  const words = query.toLowerCase().split(/\s+/);
  let count = 0;
  for (const row of body.rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
    count += !row.hidden;
  }
  counter.value = `${count} of ${body.rows.length} rows`;
}

for (const table of document.querySelectorAll(".table")) {
  const body = table.querySelector("tbody");
  for (const header of table.querySelectorAll("th")) {
    header.addEventListener("click", () => sortBy(header, body));
  }
  const box = table.querySelector("input");
  if (box) {
    const update = () => search(box.value, body, table.querySelector("output"));
    box.addEventListener("input", update);
    update();
  }
}
