# The shipped model: linstereo train runs/second --config config/second.yaml
architecture:
  generation: 2
  feature_widths: [32, 48, 128]
  hidden_widths: [32, 48, 96]
  attention_widths: [16, 32, 64]
  radius: 1
steps: 101600
batch: 8
crop: [192, 320]
iterations: [2, 3, 2, 2, 4, 2, 1, 2, 3, 2, 6]
learning_rate: 0.002
weight_decay: 0.06
decay_share: 0.25
averaging: 0.99
loss_weights:
  thin: 2.0
  seen_through: 3.0
late_stage:
  start: 80000
  batch: 8
  crop: [256, 384]
  learning_rate: 0.0006
  decay_share: 0.75
