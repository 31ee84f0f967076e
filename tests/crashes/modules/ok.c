#include <stdio.h>

int main(void)
{
    return puts("ok") < 0;
}
