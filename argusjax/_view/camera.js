// The player's camera, which orbits a target with z up, and the gestures that move it.
// A vector is an array of three numbers. A matrix is an array of 16, row by row.

const plus = (a, b, factor = 1) => a.map((value, k) => value + factor * b[k]);
const minus = (a, b) => plus(a, b, -1);
const scaled = (a, factor) => a.map((value) => value * factor);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = ([x, y, z], [u, v, w]) => [y * w - z * v, z * u - x * w, x * v - y * u];
const unit = (a) => scaled(a, 1 / Math.hypot(...a));
const clamp = (value, limit) => Math.max(-limit, Math.min(limit, value));

// The vertical field of view is 30 degrees. This is the tangent of half of it.
const SLOPE = Math.tan(Math.PI / 12);

// Return the axes of a view whose eye lies in the direction `back` from its target.
function axesTowards(back) {
  const right = unit(cross([0, 0, 1], back));
  return { right, up: cross(back, right), back };
}

// Return the matrix row that measures along `axis` from `origin`, in units of `length`.
const measure = (axis, origin, length) => scaled([...axis, -dot(axis, origin)], 1 / length);

// Return the matrix of a parallel projection, which sees `reach` to each side of `center`, and
// `depth` before and behind it.
function orthographic(center, direction, reach, depth) {
  const { right, up, back } = axesTowards(direction);
  const rows = [
    measure(right, center, reach),
    measure(up, center, reach),
    measure(back, center, -depth),
    [0, 0, 0, 1],
  ];
  return rows.flat();
}

class OrbitCamera {
  target = [0, 0, 0];
  back = [0, -1, 0]; // This unit vector points from the target to the eye.
  distance = 1;

  get eye() {
    return plus(this.target, this.back, this.distance);
  }

  // Return the perspective matrix that takes the world to clip space.
  projection(aspect, near, far) {
    const { right, up, back } = axesTowards(this.back);
    const w = measure(back, this.eye, -1);
    const z = scaled(w, (far + near) / (far - near));
    z[3] -= (2 * far * near) / (far - near);
    return [measure(right, this.eye, SLOPE * aspect), measure(up, this.eye, SLOPE), z, w].flat();
  }

  // Look at the middle of a box from `direction`, at the least distance that shows every corner.
  frame([low, high], direction, aspect) {
    const { right, up, back } = axesTowards(direction);
    const half = scaled(minus(high, low), 0.5);
    this.target = plus(low, half);
    this.back = back;
    this.distance = 0;
    for (let k = 0; k < 8; k++) {
      const corner = half.map((value, bit) => ((k >> bit) & 1 ? value : -value));
      const across = Math.max(Math.abs(dot(corner, right)) / aspect, Math.abs(dot(corner, up)));
      this.distance = Math.max(this.distance, dot(corner, back) + across / SLOPE);
    }
  }

  // In `orbit` and `pan`, the pointer has moved right by `dx` and down by `dy` view heights.
  orbit(dx, dy) {
    const azimuth = Math.atan2(this.back[1], this.back[0]) - 2 * Math.PI * dx;
    const elevation = clamp(Math.asin(this.back[2]) + 2 * Math.PI * dy, Math.PI / 2 - 1e-3);
    const level = Math.cos(elevation);
    this.back = [level * Math.cos(azimuth), level * Math.sin(azimuth), Math.sin(elevation)];
  }

  pan(dx, dy) {
    const { right, up } = axesTowards(this.back);
    const height = 2 * SLOPE * this.distance;
    this.target = plus(plus(this.target, right, -dx * height), up, dy * height);
  }
}

// A drag orbits. A drag with the right button, a modifier key or two fingers pans. The wheel, the
// middle button and a pinch zoom. Each of them then calls `moved`.
function attachGestures(canvas, camera, moved) {
  const pointers = new Map(); // It holds the last event of each pointer that is down.
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  const zoom = (pixels) => (camera.distance *= 0.95 ** (-pixels / 100));

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const dx = (event.clientX - last.clientX) / canvas.clientHeight;
    const dy = (event.clientY - last.clientY) / canvas.clientHeight;
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      camera.pan(dx / 2, dy / 2);
      camera.distance *= gap(last, other) / gap(event, other);
    } else if (event.buttons & 4) zoom(event.clientY - last.clientY);
    else if (event.buttons & 2 || event.shiftKey || event.ctrlKey || event.metaKey)
      camera.pan(dx, dy);
    else camera.orbit(dx, dy);
    moved();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    // The wheel counts pixels, lines or pages. A pinch on a touchpad is a wheel with ctrlKey set.
    zoom(event.deltaY * [1, 16, 100][event.deltaMode] * (event.ctrlKey ? 10 : 1));
    moved();
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
}
