# How Roofsight turns a roof and a hazard into a score from 1 to 5. The score is a screening rank,
# not a loss forecast.
#
# Edit a copy and pass it with --profile. A copy needs only what differs: the rest is taken from
# the default. Each entry with numbers has a `basis`, which is `assumption` or a key of `sources`.
format: 1
name: default

sources:
  jrc: >-
    Residential depth-damage curves of Huizinga and others (JRC, 2017), as tabulated in CLIMADA.
    They are by continent, not by roof: which one stands for which structure is an assumption.
  hazus: >-
    Hazus gusts for four damage states of US masonry houses with sheet-metal roofs, from SimCenter's
    Damage and Loss Model Library. The first point, and the index of each state, are assumptions.
    Self-built houses are weaker.
  hazus_hip: >-
    The mean ratio of Hazus gusts for hip and gable roofs, over four damage states of US wood and
    masonry houses.

# The kind of roof that each class of your inventory is. Letter case and punctuation do not matter.
# A class that is `unknown` counts as not judged.
materials:
  concrete: concrete
  concrete_cement: concrete
  cement: concrete
  rcc: concrete
  reinforced_concrete: concrete
  metal: metal
  healthy_metal: metal
  metal_sheet: metal
  sheet_metal: metal
  corrugated_iron: metal
  cgi: metal
  cgs: metal
  tin: metal
  zinc: metal
  galvanized: metal
  galvanised: metal
  iron_sheets: metal
  asbestos: metal
  coated_metal: metal
  irregular_metal: worn_metal
  rusty_metal: worn_metal
  tile: tile
  tiles: tile
  roof_tiles: tile
  clay_tile: tile
  clay_tiles: tile
  shingle: shingle
  shingles: shingle
  asphalt_shingle: shingle
  wood: shingle
  bitumen: shingle  # Assumed: felt on timber. Where it seals concrete slabs, mend this line.
  slate: tile
  thatch: thatch
  grass: thatch
  palm_leaves: thatch
  bamboo: thatch
  tarpaulin: tarpaulin
  blue_tarpaulin: tarpaulin
  tarp: tarpaulin
  plastic: tarpaulin
  plastic_sheet: tarpaulin
  incomplete: roofless
  roofless: roofless
  no_roof: roofless
  unknown: unknown
  n_a: unknown
  ncr: unknown  # No clear roof
  ncs: unknown  # No clear structure

# What each kind implies. `walls` and `covering` are GEM taxonomy codes, for `exposure`, and `state`
# is for `change`. Where tarpaulins patch masonry houses after a storm, mend that line.
roofs:
  concrete:   {words: "concrete roof, likely on cement masonry", walls: M+MOC, covering: RMN}
  metal:      {words: "metal roof, likely on weak masonry", walls: MUR+MOM, covering: RMT6}
  tile:       {words: "tile roof, likely on weak masonry", walls: MUR+MOM, covering: RMT1}
  shingle:    {words: "shingle roof, likely on timber", walls: W, covering: RMT7}
  worn_metal: {words: "worn metal roof, likely on weak masonry", walls: MUR+MOM, covering: RMT6}
  thatch:     {words: "thatch roof, likely on mud or bamboo", walls: EU, covering: RMT8}
  tarpaulin:  {words: "tarpaulin roof, likely on bamboo or mud", walls: W+WBB, covering: RMT11, state: tarpaulin}
  roofless:   {words: "roof missing or unfinished", state: roofless}

# The form that each class of roof shape is.
shapes:
  flat: flat
  gable: gable
  gabled: gable
  hip: hip
  hipped: hip
  half_hipped: hip
  pyramidal: hip
  monopitch: monopitch
  skillion: monopitch
  shed: monopitch
  complex: complex
  pitched: pitched
  roofless: roofless
  no_roof: roofless
  unknown: unknown
  n_a: unknown

# A form with a `strength` of 1.08 stands gusts 8% faster than the wind curves say.
forms:
  flat:      {code: RSH1, strength: 1, basis: assumption}
  gable:     {code: RSH2, strength: 1, basis: hazus_hip}
  hip:       {code: RSH3, strength: 1.08, basis: hazus_hip}
  monopitch: {code: RSH5, strength: 1, basis: assumption}
  complex:   {code: RSH8, strength: 1, basis: assumption}
  pitched:   {strength: 1, basis: assumption}
  roofless:  {strength: 1, basis: assumption, state: roofless}

# A curve gives an index of harm from 0 to 1, and these are where scores 2, 3, 4 and 5 begin.
scores: {starts: [0.05, 0.25, 0.45, 0.75], basis: assumption}

# Buildings less than about `gap_m` apart form a cluster. A wider one than `widest_m` is cut up.
clusters: {gap_m: 30, widest_m: 200, basis: assumption}

