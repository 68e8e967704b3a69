// The text that lies over the picture: the legend, the worlds' numbers and the clicked part's name.

function fillLegend(legend, data) {
  const used = (layer) =>
    data.parts.filter((part) => part.layer === layer).flatMap((part) => part.colors.map(String));
  const rows = Object.entries(data.legend).map(([layer, entries]) => {
    const colors = used(layer);
    return [layer, Object.entries(entries).filter(([, color]) => colors.includes(String(color)))];
  });
  for (const [title, entries] of [["triggers", data.triggers], ...rows]) {
    if (!entries.length) continue;
    const row = legend.appendChild(document.createElement("div"));
    row.append(`${title}:`);
    for (const [word, color] of entries) {
      const swatch = document.createElement("i");
      swatch.style.background = `color(srgb ${color.slice(0, 3).join(" ")})`;
      row.appendChild(document.createElement("span")).append(swatch, word);
    }
  }
}

// Return the name of a part with its state and its world, or nothing while it is hidden.
function describe(data, { part, column }, { frame, markers }) {
  const look = lookOf(data, frame, column, part.slot);
  if (!look || (part.layer in data.legend && !markers)) return "";
  const state = part.colors.length > 1 ? `: ${Object.keys(data.legend[part.layer])[look - 1]}` : "";
  return `${part.name}${state}, world ${data.worlds[column]}`;
}

// Each world of the grid has its number in the near left corner of its outline.
function createNumbers(layer, data) {
  const numbers = data.worlds.map((world) =>
    Object.assign(layer.appendChild(document.createElement("span")), { textContent: world }),
  );
  // A world shows its number only if it covers three times as many pixels as the longest one does.
  const leastArea = 3 * 14 * (8 + 7 * String(Math.max(...data.worlds)).length);
  const area = ([a, b, c, d]) => Math.abs(cross([...minus(c, a), 0], [...minus(d, b), 0])[2]) / 2;
  let cells = []; // Each world on show has the corners of its outline here, as they appear.

  function place(projection, { column }) {
    layer.hidden = column !== null;
    cells = (layer.hidden ? [] : data.offsets).map((offset) =>
      data.outline.map((corner) => projected(projection, plus(corner, offset))),
    );
    const pixels = ([x, y]) => [x * layer.clientWidth, y * layer.clientHeight];
    const seen = cells.map((cell) => (cell.includes(null) ? null : cell.map(pixels)));
    seen.forEach((cell, own) => {
      const { style } = numbers[own];
      numbers[own].hidden = !cell || area(cell) < leastArea;
      if (cell) [style.left, style.top] = cell[0].map((value) => `${value}px`);
    });
  }

  // Return the column whose outline holds a point, which is on the same side of all four edges.
  function columnAt([x, y]) {
    const side = ([a, b], [c, d]) => Math.sign((c - a) * (y - b) - (d - b) * (x - a));
    const holds = (cell) => new Set(cell.map((at, k) => side(at, cell[(k + 1) % 4]))).size === 1;
    const column = cells.findIndex((cell) => !cell.includes(null) && holds(cell));
    return column < 0 ? undefined : column;
  }

  return { place, columnAt };
}
