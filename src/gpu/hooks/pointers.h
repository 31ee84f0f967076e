/* Pointer queries. The driver sees our blocks; the program must see its own requests. */
#pragma once

#include "gpu/driver/driver.h"

CUresult mw_pointer_range(CUdeviceptr *base, size_t *size, CUdeviceptr pointer);
CUresult mw_pointer_attribute(void *value, int attribute, CUdeviceptr pointer);
CUresult mw_pointer_attributes(unsigned count, int *attributes, void **values, CUdeviceptr pointer);

/* Call before something outside the process learns of the block that holds `pointer`: its free
 * will be a real one. Returns the pointer to pass to the driver. */
CUdeviceptr mw_pointer_expose(CUdeviceptr pointer);
