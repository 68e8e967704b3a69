// The player's controls, which choose the view that the stage draws.

const element = (id) => document.getElementById(id);
const [canvas, note, slider] = [
  document.querySelector("canvas"),
  element("note"),
  element("frame"),
];
const pointOf = (event) => [
  event.offsetX / canvas.clientWidth,
  event.offsetY / canvas.clientHeight,
];

function fillMenus(data) {
  if (data.worlds.length > 1) element("world").add(new Option(`${data.worlds.length} worlds`, ""));
  data.worlds.forEach((world, column) =>
    element("world").add(new Option(`World ${world}`, column)),
  );
  for (const body of data.bodies)
    element("follow").add(new Option(`Follow ${body.name}`, body.slot));
  element("world").value = data.start.column ?? "";
  element("follow").value = data.start.follow ?? "";
  element("markers").checked = data.start.markers;
  element("transport").hidden = data.times.length === 1;
  element("grid-help").hidden = data.worlds.length === 1;
  slider.max = data.times.length - 1;
}

function run(stage, data) {
  const { times } = data;
  let [time, playing, onScreen, stale, unaimed, last] = [0, false, true, true, true, 0];
  const numbers = createNumbers(element("numbers"), data);
  let clicked; // This holds the part that the note names, and its column.
  const chosen = (id) => (element(id).value === "" ? null : Number(element(id).value));
  const redraw = () => (stale = true);

  function play(on) {
    playing = on && times.length > 1;
    element("play").textContent = playing ? "Pause" : "Play";
  }

  function advance(seconds) {
    time = time >= times.at(-1) ? 0 : Math.min(time + seconds * chosen("speed"), times.at(-1));
    const frame = times.findLastIndex((start) => start <= time);
    stale ||= frame !== slider.valueAsNumber;
    slider.value = frame;
  }

  function tick(now) {
    if (playing && onScreen) advance(Math.min((now - last) / 1000, 0.25));
    last = now;
    if (stale && onScreen && canvas.clientWidth && canvas.clientHeight) {
      const body = data.bodies.find(({ slot }) => slot === chosen("follow"));
      const view = {
        frame: slider.valueAsNumber,
        column: chosen("world"),
        body,
        markers: element("markers").checked,
      };
      if (unaimed) stage.aim(view);
      numbers.place(stage.draw(view), view);
      if (clicked) clicked.column = view.column ?? clicked.column;
      note.textContent = clicked ? describe(data, clicked, view) : "";
      element("legend").hidden = !view.markers;
      element("clock").textContent = `${times[view.frame].toFixed(times[1] < 0.01 ? 3 : 2)} s`;
      stale = unaimed = false;
    }
    requestAnimationFrame(tick);
  }

  let inGrid = chosen("world") === null;
  function choose(column) {
    element("world").value = column ?? "";
    if (column === null) element("follow").value = "";
    // The camera stays in place from one world to the next, so that they can be compared.
    unaimed ||= inGrid !== (column === null);
    inGrid = column === null;
    redraw();
  }

  function reset() {
    [clicked, unaimed] = [undefined, true];
    element("follow").value = "";
    choose(data.worlds.length > 1 ? null : 0);
  }

  element("world").onchange = () => choose(chosen("world"));
  element("follow").onchange = () => {
    unaimed = true;
    choose(chosen("world") ?? 0);
  };
  element("markers").onchange = redraw;
  element("play").onclick = () => play(!playing);
  slider.oninput = () => {
    play(false);
    time = times[slider.valueAsNumber];
    redraw();
  };
  element("reset").onclick = reset;
  document.onkeydown = (event) => void (event.key === "Escape" && reset());
  canvas.addEventListener("webglcontextrestored", redraw);
  attachGestures(canvas, stage.camera, {
    moved: redraw,
    clicked(event) {
      clicked = stage.pick(pointOf(event));
      redraw();
    },
    doubleClicked(event) {
      const point = pointOf(event);
      clicked = undefined;
      choose(stage.pick(point)?.column ?? numbers.columnAt(point) ?? chosen("world"));
    },
  });
  new ResizeObserver(redraw).observe(canvas);
  new IntersectionObserver((entries) => (onScreen = entries.at(-1).isIntersecting)).observe(canvas);
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  requestAnimationFrame(tick);
}

try {
  const data = await loadRecording();
  fillMenus(data);
  fillLegend(element("legend"), data);
  run(createStage(canvas, data), data);
} catch (error) {
  note.textContent = `The player, which needs WebGL 2, could not start: ${error.message}`;
  throw error;
}
