// The gestures that move the camera, and the clicks that do not.

const CLICK_SLACK = 4; // A press that strays by more than this many pixels is a drag.

// A drag orbits. A drag with the right button, a modifier key or two fingers pans. The wheel, the
// middle button and a pinch zoom. Each of them then calls `moved`.
function attachGestures(canvas, camera, { moved, clicked, doubleClicked }) {
  const pointers = new Map(); // It holds the last event of each pointer that is down.
  const gap = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  const zoom = (pixels) => camera.zoomBy(0.95 ** (-pixels / 100));
  let [press, dragged] = [null, false];

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    [press, dragged] = [event, pointers.size > 1];
  };
  canvas.onclick = (event) => dragged || clicked(event);
  canvas.ondblclick = (event) => dragged || doubleClicked(event);
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    dragged ||= gap(press, event) > CLICK_SLACK;
    if (!dragged) return;
    pointers.set(event.pointerId, event);
    const dx = (event.clientX - last.clientX) / canvas.clientHeight;
    const dy = (event.clientY - last.clientY) / canvas.clientHeight;
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      camera.pan(dx / 2, dy / 2);
      camera.zoomBy(gap(last, other) / gap(event, other));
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
