"use strict";
// Text from manifests reaches the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const TONES = ["blocked", "refused", "unknown", "waits", "drainable"];
const TITLES = { refused: "eviction refused" };
const hidden = new Set();
let chosen = null;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) element.append(child);
  return element;
}

const fill = (id, children) => byId(id).replaceChildren(
  children.reduce((all, child) => (all.append(child), all), document.createDocumentFragment()));
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? make("code", "", part) : part));
const badge = (word) => make("span", `badge ${word}`, TITLES[word] ?? word);
const nameOf = (item) => `${item.kind} ${item.namespace ? `${item.namespace}/` : ""}${item.name}`;
const row = (...cells) => make("tr", "", cells.map((cell) => make("td", typeof cell === "number" ? "number" : "", cell)));
const toneOf = (verdict, refused) => (verdict !== "blocked" && refused ? "refused" : verdict);
const worstFirst = (a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone);

for (const node of data.nodes) {
  node.pods = node.pods.map(([name, workload, verdict, eviction, refused, why]) => (
    { name, workload, why, tone: toneOf(verdict, refused) })).sort(worstFirst);
  node.tone = toneOf(node.verdict, node.unevictable_pods.length);
  node.words = [node.name, ...node.pods.flatMap((pod) => [pod.name, pod.workload])].join(" ").toLowerCase();
}
for (const workload of data.workloads) {
  workload.tone = toneOf(workload.verdict, workload.eviction.includes("budget"));
}
data.workloads.sort(worstFirst);
const severalTargets = new Set(data.workloads.map((workload) => workload.target)).size > 1;

function explained(obstacles) {
  return obstacles.flatMap(({ why, cure, location }) => [
    make("p", "", prose(why), location ? make("small", "", ` ${location.path}:${location.line}`) : ""),
    cure ? make("p", "cure", "Cure: ", prose(cure)) : "",
  ]);
}

function usage(label, { requested, allocatable }) {
  const share = allocatable ? Math.round((100 * requested) / allocatable) : null;
  const level = make("span");
  level.style.width = `${Math.min(100, share ?? 0)}%`;
  return make("span", "usage", make("span", "", label), make("span", "bar", level), make("span", "", share === null ? "?" : `${share}%`));
}

function tile(node) {
  const squares = node.pods.map((pod) => Object.assign(make("i", pod.tone), { title: pod.name }));
  const button = make("button", `node ${node.tone}`, make("b", "", node.name), badge(node.tone),
    make("span", "pods", squares), usage("CPU", node.cpu), usage("Memory", node.memory));
  button.setAttribute("aria-pressed", node === chosen);
  button.addEventListener("click", () => {
    chosen = chosen === node ? null : node;
    document.querySelector(".node[aria-pressed=true]")?.setAttribute("aria-pressed", false);
    button.setAttribute("aria-pressed", node === chosen);
    drawDetail();
    byId("detail").scrollIntoView({ block: "nearest" });
  });
  return button;
}

function drawDetail() {
  if (!chosen) return fill("detail", []);
  const amount = ({ requested, allocatable }, unit) => (
    [requested, allocatable].map((value) => (value === null ? "?" : +(value / unit).toFixed(2))).join(" of "));
  const pods = chosen.pods.map((pod) => row(
    [make("p", "", pod.name), make("p", "cure", pod.workload), make("p", "", prose(pod.why))], badge(pod.tone)));
  fill("detail", [
    make("h3", "", `${chosen.name} `, badge(chosen.tone)),
    make("p", "hint", `Requested: ${amount(chosen.cpu, 1)} CPUs, ${amount(chosen.memory, 2 ** 30)} GiB`),
    ...explained(chosen.obstacles),
    make("table", "", make("tbody", "", pods)),
  ]);
}

function draw() {
  const wanted = byId("search").value.trim().toLowerCase();
  const isWanted = (item) => nameOf(item).toLowerCase().includes(wanted);
  const nodes = data.nodes.filter((node) => !hidden.has(node.tone) && node.words.includes(wanted));
  if (!nodes.includes(chosen)) chosen = null;
  fill("nodes", nodes.length ? nodes.map(tile) : [make("p", "hint", "No node matches.")]);
  drawDetail();
  fill("ranking", data.ranking.filter(isWanted).map((culprit) => (
    row(nameOf(culprit), culprit.nodes_freed.length, culprit.nodes_pinned, explained(culprit.obstacles)))));
  fill("workloads", data.workloads.filter((each) => !hidden.has(each.tone) && isWanted(each)).map((each) => row(
    [nameOf(each), severalTargets ? make("p", "cure", each.target) : ""], each.pods ?? make("p", "number", "?"),
    badge(each.verdict), badge(each.eviction), explained(each.obstacles))));
}

const counted = data.nodes.length ? data.nodes : data.workloads;
fill("verdicts", TONES.filter((tone) => [...data.nodes, ...data.workloads].some((item) => item.tone === tone)).map((tone) => {
  const box = Object.assign(make("input"), { type: "checkbox", checked: true, value: tone });
  box.addEventListener("change", () => (box.checked ? hidden.delete(tone) : hidden.add(tone), draw()));
  return make("label", tone, box, ` ${TITLES[tone] ?? tone} (${counted.filter((item) => item.tone === tone).length})`);
}));
byId("judged").textContent = [`Judged by ${data.summary.autoscaler}.`, ...data.summary.notices].join(" ");
fill("problems", [
  ...data.errors.map((error) => make("li", "", [error.path, error.line, ` ${error.message}`].filter(Boolean).join(":"))),
  ...data.skipped.map((item) => make("li", "hint", `Not checked: ${item.path}: ${item.reason}`)),
]);
byId("nodes-section").hidden = !data.nodes.length;
byId("ranking-section").hidden = !data.ranking.length;
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("input", draw);
draw();
