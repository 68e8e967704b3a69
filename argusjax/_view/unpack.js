// This script reads the recording that page.py packs.

async function unpacked(id) {
  const text = atob(document.getElementById(id).textContent);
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

// Return a slot's position and its xyzw orientation. A column is an index into `data.worlds`.
function poseOf(data, frame, column, slot) {
  const first = (column * data.slots + slot) * 7;
  const read = (k) => data.poses[(first + k) * data.times.length + frame];
  const position = scaled([0, 1, 2].map(read), data.step);
  return { position, orientation: unit([4, 5, 6, 3].map(read)) };
}

// Return 0 for a hidden slot, and otherwise 1 + the index of its colour.
function lookOf(data, frame, column, slot) {
  return data.looks[(frame * data.worlds.length + column) * data.slots + slot];
}
