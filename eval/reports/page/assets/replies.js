// The replies view: choose a cell, narrow its entries, and read one of them.

const LISTED = 40;
const NO_ENTRY = { item: undefined, of: undefined, before: undefined, after: undefined };

function choicesOf(study, place) {
  const row = chosen(study.rows, place.row);
  const comparison = chosen(row.comparisons, place.step);
  const benchmarks = study.benchmarks.filter(({ name }) => comparison.benchmarks.includes(name));
  const benchmark = chosen(benchmarks, place.benchmark);
  const metrics = study.metrics.filter(({ name }) => benchmark.metrics.includes(name));
  const metric = chosen(metrics, place.metric);
  const seeds = [{ label: "all" }, ...comparison.pairs.map(({ run }) => ({ name: run }))];
  const seed = chosen(seeds, place.seed);
  const pick = (label, key, choices, current) =>
    picker(label, choices, current?.name, ({ name }) => here({ ...NO_ENTRY, row: row.name, benchmark: benchmark.name, [key]: name }));
  const pickers = [
    pick("Model", "row", study.rows, row), pick("Benchmark", "benchmark", benchmarks, benchmark),
    pick("Metric", "metric", metrics, metric), seeds.length > 2 && pick("Seed", "seed", seeds, seed),
    pick("Step", "step", row.comparisons, comparison)];
  return { row, comparison, benchmark, metric, seed, pickers };
}

// The counts are the cell's: one for each seed on each item.
function filtersOf(entries, place) {
  const signs = Object.values(SIGNS).filter((sign) =>
    entries.some((entry) => (sign === "uncounted" ? entry.sign === sign : entry.sign)));
  const withSign = (sign) => entries.filter((entry) => !sign || entry.sign === sign);
  const show = signs.includes(place.show) ? place.show : undefined;
  const withTrait = (trait) => withSign(show).filter((entry) => !trait || hasTrait(entry, trait));
  const traits = TRAITS.filter((trait) => entries.some((entry) => hasTrait(entry, trait)));
  if (place.bad) traits.push(badAt(place.bad));
  const trait = place.bad ? traits.at(-1) : traits.find((each) => each === place.with);
  const signChoices = [undefined, ...signs].map((name) =>
    ({ name, label: [`${name ?? "all"} `, element("b", {}, withSign(name).length)] }));
  const traitChoices = [undefined, ...traits].map((name) => ({ name, label: `${name ?? "any"} (${withTrait(name).length})` }));
  const controls = [
    tabs("Show", signChoices, show, ({ name }) => here({ ...NO_ENTRY, show: name })),
    picker("Verdict", traitChoices, trait, ({ name }) => here({ ...NO_ENTRY, with: name, bad: undefined }))];
  return { found: withTrait(trait), trait, controls };
}

const placeOfEntry = (entry) => here({ ...NO_ENTRY, item: entry.id, of: entry.pair.run });

function changeOf({ before, after }) {
  const written = (value) => (value === null ? "none" : String(Number(value.toFixed(3))));
  return before === null ? written(after) : `${written(before)} → ${written(after)}`;
}

function entryList(found, position, severalSeeds) {
  const first = position - (position % LISTED);
  const line = (entry) => element("li", {}, link(placeOfEntry(entry),
    { "aria-current": entry === found[position] && "true", class: !entry.hasText && "textless", tabindex: -1, title: entry.id },
    element("span", { class: "id" }, element("bdi", {}, entry.id)),
    element("span", { class: `change ${entry.sign ?? ""}` }, changeOf(entry)),
    severalSeeds && element("small", {}, entry.pair.run)));
  const jump = (to, words) => found[to] && element("li", {}, link(placeOfEntry(found[to]), { class: "more", tabindex: -1 }, words));
  return element("ol", { class: "entries card", "aria-label": "Items", tabindex: -1 },
    jump(first - 1, "Earlier items"), found.slice(first, first + LISTED).map(line), jump(first + LISTED, "Later items"));
}

function entryView(study, held, entry, trait, place) {
  const sign = { gained: 1, lost: -1 }[entry.sign] ?? 0;
  const earlier = entry.pair.baselines.flatMap((model) => repliesOf(held, model, entry.item));
  const before = earlier[place.before - 1] ?? clearest(earlier, -sign);
  const after = entry.replies[place.after - 1] ?? clearest(entry.replies, sign, trait);
  const item = held.texts.items[entry.item];
  return element("article", { class: "card item" },
    element("h3", {}, entry.id, entry.sign && element("span", { class: `change ${entry.sign}` }, `${entry.sign}, ${changeOf(entry)}`)),
    factsOf(item, study.models[entry.pair.model]),
    element("div", { class: "panes" },
      replyPane("before", earlier, before, study.models), replyPane("after", entry.replies, after, study.models)),
    item && picturesOf(item, after.badStep || !before ? after : before));
}

function pager(found, position) {
  const turn = (key, words, by) => link(placeOfEntry(found.at((position + by) % found.length)),
    { class: "button", "data-key": words, "aria-keyshortcuts": key, title: `Or press ${key}` }, words);
  return element("div", { class: "pager" }, turn("k", "Previous", -1),
    element("span", { role: "status" }, `${position + 1} of ${found.length}`), turn("j", "Next", 1));
}

function cellOf({ row, comparison, benchmark, metric }) {
  if (comparison !== row.comparisons[0]) return null;
  const cells = metric?.grids.flatMap(({ rows }) => rows.flatMap((each) => each.cells)) ?? [];
  // A baseline's own score may lead to the same place, and has no details.
  return cells.find((cell) => cell?.details && cell.to.row === row.name && cell.to.benchmark === benchmark.name);
}

async function repliesView(study, place) {
  const choices = choicesOf(study, place);
  const { row, comparison, benchmark, metric, seed } = choices;
  const held = { verdicts: await unpack(benchmark.verdicts), texts: await unpack(benchmark.texts) };
  const pairs = comparison.pairs.filter((pair) => !seed.name || pair.run === seed.name);
  const entries = entriesOf(held, metric?.name, pairs);
  const { found, trait, controls } = filtersOf(entries, place);
  const position = Math.max(0, found.findIndex((entry) => entry.id === place.item && (!place.of || entry.pair.run === place.of)));
  const withText = found.filter((entry) => entry.hasText).length;
  const isSampled = withText < found.length && pairs.some((pair) => study.models[pair.model].hasText);
  return [
    element("div", { class: "bar" }, heading(`${row.name} on ${benchmark.name}`), element("div", { class: "pickers" }, choices.pickers)),
    cellSummary(cellOf(choices), metric, held, pairs),
    element("div", { class: "bar filters" }, controls, found.length > 0 && pager(found, position)),
    isSampled && note(`The page has room for the text of ${withText} of these ${found.length}, which come first. It has the verdicts of all.`),
    found.length
      ? element("div", { class: "browser" }, entryList(found, position, pairs.length > 1), entryView(study, held, found[position], trait, place))
      : element("p", { class: "absent" }, "No item passes these filters."),
  ];
}

function scrollToEntry() {
  const current = document.querySelector(".entries [aria-current]");
  if (current) current.closest("ol").scrollTop = current.offsetTop - 120;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  if (["j", "k"].includes(event.key)) document.querySelector(`[aria-keyshortcuts=${event.key}]`)?.click();
});
