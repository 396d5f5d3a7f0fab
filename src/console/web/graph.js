// Boxes and lines, laid out in ranks by dagre.

import dagre from "@dagrejs/dagre";
import { useEffect, useMemo, useState } from "preact/hooks";
import { clip } from "./format.js";
import { html } from "./ui.js";

const WIDE = matchMedia("(min-width: 761px)");
const BOX = { width: 156, height: 52 };
const LABEL = { width: 112, height: 18, labelpos: /** @type {const} */ ("c") };

/** @typedef {{ id: string, title: string, note: string, tone: string, isChosen?: boolean }} Box */
/** @typedef {{ from: string, to: string, label?: string, tone: string }} Line */
/** @typedef {{ x: number, y: number }} Point */

/**
 * Ids are replaced by numbers, since users choose them and dagre keeps them as keys of objects.
 * @param {Box[]} boxes
 * @param {Line[]} lines
 * @param {boolean} isAcross
 */
function layOut(boxes, lines, isAcross) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: isAcross ? "LR" : "TB", nodesep: 28, ranksep: 44, marginx: 8, marginy: 8 });
  const numbers = new Map(boxes.map(({ id }, number) => [id, String(number)]));
  for (const number of numbers.values()) graph.setNode(number, { ...BOX });
  const routes = lines.map(({ from, to, label }, index) => {
    /** @type {{ points?: Point[], x?: number, y?: number, width?: number }} */
    const route = label === undefined ? {} : { ...LABEL };
    graph.setEdge(numbers.get(from) ?? "", numbers.get(to) ?? "", route, String(index));
    return route;
  });
  dagre.layout(graph);
  const { width, height } = graph.graph();
  return { width, height, routes, places: boxes.map((_, number) => /** @type {Point} */ (graph.node(String(number)))) };
}

/** @param {Point[]} points */
function curve([first, ...rest]) {
  const bend = (/** @type {Point} */ { x, y }, /** @type {number} */ index) => {
    const next = rest[index + 1];
    if (!next) return index === 0 ? `L${x} ${y}` : "";
    return index + 2 === rest.length ? `Q${x} ${y} ${next.x} ${next.y}` : `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  };
  return `M${first.x} ${first.y}${rest.map(bend).join("")}`;
}

function useIsWide() {
  const [isWide, setIsWide] = useState(WIDE.matches);
  useEffect(() => {
    const update = () => setIsWide(WIDE.matches);
    WIDE.addEventListener("change", update);
    return () => WIDE.removeEventListener("change", update);
  }, []);
  return isWide;
}

/** @param {{ label: string, boxes: Box[], lines: Line[], hasArrows?: boolean, choose?: (id: string) => void }} props */
export function Graph({ label, boxes, lines, hasArrows, choose }) {
  const isAcross = useIsWide();
  const shape = JSON.stringify([isAcross, boxes.map(({ id }) => id), lines.map(({ from, to }) => [from, to])]);
  const { width, height, routes, places } = useMemo(() => layOut(boxes, lines, isAcross), [shape]);

  const drawLine = (/** @type {Line} */ { label, tone }, /** @type {number} */ index) => {
    const { points = [], x, y } = routes[index];
    return html`
      <g class="line ${tone}">
        <path d=${curve(points)} marker-end=${hasArrows ? "url(#arrow)" : undefined} />
        ${label && x !== undefined && html`<text x=${x} y=${y} dy="-6">${label}</text>`}
      </g>
    `;
  };
  const drawBox = (/** @type {Box} */ { id, title, note, tone, isChosen }, /** @type {number} */ index) => {
    const { x, y } = places[index];
    const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose?.(id);
    };
    const control = choose && { role: "button", tabindex: 0, "aria-pressed": !!isChosen, onClick: () => choose(id), onKeyDown };
    return html`
      <g key=${id} class="box ${tone}" transform="translate(${x - BOX.width / 2} ${y - BOX.height / 2})" ...${control}>
        <title>${title}, ${note}</title>
        <rect width=${BOX.width} height=${BOX.height} rx="10" />
        <circle cx="16" cy="19" r="4" />
        <text x="28" y="23">${clip(title, 16)}</text>
        <text x="28" y="40" class="note">${clip(note, 20)}</text>
      </g>
    `;
  };
  // It shrinks to fit while it stays readable, and then scrolls.
  const size = { maxWidth: `${width}px`, minWidth: `${(width ?? 0) * 0.6}px` };
  return html`
    <div class="scroll graph">
      <svg role="group" aria-label=${label} style=${size} viewBox="0 0 ${width} ${height}">
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0L8 4L0 8z" />
        </marker>
        ${lines.map(drawLine)}${boxes.map(drawBox)}
      </svg>
    </div>
  `;
}
