// The buildings' outlines, in metres east and north, in flat arrays that a canvas can race through.
class Outlines {
  constructor({ unit, rings, sizes, steps }) {
    const starts = (counts) => {
      const result = new Uint32Array(counts.length + 1);
      counts.forEach((count, i) => (result[i + 1] = result[i] + count));
      return result;
    };
    this.count = rings.length;
    this.firstRing = starts(rings);
    this.firstPoint = starts(sizes);
    this.points = new Float64Array(steps.length);
    for (let i = 0; i < steps.length; i++) {
      this.points[i] = steps[i] * unit + (i < 2 ? 0 : this.points[i - 2]);
    }
    [this.west, this.south, this.east, this.north] = [1, 1, -1, -1].map((sign) =>
      new Float64Array(this.count).fill(sign * Infinity),
    );
    for (let b = 0; b < this.count; b++) {
      const end = this.firstPoint[this.firstRing[b + 1]];
      for (let p = this.firstPoint[this.firstRing[b]]; p < end; p++) {
        const x = this.points[2 * p], y = this.points[2 * p + 1];
        this.west[b] = Math.min(this.west[b], x);
        this.east[b] = Math.max(this.east[b], x);
        this.south[b] = Math.min(this.south[b], y);
        this.north[b] = Math.max(this.north[b], y);
      }
    }
  }

  middle(b) {
    return [(this.west[b] + this.east[b]) / 2, (this.south[b] + this.north[b]) / 2];
  }

  span(b) {
    return Math.max(this.east[b] - this.west[b], this.north[b] - this.south[b]);
  }

  // The buildings that pass `wanted` and whose boxes meet this one.
  within(west, south, east, north, wanted) {
    const found = [];
    for (let b = 0; b < this.count; b++) {
      if (this.east[b] >= west && this.west[b] <= east && wanted[b] &&
          this.north[b] >= south && this.south[b] <= north) found.push(b);
    }
    return found;
  }

  // Leaflet bounds of the wanted buildings. A few strays must not shrink the town to a dot.
  bounds(wanted) {
    const chosen = this.within(-Infinity, -Infinity, Infinity, Infinity, wanted);
    if (!chosen.length) return null;
    const range = (lows, highs) => {
      const [low, high] = [lows, highs].map((v) => Float64Array.from(chosen, (b) => v[b]).sort());
      const skip = Math.floor(chosen.length / 100), last = chosen.length - 1;
      const reach = high[last - skip] - low[skip];
      return [low.find((v) => v >= low[skip] - reach), high.findLast((v) => v <= high[last - skip] + reach)];
    };
    const [west, east] = range(this.west, this.east), [south, north] = range(this.south, this.north);
    return L.latLngBounds([south - 10, west - 10], [north + 10, east + 10]);
  }

  // Add a building to a path, on a canvas whose top left corner is at `west` and `north`.
  trace(path, b, west, north, scale) {
    if (this.span(b) === 0) {
      const x = (this.west[b] - west) * scale, y = (north - this.north[b]) * scale;
      const radius = Math.min(Math.max(2, 3 * scale), 8);
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
      return;
    }
    for (let ring = this.firstRing[b]; ring < this.firstRing[b + 1]; ring++) {
      const first = this.firstPoint[ring];
      for (let p = first; p < this.firstPoint[ring + 1]; p++) {
        const x = (this.points[2 * p] - west) * scale, y = (north - this.points[2 * p + 1]) * scale;
        if (p === first) path.moveTo(x, y);
        else path.lineTo(x, y);
      }
      path.closePath();
    }
  }

  // The building at a place, or else the nearest within `reach` metres, or -1.
  pick(x, y, reach, wanted) {
    const near = this.within(x - reach, y - reach, x + reach, y + reach, wanted);
    const context = (this.probe ??= document.createElement("canvas").getContext("2d"));
    const under = near.filter((b) => {
      context.beginPath();
      this.trace(context, b, x, y, 10);
      return context.isPointInPath(0, 0, "evenodd");
    });
    const distance = (b) => Math.hypot(this.middle(b)[0] - x, this.middle(b)[1] - y);
    return (under.length ? under : near).sort((a, b) => distance(a) - distance(b))[0] ?? -1;
  }
}
