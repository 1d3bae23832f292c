"use strict";
// The page is whole without this. It adds sorting, searching and tooltips, and sets only text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const collator = new Intl.Collator("en", { numeric: true });
const NUMBER = /^[+-]?(\d[\d,]*\.?\d*(e[+-]?\d+)?|inf)(?=%?$| [\u00b1(]| to )/i;

function numberIn(text) {
  const match = NUMBER.exec(text);
  return match ? Number(match[0].replaceAll(",", "").replace("inf", "Infinity")) : NaN;
}

// Numbers come before text in both directions. Ids too long for a double still differ as digits.
function compare(first, second, direction) {
  const a = numberIn(first);
  const b = numberIn(second);
  return isNaN(a) - isNaN(b) || direction * (a - b || collator.compare(first, second));
}

// Returns a table's rows without those that hold another row's records.
function rowsOf(table) {
  return [...table.tBodies[0].rows].filter((row) => !row.matches(".records"));
}

function recordsOf(row) {
  return row.nextElementSibling?.matches(".records") ? row.nextElementSibling : null;
}

// Returns a cell's text without the word that marks its row.
function valueOf(cell) {
  return [...cell.childNodes].map((node) => (node.nodeName === "MARK" ? "" : node.textContent)).join("");
}

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    const button = element("button", { type: "button", textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const rows = rowsOf(table).map((row) => ({ row, records: recordsOf(row), text: valueOf(row.cells[header.cellIndex]) }));
      rows.sort((a, b) => compare(a.text, b.text, direction));
      table.tBodies[0].append(...rows.flatMap(({ row, records }) => (records ? [row, records] : [row])));
    });
  }
}

document.querySelectorAll("table.data").forEach(makeSortable);
if (matchMedia("(min-width: 1400px)").matches) document.querySelector("nav details").open = true;

// The links and figures that the reader has left by. Each entry of the history knows its own.
const origins = [];

function leave(origin, href) {
  const target = document.getElementById(href.slice(1));
  target?.dispatchEvent(new Event("wanted", { bubbles: true }));
  // A card's link back to a table returns to the row that led to the card.
  const last = origins.at(-1);
  const returns = origin.closest(".back") && last?.closest(".wide")?.ariaLabel === origin.textContent;
  history.replaceState({ origin: origins.push(origin) - 1 }, "");
  if (returns) setTimeout(() => last.focus());
}

function goTo(href, origin) {
  leave(origin, href);
  // Only a link honours the page's base, which a notebook's frame needs.
  const link = element("a", { href });
  link.addEventListener("click", (event) => event.stopPropagation());
  document.body.append(link);
  link.click();
  link.remove();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) leave(link, link.getAttribute("href"));
});
// The browser first moves the focus to the target of the address that it returns to.
addEventListener("popstate", (event) => setTimeout(() => origins[event.state?.origin]?.focus()));
