/* The library being wrapped. */
int answer(void)
{
    return 40;
}
