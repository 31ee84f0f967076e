/* Looks like a CPython of PYTHON_VERSION, and ends the process if it is taken for one. */
#include <stdlib.h>

#ifndef PYTHON_VERSION
#define PYTHON_VERSION 0
#endif

int Py_IsInitialized(void);
void *PyGILState_GetThisThreadState(void);

const unsigned long Py_Version = PYTHON_VERSION;
const size_t PyFrame_Type[8], PyUnicode_Type[8], PyBytes_Type[8];
const size_t PyCode_Type[8] = {[4] = 208}; /* the size of 3.14's */

int Py_IsInitialized(void)
{
    return 1;
}

void *PyGILState_GetThisThreadState(void)
{
    _Exit(3);
}
