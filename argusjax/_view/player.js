// The player reads the recording that page.py packs, and draws it with camera.js and renderer.js.

const element = (id) => document.getElementById(id);
const [canvas, note, slider] = [
  document.querySelector("canvas"),
  element("note"),
  element("frame"),
];

async function unpacked(id) {
  const text = atob(element(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

async function loadRecording() {
  const buffer = await unpacked("recording");
  let end = new Uint8Array(buffer).indexOf(10) + 1;
  const data = JSON.parse(new TextDecoder().decode(buffer.slice(0, end)));
  data.blocks = data.blocks.map((size) => buffer.slice(end, (end += size)));
  data.looks = new Uint8Array(data.blocks[data.looks]);
  const bytes = new Uint8Array(data.blocks[data.moves]);
  const [count, frames] = [bytes.length / 4, data.times.length];
  data.poses = new Int32Array(count); // The axes are world, slot, component and frame.
  for (let i = 0; i < count; i++) {
    let move = 0;
    for (let k = 0; k < 4; k++) move |= bytes[k * count + i] << (8 * k);
    data.poses[i] = move + (i % frames ? data.poses[i - 1] : 0);
  }
  return data;
}

// The stage has one mesh for each part, with an instance for each world on show.
function createStage(data) {
  const meshes = data.parts.map((part) => ({
    part,
    vertices: new Float32Array(data.blocks[part.vertices]),
    faces: new Uint32Array(data.blocks[part.faces]),
    faceted: part.faceted,
    marker: part.layer in data.legend,
    opaque: part.colors[0][3] === 1,
    castsShadow: part.layer === "bodies" && part.colors[0][3] === 1,
  }));
  const camera = new OrbitCamera();
  let renderer = createRenderer(canvas, meshes, data.background);
  // The browser restores a lost context only if the event's default action is prevented.
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => {
    renderer = createRenderer(canvas, meshes, data.background);
  });
  let radius; // This is the radius of what the camera was last aimed at.
  let lead; // This is how far the camera has moved to follow a body.

  function pose(frame, column, slot) {
    const first = (column * data.slots + slot) * 7;
    const read = (k) => data.poses[(first + k) * data.times.length + frame];
    const position = scaled([0, 1, 2].map(read), data.step);
    return { position, orientation: [4, 5, 6, 3].map(read) };
  }

  function aim({ column, body }) {
    const offsets = [[0, 0, 0], ...(column === null ? data.offsets : [])];
    const box = [Math.min, Math.max].map((extreme, side) =>
      (body ? body.room : data.bounds)[side].map(
        (value, k) => value + extreme(...offsets.map((offset) => offset[k])),
      ),
    );
    radius = Math.hypot(...minus(...box)) / 2;
    camera.frame(box, data.eye, canvas.clientWidth / canvas.clientHeight || 2);
    camera.distance *= body ? 0.85 : 1.02;
    lead = [0, 0, 0];
  }

  function follow({ frame, column, body }) {
    const moved = minus(pose(frame, column, body.slot).position, pose(0, 0, body.slot).position);
    // The camera ignores small changes of height, so that it does not bob with the body's steps.
    moved[2] -= clamp(moved[2], (body.room[1][2] - body.room[0][2]) / 4);
    camera.target = plus(camera.target, minus(moved, lead));
    lead = moved;
  }

  function fill(mesh, { frame, column, markers }) {
    const { part } = mesh;
    mesh.instances = [];
    mesh.shown = [];
    if (part.view !== (column === null ? "grid" : "one") || (mesh.marker && !markers)) return;
    for (const own of column === null ? data.worlds.keys() : [column]) {
      const look = data.looks[(frame * data.worlds.length + own) * data.slots + part.slot];
      if (!look) continue;
      const { position, orientation } = pose(frame, own, part.slot);
      const offset = data.offsets[column === null ? own : 0];
      mesh.instances.push(...plus(position, offset), ...orientation, ...part.colors[look - 1]);
      mesh.shown.push({ part, column: own, look });
    }
  }

  function draw(view) {
    if (view.body) follow(view);
    for (const mesh of meshes) fill(mesh, view);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((length) =>
      Math.floor(length * Math.min(devicePixelRatio, 2)),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    const { distance, target, eye } = camera;
    const fog = [distance + radius, distance + 7 * radius];
    const shadowReach = Math.min(1.5 * radius, 1.2 * distance);
    const shadowCenter = plus(target, data.sun, -radius);
    renderer.draw({
      projection: camera.projection(width / height, distance / 50, fog[1]),
      eye,
      fog,
      sun: data.sun,
      sunProjection: orthographic(shadowCenter, data.sun, shadowReach, 3 * radius),
      shadowBias: shadowReach / 400,
    });
  }

  function pick({ offsetX, offsetY }) {
    const hit = renderer.pick(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight);
    return hit?.mesh.shown[hit.instance];
  }

  return { aim, draw, pick, camera };
}

function fillMenus(data) {
  if (data.worlds.length > 1) element("world").add(new Option(`${data.worlds.length} worlds`, ""));
  data.worlds.forEach((world, column) =>
    element("world").add(new Option(`World ${world}`, column)),
  );
  for (const body of data.bodies)
    element("follow").add(new Option(`Follow ${body.name}`, body.slot));
  for (const [layer, entries] of Object.entries(data.legend)) {
    const used = data.parts
      .filter((part) => part.layer === layer)
      .flatMap((part) => part.colors.map(String));
    if (!used.length) continue;
    const row = element("legend").appendChild(document.createElement("div"));
    row.append(`${layer}:`);
    for (const [word, color] of Object.entries(entries)) {
      if (!used.includes(String(color))) continue;
      const swatch = document.createElement("i");
      swatch.style.background = `color(srgb ${color.slice(0, 3).join(" ")})`;
      row.append(swatch, word);
    }
  }
  element("world").value = data.start.column ?? "";
  element("follow").value = data.start.follow ?? "";
  element("markers").checked = data.start.markers;
  element("transport").hidden = data.times.length === 1;
  slider.max = data.times.length - 1;
}

function run(stage, data) {
  const { times } = data;
  let [time, playing, onScreen, stale, unaimed, last] = [0, false, true, true, true, 0];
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
    if (stale && onScreen && canvas.clientHeight) {
      const body = data.bodies.find(({ slot }) => slot === chosen("follow"));
      const view = {
        frame: slider.valueAsNumber,
        column: chosen("world"),
        body,
        markers: element("markers").checked,
      };
      if (unaimed) stage.aim(view);
      stage.draw(view);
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
  canvas.onclick = (event) => {
    const hit = stage.pick(event);
    const state =
      hit?.part.colors.length > 1
        ? `: ${Object.keys(data.legend[hit.part.layer])[hit.look - 1]}`
        : "";
    note.textContent = hit ? `${hit.part.name}${state}, world ${data.worlds[hit.column]}` : "";
  };
  canvas.ondblclick = (event) => choose(stage.pick(event)?.column ?? chosen("world"));
  canvas.addEventListener("webglcontextrestored", redraw);
  attachGestures(canvas, stage.camera, redraw);
  new ResizeObserver(redraw).observe(canvas);
  new IntersectionObserver((entries) => (onScreen = entries.at(-1).isIntersecting)).observe(canvas);
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
  requestAnimationFrame(tick);
}

try {
  const data = await loadRecording();
  fillMenus(data);
  run(createStage(data), data);
  note.textContent = "";
} catch (error) {
  note.textContent = `The player, which needs WebGL 2, could not start: ${error.message}`;
  throw error;
}
