"use strict";
// The page is whole without this. It adds sorting, searching and tooltips, and sets only text.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const collator = new Intl.Collator("en", { numeric: true });
const NUMBER = /^[+-]?(\d[\d,]*\.?\d*(e[+-]?\d+)?|inf)(?=%?$| [\u00b1(]| to )/i;
const MIN_SEARCHED = 5;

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

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  for (const header of headers) {
    const button = element("button", { type: "button", textContent: header.textContent });
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[header.cellIndex].textContent;
      const rows = [...table.tBodies[0].rows];
      table.tBodies[0].append(...rows.sort((a, b) => compare(text(a), text(b), direction)));
    });
  }
}

function textOf(item) {
  const walker = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
  const parts = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentNode.closest(".back")) parts.push(node.data);
  }
  return parts.join(" ").toLowerCase();
}

// A word may be part of another, but 7 is neither 17 nor 0.7.
function finder(word) {
  if (!/^\d+$/.test(word)) return (text) => text.includes(word);
  const whole = new RegExp(`(?<!\\d[.,]?)${word}(?![.,]?\\d)`);
  return (text) => whole.test(text);
}

function makeSearchable(container, items, what) {
  if (items.length < MIN_SEARCHED) return;
  const input = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${what}` });
  const status = element("small", { role: "status" });
  const box = element("div", { className: "search" });
  box.append(input, status);
  container.before(box);
  const ids = items.map((item) => (item.dataset.id ?? item.cells[0].textContent).toLowerCase());
  let texts;
  const filter = () => {
    const query = input.value.trim().toLowerCase();
    const tests = query.split(/\s+/).map(finder);
    texts ??= items.map(textOf);
    // An id finds its own row, and nothing else.
    const isId = ids.includes(query);
    items.forEach((item, i) => {
      const matches = isId ? ids[i] === query : tests.every((test) => test(texts[i]));
      item.hidden = !matches;
    });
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

if (matchMedia("(min-width: 1400px)").matches) document.querySelector("nav details").open = true;

// The browser's own tooltips come late, and never on a touch screen or from a keyboard.
const tip = element("div", { className: "tip", role: "tooltip", ariaLive: "polite", hidden: true });
document.querySelector("main").append(tip);
const REACH = { mouse: 8, touch: 22 };
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
let mark;

function hideTip() {
  tip.hidden = true;
  mark?.remove();
}

// Returns a figure's dots and boxes in the order in which they are drawn.
function spotsOf(svg) {
  return [...svg.querySelectorAll("path")].flatMap((path) => {
    const common = { text: path.textContent, link: path.closest("a") };
    const numbers = (path.getAttribute("d").match(/-?\d+/g) ?? []).map(Number);
    path.replaceChildren();
    if (path.classList.contains("box")) {
      const [left, top, right, bottom] = numbers;
      return [{ ...common, x: (left + right) / 2, y: (top + bottom) / 2, box: [right - left, bottom - top].map(Math.abs) }];
    }
    return Array.from({ length: numbers.length / 3 }, (_, i) => ({ ...common, x: numbers[3 * i], y: numbers[3 * i + 1] }));
  });
}

// A box is at 0 from a point inside it, and out of reach from any other.
function distanceTo(spot, x, y) {
  const dx = Math.abs(spot.x - x);
  const dy = Math.abs(spot.y - y);
  if (!spot.box) return Math.max(2, Math.hypot(dx, dy));
  const [width, height] = spot.box;
  return 2 * dx <= width && 2 * dy <= height ? 0 : Infinity;
}

function explore(svg) {
  const spots = spotsOf(svg);
  const group = svg.closest(".wide");
  // The keys visit one dot of each cluster.
  const stops = [...new Map(spots.map((spot) => [spot.text.split("\n")[0], spot])).values()];
  let current, pointer;
  if (!spots.length) return;
  group.ariaDescription = "The arrow keys move through this figure, and Enter opens a cluster's card.";

  function spotAt(event) {
    const matrix = svg.getScreenCTM();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(matrix.inverse());
    let best;
    let least = (REACH[pointer] ?? REACH.mouse) / matrix.a;
    for (const spot of spots) {
      const distance = distanceTo(spot, x, y);
      // Of the dots that cover the pointer, the last one drawn is on top.
      if (distance <= least) {
        best = spot;
        least = distance;
      }
    }
    return best;
  }

  function show(spot, hint) {
    hideTip();
    current = spot;
    svg.classList.toggle("leads", Boolean(spot?.link));
    if (!spot) return;
    mark = document.createElementNS(svg.namespaceURI, "path");
    const [width, height] = spot.box ?? [12, 12];
    mark.setAttribute("class", "mark");
    mark.setAttribute("d", `M${spot.x - width / 2} ${spot.y - height / 2}h${width}v${height}h${-width}z`);
    svg.append(mark);
    if (pointer === "keys") mark.scrollIntoView({ block: "nearest", inline: "nearest" });
    tip.textContent = spot.text + (spot.link && hint ? `\n${hint}` : "");
    tip.hidden = false;
    const place = mark.getBoundingClientRect();
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    const below = place.bottom + 8 + tip.offsetHeight < innerHeight;
    tip.style.left = `${scrollX + Math.max(4, Math.min(place.left + place.width / 2, room))}px`;
    tip.style.top = `${scrollY + (below ? place.bottom + 8 : place.top - 8 - tip.offsetHeight)}px`;
  }

  function follow(spot) {
    if (!spot?.link) return;
    hideTip();
    const link = element("a", { href: spot.link.getAttribute("href") });
    document.body.append(link);
    link.click();
    link.remove();
  }

  svg.addEventListener("pointerdown", (event) => (pointer = event.pointerType));
  svg.addEventListener("pointermove", (event) => {
    pointer = event.pointerType;
    if (pointer !== "touch") show(spotAt(event));
  });
  svg.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") hideTip();
  });
  svg.addEventListener("click", (event) => {
    event.preventDefault();
    const spot = spotAt(event);
    if (pointer === "touch" && (spot !== current || tip.hidden)) show(spot, "Tap again for its card.");
    else follow(spot);
  });
  group.addEventListener("keydown", (event) => {
    if (event.key === "Enter") follow(current);
    if (event.key === "Escape") hideTip();
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    pointer = "keys";
    const step = STEPS[event.key];
    const place = stops.includes(current) ? stops.indexOf(current) + step : Math.min(0, step);
    show(stops.at(place % stops.length), "Enter opens its card.");
  });
  group.addEventListener("blur", hideTip);
}

document.querySelectorAll("figure svg").forEach(explore);
