// Composition and confidence.

const CONFIDENCE_BINS = 20,
  NOVELTY_BINS = 32,
  SAMPLES_AT_ONCE = 40;

function stackedBars(samples, groupOf) {
  const left =
      Math.min(
        greatest(samples, (sample) => widthOf(sample.name)),
        220,
      ) + 16,
    span = 1000;
  const pitch = samples.length > 12 ? 18 : 28,
    bottom = 22 + pitch * samples.length;
  const last = (node) => (node.parent ? node.place : Infinity),
    parts = [];
  samples.forEach((sample, row) => {
    let x = left;
    for (const [node, counts] of byFalling(
      [...grouped(sample.counts, ({node}) => groupOf(node))],
      ([own]) => -last(own),
    )) {
      const cells = sum(counts, (own) => own.cells),
        width = (span * cells) / sample.cells;
      parts.push({sample, node, cells, row, x, width});
      x += width;
    }
  });
  const totals = grouped(parts, (part) => part.node);
  const nodes = byFalling([...totals.keys()], (node) =>
    sum(totals.get(node), (part) => part.cells),
  );
  nodes.forEach((node, rank) => (node.colour ??= PALETTE[rank % PALETTE.length]));
  const key = legend(
    left,
    bottom + 10,
    span,
    byFalling(nodes.slice(0, 40), (node) => -last(node)),
  );
  const picture = figure(
    "Composition",
    left + span + 90,
    bottom + key.height + 16,
    range(5).map((at) =>
      words(left + (span * at) / 4, 12, `${25 * at}%`, {...CENTRED, fill: MUTED}),
    ),
    samples.map((sample, row) => [
      words(left - 8, 24 + pitch * (row + 0.5), fit(sample.name, 220), AT_END),
      words(left + span + 8, 24 + pitch * (row + 0.5), plural(sample.cells, "cell"), {fill: MUTED}),
    ]),
    [...totals].map(([node, own]) =>
      svg("path", {
        fill: node.colour,
        d: own
          .map(({x, row, width}) => {
            const side = Math.max(width - 1, width / 2).toFixed(2);
            return `M${x.toFixed(2)} ${22 + pitch * row}h${side}v${pitch - 4}h-${side}z`;
          })
          .join(""),
      }),
    ),
    key.items,
  );
  const find = ({x, y}) =>
    parts.find(
      (part) => part.row === Math.floor((y - 22) / pitch) && x >= part.x && x < part.x + part.width,
    );
  return makeProbeable(picture, find, ({sample, node, cells}) => [
    el("b", node.name),
    `${plural(cells, "cell")}, ${percent(cells / sample.cells)} of ${sample.name}`,
  ]);
}

function compositionFigure({samples, order}) {
  let page = 0,
    depth = Infinity;
  const levels = greatest(order, (node) => node.depth);
  const pages = range(Math.ceil(samples.length / SAMPLES_AT_ONCE)).map((at) =>
    samples.slice(at * SAMPLES_AT_ONCE, (at + 1) * SAMPLES_AT_ONCE),
  );
  const show = () => own.show(stackedBars(pages[page], (node) => lifted(node, depth)));
  const own = frame(
    "composition",
    levels > 1 &&
      choiceField("Level", ["Finest", ...range(levels - 1).map((at) => at + 1)], 0, (level) =>
        show((depth = level || Infinity)),
      ),
    pages.length > 1 &&
      field(
        "Show",
        choice(
          "Samples",
          pages.map((some) => `${some[0].name} to ${some.at(-1).name}`),
          0,
          (at) => show((page = at)),
        ),
      ),
  );
  return show();
}

function sparkline(values, colour) {
  const top = Math.max(...values);
  return svg(
    "svg",
    {width: 6 * values.length, height: 18, role: "img", "aria-label": "Histogram"},
    svg("path", {d: `M0 17.5h${6 * values.length}`, stroke: FAINT}),
    svg("path", {
      fill: colour,
      d: values
        .map((value, at) => `M${6 * at} 18h5v${-Math.ceil((18 * value) / top)}h-5z`)
        .join(""),
    }),
  );
}

