"use strict";
// The page is whole without this. It adds sorting, searching and tooltips, and sets only text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const collator = new Intl.Collator("en", { numeric: true });
const NUMBER = /^[+-]?(\d[\d,]*\.?\d*(e[+-]?\d+)?|inf)(?=%?$| [\u00b1(]| to )/i;
const MIN_SEARCHED = 5;

function numberIn(text) {
  const found = NUMBER.exec(text);
  return found ? Number(found[0].replaceAll(",", "").replace("inf", "Infinity")) : NaN;
}

// Numbers come before text in both directions. Ids too long for a double still differ as digits.
function compare(first, second, direction) {
  const [a, b] = [numberIn(first), numberIn(second)];
  return isNaN(a) - isNaN(b) || direction * (a - b || collator.compare(first, second));
}

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    const button = element("button", { type: "button", textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((each) => each.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[header.cellIndex].textContent;
      const rows = [...table.tBodies[0].rows];
      table.tBodies[0].append(...rows.sort((a, b) => compare(text(a), text(b), direction)));
    });
  }
}

function makeSearchable(container, items, what) {
  if (items.length < MIN_SEARCHED) return;
  const input = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${what}` });
  const status = element("small", { role: "status" });
  const box = element("div", { className: "search" });
  box.append(input, status);
  container.before(box);
  const texts = items.map((item) => item.innerText.toLowerCase());
  const filter = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    items.forEach((item, i) => (item.hidden = !words.every((word) => texts[i].includes(word))));
    const count = items.filter((item) => !item.hidden).length;
    status.textContent = input.value ? `${count} of ${items.length}` : "";
  };
  input.addEventListener("input", filter);
  // A link must reach a card that the search has hidden.
  document.addEventListener("click", (event) => {
    const target = event.target.closest("a")?.getAttribute("href");
    if (items.some((item) => item.hidden && `#${item.id}` === target)) {
      input.value = "";
      filter();
    }
  });
}

for (const table of document.querySelectorAll("table.data")) {
  makeSortable(table);
  makeSearchable(table.parentNode, [...table.tBodies[0].rows], table.parentNode.ariaLabel);
}
for (const cards of document.querySelectorAll(".clusters")) {
  makeSearchable(cards, [...cards.children], "the cluster cards");
}

// The browser's own tooltips come late, and never on a touch screen.
const tip = element("div", { className: "tip", role: "tooltip", hidden: true });
document.body.append(tip);
const tips = new Map();
for (const title of document.querySelectorAll("figure title")) {
  tips.set(title.parentNode, title.textContent);
  title.remove();
}
function showTip(event) {
  tip.hidden = !tips.has(event.target);
  if (tip.hidden) return;
  tip.textContent = tips.get(event.target);
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${event.clientY + (below ? 16 : -8 - tip.offsetHeight)}px`;
}
for (const kind of ["pointermove", "pointerdown"]) document.addEventListener(kind, showTip);
for (const kind of ["scroll", "keydown"]) document.addEventListener(kind, () => (tip.hidden = true));
