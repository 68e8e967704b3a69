// The player's camera, which orbits a target with z up.
// A vector is an array of three numbers. A matrix is an array of 16, row by row.

const plus = (a, b, factor = 1) => a.map((value, k) => value + factor * b[k]);
const minus = (a, b) => plus(a, b, -1);
const scaled = (a, factor) => a.map((value) => value * factor);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = ([x, y, z], [u, v, w]) => [y * w - z * v, z * u - x * w, x * v - y * u];
const unit = (a) => scaled(a, 1 / Math.hypot(...a));
const clamp = (value, limit) => Math.max(-limit, Math.min(limit, value));

// A quaternion is an array of x, y, z and w.
function rotated([x, y, z, w], v) {
  return plus(v, cross([x, y, z], plus(cross([x, y, z], v), v, w)), 2);
}

// Return the pose in the world of a `local` pose that is given in the frame `outer`.
function composed(outer, local) {
  const [p, q] = [outer.orientation, local.orientation];
  return {
    position: plus(outer.position, rotated(p, local.position)),
    orientation: [...plus(plus(cross(p, q), p, q[3]), q, p[3]), p[3] * q[3] - dot(p, q)],
  };
}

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

// The distance is a multiple of that at which the subject fits, so a new aspect crops nothing.
class OrbitCamera {
  aspect = 2;
  center = [0, 0, 0]; // This is the middle of the subject. The caller moves it to follow a body.
  shift = [0, 0, 0]; // The user has panned this far.
  back = [0, -1, 0]; // This unit vector points from the target to the eye.
  zoom = 1;
  nearest = 0; // The eye comes no nearer to the target than this.
  #corners = []; // The subject's corners are kept as right, up and back from its middle.

  get target() {
    return plus(this.center, this.shift);
  }

  get distance() {
    return Math.max(this.zoom * this.#fitting, this.nearest);
  }

  get eye() {
    return plus(this.target, this.back, this.distance);
  }

  // This is the least distance that shows every corner, from the direction given to `frame`.
  get #fitting() {
    const needed = ([x, y, z]) => z + Math.max(Math.abs(x) / this.aspect, Math.abs(y)) / SLOPE;
    return Math.max(...this.#corners.map(needed));
  }

  // Return the perspective matrix that takes the world to clip space.
  projection(near, far) {
    const { right, up, back } = axesTowards(this.back);
    const { eye, aspect } = this;
    const w = measure(back, eye, -1);
    const z = scaled(w, (far + near) / (far - near));
    z[3] -= (2 * far * near) / (far - near);
    return [measure(right, eye, SLOPE * aspect), measure(up, eye, SLOPE), z, w].flat();
  }

  // Look at the middle of a box from `direction`, and fit it in after scaling it by `margin`.
  frame([low, high], direction, margin) {
    const axes = Object.values(axesTowards(direction));
    const half = scaled(minus(high, low), 0.5);
    Object.assign(this, { center: plus(low, half), shift: [0, 0, 0], back: direction, zoom: 1 });
    this.#corners = Array.from({ length: 8 }, (_, k) => {
      const corner = half.map((value, bit) => ((k >> bit) & 1 ? value : -value));
      return axes.map((axis) => margin * dot(corner, axis));
    });
  }

  zoomBy(factor) {
    this.zoom = Math.min(Math.max(this.zoom * factor, this.nearest / this.#fitting), 100);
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
    this.shift = plus(plus(this.shift, right, -dx * height), up, dy * height);
  }
}

// Return where a point appears, as shares of the width and the height from the top left. A point
// behind the eye gives null.
function projected(projection, point) {
  const [x, y, w] = [0, 4, 12].map((k) => dot(projection.slice(k), point) + projection[k + 3]);
  return w > 0 ? [(1 + x / w) / 2, (1 - y / w) / 2] : null;
}
