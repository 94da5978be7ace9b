/* Loads, runs and unloads each library given, twice over. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
	for (int i = 0; i < 2 * (count - 1); i++) {
		void *library = dlopen(arguments[1 + i % (count - 1)], RTLD_LAZY);
		long (*entry)(long) = library ? (long (*)(long))dlsym(library, "entry") : NULL;

		if (!entry)
			return 1;
		printf("%ld\n", entry(200));
		dlclose(library);
	}
	return 0;
}
