# The shipped `ducos-small`. For the comparison without a foundation model: model.settings.prompt=none
model:
  architecture: ducos
  settings:
    prompt: dinov2-small
    taps: [1, 2, 3, 4]
    widths: [32, 32, 32, 32, 32]
    blocks: [1, 1, 1, 1]
    prompt_blocks: 0
    decoder_blocks: 1
    cell: 4
    colour: true
    residual: true
    scaling: local
store: float16
threads: 1
compile: true
data: &data
  {kind: generated, seed: 0, scenes: 600, rooms: 900, meshes: assets/meshes, photographs: assets/photographs,
   scales: [2, 16], tof_share: 0.25, softness: [0.4, 0.95], ripple_share: 0.6}
validation:
  every: 1000
  sets:
    clean: {count: 24, crop: 224, data: &held_out {<<: *data, seed: 1000, scenes: 60, rooms: 60, scales: [4, 8], tof_share: 0}}
    tof: {count: 12, crop: 224, data: {<<: *held_out, scales: [3, 8], tof_share: 1}}
stages:
  - &stage
    objective: {kind: ducos, loss: relative}
    steps: 5000
    batch: 8
    crop: 112
    clip: 1
    optimiser: {kind: muon, rate: 0.004, adam_rate: 0.0008, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 50, hold: 0.3, final: 0}
  - <<: *stage
    steps: 9000
    optimiser: {kind: muon, rate: 0.0025, adam_rate: 0.0005, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 100, hold: 0.1, final: 0}
  - <<: *stage
    steps: 14000
    optimiser: {kind: muon, rate: 0.002, adam_rate: 0.0004, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 100, hold: 0.1, final: 0}
