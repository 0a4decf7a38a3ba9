"""Names for tracks that have none."""

from motivic.music.piece import Track

# The General MIDI programs, eight to a line.
_PROGRAMS = """
Piano, Bright piano, Electric grand, Honky-tonk piano, Electric piano, Electric piano, Harpsichord, Clavinet,
Celesta, Glockenspiel, Music box, Vibraphone, Marimba, Xylophone, Tubular bells, Dulcimer,
Drawbar organ, Percussive organ, Rock organ, Church organ, Reed organ, Accordion, Harmonica, Bandoneon,
Nylon guitar, Steel guitar, Jazz guitar, Clean guitar, Muted guitar, Driven guitar, Distorted guitar, Guitar,
Acoustic bass, Fingered bass, Picked bass, Fretless bass, Slap bass, Slap bass, Synth bass, Synth bass,
Violin, Viola, Cello, Double bass, Tremolo strings, Pizzicato strings, Harp, Timpani,
Strings, Strings, Synth strings, Synth strings, Choir, Voice, Synth voice, Orchestra hit,
Trumpet, Trombone, Tuba, Muted trumpet, Horn, Brass, Synth brass, Synth brass,
Soprano sax, Alto sax, Tenor sax, Baritone sax, Oboe, English horn, Bassoon, Clarinet,
Piccolo, Flute, Recorder, Pan flute, Blown bottle, Shakuhachi, Whistle, Ocarina,
Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead, Synth lead,
Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad, Synth pad,
Synth, Synth, Synth, Synth, Synth, Synth, Synth, Synth,
Sitar, Banjo, Shamisen, Koto, Kalimba, Bagpipe, Fiddle, Shehnai,
Tinkle bell, Agogo, Steel drums, Woodblock, Taiko, Melodic tom, Synth drum, Reverse cymbal,
Fret noise, Breath noise, Seashore, Birdsong, Telephone, Helicopter, Applause, Gunshot
""".split(",")  # noqa: SIM905


def track_title(track: Track) -> str:
    """The track's own name, or else its instrument's."""
    return track.name or ("Drums" if track.is_drum else _PROGRAMS[track.program].strip())
