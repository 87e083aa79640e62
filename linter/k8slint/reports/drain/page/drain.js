"use strict";
// Text from manifests reaches the page only as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const TONES = ["blocked", "refused", "stuck", "busy", "unknown", "waits", "drainable"];
const TITLES = { refused: "eviction refused", stuck: "nowhere to go", busy: "not considered" };
const ANSWERS = { true: "Yes", false: "No", null: "Unknown" };
const OUTLOOKS = { true: "A node would come", false: "No node would come", null: "A node may come" };
// Past this many, nodes are drawn as small cells.
const MOST_CARDS = 60;
const FIRST_ROWS = 25;
const MORE_ROWS = 500;

// `culprit` narrows the picture to the nodes that one workload pins.
const view = { hidden: new Set(), node: null, culprit: null };

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) element.append(child);
  return element;
}

function button(className, onClick, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", onClick);
  return element;
}

function fill(id, children) {
  byId(id).replaceChildren();
  for (const child of children) byId(id).append(child);
}

const number = (value) => value.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
const titleOf = (tone) => TITLES[tone] ?? tone;
const badge = (word) => make("span", `badge ${word}`, titleOf(word));
const nameOf = (item) => `${item.kind} ${item.namespace ? `${item.namespace}/` : ""}${item.name}`;
const toneOf = (verdict, refused) => (verdict !== "blocked" && refused ? "refused" : verdict);
const isPinned = (item) => item.tone === "blocked" || item.tone === "refused";
const stays = (item) => isPinned(item) || item.tone === "stuck" || item.tone === "busy";
const worstFirst = (a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone);
const shareOf = ({ requested, allocatable }) => (allocatable ? Math.round((100 * requested) / allocatable) : null);
const percent = (share) => (share === null ? "?" : `${share}%`);

const own = (holder, key) => (Object.hasOwn(holder, key) ? holder[key] : null);

function podTone(node, name, tone) {
  if (isPinned({ tone })) return tone;
  if (own(node.homeless_reasons, name)) return "stuck";
  return own(node.doubts, name) ? "unknown" : tone;
}

for (const node of data.nodes) {
  node.pods = node.pods
    .map(([name, workload, verdict, refused, why]) => ({ name, workload, why, tone: podTone(node, name, toneOf(verdict, refused)) }))
    .sort(worstFirst);
  node.tone = node.fate;
  node.words = [node.name, ...node.pods.flatMap((pod) => [pod.name, pod.workload])].join("\n").toLowerCase();
}
for (const workload of data.workloads) workload.tone = toneOf(workload.verdict, workload.unevictable);
data.nodes.sort(worstFirst);
data.workloads.sort(worstFirst);
const severalTargets = new Set([...data.nodes, ...data.workloads].map((item) => item.target)).size > 1;
const targetOf = (item) => (severalTargets ? [make("p", "hint", item.target)] : []);

function explained(obstacles) {
  return obstacles.map(({ reason, why, cure, location }) => make("div", "obstacle",
    make("p", "", make("b", "", reason), ": ", prose(why), location ? make("small", "", ` (${location.path}:${location.line})`) : []),
    cure ? make("p", "cure", "Cure: ", prose(cure)) : []));
}

function filledTo(share, element) {
  element.style.setProperty("--share", `${Math.min(100, share ?? 0)}%`);
  return element;
}

function usage(label, amounts) {
  const share = shareOf(amounts);
  return make("span", "usage", make("span", "", label), filledTo(share, make("span", "bar")), make("span", "", percent(share)));
}

function nodeButton(node, ...children) {
  node.button = button(`node ${node.tone}`, () => choose(node === view.node ? null : node), ...children);
  node.button.setAttribute("aria-pressed", node === view.node);
  return node.button;
}

function card(node) {
  const squares = node.pods.map((pod) => Object.assign(make("i", pod.tone), { title: pod.name }));
  return nodeButton(node, make("b", "", node.name), badge(node.tone), make("span", "pods", squares),
    usage("CPU", node.cpu), usage("Memory", node.memory));
}

function cell(node) {
  const [cpu, memory] = [node.cpu, node.memory].map(shareOf);
  const title = `${node.name}: ${titleOf(node.tone)}, CPU ${percent(cpu)}, memory ${percent(memory)}`;
  return filledTo(Math.max(cpu, memory), Object.assign(nodeButton(node), { title }));
}