# A stream begins where this much land drains through it, and by default rises by `rise_m`.
drainage: {catchment_ha: 10, rise_m: 2, basis: assumption}

# `scenario` is the intensity used when none is given. `points` are joined by straight lines, and
# level off past the ends. A factor multiplies the odds of harm; set one to null to leave it out.
hazards:
  flood:  # Metres of water
    scenario: {value: 1, basis: assumption}
    curves:
      concrete:   {points: {0: 0, 0.5: 0.22, 1: 0.38, 1.5: 0.53, 2: 0.64, 3: 0.82, 4: 0.90}, basis: jrc}
      metal:      {points: {0: 0, 0.5: 0.33, 1: 0.49, 1.5: 0.62, 2: 0.72, 3: 0.87, 4: 0.93}, basis: jrc}
      tile:       {points: {0: 0, 0.5: 0.33, 1: 0.49, 1.5: 0.62, 2: 0.72, 3: 0.87, 4: 0.93}, basis: jrc}
      shingle:    {points: {0: 0, 0.5: 0.33, 1: 0.49, 1.5: 0.62, 2: 0.72, 3: 0.87, 4: 0.93}, basis: jrc}
      worn_metal: {points: {0: 0, 0.5: 0.49, 1: 0.71, 1.5: 0.84, 2: 0.95, 3: 0.98, 4: 1}, basis: jrc}
      roofless:   {points: {0: 0, 0.5: 0.49, 1: 0.71, 1.5: 0.84, 2: 0.95, 3: 0.98, 4: 1}, basis: jrc}
      thatch:     {points: {0: 0, 0.5: 0.6, 1: 0.85, 1.5: 0.95, 2: 1}, basis: assumption}
      tarpaulin:  {points: {0: 0, 0.5: 0.76, 1: 0.95, 1.5: 1}, basis: assumption}
    factors:
      water:      {points: {10: 1.5, 100: 1}, basis: assumption}  # Metres away
      roads:      {points: {100: 1, 500: 1.25}, basis: assumption}  # Metres away
      footprint:  {points: {10: 1.25, 30: 1}, basis: assumption}  # Square metres
      elevation:  {points: {2: 1.25, 10: 1}, basis: assumption}  # Metres above the sea
      slope:      {points: {15: 1, 35: 1.3}, basis: assumption}  # Degrees
      landslide:  {points: {0.2: 1, 1: 2}, basis: assumption}  # This and the next two: 0 to 1
      impervious: {points: {0.3: 1, 1: 1.3}, basis: assumption}
      vegetation: {points: {0.3: 1, 1: 0.8}, basis: assumption}
    advice:
      - Follow official warnings.
      - Move papers, food and fuel off the floor, and follow official warnings.
      - Raise belongings, store clean water and agree a route to high ground.
      - Move to high ground or a shelter before the water comes. Later, raise the floor, well and latrine.
      - Evacuate first and early, and do not shelter here. Later, rebuild higher or elsewhere.

  wind:  # Peak gust, in metres a second
    scenario: {value: 50, basis: assumption}
    curves:
      concrete:   {points: {40: 0, 60: 0.15, 75: 0.45, 90: 0.8}, basis: assumption}
      metal:      {points: {30: 0, 52.3: 0.25, 52.8: 0.45, 58.6: 0.75, 62.6: 1}, basis: hazus}
      tile:       {points: {28: 0, 45: 0.25, 52: 0.45, 58: 0.75, 62: 1}, basis: assumption}
      shingle:    {points: {28: 0, 45: 0.25, 52: 0.45, 58: 0.75, 62: 1}, basis: assumption}
      worn_metal: {points: {22: 0, 36: 0.25, 44: 0.45, 52: 0.75, 58: 1}, basis: assumption}
      thatch:     {points: {17: 0, 28: 0.25, 34: 0.45, 42: 0.75, 50: 1}, basis: assumption}
      roofless:   {points: {12: 0, 20: 0.25, 26: 0.45, 33: 0.75, 42: 1}, basis: assumption}
      tarpaulin:  {points: {12: 0, 20: 0.25, 26: 0.45, 33: 0.75, 42: 1}, basis: assumption}
    factors:
      water:      {points: {20: 1.25, 200: 1}, basis: assumption}
      roads:      {points: {100: 1, 500: 1.25}, basis: assumption}
      footprint:  {points: {10: 1.25, 30: 1}, basis: assumption}
      slope:      {points: {10: 1, 30: 1.3}, basis: assumption}
      landslide:  {points: {0.2: 1, 1: 1.5}, basis: assumption}
      vegetation: {points: {0.5: 1, 1: 1.2}, basis: assumption}  # Trees fall
    advice:
      - Follow official warnings.
      - Bring in loose objects and shutter the windows.
      - Tie down the roof, shutter the windows and know the nearest shelter.
      - Go to a shelter before the storm. Later, strap the roof to the walls.
      - Evacuate first and early, and do not shelter here. Later, replace the roof.

  earthquake:  # Peak ground acceleration, in g. The index is the danger to those inside.
    scenario: {value: 0.3, basis: assumption}
    curves:
      tarpaulin:  {points: {0.05: 0, 0.3: 0.08, 0.6: 0.2, 1.2: 0.35}, basis: assumption}
      shingle:    {points: {0.05: 0, 0.3: 0.15, 0.6: 0.35, 1.2: 0.7}, basis: assumption}
      thatch:     {points: {0.04: 0, 0.3: 0.22, 0.6: 0.42, 1.2: 0.7}, basis: assumption}
      concrete:   {points: {0.05: 0, 0.15: 0.08, 0.3: 0.28, 0.6: 0.65, 1.2: 0.95}, basis: assumption}
      metal:      {points: {0.03: 0, 0.15: 0.2, 0.3: 0.5, 0.6: 0.85, 1.2: 1}, basis: assumption}
      worn_metal: {points: {0.03: 0, 0.15: 0.24, 0.3: 0.58, 0.6: 0.9, 1.2: 1}, basis: assumption}
      roofless:   {points: {0.03: 0, 0.15: 0.24, 0.3: 0.58, 0.6: 0.9, 1.2: 1}, basis: assumption}
      tile:       {points: {0.03: 0, 0.15: 0.32, 0.3: 0.7, 0.6: 0.95, 1.2: 1}, basis: assumption}
    factors:
      water:      {points: {10: 1.25, 100: 1}, basis: assumption}  # Soft, wet ground
      roads:      {points: {100: 1, 500: 1.25}, basis: assumption}
      slope:      {points: {15: 1, 35: 1.5}, basis: assumption}
      landslide:  {points: {0.2: 1, 1: 2.5}, basis: assumption}
    advice:
      - Know how to drop, cover and hold on.
      - Fix heavy furniture, and keep the way out clear.
      - Have the walls looked at, and agree a meeting place in the open.
      - Have an engineer inspect it, and tie the walls together with a ring beam.
      - Strengthen or rebuild it first. After a shock, stay out until it is inspected.

  heat:  # The day's highest air temperature, in degrees Celsius
    scenario: {value: 42, basis: assumption}
    curves:
      thatch:     {points: {32: 0, 38: 0.12, 44: 0.4, 50: 0.85}, basis: assumption}
      tile:       {points: {31: 0, 38: 0.2, 44: 0.52, 50: 0.9}, basis: assumption}
      shingle:    {points: {30: 0, 38: 0.25, 44: 0.6, 50: 0.95}, basis: assumption}
      concrete:   {points: {30: 0, 38: 0.25, 44: 0.6, 50: 0.95}, basis: assumption}
      metal:      {points: {28: 0, 38: 0.45, 44: 0.8, 50: 1}, basis: assumption}
      worn_metal: {points: {28: 0, 38: 0.5, 44: 0.85, 50: 1}, basis: assumption}
      roofless:   {points: {28: 0, 38: 0.5, 44: 0.85, 50: 1}, basis: assumption}
      tarpaulin:  {points: {27: 0, 38: 0.6, 44: 0.92, 50: 1}, basis: assumption}
    factors:
      water:      {points: {20: 0.85, 200: 1}, basis: assumption}
      roads:      {points: {100: 1, 500: 1.15}, basis: assumption}
      footprint:  {points: {10: 1.4, 30: 1}, basis: assumption}
      impervious: {points: {0.3: 1, 1: 1.6}, basis: assumption}
      vegetation: {points: {0.1: 1, 1: 0.55}, basis: assumption}
    advice:
      - Drink water, and follow official warnings.
      - Shade the windows by day and air the house at night.
      - Rest in the shade at midday, and look in on the old, the ill and infants.
      - Spend the hottest hours somewhere cooler. Later, whiten or insulate the roof.
      - Move the old, the ill and infants to a cool shelter. Later, insulate or replace the roof.

# Words for damage observed after an event, from the least (0, which is none) to the worst.
damage:
  none: 0
  "no": 0
  "false": 0
  no_damage: 0
  no_visible_damage: 0
  undamaged: 0
  intact: 0
  unchanged: 0
  slight: 1
  minor: 1
  minor_damage: 1
  possibly_damaged: 1
  "yes": 2
  "true": 2
  moderate: 2
  damaged: 2
  major: 3
  major_damage: 3
  severe: 3
  extensive: 3
  destroyed: 4
  collapsed: 4
  gone: 4
  altered: unknown
  new: unknown
  patched: unknown
  repaired: unknown
  uncertain: unknown
  un_classified: unknown
  unknown: unknown
