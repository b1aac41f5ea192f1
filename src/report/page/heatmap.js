// A heat map of a sparse matrix.

const HEAT_WIDTH = 1100,
  HEAT_LABEL = 200,
  ROWS_AT_ONCE = 30,
  MOST_ROWS_UNPAGED = 50;

function heatCells(entries, size) {
  const square = ({row, column}, inset) => {
    const side = size - 2 * inset;
    return `M${column * size + inset} ${row * size + inset}h${side}v${side}h${-side}z`;
  };
  const path = (cells, inset, attributes) =>
    svg("path", {d: cells.map((cell) => square(cell, inset)).join(""), ...attributes});
  const outlines = grouped(
    entries.filter((entry) => entry.outline),
    (entry) => entry.outline,
  );
  return [
    [...grouped(entries, (entry) => shade(BLUES, entry.share))].map(([colour, cells]) =>
      path(cells, 0.5, {fill: colour}),
    ),
    [...outlines].map(([kind, cells]) => path(cells, 1, outlineStyle(kind))),
    size >= 24 &&
      entries
        .filter((entry) => entry.text)
        .map((entry) =>
          words((entry.column + 0.5) * size, (entry.row + 0.5) * size + 4, entry.text, {
            ...CENTRED,
            "font-size": entry.text.length > 3 ? 9 : 11,
            fill: entry.share > 0.55 ? "#fff" : INK,
          }),
        ),
  ];
}

const outlineStyle = (kind) => ({
  fill: "none",
  stroke: PALETTE[1],
  "stroke-width": 2,
  "stroke-dasharray": kind === "dashed" && "3 2.5",
});

// `rows` and `columns` are {title, names}. An entry has a row, a column, a share from 0 to 1, and
// perhaps a text and an outline, "solid" or "dashed", which `outlines` explains.
function heatMap({
  title,
  rows,
  columns,
  entries,
  ends = ["0%", "100%"],
  outlines = {},
  describe,
  onPick,
}) {
  const across = columns.names.length,
    down = rows.names.length;
  const room = (names) => Math.min(greatest(names, widthOf), HEAT_LABEL);
  const left = room(rows.names) + 40,
    rise = Math.ceil(room(columns.names) * 0.77);
  const size = Math.max(
    14,
    Math.min(
      36,
      Math.floor((HEAT_WIDTH - left - rise) / across),
      Math.floor(Math.max(780 / down, 24)),
    ),
  );
  const top = rise + 44,
    right = left + across * size,
    bottom = top + down * size;
  const key = Object.entries(outlines).map(([kind, text], at) => [
    svg("rect", {
      x: left + 200,
      y: bottom + 32 + 20 * at,
      width: 12,
      height: 12,
      ...outlineStyle(kind),
    }),
    words(left + 220, bottom + 42 + 20 * at, text, {fill: MUTED}),
  ]);
  const lines = [
    ...range(down + 1).map((at) => `M0 ${at * size}h${across * size}`),
    ...range(across + 1).map((at) => `M${at * size} 0v${down * size}`),
  ];
  const heading = {...CENTRED, "font-weight": "bold"};
  const picture = figure(
    title,
    Math.max(right + rise, left + 420),
    Math.max(bottom + 72, 260),
    words((left + right) / 2, 16, fit(columns.title, 300), heading),
    words(0, 0, fit(rows.title, 220), {
      ...heading,
      transform: `translate(14,${Math.max((top + bottom) / 2, 125)})rotate(-90)`,
    }),
    rows.names.map((name, at) =>
      words(left - 8, top + (at + 0.5) * size + 4, fit(name, HEAT_LABEL), AT_END),
    ),
    columns.names.map((name, at) =>
      words(0, 0, fit(name, HEAT_LABEL), {
        transform: `translate(${left + (at + 0.5) * size + 2},${top - 7})rotate(-50)`,
      }),
    ),
    svg(
      "g",
      {transform: `translate(${left},${top})`},
      svg("path", {d: lines.join(""), stroke: "#eceff2"}),
      heatCells(entries, size),
    ),
    rampKey(left, bottom + 14, BLUES, title, ends),
    key,
  );
  const placed = new Map(entries.map((entry) => [entry.row * across + entry.column, entry]));
  const find = ({x, y}) =>
    x >= left &&
    x < right &&
    y >= top &&
    placed.get(Math.floor((y - top) / size) * across + Math.floor((x - left) / size));
  return makeProbeable(picture, find, describe, onPick);
}

// Some rows of such a matrix, and only the columns that they have entries in.
function heatPart(matrix, first) {
  const entries = matrix.entries.filter(({row}) => row >= first && row < first + ROWS_AT_ONCE);
  const used = [...new Set(entries.map((entry) => entry.column))].sort((a, b) => a - b);
  const places = new Map(used.map((column, at) => [column, at]));
  return {
    ...matrix,
    rows: {...matrix.rows, names: matrix.rows.names.slice(first, first + ROWS_AT_ONCE)},
    columns: {...matrix.columns, names: used.map((column) => matrix.columns.names[column])},
    entries: entries.map((entry) => ({
      ...entry,
      row: entry.row - first,
      column: places.get(entry.column),
    })),
  };
}

// A frame whose `show` takes a matrix. One with many rows is shown in parts, or whole on request.
function heatFrame(name, ...controls) {
  const pager = el("span"),
    own = frame(name, controls, pager);
  const show = (matrix) => {
    const rows = matrix.rows.names.length,
      isPaged = rows > MOST_ROWS_UNPAGED;
    const firsts = isPaged
      ? range(Math.ceil(rows / ROWS_AT_ONCE)).map((at) => at * ROWS_AT_ONCE)
      : [];
    const names = firsts.map((first) => `${first + 1} to ${Math.min(first + ROWS_AT_ONCE, rows)}`);
    const draw = (at) =>
      own.show(heatMap(at < firsts.length ? heatPart(matrix, firsts[at]) : matrix));
    refill(pager, isPaged && choiceField("Rows", [...names, `All ${count(rows)}`], 0, draw));
    return draw(0);
  };
  return {show};
}
