// The player's WebGL 2 renderer: instanced meshes with Lambert shading, a shadow map and fog.
// It uses the vector functions of camera.js.

const SHADOW_SIZE = 2048;
// An instance has a position, an xyzw quaternion, an RGBA colour and the four factors of a resize:
// a scale along each axis, and the distance by which each half then moves outwards along z.
const INSTANCE_FLOATS = 15;

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 vertexNormal;
layout(location = 2) in vec3 position;
layout(location = 3) in vec4 orientation;
layout(location = 4) in vec4 instanceColor;
layout(location = 5) in vec4 factors;
uniform mat4 projection;
uniform vec3 eye;
uniform int firstId;
out vec3 fromEye, smoothNormal;
out float depth;
flat out vec4 color;
flat out int id;

vec3 rotated(vec3 v) {
  vec4 q = normalize(orientation);
  return v + 2.0 * cross(q.xyz, cross(q.xyz, v) + q.w * v);
}

void main() {
  vec3 point = position + rotated(vertex * factors.xyz + vec3(0, 0, sign(vertex.z) * factors.w));
  gl_Position = projection * vec4(point, 1);
  fromEye = point - eye;
  smoothNormal = rotated(vertexNormal / factors.xyz);
  depth = gl_Position.w;
  color = instanceColor;
  id = firstId + gl_InstanceID;
}`;

const LIT_SHADER = `#version 300 es
precision highp float;
uniform highp sampler2DShadow shadowMap;
uniform mat4 sunProjection;
uniform vec3 eye, sun, background;
uniform vec2 fog;
uniform float shadowBias;
uniform bool faceted, marker;
in vec3 fromEye, smoothNormal;
in float depth;
flat in vec4 color;
out vec4 pixel;

// Return the share of the sun's light that reaches a point, averaged over nearby texels.
float sunlit(vec3 point) {
  vec3 at = (sunProjection * vec4(point, 1)).xyz / 2.0 + 0.5;
  if (at != clamp(at, 0.0, 1.0)) return 1.0;
  float sum = 0.0;
  for (int k = 0; k < 4; k++)
    sum += textureLod(shadowMap, at + vec3(vec2(k % 2, k / 2) - 0.5, 0) / ${SHADOW_SIZE}.0, 0.0);
  return sum / 4.0;
}

void main() {
  vec3 normal = normalize(faceted ? cross(dFdx(fromEye), dFdy(fromEye)) : smoothNormal);
  float sky = 0.64 + 0.36 * dot(normal, normalize(vec3(0.3, -0.3, 1)));
  float direct = max(dot(normal, sun), 0.0) * sunlit(eye + fromEye + shadowBias * normal);
  float light = marker ? 0.95 * sky : 0.57 * sky + 0.54 * direct;
  // Light adds up linearly, whereas colours are stored with a gamma of 2.2.
  vec3 lit = color.rgb * pow(light, 1.0 / 2.2);
  pixel = vec4(mix(lit, background, marker ? 0.0 : smoothstep(fog.x, fog.y, depth)), color.a);
}`;

// This shader writes each instance's id as a colour, for picking. The shadow map uses its depth.
const ID_SHADER = `#version 300 es
precision highp float;
precision highp int;
flat in int id;
out vec4 pixel;

