// The browser's own tooltips come late, and never on a touch screen or from a keyboard.
const tip = element("div", { className: "tip", role: "tooltip", ariaLive: "polite", hidden: true });
document.querySelector("main").append(tip);
const REACH = { mouse: 8, touch: 22 };
// A second tap within so many pixels of the first means the same dot.
const SAME_TAP = 12;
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
  let current, pointer, pressed, tapped;
  if (!spots.length) return;
  group.ariaDescription = "The arrow keys move through this figure, and Enter opens a cluster.";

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
    goTo(spot.link.getAttribute("href"), group);
  }

  // A click's place is rounded to whole pixels, and may be another dot's. A pointer's place is not.
  svg.addEventListener("pointerdown", (event) => {
    pointer = event.pointerType;
    pressed = event;
  });
  svg.addEventListener("pointermove", (event) => {
    pointer = event.pointerType;
    if (pointer !== "touch") show(spotAt(event));
  });
  svg.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") hideTip();
  });
  svg.addEventListener("click", (event) => {
    event.preventDefault();
    event.stopPropagation();
    const place = pressed ?? event;
    const spot = spotAt(place);
    const isNamed = !tip.hidden && svg.contains(mark);
    const isNear = tapped && Math.hypot(tapped.clientX - place.clientX, tapped.clientY - place.clientY) <= SAME_TAP;
    if (pointer !== "touch") {
      follow(spot);
    } else if (isNamed && current.link && (spot === current || isNear)) {
      follow(current);
    } else {
      tapped = place;
      show(spot, "Tap again to open it.");
    }
  });
  group.addEventListener("keydown", (event) => {
    if (event.key === "Enter") follow(current);
    if (event.key === "Escape") hideTip();
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    pointer = "keys";
    const step = STEPS[event.key];
    const place = stops.includes(current) ? stops.indexOf(current) + step : Math.min(0, step);
    show(stops.at(place % stops.length), "Enter opens it.");
  });
  group.addEventListener("blur", hideTip);
}

document.querySelectorAll("figure svg").forEach(explore);
