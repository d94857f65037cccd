# The paper's two ablations: chains made afresh from the shipped SRCNNs. The log's last line has the score.
# depth-sr train fmpn-ablation stages.0.objective.frozen=first stages.0.objective.start=random --out runs/first-random
init: fmpn
data: &data {kind: generated, seed: 0, scenes: 600, rooms: 900, meshes: assets/meshes, photographs: assets/photographs, scales: [2, 5.6], tof_share: 0.35}
validation:
  every: 1000
  sets:
    clean: {count: 48, crop: 96, data: &held_out {<<: *data, seed: 1000, scenes: 60, rooms: 60, scales: [4, 4], tof_share: 0}}
    tof: {count: 48, crop: 96, data: {<<: *held_out, scales: [2, 5], tof_share: 1}}
stages:
  - objective: {kind: pcnn, start: inherited, frozen: second, loss: relative}
    steps: 1000
    batch: 8
    crop: 48
    clip: 1
    optimiser: {kind: muon, rate: 0.002, adam_rate: 0.0003, momentum: 0.92, weight_decay: 0.01}
    schedule: {warmup: 20, hold: 0.2, final: 0}
