// The stage turns a view into a picture. A view has a `frame`, the `column` of one world or null
// for the grid, the `body` to follow if there is one, and the flag `markers`.

const STEADY_SECONDS = 0.6; // A following camera averages the height this far to each side.
const AT_ORIGIN = { position: [0, 0, 0], orientation: [0, 0, 0, 1] };

// Return the camera's centre for following a body. From afar it is the middle of the machine that
// the body belongs to, at a height that does not bob with its steps. Up close it is the body.
function followedCenter(data, { frame, column, body }, zoom) {
  const { times } = data;
  const [low, high] = body.room;
  const pose = poseOf(data, frame, column, body.slot);
  let [rise, total] = [0, 0];
  for (const step of [-1, 1]) {
    for (let k = frame; Math.abs(times[k] - times[frame]) < STEADY_SECONDS; k += step) {
      const weight = 1 - Math.abs(times[k] - times[frame]) / STEADY_SECONDS;
      rise += weight * (poseOf(data, k, column, body.slot).position[2] - pose.position[2]);
      total += weight;
    }
  }
  const moved = minus(pose.position, poseOf(data, 0, 0, body.slot).position);
  moved[2] += clamp(rise / total, (high[2] - low[2]) / 8);
  const near = plus(pose.position, rotated(pose.orientation, body.center));
  const far = plus(moved, plus(low, high), 0.5);
  return plus(near, minus(far, near), Math.min(zoom, 1) ** 2);
}

// The stage has one mesh for each part, with an instance for each world on show.
function createStage(canvas, data) {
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

  function aim({ column, body }) {
    const offsets = [[0, 0, 0], ...(column === null ? data.offsets : [])];
    const box = [Math.min, Math.max].map((extreme, side) =>
      (body ? body.room : data.bounds)[side].map(
        (value, k) => value + extreme(...offsets.map((offset) => offset[k])),
      ),
    );
    radius = Math.hypot(...minus(...box)) / 2;
    camera.frame(box, data.eye, body ? 0.85 : 1.03);
    // The eye stays outside a followed body, whose faces cannot be seen from within.
    camera.nearest = Math.max(radius / 1000, 1.5 * (body?.radius ?? 0));
  }

  function fill(mesh, { frame, column, markers }) {
    const { part } = mesh;
    mesh.instances = [];
    mesh.columns = [];
    if (part.view !== (column === null ? "grid" : "one") || (mesh.marker && !markers)) return;
    const still = part.layer === "outline";
    for (const own of column === null ? data.worlds.keys() : [column]) {
      const look = still ? 1 : lookOf(data, frame, own, part.slot);
      if (!look) continue;
      const pose = still ? AT_ORIGIN : poseOf(data, frame, own, part.slot);
      const { position, orientation } = part.resize ? composed(pose, part.resize) : pose;
      mesh.instances.push(
        ...plus(position, data.offsets[column === null ? own : 0]),
        ...orientation,
        ...part.colors[look - 1],
        ...(part.resize?.factors[own] ?? [1, 1, 1, 0]),
      );
      mesh.columns.push(own);
    }
  }

  // Draw the view, and return the projection that it was drawn with.
  function draw(view) {
    if (view.body) camera.center = followedCenter(data, view, camera.zoom);
    for (const mesh of meshes) fill(mesh, view);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((length) =>
      Math.floor(length * Math.min(devicePixelRatio, 2)),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    camera.aspect = canvas.clientWidth / canvas.clientHeight;
    const { distance, target, eye } = camera;
    const fog = [distance + radius, distance + 7 * radius];
    const shadowReach = Math.min(1.5 * radius, 1.2 * distance);
    const shadowCenter = plus(target, data.sun, -radius);
    const projection = camera.projection(distance / 50, fog[1]);
    renderer.draw({
      projection,
      eye,
      fog,
      sun: data.sun,
      sunProjection: orthographic(shadowCenter, data.sun, shadowReach, 3 * radius),
      shadowBias: shadowReach / 400,
    });
    return projection;
  }

  // Return the part and the column at a point, given as shares of the width and the height.
  function pick(point) {
    const hit = renderer.pick(...point);
    if (!hit || hit.mesh.part.layer === "outline") return undefined;
    return { part: hit.mesh.part, column: hit.mesh.columns[hit.instance] };
  }

  return { aim, draw, pick, camera };
}
