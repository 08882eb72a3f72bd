# Each format folder is what the release that wrote that format left after
# `linstereo train FOLDER --config recipe.yaml --stop-at 4`, with its output on the tests' pair.
crop: [64, 64]
batch: 1
steps: 6
architecture:
  start: zero
  feature_widths: [4, 4, 4]
  matching_width: 4
  hidden_widths: [4, 4, 4]
  attention_widths: [4, 4, 4]
  head_size: 4
  gate_groups: 2
