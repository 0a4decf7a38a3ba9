# The theme encoder. It reads no labels, and nothing that is for non-commercial use only.
task: theme
loss: contrastive
temperature: 0.05
steps: 1200
batch_size: 300
optimizer: muon
learning_rate: 0.008
warmup_steps: 20
weight_decay: 0.05
max_grad_norm: 2
validate_every: 2000

sources: {quartets: 0.5, lieder: 0.35, pop909: 0.15}
plainness: 1
figure_share: 0.4
variations:
  no_tune: 0.08
  borrowed_tune: 0.1
  free_tune: 0.2
  figured_tune: 0.55
  no_accompaniment: 0.12
  borrowed_accompaniment: 0.15
  figured_accompaniment: 0.5
  fewer_parts: 0.3
  one_chord_a_bar: 0.15
  other_chords: 0.15
  new_inversion: 0.25
  other_values: 0.5
  gaps: 0.15
  tune_in_the_bass: 0.07
  higher_tune: 0.3
  other_mode: 0.15
  other_metre: 0.2
  ragged_edge: 0.4
  trimmed: 0.7
played_figures:
  real_variant: 0.5
  other_start: 0.08
  other_end: 0.15
  other_degree: 0.2
  other_leap: 0.1
  other_note: 0.05
  inverted: 0.02
  other_last_length: 0.4
  other_length: 0.02
  added_note: 0.02
  dropped_note: 0.02
  legato: 0.3
  doubled: 0.1
  other_values: 0.04
sung_figures:
  real_variant: 0.05
  other_start: 0.08
  other_end: 0.06
  other_degree: 0.02
  other_leap: 0.03
  other_note: 0.06
  other_last_length: 0.3
  other_rhythm: 0.2
  swung: 0.1
  other_length: 0.03
  added_note: 0.06
  dropped_note: 0.04
  legato: 0.7
  other_values: 0.2
