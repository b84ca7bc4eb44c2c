// Three slices through a map. Every picture is sampled in world coordinates, so the anatomy and
// the map may lie on different grids. viewer.py writes the data.
"use strict";

const VIEWS = [[1, 2], [0, 2], [0, 1]]; // The world axes that run right and up in each picture.
const anatomies = new Map();

async function unpack(volume) {
  const packed = Uint8Array.from(atob(volume.data), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return { ...volume, data: new Uint8Array(await new Response(stream).arrayBuffer()) };
}

function anatomyNamed(id) {
  if (!anatomies.has(id)) {
    anatomies.set(id, unpack(JSON.parse(document.getElementById(id).textContent)));
  }
  return anatomies.get(id);
}

// The level of the nearest voxel: 0 where there is nothing.
function levelAt(volume, map, point) {
  let index = map;
  for (let axis = 0; axis < 3; axis++) {
    const [a, b, c, shift] = volume.to_voxel[axis];
    const voxel = Math.round(a * point[0] + b * point[1] + c * point[2] + shift);
    if (voxel < 0 || voxel >= volume.shape[axis]) return 0;
    index = index * volume.shape[axis] + voxel;
  }
  return volume.data[index];
}

async function start(element) {
  const given = JSON.parse(element.querySelector("script").textContent);
  const [maps, anatomy] = await Promise.all([unpack(given.maps), anatomyNamed(given.anatomy)]);
  const [low, high] = given.bounds_mm;
  const menu = element.querySelector("select");
  const canvases = [...element.querySelectorAll("canvas")];
  for (const name of given.names) menu.add(new Option(name));
  menu.selectedIndex = given.first;
  menu.hidden = given.names.length < 2;
  let cursor = [...given.peaks_mm[given.first]];

  function drawSlice(canvas, [right, up]) {
    canvas.width = high[right] - low[right]; // One pixel is one millimetre.
    canvas.height = high[up] - low[up];
    canvas.style.width = `${1.7 * canvas.width}px`;
    const context = canvas.getContext("2d");
    const image = context.createImageData(canvas.width, canvas.height);
    const point = [...cursor];
    for (let pixel = 0; pixel < canvas.width * canvas.height; pixel++) {
      point[right] = low[right] + (pixel % canvas.width);
      point[up] = high[up] - Math.floor(pixel / canvas.width);
      const gray = levelAt(anatomy, 0, point) || 255;
      const color = given.colors[levelAt(maps, menu.selectedIndex, point)];
      const opacity = color[3] / 255;
      for (let channel = 0; channel < 3; channel++) {
        image.data[4 * pixel + channel] = opacity * color[channel] + (1 - opacity) * gray;
      }
      image.data[4 * pixel + 3] = 255;
    }
    context.putImageData(image, 0, 0);
    context.fillStyle = "#009E7399";
    context.fillRect(Math.round(cursor[right] - low[right]), 0, 1, canvas.height);
    context.fillRect(0, Math.round(high[up] - cursor[up]), canvas.width, 1);
  }

  function draw() {
    canvases.forEach((canvas, number) => drawSlice(canvas, VIEWS[number]));
    const level = levelAt(maps, menu.selectedIndex, cursor);
    const value = level ? `${given.label} ${given.values[level]}` : "nothing here";
    const place = cursor.map((mm) => Math.round(mm)).join(", ");
    element.querySelector("output").textContent = `(${place}) mm: ${value}`;
  }

  canvases.forEach((canvas, number) => {
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (!event.buttons) return;
      const [right, up] = VIEWS[number];
      const mmPerPixel = canvas.width / canvas.clientWidth;
      cursor[right] = low[right] + event.offsetX * mmPerPixel;
      cursor[up] = high[up] - event.offsetY * mmPerPixel;
      draw();
    };
  });
  menu.onchange = () => {
    cursor = [...given.peaks_mm[menu.selectedIndex]];
    draw();
  };
  draw();
}

// A viewer is unpacked when it is first unfolded.
for (const element of document.querySelectorAll(".viewer")) {
  element.closest("details").addEventListener("toggle", () => start(element), { once: true });
}