function compositionSection(labels, map) {
  const {data, cells, given} = labels,
    histogramOf = denseRows(data.confidence, CONFIDENCE_BINS);
  const references = new Map(data.model?.types.map((type) => [type.node, type.cells]));
  const largest = greatest(given, (node) => node.own);
  const row = (node) => [
    [
      dot(node.colour),
      mapLink(map, node.name, (cell) => map.own.label[cell] === node),
      node.parent && node.children.length > 0 && el("span.note", " no finer type is sure"),
      node.term && el("span.note", {title: node.term.name}, ` ${node.term.id}`),
    ],
    count(node.own),
    bar(node.own / largest, percent(node.own / cells)),
    bar(
      node.confidence,
      percent(node.confidence),
      node.parent && node.confidence < LEAST_CONFIDENCE ? "low" : "plain",
    ),
    sparkline(histogramOf(node.number), "#6fa8d2"),
    references.has(node.number) && count(references.get(node.number)),
  ];
  const headings = [
    "Label",
    "#Cells",
    "#Share",
    "#Mean confidence",
    "#Confidence, 0 to 100%",
    data.model ? "#Reference cells" : "",
  ];
  const absent = labels.order.filter((node) => !node.cells && !node.children.length);
  return section(
    "composition",
    "Composition",
    `The share of each label in each ${labels.unit.toLowerCase()}, and then in all cells.`,
    compositionFigure(labels),
    pagedTable(
      byFalling(given, (node) => node.own),
      15,
      headings,
      row,
    ),
    absent.length > 0 &&
      el(
        "p.note.after",
        `No cell is ${listed(
          absent.map((node) => quote(node.name)),
          8,
          "or",
        )}.`,
      ),
  );
}

// Stacked bars of `series`, each {name, colour, values}. `ticks` are spread evenly below them.
function histogram({title, series, ticks, binText}) {
  const left = 58,
    span = 480,
    top = 26,
    tall = 190,
    bins = series[0].values.length;
  const totals = range(bins).map((bin) => sum(series, ({values}) => values[bin]));
  const highest = Math.max(...totals, 4),
    power = 10 ** Math.floor(Math.log10(highest / 4));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((own) => highest <= 5 * own);
  const lines = Math.ceil(highest / step),
    yOf = (value) => top + tall * (1 - value / lines / step);
  const bars = range(bins).map((bin) => {
    let below = 0;
    return series
      .filter(({values}) => values[bin])
      .map(({colour, values}) =>
        svg("rect", {
          x: left + (span * bin) / bins + 1,
          width: span / bins - 2,
          y: yOf((below += values[bin])),
          height: yOf(0) - yOf(values[bin]),
          fill: colour,
        }),
      );
  });
  const picture = figure(
    title,
    560,
    290,
    words(left - 8, 12, "Cells", {...AT_END, fill: MUTED}),
    range(lines + 1).map((at) => [
      svg("path", {d: `M${left} ${yOf(at * step)}h${span}`, stroke: FAINT}),
      words(left - 8, yOf(at * step) + 4, count(at * step), {...AT_END, fill: MUTED}),
    ]),
    bars,
    ticks.map((text, at) =>
      words(left + (span * at) / (ticks.length - 1), top + tall + 16, text, {
        ...CENTRED,
        fill: MUTED,
      }),
    ),
    words(left + span / 2, top + tall + 38, title, {...CENTRED, "font-weight": "bold"}),
    legend(left, top + tall + 48, span, series).items,
  );
  const find = ({x, y}) =>
    x >= left && x < left + span && y < top + tall && {bin: Math.floor(((x - left) / span) * bins)};
  return makeProbeable(picture, find, ({bin}) => [
    el("b", `${title} ${binText(bin)}`),
    ...series.map(({name, values}) => `${name}: ${plural(values[bin], "cell")}`),
  ]);
}

function confidenceSection({data}) {
  const kinds = (rows, names, colours) =>
    [1, 0].map((row) => ({name: names[row], colour: colours[row], values: rows(row)}));
  const byOutcome = (rows) => kinds(rows, ["wrong", "right"], [ALERT, BLUE]);
  const byLabel = (rows) => kinds(rows, [data.nodes[0].name, "labelled"], [UNKNOWN_COLOUR, BLUE]);
  const pooled = [0, 1].map(() => new Array(CONFIDENCE_BINS).fill(0));
  for (const {row, column, value} of unpackEntries(data.confidence))
    pooled[Math.min(row, 1)][column] += value;
  const confidence = histogram({
    title: "Confidence",
    ticks: range(5).map((at) => `${25 * at}%`),
    series: data.calibration
      ? byOutcome(denseRows(data.calibration, CONFIDENCE_BINS))
      : byLabel((row) => pooled[row]),
    binText: (bin) => `from ${5 * bin}% to ${5 * bin + 5}%`,
  });
  const novelty = histogram({
    title: "Novelty",
    ticks: ["≤ 1/16", "1/4", "1", "4", "≥ 16"],
    series: byLabel(denseRows(data.novelty, NOVELTY_BINS)),
    binText: (bin) => `near ${(2 ** ((bin + 0.5) / 4 - 4)).toPrecision(2)}`,
  });
  return section(
    "confidence",
    "Confidence",
    "Confidence is the probability that a cell's best label is right. Novelty is the odds " +
      `that the reference lacks its type. A cell is unknown if its novelty is over ${
        data.run.options["most-novelty"] ?? 1
      }, or if no label is likely enough.`,
    el(".halves.fitted", frame("confidence").show(confidence), frame("novelty").show(novelty)),
  );
}
