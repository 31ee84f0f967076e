/* A module with nothing of its own: dlsym finds works() in what it links to. */
typedef int nothing;