function drawNodes(nodes) {
  const asCards = nodes.length <= MOST_CARDS;
  byId("legend").textContent = asCards
    ? "Each square is a pod. The bars show requests against what is allocatable. Choose a node to see its pods."
    : "Each square is a node, filled as far as its CPU or memory is requested. Choose one to see its pods.";
  if (!nodes.length) return fill("nodes", [make("p", "hint", "No node matches.")]);
  if (asCards) return fill("nodes", [make("div", "cards", nodes.map(card))]);
  fill("nodes", TONES.flatMap((tone) => {
    const cells = nodes.filter((node) => node.tone === tone).map(cell);
    return cells.length ? [make("h3", "", badge(tone), ` ${number(cells.length)}`), make("div", "cells", cells)] : [];
  }));
}

function choose(node) {
  const previous = view.node;
  previous?.button.setAttribute("aria-pressed", false);
  node?.button.setAttribute("aria-pressed", true);
  view.node = node;
  drawDetail();
  // The panel takes room from the picture, which moves the node.
  (node ?? previous)?.button.scrollIntoView({ block: "nearest" });
  (node ?? previous)?.button.focus({ preventScroll: true });
}

function wayOf(node, name) {
  const [home, reasons, doubts] = [node.moves, node.homeless_reasons, node.doubts].map((each) => own(each, name));
  if (reasons) return make("p", "", `No place: ${reasons.join(", ")}.`);
  if (doubts) return make("p", "", `No place known: ${doubts.join(", ")}.`);
  return home ? make("p", "hint", `Would go to ${home}.`) : [];
}

function freedBy({ nodes_freed: nodes, nodes_perhaps_freed: perhaps, cpu_freed: cpu, memory_freed: memory, price_freed: price }) {
  const sizes = [`${number(+cpu.toFixed(1))} cores, ${number(+(memory / 2 ** 30).toFixed(1))} GiB`];
  if (price !== null) sizes.push(`price ${number(price)}`);
  const lines = [...(nodes.length ? sizes : []), ...(perhaps.length ? [`perhaps ${number(perhaps.length)} more`] : [])];
  return [plural(nodes.length, "node"), ...lines.map((line) => make("p", "hint", line))];
}

function fitsOf({ fits }) {
  if (!fits) return "unknown";
  return fits.length > 3 ? `${fits.slice(0, 2).join(", ")} and ${number(fits.length - 2)} more` : fits.join(", ") || "no node";
}

function drawDetail() {
  const { node } = view;
  if (!node) return fill("detail", []);
  const amount = ({ requested, allocatable }, unit) => (
    [requested, allocatable].filter((value) => value !== null).map((value) => +(value / unit).toFixed(2)).join(" of "));
  const pods = node.pods.map((pod) => make("li", "",
    badge(pod.tone), make("p", "", pod.name), make("p", "hint", pod.workload), make("p", "", prose(pod.why)), wayOf(node, pod.name)));
  const answer = (question, value, why) => make("p", "answer",
    make("b", "", question), ` ${ANSWERS[value]}`, why ? prose(`: ${why}.`) : ".");
  const homeless = node.homeless_pods.length;
  fill("detail", [
    make("header", "", make("h3", "", `${node.name} `, badge(node.tone)), button("link", () => choose(null), "Close")),
    ...targetOf(node),
    make("p", "hint", `${plural(pods.length, "pod")}. Requested: ${amount(node.cpu, 1)} CPUs, ${amount(node.memory, 2 ** 30)} GiB.`),
    ...explained(node.obstacles),
    answer("Considered?", node.considered, node.obstacles.length ? "" : node.why_considered),
    answer("Do its pods fit elsewhere?", node.movable, homeless ? `there is no place for ${plural(homeless, "pod")}` : ""),
    ...node.notes.map((note) => make("p", "hint", `${note}.`)),
    make("ul", "", pods),
  ]);
  byId("detail").scrollTop = 0;
}

function drawTable(id, items, cellsOf, shown = FIRST_ROWS) {
  const headings = [...byId(id).parentElement.querySelectorAll("th")];
  const rows = items.slice(0, shown).map((item) => make("tr", "", cellsOf(item).map((content, index) => {
    const element = make("td", headings[index].className, content);
    element.dataset.label = headings[index].textContent;
    return element;
  })));
  const across = (...content) => make("tr", "", Object.assign(make("td", "hint", ...content), { colSpan: headings.length }));
  if (!items.length) rows.push(across(`No ${id === "pending" ? "pod" : "workload"} matches.`));
  if (items.length > shown) {
    const more = button("link", () => drawTable(id, items, cellsOf, shown + MORE_ROWS), "Show more");
    rows.push(across(`${number(shown)} of ${number(items.length)}. `, more));
  }
  fill(id, rows);
}

