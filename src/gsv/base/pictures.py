"""Makes the copy of a picture that a model is shown. Decoders read untrusted bytes, so this runs in a child process."""

import resource
import sys
from base64 import b64decode, b64encode
from importlib import import_module
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from PIL.Image import Image

_HEIF_PLUGIN = "pi_heif" if sys.version_info < (3, 15) else "pillow_heif"  # the second comes with the extra `heic`
# Providers scale larger pictures down themselves, or refuse them. Twenty of this size fit in a request of 32 MB.
MAX_SIDE = 2000
MAX_BYTES = 2**20
MAX_SECONDS = 60

_MAX_PIXELS = 120_000_000
_MAX_UNREAD_BYTES = 5 * 2**20
_MAX_MEMORY_BYTES = 4 * 2**30
_PORTABLE = {"image/png": "PNG", "image/jpeg": "JPEG", "image/gif": "GIF", "image/webp": "WEBP"}
_FORMATS = (*_PORTABLE.values(), "AVIF")


class Copy(NamedTuple):
    """Holds a picture, or the problem that keeps it from being shown."""

    mime_type: str = ""
    base64: str = ""
    problem: str = ""


def copy_within_limits(mime_type: str, base64: str) -> Copy:
    """Limits the calling process for good."""
    _lower_limit(resource.RLIMIT_CPU, MAX_SECONDS)
    if sys.platform == "linux":  # macOS refuses this limit
        _lower_limit(resource.RLIMIT_AS, _MAX_MEMORY_BYTES)
    return copy_for_model(mime_type, b64decode(base64))


def _lower_limit(kind: int, most: int) -> None:
    most = min(each for each in (most, *resource.getrlimit(kind)) if each != resource.RLIM_INFINITY)
    resource.setrlimit(kind, (most, most))


def copy_for_model(mime_type: str, data: bytes) -> Copy:
    from PIL import Image

    formats = _FORMATS
    if find_spec(_HEIF_PLUGIN):
        import_module(_HEIF_PLUGIN).register_heif_opener()
        formats += ("HEIF",)
    elif mime_type in ("image/heic", "image/heif"):
        return Copy(problem="on this Python, gsv reads HEIC only with its extra `heic`")
    Image.MAX_IMAGE_PIXELS = None  # the check below comes after a JPEG has been told to decode at a smaller size
    try:
        picture = Image.open(BytesIO(data), formats=formats)
        width, height = picture.size
        scale = min(1.0, MAX_SIDE / max(width, height))
        picture.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
        if picture.width * picture.height > _MAX_PIXELS:
            return Copy(problem=f"it has {width} x {height} pixels, and the limit is {_MAX_PIXELS // 10**6} million")
        is_plain = picture.format == _PORTABLE.get(mime_type) and not getattr(picture, "is_animated", False)
        if is_plain and scale == 1 and len(data) <= MAX_BYTES and picture.mode != "CMYK" and not picture.getexif():
            return Copy(mime_type, b64encode(data).decode())
        return _encoded(_upright(picture), is_drawing=picture.format in ("PNG", "GIF"))
    except (OSError, ValueError, SyntaxError, EOFError):  # Pillow's decoders raise all of these
        # A provider's decoder may be more lenient. If it is not, its refusal sets the picture aside.
        if mime_type in _PORTABLE and 0 < len(data) <= _MAX_UNREAD_BYTES:
            return Copy(mime_type, b64encode(data).decode())
        return Copy(problem="its file is damaged")


def _upright(picture: "Image") -> "Image":
    """Returns it scaled, turned as its EXIF says, on white, and without metadata such as where it was taken."""
    from PIL import Image, ImageOps

    if picture.mode.startswith("I"):  # converting 16 bits would clip them to white
        picture = picture.convert("I").point(lambda value: value / 256)
    if picture.mode != "RGB" or picture.has_transparency_data:
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    picture = ImageOps.exif_transpose(picture)
    plain = Image.new("RGB", picture.size, "white")
    plain.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return plain


def _encoded(picture: "Image", is_drawing: bool) -> Copy:
    """A screenshot stays a PNG if that fits, since JPEG blurs small print."""
    kind = "png" if is_drawing else "jpeg"
    while True:
        picture.save(file := BytesIO(), kind, quality=85)
        if file.tell() <= MAX_BYTES:
            return Copy(f"image/{kind}", b64encode(file.getvalue()).decode())
        if kind == "jpeg":
            picture.thumbnail((side := max(picture.size) * 4 // 5, side))
        kind = "jpeg"
