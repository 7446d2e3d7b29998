"""What to tell the user when the system refuses a write: each cause has its own way out."""

import errno
import os
import sys

_MAX_PATH = 247  # Of a folder on Windows, unless long paths are switched on. A file's may have 259.
_ROOM = "Make room on the disk, or save the file on another."
_IN_USE = "Close the program that is using its files, or wait for it."
_SHORTER = "The path is too long. Save the file under a shorter name, or in a folder with a shorter path."
_OTHER_NAME = "This disk does not allow that name. Save the file under another name."
_NO_RIGHT = "Save the file in a folder that you can write to."
_IN_THE_WAY = "A file has the name of one of its folders. Rename that file, or move it away."
_BY_ERRNO = {
    errno.ENOSPC: _ROOM,
    errno.EDQUOT: _ROOM,
    errno.EFBIG: "This disk cannot hold so large a file. Save the file on another disk, or bake fewer frames.",
    errno.EACCES: _NO_RIGHT,
    errno.EPERM: _NO_RIGHT,
    errno.EROFS: _NO_RIGHT,
    errno.EBUSY: _IN_USE,
    errno.ENAMETOOLONG: _SHORTER,
    errno.EINVAL: _OTHER_NAME,
    errno.EILSEQ: _OTHER_NAME,
    errno.EEXIST: _IN_THE_WAY,
    errno.ENOTDIR: _IN_THE_WAY,
    errno.EISDIR: "A folder has the name of one of its files. Move that folder away.",
    errno.ENOENT: "The folder was moved or deleted, or its drive is gone. Put it back, or save the file elsewhere.",
    errno.EMFILE: "Too many files are open. Restart Blender.",
    errno.ENFILE: "Too many files are open. Close some programs.",
    errno.ENOMEM: "The memory is full. Close some programs.",
}
_OTHERWISE = "Check that the drive is connected and sound, or save the file on another."
# Python folds these errors of Windows into an errno that means something else.
_BY_WINERROR = {32: _IN_USE, 33: _IN_USE, 39: _ROOM, 206: _SHORTER, 1224: _IN_USE, 1295: _ROOM}
_BY_WINERROR |= dict.fromkeys((21, 53, 59, 64, 121, 1117), _OTHERWISE)


def way_out(fault: OSError, *, on_windows: bool = sys.platform == "win32") -> str:
    if advice := _BY_WINERROR.get(getattr(fault, "winerror", 0)):
        return advice
    path = str(fault.filename2 or fault.filename or "")
    if on_windows and fault.errno == errno.ENOENT and len(path) > _MAX_PATH:
        return _SHORTER
    if on_windows and fault.errno == errno.EACCES and os.path.isfile(path) and os.access(path, os.W_OK):
        return f"{_IN_USE} If none is: {_NO_RIGHT}"  # Windows says the same for both.
    return _BY_ERRNO.get(fault.errno or 0, _OTHERWISE)
