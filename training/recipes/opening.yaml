# Where the main theme starts. It needs the data sets pop909 and openscore, and reads the tune model's odds.
task: opening
steps: 2500
batch_size: 48
learning_rate: 0.006
warmup_steps: 100
weight_decay: 0.1
max_grad_norm: 1
precision: float32
validate_every: 500

pieces: {pop909: 2600, lieder: 5000, quartets: 1000}
most_notes: 1800
without_intro: 0.5
with_other_intro: 0.15
tune_stated: 0.08
chances:
  written: 0.6
  on_top: 0.2
  in_octaves: 0.1
  regrouped: 0.5
  for_a_band: 0.1
  merged: 0.6
  in_other_values: 0.2
