# The bundled choice among barrings. It weighs the downbeat network's odds, so train that first, and name
# its folder in MOTIVIC_MODELS.
task: barring
corpora:
  songs: {share: 0.14, shorten: 0.3, loop: 0.1, anticipate: 0.1, add_drums: 0.3, retouch: 1, add_odd_bar: 0.1}
  song_pianos: {share: 0.07, shorten: 0.5, loop: 0.3, anticipate: 0.1, retouch: 1, add_odd_bar: 0.1}
  song_melodies: {share: 0.07, shorten: 0.5, loop: 0.5, retouch: 1}
  bands: {share: 0.04, shorten: 0.5, loop: 0.2, anticipate: 0.1, retouch: 1}
  tunes: {share: 0.14, simplify: 0.5, shorten: 0.2, retouch: 1}
  chorales: {share: 0.06, retouch: 1}
  chorale_melodies: {share: 0.03, retouch: 1}
  lieder: {share: 0.12, shorten: 0.2, retouch: 1}
  lied_pianos: {share: 0.06, shorten: 0.2, loop: 0.2, retouch: 1}
  lied_melodies: {share: 0.19, shorten: 0.5, retouch: 1}
  quartets: {share: 0.08, shorten: 0.5, retouch: 1}
# How files are taken to state their bars. These shares set how far a signature is trusted.
signatures: {right: 0.7, pickup unmarked: 0.06, after silence: 0.02, default: 0.05, random: 0.005, none: 0.165}
fewest_notes: 24
pool: 6000
steps: 1500
batch_size: 1024
learning_rate: 0.1
weight_decay: 0
precision: float32
validate_every: 1500
