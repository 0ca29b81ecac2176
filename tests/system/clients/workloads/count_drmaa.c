/* Checks that a list's count fills a whole size_t, and is the number of its items. */
#include <drmaa.h>
#include <stdint.h>
#include <stdio.h>

int main(void) {
    char text[1024];
    drmaa_attr_names_t *names;
    size_t count = SIZE_MAX, listed = 0;
    if (drmaa_init(NULL, text, sizeof text) || drmaa_get_attribute_names(&names, text, sizeof text)) {
        puts(text);
        return 1;
    }
    if (drmaa_get_num_attr_names(names, &count)) return 1;
    while (drmaa_get_next_attr_name(names, text, sizeof text) == 0) listed++;
    if (listed > 0 && count == listed) puts("the count is right");
    else printf("%zu names, counted as %zu\n", listed, count);
    drmaa_release_attr_names(names);
    return drmaa_exit(text, sizeof text);
}