function focusOn(culprit) {
  view.culprit = culprit;
  draw();
  byId("nodes-section").scrollIntoView();
}

function draw() {
  const { hidden, culprit } = view;
  const wanted = byId("search").value.trim().toLowerCase();
  const culpritName = culprit && nameOf(culprit);
  const isFocused = (node) => !culprit || (
    node.target === culprit.target && node.pods.some((pod) => isPinned(pod) && pod.workload === culpritName));
  const matching = data.nodes.filter((node) => node.words.includes(wanted));
  const nodes = matching.filter((node) => !hidden.has(node.tone) && isFocused(node));
  if (!nodes.includes(view.node)) view.node = null;
  fill("focus", culprit ? [`pinned by ${culpritName} `, button("link", () => focusOn(null), "Show all")] : []);
  drawNodes(nodes);
  drawDetail();

  // The name of a node or a pod also finds the workloads behind it.
  const behind = new Set(wanted ? matching.flatMap((node) => {
    const isNamed = node.name.toLowerCase().includes(wanted);
    return node.pods.filter((pod) => isNamed || pod.name.toLowerCase().includes(wanted)).map((pod) => pod.workload);
  }) : []);
  const isWanted = (item) => nameOf(item).toLowerCase().includes(wanted) || behind.has(nameOf(item));
  drawTable("ranking", data.ranking.filter(isWanted), (each) => [
    [Object.assign(button("link", () => focusOn(each), nameOf(each)), { title: "Show the nodes that it pins" }), ...targetOf(each)],
    freedBy(each), number(each.nodes_pinned_alone.length), number(each.nodes_pinned), explained(each.obstacles)]);
  const podName = (each) => `${each.namespace}/${each.name}`;
  drawTable("pending", data.pending.filter((each) => `${podName(each)}\n${nameOf(each.workload)}`.toLowerCase().includes(wanted)), (each) => [
    [podName(each), ...targetOf(each)], fitsOf(each), [
      ...[each.reasons.join(", "), ...each.doubts].filter(Boolean).map((line) => make("p", "", line)),
      make("p", "cure", prose(`${OUTLOOKS[each.gets_node]}: ${each.outlook}.`))]]);
  drawTable("workloads", data.workloads.filter((each) => !hidden.has(each.tone) && isWanted(each)), (each) => [
    [nameOf(each), ...targetOf(each)], each.pods === null ? "?" : number(each.pods),
    badge(each.verdict), badge(each.eviction), explained(each.obstacles)]);
}

function drawHeader() {
  const [counted, noun, fate] = data.nodes.length
    ? [data.nodes, "node", "cannot be removed"]
    : [data.workloads, "workload", "would pin a node"];
  const countOf = (tone) => counted.filter((item) => item.tone === tone).length;
  byId("headline").textContent = counted.length
    ? `${number(counted.filter(stays).length)} of ${plural(counted.length, noun)} ${fate}`
    : "No workloads and no nodes";
  fill("shares", TONES.filter(countOf).map((tone) => {
    const share = make("span", tone);
    share.style.flexGrow = countOf(tone);
    return share;
  }));
  const present = new Set([...data.nodes, ...data.workloads].map((item) => item.tone));
  fill("verdicts", TONES.filter((tone) => present.has(tone)).map((tone) => {
    const box = Object.assign(make("input"), { type: "checkbox", checked: true, value: tone });
    box.addEventListener("change", () => {
      view.hidden[box.checked ? "delete" : "add"](tone);
      draw();
    });
    return make("label", tone, box, ` ${titleOf(tone)} `, make("b", "", number(countOf(tone))));
  }));
  if (counted.length) fill("judged", [[`Judged by ${data.summary.autoscaler}.`, ...data.summary.notices].join(" ")]);
  fill("problems", [
    ...data.errors.map(({ path, line, message }) => make("li", "", path ? `${path}${line ? `:${line}` : ""}: ` : "", message)),
    ...data.skipped.map(({ path, reason }) => make("li", "hint", `Not checked: ${path}: ${reason}`)),
  ]);
}

byId("nodes-section").hidden = !data.nodes.length;
byId("ranking-section").hidden = byId("jump").hidden = !data.ranking.length;
byId("pending-section").hidden = byId("jump-pending").hidden = !data.pending.length;
byId("workloads-section").hidden = !data.workloads.length;
byId("search").addEventListener("input", draw);
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
drawHeader();
draw();
if (data.nodes.length === 1) choose(data.nodes[0]);
