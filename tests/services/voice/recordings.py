"""Makes and inspects audio files, with FFmpeg as the judge."""

import io

import av
import numpy as np

# As phones and browsers write them: the file format, the codec, the sample rate and the channels.
FORMATS = {
    "mp3": ("mp3", "libmp3lame", 44_100, "stereo"),
    "wav": ("wav", "pcm_s16le", 16_000, "mono"),
    "m4a": ("ipod", "aac", 44_100, "stereo"),
    "ogg": ("ogg", "libopus", 48_000, "mono"),
    "webm": ("webm", "libopus", 48_000, "mono"),
    "flac": ("flac", "flac", 24_000, "mono"),
    "aac": ("adts", "aac", 24_000, "mono"),
}
RATE = 16_000


def written(samples, kind):
    file_format, codec, rate, layout = FORMATS[kind]
    output = io.BytesIO()
    with av.open(output, "w", file_format) as file:
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate = RATE
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return output.getvalue()


def tone(kind, seconds=1):
    return written((8000 * np.sin(np.arange(RATE * seconds) / 6)).astype(np.int16), kind)


def samples_of(audio):
    resampler = av.AudioResampler("s16", "mono", RATE)
    with av.open(io.BytesIO(audio)) as file:
        frames = (out for frame in file.decode(audio=0) for out in resampler.resample(frame))
        return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def stated_seconds(audio):
    with av.open(io.BytesIO(audio)) as file:
        return file.duration / av.time_base


def codec_of(audio):
    with av.open(io.BytesIO(audio)) as file:
        return file.streams.audio[0].codec.canonical_name
