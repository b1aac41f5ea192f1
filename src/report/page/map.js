// The map of sampled cells. A view colours it: {title, groupOf(cell)} by groups, each an object
// with a name, a place in the legend and perhaps a colour; or {title, shareOf(cell), ends} by a
// number from 0 to 1.

const MAP_SIDE = 560,
  MOST_NAMED = 30,
  MOST_IN_LEGEND = 24;
const LEAST_COHESION = 0.25;

class CellMap {
  // `describe` gives a cell's lines of text, and `columns` its fields in the saved table.
  constructor(data, {describe, columns, onPick}) {
    Object.assign(this, {names: data.names, describe, columns, onPick, panels: []});
    this.cells = range(data.names.length);
    // Cells come study by study, and the last study must not hide the others.
    this.layers = range(8).map((layer) => this.cells.filter((cell) => cell % 8 === layer));
    this.banner = el("span.banner");
    this.neighbours = unpack(data.neighbours, Uint16Array);
    this.ready = layOut(this.neighbours, unpack(data.start, Int8Array)).then((places) =>
      this.settle(places),
    );
  }

  settle(places) {
    const sides = [0, 1].map((side) => {
      const own = places.filter((_, at) => at % 2 === side).sort();
      return {middle: (own[0] + own.at(-1)) / 2, span: own.at(-1) - own[0]};
    });
    const scale = (MAP_SIDE - 40) / Math.max(sides[0].span, sides[1].span, 1e-9);
    this.places = places;
    this.x = this.cells.map((at) => MAP_SIDE / 2 + scale * (places[2 * at] - sides[0].middle));
    this.y = this.cells.map((at) => MAP_SIDE / 2 - scale * (places[2 * at + 1] - sides[1].middle));
    this.marks = this.cells.map((at) => `M${this.x[at].toFixed(1)} ${this.y[at].toFixed(1)}h.01`);
    this.dotSize = Math.max(3, Math.min(8, 210 / Math.sqrt(this.cells.length)));
    this.highlight(this.shown);
  }

  // With {name, has(cell)}, other cells fade. With nothing, all show again.
  highlight(shown) {
    this.shown = shown;
    refill(
      this.banner,
      shown && [
        "Showing ",
        el("b", shown.name),
        " ",
        button("Show all cells", () => this.highlight()),
      ],
    );
    if (this.places) for (const redraw of this.panels) redraw();
  }

  dots(cells, colour, size = this.dotSize) {
    return svg("path", {
      d: cells.map((cell) => this.marks[cell]).join(""),
      stroke: colour,
      "stroke-width": size,
      "stroke-linecap": "round",
    });
  }

  neighboursOf(cell) {
    const degree = this.neighbours.length / this.cells.length;
    return this.neighbours.subarray(cell * degree, (cell + 1) * degree);
  }

  // Whether some cells are strewn among other groups, which their name would then seem to be for.
  areStrewn(cells) {
    const own = new Set(cells),
      near = cells.flatMap((cell) => [...this.neighboursOf(cell)]);
    return sum(near, (cell) => own.has(cell)) < LEAST_COHESION * near.length;
  }

  // Colours must repeat, so each group, largest first, takes the one that it touches least.
  colourGroups(view) {
    const groups = grouped(this.cells, view.groupOf),
      colours = new Map();
    const uses = PALETTE.map(() => 0);
    for (const [group, cells] of byFalling([...groups], ([, own]) => own.length)) {
      const costs = uses.map((used) => used / 1000);
      for (const cell of group.colour || groups.size <= PALETTE.length ? [] : cells)
        for (const near of this.neighboursOf(cell)) {
          const taken = PALETTE.indexOf(colours.get(view.groupOf(near)));
          if (taken >= 0) costs[taken]++;
        }
      const best = costs.indexOf(Math.min(...costs));
      uses[best] += !group.colour;
      colours.set(group, group.colour ?? PALETTE[best]);
    }
    return colours;
  }

  // A name goes where its group is densest, or just above a small one, unless another is there.
  nameGroups(groups) {
    const least =
      groups.size > 2 * MOST_NAMED ? sum([...groups.values()], (own) => own.length) / 150 : 0;
    const named = byFalling([...groups], ([, own]) => own.length).filter(
      ([, own]) => own.length > least && (this.shown || !this.areStrewn(own)),
    );
    const boxes = [],
      median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
    for (const [group, cells] of named) {
      const some = cells.filter((_, at) => at % Math.ceil(cells.length / 40) === 0);
      const reachOf = (from) =>
        median(some.map((to) => Math.hypot(this.x[to] - this.x[from], this.y[to] - this.y[from])));
      const [[centre, reach]] = byFalling(
        some.map((at) => [at, reachOf(at)]),
        ([, own]) => -own,
      );
      const text = fit(group.name, 150),
        half = widthOf(text) * 0.5 + 4;
      const x = Math.max(half, Math.min(this.x[centre], MAP_SIDE - half));
      const y = (reach > 11 ? [4, -10] : [-8 - reach, 16 + reach])
        .map((shift) => this.y[centre] + shift)
        .find((own) =>
          boxes.every((box) => Math.abs(box.x - x) > box.half + half || Math.abs(box.y - own) > 16),
        );
      if (y && reach < MAP_SIDE / 5 && boxes.length < MOST_NAMED) boxes.push({x, y, half, text});
    }
    const texts = () => boxes.map(({x, y, text}) => words(x.toFixed(1), y.toFixed(1), text));
    return svg(
      "g",
      {...CENTRED, "font-size": 11, "font-weight": "bold"},
      svg("g", {stroke: "#fff", "stroke-width": 3.5, "stroke-linejoin": "round"}, texts()),
      texts(),
    );
  }

