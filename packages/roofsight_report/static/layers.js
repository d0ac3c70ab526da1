// Leaflet layers for the embedded imagery and for the buildings. At zoom z, a metre is 2 ** z pixels.
const TILE = 512;
const ZOOMS = { minZoom: -16, maxZoom: 5 };
const TURNS = 61;
const CLOSE = 2;  // From this zoom on, the roofs themselves show through their colours.

const Imagery = L.TileLayer.extend({
  initialize(pyramid, isDetail, pane) {
    this.tiles = pyramid.tiles;
    const least = isDetail ? { minZoom: pyramid.bottom - 0.5 } : {};
    const native = { minNativeZoom: pyramid.bottom, maxNativeZoom: pyramid.top };
    L.setOptions(this, { ...ZOOMS, ...least, ...native, tileSize: TILE, pane, zIndex: 1 + isDetail, className: "imagery" });
  },
  getTileUrl({ x, y, z }) {
    return this.tiles[`${z}/${x}/${y}`] ?? L.Util.emptyImageUrl;
  },
});

// `look` gives what to draw now: { codes, colours, shown, hollow }.
const Buildings = L.GridLayer.extend({
  initialize(outlines, look, pane) {
    Object.assign(this, { outlines, look });
    L.setOptions(this, { ...ZOOMS, tileSize: TILE, pane, zIndex: 5, updateWhenZooming: false });
  },
  createTile(coords) {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = TILE * Math.min(Math.ceil(devicePixelRatio), 2);
    this.paint(canvas, coords);
    return canvas;
  },
  // In place, since Leaflet's own redraw blinks.
  repaint() {
    for (const { el, coords } of Object.values(this._tiles)) this.paint(el, coords);
  },
  paint(canvas, { x, y, z }) {
    const { outlines } = this, { codes, colours, shown, hollow } = this.look();
    const scale = 2 ** z, side = TILE / scale, west = x * side, north = -y * side, edge = 10 / scale;
    const context = canvas.getContext("2d"), ratio = canvas.width / TILE;
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.clearRect(0, 0, TILE, TILE);
    // Dots overlap from afar. Colours take turns on top, or the last would look the commonest.
    const groups = Array.from({ length: TURNS * colours.length }, () => []);
    const here = outlines.within(west - edge, north - side - edge, west + side + edge, north + edge, shown);
    for (const b of here) groups[(b % TURNS) * colours.length + codes[b]].push(b);
    const close = z >= CLOSE;
    context.lineJoin = "round";
    for (const [index, group] of groups.entries()) {
      const code = index % colours.length;
      context.fillStyle = colours[code];
      for (const b of group) {
        const size = outlines.span(b) * scale;
        if (size < 5 && (size > 0 || scale < 0.3)) {
          const dot = Math.max(size * 0.75, outlines.count > 5000 ? 1.6 : 3);
          const left = (outlines.west[b] - west) * scale, top = (north - outlines.north[b]) * scale;
          context.globalAlpha = 1;
          context.fillRect(left + (size - dot) / 2, top + (size - dot) / 2, dot, dot);
          continue;
        }
        context.beginPath();
        outlines.trace(context, b, west, north, scale);
        context.globalAlpha = hollow ? 0 : close ? 0.18 : 0.95;
        context.fill("evenodd");
        context.globalAlpha = 1;
        context.strokeStyle = hollow || close ? colours[code] : "rgba(10, 18, 26, 0.55)";
        context.lineWidth = close ? 3 : hollow ? 1.5 : 0.7;
        context.stroke();
      }
    }
  },
});

// A square picture of one building, cut from the embedded tiles.
function closeUp(imagery, outlines, b, pixels) {
  const canvas = document.createElement("canvas"), context = canvas.getContext("2d");
  canvas.width = canvas.height = pixels;
  const side = Math.max(outlines.span(b) * 1.5, 18), scale = pixels / side, [x, y] = outlines.middle(b);
  const west = x - side / 2, north = y + side / 2, pieces = [];
  for (const { top, tiles } of imagery.pyramids) {
    const step = TILE / 2 ** top;
    for (let column = Math.floor(west / step); column * step < west + side; column++) {
      for (let row = Math.floor(-north / step); row * step < side - north; row++) {
        const source = tiles[`${top}/${column}/${row}`];
        if (!source) continue;
        const image = Object.assign(new Image(), { src: source });
        const left = (column * step - west) * scale, upper = (north + row * step) * scale;
        pieces.push([image, left, upper, step * scale + 1, step * scale + 1]);
      }
    }
  }
  Promise.all(pieces.map(([image]) => image.decode())).then(() => {
    context.imageSmoothingQuality = "high";
    for (const piece of pieces) context.drawImage(...piece);
    outlines.trace(context, b, west, north, scale);
    Object.assign(context, { strokeStyle: "rgba(255, 255, 255, 0.85)", lineWidth: 2 });
    context.stroke();
    canvas.dataset.drawn = "yes";
  });
  return canvas;
}
