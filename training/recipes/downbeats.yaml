# The bundled network that finds downbeats in sequenced music.
task: downbeats
corpora:
  songs: {share: 0.19, shorten: 1, rebar: 0.15, loop: 0.06, anticipate: 0.06, add_drums: 0.2, drone: 0.1, thin: 0.3, retouch: 1, add_odd_bar: 0.1}
  song_pianos: {share: 0.07, shorten: 1, rebar: 0.15, loop: 0.1, anticipate: 0.06, add_drums: 0.2, thin: 0.3, retouch: 1, add_odd_bar: 0.1}
  song_melodies: {share: 0.05, shorten: 1, rebar: 0.15, loop: 0.2, retouch: 1, add_odd_bar: 0.1}
  bands: {share: 0.09, shorten: 1, rebar: 0.15, loop: 0.1, anticipate: 0.06, drone: 0.1, thin: 0.4, retouch: 1, add_odd_bar: 0.1}
  tunes: {share: 0.14, simplify: 0.55, rescale: 0.25, shorten: 1, rebar: 0.15, loop: 0.03, add_drums: 0.05, retouch: 1}
  chorales: {share: 0.04, shorten: 1, rebar: 0.1, thin: 0.3, retouch: 1}
  chorale_melodies: {share: 0.03, rescale: 0.3, shorten: 1, rebar: 0.25, retouch: 1}
  lieder: {share: 0.08, rescale: 0.1, shorten: 1, add_drums: 0.1, thin: 0.3, retouch: 1, add_odd_bar: 0.05}
  lied_pianos: {share: 0.05, rescale: 0.1, shorten: 1, loop: 0.1, thin: 0.3, retouch: 1, add_odd_bar: 0.05}
  lied_melodies: {share: 0.2, rescale: 0.15, shorten: 1, retouch: 1}
  quartets: {share: 0.06, rescale: 0.1, shorten: 1, thin: 0.3, retouch: 1}
new_per_step: 12
dropout: 0.1
periodicity_noise: 0.08
metre_weight: 0.08
steps: 7000
batch_size: 4096  # eighth notes
optimizer: muon
learning_rate: 0.003
warmup_steps: 50
weight_decay: 0.3
max_grad_norm: 1
validate_every: 2000
