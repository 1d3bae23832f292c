// Searching a table or the cards. An id finds every cluster, class and record that has it whole.
const MIN_SEARCHED = 5;
const PRINTED = document.querySelector("main").dataset;
const LETTER = String.raw`[\p{L}\p{N}_]`;
const JOINER = String.raw`(?:[-.,:/@#]| / )`;
// Shares, and counts such as "(30)" and "(1 of 2)", stand beside ids and are none.
const COUNTS = /(?<![^\s(])[\d.]+%|(?<= )\([\d,.]+( of [\d,.]+| \w+)?\)/g;
const UNQUOTED_NUMBERS = /(\u201c[^\u201d]*\u201d)|(?<![^\s(])[-+]?\d[\d,.]*(?![^\s,;)])/g;
const spelt = (count) => count.toLocaleString("en");

// A field is one value that a search reads, with its column's name and the element that shows it.
function field(text, column, node, mode) {
  let read = text.toLowerCase().replace(/\s+/g, " ").trim();
  const whole = read;
  read = read.replace(COUNTS, " ");
  if (mode === "prose") read = read.replace(UNQUOTED_NUMBERS, "$1");
  return { whole, read, column, node };
}

function fieldsOfRow(row) {
  const headers = row.closest("table").tHead.rows[0].cells;
  return [...row.cells].flatMap((cell, place) => {
    const mode = headers[place].dataset.search;
    return mode === "skip" ? [] : [field(valueOf(cell), headers[place].textContent, cell, mode)];
  });
}

function fieldsOfLines(block) {
  const [header, ...rows] = block.textContent.split("\n").map((line) => line.split(" | "));
  return rows.flatMap((row) => row.map((text, place) => field(text, header[place]?.trim() ?? "row")));
}

function fieldsOf(item) {
  const within = (parent, selector) => [...(parent?.querySelectorAll(selector) ?? [])];
  if (item.matches("tr")) return [item, ...within(recordsOf(item), ".rows > tbody > tr")].flatMap(fieldsOfRow);
  const traits = within(item, ".lines").flatMap((lines) => lines.textContent.split("\n").slice(1));
  return [
    field(item.dataset.id, "cluster"),
    field(item.querySelector("h4").textContent, "name"),
    ...within(item, ".traits dd").map((dd) => field(dd.textContent, dd.previousSibling.textContent, dd, "prose")),
    ...traits.map((line) => field(line, line.split(":")[0], null, "prose")),
    ...within(item, ".rows > tbody > tr").flatMap(fieldsOfRow),
    ...within(item, "pre").flatMap(fieldsOfLines),
  ];
}

// 7 is not in 17, 0.7, -7 or rec-7-org.
function wholeFinder(text) {
  const escaped = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const pattern = new RegExp(`(?<!${LETTER}|-|${LETTER}${JOINER})${escaped}(?!${LETTER}|${JOINER}${LETTER})`, "u");
  return ({ whole, read }) => whole === text || pattern.test(read);
}

// Returns the fields that match in each item, by the strictest reading that finds any.
function matchesOf(query, fields) {
  const words = query.split(/(?<! \/) (?!\/ )/);
  const partFinder = (word) => (/\d/.test(word) ? wholeFinder(word) : ({ read }) => read.includes(word));
  const readings = [[wholeFinder(query)], words.map(wholeFinder), words.map(partFinder)];
  for (const finders of readings) {
    const matches = fields.map((own) => {
      const byWord = finders.map((finder) => own.filter(finder));
      return byWord.every((found) => found.length) ? byWord.flat() : [];
    });
    if (matches.some((found) => found.length)) return { matches, isPart: finders === readings[2] };
  }
  return { matches: fields.map(() => []) };
}

function makeSearchable(container, items, what, noun, mostPrinted) {
  const hasRecords = container.querySelector(".rows");
  if (items.length < MIN_SEARCHED && !hasRecords) return;
  const covers = `The search covers ${container.dataset.covers}.`;
  const input = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${what}` });
  const status = element("small", { role: "status", textContent: covers });
  const box = element("div", { className: "search" });
  const printed = container.previousElementSibling;
  const unfiltered = printed.textContent;
  box.append(input, status);
  container.before(box);
  let fields;
  let opened = [];

  function show(item, found, isShown) {
    item.hidden = !isShown;
    const records = recordsOf(item);
    if (records) records.hidden = !isShown;
    for (const { node } of found) {
      node?.classList.add("found");
      const details = node?.closest("details");
      if (details && !details.open) opened.push(Object.assign(details, { open: true }));
    }
  }

  function tell(query, matches, isPart) {
    const count = matches.filter((found) => found.length).length;
    const share = `${spelt(count)} of ${spelt(items.length)} ${noun}${items.length === 1 ? "" : "s"}`;
    const columns = [...new Set(matches.flat().map((found) => found.column))].slice(0, 5).join(", ");
    const where = `${share}, ${isPart ? "as part of a word " : ""}in: ${columns}.`;
    const nothing = `Nothing found.${/\d/.test(query) ? " An id must be whole, and scores and sizes are not searched." : ""}`;
    status.textContent = `${count ? where : nothing} ${covers}`;
    printed.textContent = `Filtered by the search \u201c${input.value.trim()}\u201d, to ${share}.`;
    if (count > mostPrinted) printed.append(` Print shows only the first ${mostPrinted}.`);
    if (container.querySelectorAll(".records:not([hidden])").length > PRINTED.printedRecords) {
      printed.append(` Print shows the records of only the first ${PRINTED.printedRecords} rows that have any, and those that were opened.`);
    }
  }

  function filter() {
    const query = input.value.toLowerCase().replace(/\s+/g, " ").trim();
    container.querySelectorAll(".found").forEach((node) => node.classList.remove("found"));
    opened.forEach((details) => (details.open = false));
    opened = [];
    if (!query) {
      items.forEach((item) => show(item, [], true));
      status.textContent = covers;
      printed.textContent = unfiltered;
      return;
    }
    fields ??= items.map(fieldsOf);
    const { matches, isPart } = matchesOf(query, fields);
    items.forEach((item, place) => show(item, matches[place], matches[place].length > 0));
    tell(query, matches, isPart);
  }

  input.addEventListener("input", filter);
  // A link must reach a card or a row that the search has hidden.
  container.addEventListener("wanted", (event) => {
    if (!event.target.hidden) return;
    input.value = "";
    filter();
  });
}

for (const table of document.querySelectorAll("table.data")) {
  makeSearchable(table.parentNode, rowsOf(table), table.parentNode.ariaLabel, "row", PRINTED.printedRows);
}
for (const cards of document.querySelectorAll(".clusters")) {
  makeSearchable(cards, [...cards.children], "the cluster cards", "card", PRINTED.printedCards);
}
