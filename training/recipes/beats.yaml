# The bundled network that finds beats in a performance. This second stage adds bands, loops and steady playing.
task: beats
start_from: beats-pretraining
corpora:
  songs: {share: 0.13, shorten: 1, rebar: 0.12, loop: 0.2, anticipate: 0.1, add_drums: 0.7, thin: 0.3}
  song_pianos: {share: 0.07, shorten: 1, rebar: 0.15, loop: 0.3, add_drums: 0.4, thin: 0.2}
  bands: {share: 0.16, shorten: 1, rebar: 0.1, anticipate: 0.1, thin: 0.4}
  tunes: {share: 0.08, simplify: 0.2, rescale: 0.6, canon: 0.7, shorten: 1, rebar: 0.1}
  chorales: {share: 0.06, rescale: 0.2, shorten: 1, thin: 0.4}
  lieder: {share: 0.11, rescale: 0.1, shorten: 1, add_drums: 0.3, thin: 0.2}
  lied_pianos: {share: 0.11, rescale: 0.1, shorten: 1, loop: 0.15, thin: 0.2}
  lied_melodies: {share: 0.05, shorten: 1, canon: 0.2}
  quartets: {share: 0.23, rescale: 0.15, shorten: 1, thin: 0.4}
fewest_notes: 40
pool: 600
new_per_step: 4
attacks: 160
plain_share: 0.5
busy_bar: 10
dropout: 0.1
weights: {count: 1, phase: 0.6, beat: 0.25, bar: 0.35}
seed: 1
steps: 1500
batch_size: 24
optimizer: muon
learning_rate: 0.0015
warmup_steps: 30
max_grad_norm: 1
validate_every: 1500
