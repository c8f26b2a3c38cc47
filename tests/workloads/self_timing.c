/*
 * self_timing PLUGIN_A PLUGIN_B: takes turns in itself, in two plugins that are loaded at one
 * address, and in anonymous code, and prints each part's nanoseconds of CPU time. Compiled with
 * -shared -fPIC -DPLUGIN=NAME, it is a plugin whose function is NAME.
 */
#include <dlfcn.h>
#include <stdio.h>

#include "burn.h"

#ifdef PLUGIN
DEFINE_LOOP(PLUGIN, 1)
#else
DEFINE_LOOP(in_program, 2)

static int64_t burn_in_plugin(const char *path, const char *name, int64_t cpu_ns, void **address)
{
	void *plugin = dlopen(path, RTLD_NOW);
	void *loop = plugin ? dlsym(plugin, name) : NULL;

	if (!loop)
		errx(1, "%s", dlerror());
	if (*address && *address != loop)
		errx(1, "%s was loaded at another address", path);
	*address = loop;
	cpu_ns = burn((loop_fn)loop, cpu_ns);
	dlclose(plugin);
	return cpu_ns;
}

int main(int argc, char **argv)
{
	loop_fn anonymous = write_loop(map(NULL, 4096, READ_WRITE_RUN, MAP_PRIVATE, -1));
	long long program_ns = 0, a_ns = 0, b_ns = 0, anonymous_ns = 0;
	void *address = NULL;

	if (argc != 3)
		errx(2, "usage: self_timing PLUGIN_A PLUGIN_B");
	for (int turn = 0; turn < 20; turn++) {
		program_ns += burn(in_program, 10 * MS);
		a_ns += burn_in_plugin(argv[1], "in_plugin_a", 20 * MS, &address);
		b_ns += burn_in_plugin(argv[2], "in_plugin_b", 40 * MS, &address);
		anonymous_ns += burn(anonymous, 30 * MS);
	}
	printf("%lld %lld %lld %lld\n", program_ns, a_ns, b_ns, anonymous_ns);
	return 0;
}
#endif
