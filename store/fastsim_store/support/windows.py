"""Windows' own calls for what POSIX has as open, pread and pwrite. Imported only there."""

import ctypes
import os
import sys
from ctypes import wintypes
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

import numpy as np  # noqa: E402

_SHARE_ALL = 7  # reading, writing and renaming, as on POSIX
_END_OF_FILE = 38
_PENDING = 997
_MOST_AT_ONCE = 2**30


class _Overlapped(ctypes.Structure):
    _fields_ = (
        ("internal", ctypes.c_size_t * 2),
        ("offset", ctypes.c_uint32 * 2),
        ("event", wintypes.HANDLE),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_POINTER = ctypes.c_void_p
_kernel.ReadFile.argtypes = _kernel.WriteFile.argtypes = (
    wintypes.HANDLE,
    _POINTER,
    wintypes.DWORD,
    _POINTER,
    _POINTER,
)
_kernel.GetOverlappedResult.argtypes = wintypes.HANDLE, _POINTER, _POINTER, wintypes.BOOL
_kernel.CreateEventW.argtypes = _POINTER, wintypes.BOOL, wintypes.BOOL, _POINTER
_kernel.CreateEventW.restype = wintypes.HANDLE


def open_to_read(path: Path) -> int:
    """Open a file for overlapped reads, as only one thread at a time may use any other handle."""
    try:
        handle = _winapi.CreateFile(
            str(path),
            _winapi.GENERIC_READ,
            _SHARE_ALL,
            0,
            _winapi.OPEN_EXISTING,
            _winapi.FILE_FLAG_OVERLAPPED,
            0,
        )
    except OSError as error:
        error.filename = str(path)
        raise
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


def read_some(descriptor: int, out: memoryview, offset: int) -> int:
    return _transfer(_kernel.ReadFile, descriptor, out, offset)


def write_some(descriptor: int, data: memoryview, offset: int) -> int:
    return _transfer(_kernel.WriteFile, descriptor, data, offset)


def _transfer(call: Any, descriptor: int, data: memoryview, offset: int) -> int:
    if not data.nbytes:
        return 0
    handle = msvcrt.get_osfhandle(descriptor)
    count = wintypes.DWORD()
    address = np.frombuffer(data, np.uint8).ctypes.data
    # Each transfer waits on an event of its own, as others may be under way on the same handle.
    if not (event := _kernel.CreateEventW(None, True, False, None)):
        raise ctypes.WinError(ctypes.get_last_error())
    request = ctypes.byref(_Overlapped(offset=(offset % 2**32, offset >> 32), event=event))
    try:
        done = call(handle, address, min(data.nbytes, _MOST_AT_ONCE), None, request)
        if done or ctypes.get_last_error() == _PENDING:
            done = _kernel.GetOverlappedResult(handle, request, ctypes.byref(count), True)
        if not done and ctypes.get_last_error() != _END_OF_FILE:
            raise ctypes.WinError(ctypes.get_last_error())
    finally:
        _winapi.CloseHandle(event)
    return count.value