  keyOf(view) {
    if (view.shareOf)
      return {items: rampKey(12, MAP_SIDE + 4, VIRIDIS, view.title, view.ends), height: 46};
    const groups = [...view.colours.keys()];
    const kept = groups.slice(0, MOST_IN_LEGEND - (groups.length > MOST_IN_LEGEND));
    const entries = kept
      .sort((a, b) => a.place - b.place)
      .map((group) => ({
        name: group.name,
        colour: view.colours.get(group),
        onclick: () => this.highlight({name: group.name, has: (at) => view.groupOf(at) === group}),
      }));
    if (kept.length < groups.length)
      entries.push({name: `and ${count(groups.length - kept.length)} more`});
    return legend(12, MAP_SIDE + 6, MAP_SIDE - 24, entries);
  }

  draw(view) {
    if (view.groupOf) view.colours ??= this.colourGroups(view);
    const isShown = (cell) => !this.shown || this.shown.has(cell);
    const colour = (cell) =>
      view.shareOf ? shade(VIRIDIS, view.shareOf(cell)) : view.colours.get(view.groupOf(cell));
    const shown = this.cells.filter(isShown),
      key = this.keyOf(view);
    const size = Math.max(this.dotSize, shown.length < 100 ? 7 : 0);
    const picture = figure(
      `Cells by ${view.title}`,
      MAP_SIDE,
      MAP_SIDE + key.height + 12,
      this.dots(
        this.cells.filter((cell) => !isShown(cell)),
        FAINT,
      ),
      this.layers.map((layer) =>
        [...grouped(layer.filter(isShown), colour)].map(([own, cells]) =>
          this.dots(cells, own, size),
        ),
      ),
      view.isNamed && this.nameGroups(grouped(shown, view.groupOf)),
      key.items,
    );
    const find = ({x, y}) => {
      let found,
        least = 8;
      for (const cell of shown) {
        const distance = Math.hypot(this.x[cell] - x, this.y[cell] - y);
        if (distance < least) [found, least] = [{cell}, distance];
      }
      return found;
    };
    return makeProbeable(
      picture,
      find,
      ({cell}) => [...this.describe(cell), el("span.note", this.names[cell])],
      this.onPick && (({cell}) => this.onPick(cell)),
    );
  }

  // A small map that shows where some cells lie.
  locator(has) {
    const box = el(".locator");
    this.ready.then(() =>
      box.append(
        figure(
          "Where these cells lie",
          MAP_SIDE,
          MAP_SIDE,
          this.dots(
            this.cells.filter((cell) => !has(cell)),
            "#cfd5dc",
            Math.max(9, 2 * this.dotSize),
          ),
          this.dots(this.cells.filter(has), ALERT, Math.max(16, 2 * this.dotSize)),
        ),
      ),
    );
    return box;
  }

  panel(views, chosen) {
    const redraw = () => this.places && own.show(this.draw(views[chosen]));
    const titles = views.map((view) => view.title);
    const own = frame(
      "map",
      choiceField("Colour by", titles, chosen, (view) => redraw((chosen = view))),
    );
    this.panels.push(redraw);
    return own.show(
      figure(
        "Waiting",
        MAP_SIDE,
        MAP_SIDE,
        words(MAP_SIDE / 2, MAP_SIDE / 2, "Laying out the cells…", {...CENTRED, fill: MUTED}),
      ),
    );
  }

  async saveCoordinates() {
    await this.ready;
    const fields = Object.values(this.columns),
      round = (place) => Number(place.toFixed(4));
    saveTable("map.tsv", [
      ["cell", ...Object.keys(this.columns), "x", "y"],
      ...this.cells.map((cell) => [
        this.names[cell],
        ...fields.map((of) => of(cell)),
        round(this.places[2 * cell]),
        round(this.places[2 * cell + 1]),
      ]),
    ]);
  }

  // Two panels, which start on the view `first` and on the second.
  section(about, views, allCells, first = 0) {
    const drawn =
      this.cells.length < allCells
        ? `${count(this.cells.length)} of ${count(allCells)} cells, with more of the rare labels`
        : `All ${count(allCells)} cells`;
    return section(
      "map",
      "Map",
      `${drawn}. ${about} Gaps between clusters mean little. ` +
        "Click a name in a legend to see its cells alone.",
      el(
        ".controls",
        button("Save coordinates", () => this.saveCoordinates()),
        this.banner,
      ),
      el(".halves.fitted", this.panel(views, first), this.panel(views, 1)),
    );
  }
}
