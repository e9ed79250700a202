# This module has nothing for Python: cython_api.pxd declares its functions.