void main() {
  pixel = vec4(ivec4(id, id >> 8, id >> 16, id >> 24) & 255) / 255.0;
}`;

// Return each vertex's normal, as the sum of its faces' normals weighted by their areas.
function vertexNormals(vertices, faces) {
  const normals = new Float32Array(vertices.length);
  const at = (array, index) => array.subarray(3 * index, 3 * index + 3);
  for (let face = 0; face < faces.length / 3; face++) {
    const [a, b, c] = Array.from(at(faces, face), (index) => at(vertices, index));
    const normal = cross(minus(b, a), minus(c, a));
    for (const index of at(faces, face)) normals.set(plus(at(normals, index), normal), 3 * index);
  }
  return normals;
}

function linkProgram(gl, fragmentShader) {
  const program = gl.createProgram();
  for (const [type, source] of [
    [gl.VERTEX_SHADER, VERTEX_SHADER],
    [gl.FRAGMENT_SHADER, fragmentShader],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS))
    throw new Error(gl.getProgramInfoLog(program));
  const locations = {};
  const uniform = (name) => (locations[name] ??= gl.getUniformLocation(program, name));
  return { program, uniform };
}

// Return a square framebuffer, with a new texture for each `[attachment, format]`.
function createFramebuffer(gl, size, attachments) {
  const framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  for (const [attachment, format] of attachments) {
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, format, size, size);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
  }
  return framebuffer;
}

function uploadMesh(gl, { vertices, faces, faceted }) {
  // Each of `sizes` is one attribute, and their values are interleaved in the buffer.
  function attributes(values, firstLocation, sizes, divisor) {
    const buffer = gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
    const stride = 4 * sizes.reduce((sum, size) => sum + size);
    let offset = 0;
    sizes.forEach((size, k) => {
      gl.enableVertexAttribArray(firstLocation + k);
      gl.vertexAttribPointer(firstLocation + k, size, gl.FLOAT, false, stride, offset);
      gl.vertexAttribDivisor(firstLocation + k, divisor);
      offset += 4 * size;
    });
    return buffer;
  }

  const vertexArray = gl.createVertexArray();
  gl.bindVertexArray(vertexArray);
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
  gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, faces, gl.STATIC_DRAW);
  attributes(vertices, 0, [3], 0);
  if (!faceted) attributes(vertexNormals(vertices, faces), 1, [3], 0);
  return { vertexArray, instanceBuffer: attributes(new Float32Array(), 2, [3, 4, 4, 4], 1) };
}

// A mesh has `vertices`, `faces`, the flags `faceted`, `marker`, `opaque` and `castsShadow`, and
// `instances`. The caller replaces these before each `draw`.
function createRenderer(canvas, meshes, background) {
  const gl = canvas.getContext("webgl2", { alpha: false });
  if (!gl) throw new Error("this browser has none");
  const [lit, ids] = [linkProgram(gl, LIT_SHADER), linkProgram(gl, ID_SHADER)];
  const uploaded = new Map(meshes.map((mesh) => [mesh, uploadMesh(gl, mesh)]));
  const depth = [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24];
  const onePixel = createFramebuffer(gl, 1, [depth, [gl.COLOR_ATTACHMENT0, gl.RGBA8]]);
  // The shadow map is the last texture to be made, so it stays bound for the lit shader.
  const shadowMap = createFramebuffer(gl, SHADOW_SIZE, [depth]);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  gl.enable(gl.DEPTH_TEST);
  gl.depthFunc(gl.LEQUAL);
  gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);

  const toggle = (feature, on) => (on ? gl.enable(feature) : gl.disable(feature));
  const count = (mesh) => mesh.instances.length / INSTANCE_FLOATS;
  let visible = []; // These are the meshes of the last picture, in the order of drawing.
  let lastProjection;

  // Draw the meshes in order. Their instances have the ids 1, 2, and so on.
  function pass(shader, framebuffer, viewport, projection, chosen) {
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    gl.viewport(...viewport);
    gl.clearColor(...(shader === lit ? background : [0, 0, 0, 0]));
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.useProgram(shader.program);
    gl.uniformMatrix4fv(shader.uniform("projection"), true, projection);
    const firstMarker = chosen.find((mesh) => mesh.marker);
    let firstId = 1;
    for (const mesh of chosen) {
      if (mesh === firstMarker) gl.clear(gl.DEPTH_BUFFER_BIT); // Markers show through bodies.
      const blended = shader === lit && !mesh.opaque;
      toggle(gl.BLEND, blended);
      toggle(gl.CULL_FACE, !mesh.faceted);
      gl.depthMask(!blended);
      gl.uniform1i(shader.uniform("faceted"), mesh.faceted);
      gl.uniform1i(shader.uniform("marker"), mesh.marker);
      gl.uniform1i(shader.uniform("firstId"), firstId);
      gl.bindVertexArray(uploaded.get(mesh).vertexArray);
      gl.drawElementsInstanced(gl.TRIANGLES, mesh.faces.length, gl.UNSIGNED_INT, 0, count(mesh));
      gl.depthMask(true);
      firstId += count(mesh);
    }
  }

  function draw({ projection, eye, sun, sunProjection, shadowBias, fog }) {
    lastProjection = projection;
    visible = meshes.filter(count).sort((a, b) => a.marker - b.marker || b.opaque - a.opaque);
    for (const mesh of visible) {
      gl.bindBuffer(gl.ARRAY_BUFFER, uploaded.get(mesh).instanceBuffer);
      gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(mesh.instances), gl.DYNAMIC_DRAW);
    }
    const casters = visible.filter((mesh) => mesh.castsShadow);
    pass(ids, shadowMap, [0, 0, SHADOW_SIZE, SHADOW_SIZE], sunProjection, casters);

    gl.useProgram(lit.program);
    gl.uniformMatrix4fv(lit.uniform("sunProjection"), true, sunProjection);
    gl.uniform3fv(lit.uniform("eye"), eye);
    gl.uniform3fv(lit.uniform("sun"), sun);
    gl.uniform3fv(lit.uniform("background"), background.slice(0, 3));
    gl.uniform2fv(lit.uniform("fog"), fog);
    gl.uniform1f(lit.uniform("shadowBias"), shadowBias);
    pass(lit, null, [0, 0, canvas.width, canvas.height], projection, visible);
  }

  // Return the mesh and the instance at a point of the last picture, if there is one. The point
  // is given as shares of the width and the height, from the top left.
  function pick(x, y) {
    if (!visible.length) return undefined;
    const { width, height } = canvas;
    const viewport = [-Math.floor(x * width), 1 + Math.floor(y * height) - height, width, height];
    pass(ids, onePixel, viewport, lastProjection, visible);
    const pixel = new Uint8Array(4);
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
    let instance = new DataView(pixel.buffer).getUint32(0, true) - 1;
    if (instance < 0) return undefined;
    for (const mesh of visible) {
      if (instance < count(mesh)) return { mesh, instance };
      instance -= count(mesh);
    }
  }

  return { draw, pick };
}
