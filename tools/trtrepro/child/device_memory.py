"""GPU memory and a stream through the CUDA driver's own library, which every machine with a GPU has."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p


class CudaError(Exception):
    pass


class Device:
    """The one visible GPU, in its primary context, which is the one that TensorRT uses."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        device, context, self._stream = c_int(), c_void_p(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)
        self._call("cuStreamCreate", byref(self._stream), 0)

    def _call(self, function: str, *arguments: object) -> None:
        code = getattr(self._driver, function)(*arguments)
        if code:
            text = c_char_p()
            self._driver.cuGetErrorString(code, byref(text))
            raise CudaError("CUDA error: " + (text.value.decode() if text.value else str(code)))

    @property
    def stream(self) -> int:
        return self._stream.value or 0

    def allocate(self, size: int) -> int:
        """TensorRT wants an address even for an empty tensor."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        return address.value

    def free(self, address: int) -> None:
        self._call("cuMemFree_v2", c_uint64(address))

    def upload(self, data: bytes) -> int:
        address = self.allocate(len(data))
        self._call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))
        return address

    def download(self, address: int, size: int) -> bytes:
        host = ctypes.create_string_buffer(size)
        if size:
            self._call("cuMemcpyDtoH_v2", host, c_uint64(address), c_size_t(size))
        return host.raw

    def synchronize(self) -> None:
        """This is where a kernel's fault shows."""
        self._call("cuCtxSynchronize")
