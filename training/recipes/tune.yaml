# Which notes are the tune. It needs the data sets pop909 and openscore.
task: tune
steps: 4800
batch_size: 4
optimizer: muon
learning_rate: 0.007
warmup_steps: 100
weight_decay: 0.05
max_grad_norm: 1
validate_every: 4800

shares: {pop909: 0.6, lieder: 0.27, quartets: 0.13}
as_published: 0.6
chances:
  excerpt: 0.35
  written: 0.75
  in_other_octaves: 0.25
  on_top: 0.3
  in_octaves: 0.2
  alone: 0.15
  regrouped: 0.6
  for_a_band: 0.2
  handed_round: 0.4
  merged: 0.55
  in_other_values: 0.2
