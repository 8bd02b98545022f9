/* Is built without any protection, and never run. It has what a stack protector and FORTIFY would
 * guard. */
#include <stdio.h>

int main(int count, char **arguments)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s %d", arguments[0], count);
    return puts(name) < 0;
}
