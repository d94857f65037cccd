# The shipped `fmpn`: the paper's networks and stages, with the changes that docs/models.md lists.
model:
  architecture: fmpn
  settings: {pairs: [[3, 5], [5, 7], [7, 9]], residual: true, scaling: local, step: 4, pde: {steps: 10, kappa: 3, alpha: 1.4}}
store: float16
threads: 1
data: &data
  {kind: generated, seed: 0, scenes: 600, rooms: 900, meshes: assets/meshes, photographs: assets/photographs,
   scales: [2, 5.6], tof_share: 0.3, softness: [0.4, 0.95], ripple_share: 0.6}
validation:
  every: 1000
  sets:
    clean: {count: 48, crop: 192, data: &held_out {<<: *data, seed: 1000, scenes: 60, rooms: 60, scales: [4, 4], tof_share: 0}}
    tof: {count: 24, crop: 192, data: {<<: *held_out, scales: [2, 5], tof_share: 1}}
stages:
  - &stage
    objective: {kind: srcnn, layers: 3, loss: relative}
    steps: 2000
    batch: 8
    crop: 48
    clip: 1
    data: {tof_share: 0.35, softness: [0.15, 0.8], ripple_share: 0.25}
    optimiser: {kind: muon, rate: 0.006, adam_rate: 0.0005, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 20, hold: 0.3, final: 0.05}
  - {<<: *stage, objective: {kind: srcnn, layers: 5, new_layers: identity, loss: relative}}
  - {<<: *stage, objective: {kind: srcnn, layers: 7, new_layers: identity, loss: relative}}
  - {<<: *stage, steps: 3000, objective: {kind: srcnn, layers: 9, new_layers: identity, loss: relative}}
  - <<: *stage
    objective: {kind: pcnn, start: inherited, frozen: neither, loss: relative}
    steps: 2000
    optimiser: {kind: muon, rate: 0.003, adam_rate: 0.0003, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 20, hold: 0.2, final: 0}
  # The chains go on with softer truth, and on larger crops, as most of a small one is within their reach of its border.
  - &further
    objective: {kind: pcnn, start: kept, frozen: neither, loss: relative}
    steps: 2000
    batch: 4
    crop: 72
    clip: 1
    optimiser: {kind: muon, rate: 0.002, adam_rate: 0.0003, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 20}
  - <<: *further
    steps: 4000
    batch: 3
    crop: 88
    optimiser: {kind: muon, rate: 0.0015, adam_rate: 0.0002, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 20, hold: 0, final: 0}
