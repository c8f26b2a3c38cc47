#include "daemon/frames/runtime/paths.h"

#include <errno.h>

#include "libop/base/text.h"

struct opd_path {
	char *name; /* of its image */
	unsigned file_count; /* how many it may mean; with 1, `name` is that file */
	uint64_t moves; /* of the process, when it was last sought */
	UT_hash_handle hh;
	char given[];
};

enum { FIRST_FOLDER, PARENT_FOLDER, LATEST_FOLDER, FOLDERS };

struct opd_paths {
	char *folders[FOLDERS]; /* NULL if not known */
	uid_t uid; /* files are sought with the rights of this user */
	uint64_t round; /* in which the latest folder was read */
	uint64_t moves; /* how often that has changed */
	struct opd_path *known;
};

static char *read_folder(const struct opd_vm *vm, int32_t pid)
{
	const struct opd_host *host = vm->host;

	return host->working_folder ? host->working_folder(host->context, pid) : NULL;
}

void opd_paths_begin(struct opd_vm *vm, const struct opd_vm *forked_from)
{
	struct opd_paths *paths = vm->paths = op_new(struct opd_paths);
	struct opd_process_info info;

	if (forked_from) {
		paths->uid = forked_from->paths->uid;
		for (size_t i = 0; i < FOLDERS; i++)
			if (forked_from->paths->folders[i])
				paths->folders[i] = op_strdup(forked_from->paths->folders[i]);
	} else if (opd_vm_describe(vm, &info)) {
		paths->uid = info.uid;
		paths->folders[FIRST_FOLDER] = read_folder(vm, vm->tid);
		if (paths->folders[FIRST_FOLDER])
			paths->folders[PARENT_FOLDER] = read_folder(vm, info.parent_pid);
	}
}

void opd_paths_forget(struct opd_paths *paths)
{
	struct opd_path *path, *next;

	if (!paths)
		return;
	HASH_ITER (hh, paths->known, path, next) {
		HASH_DEL(paths->known, path);
		free(path->name);
		free(path);
	}
}

void opd_paths_destroy(struct opd_paths *paths)
{
	if (!paths)
		return;
	opd_paths_forget(paths);
	for (size_t i = 0; i < FOLDERS; i++)
		free(paths->folders[i]);
	free(paths);
}

/* The kernel's name for a folder has no links in it, so each leading ".." takes off one part. */
static char *join(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

	for (; op_starts_with(path, "./") || op_starts_with(path, "../");
	     path = strchr(path, '/') + 1)
		while (path[1] == '.' && length && folder[--length] != '/')
			continue;
	return op_asprintf("%.*s/%s", (int)length, folder, path);
}

static bool is_file(const struct opd_vm *vm, const char *path)
{
	const struct opd_host *host = vm->host;
	OP_AUTO_CLOSE int root_fd = host->open_root(host->context, vm->tid);

	/* The process has ended. If its root was not ours, its images are labelled so. */
	if (root_fd < 0)
		root_fd = host->open_root(host->context, 0);

	struct opd_file_request request = { path, root_fd, .owners = OP_TRUSTED };

	op_owners_add(&request.owners, vm->paths->uid);

	OP_AUTO_CLOSE int fd = host->open_file(host->context, &request);

	/* The opener hands over no private file that does not look like a program. */
	return fd >= 0 || errno == EPERM;
}

static void name_as_unknown(struct opd_path *path)
{
	OP_AUTO_FREE char *tail = join("/", path->given);
	/* Generated code is given names such as "(erb)", and standard input is "-". */
	bool is_label = strpbrk(path->given, "(<") || !strcmp(path->given, "-");

	free(path->name);
	path->name = is_label ? op_strdup(path->given) : op_asprintf("...%s", tail);
}

static void seek(const struct opd_vm *vm, struct opd_path *path, const char *folder)
{
	OP_AUTO_FREE char *whole =
		folder && path->file_count < 2 ? join(folder, path->given) : NULL;

	if (!whole || !strcmp(whole, path->name) || !is_file(vm, whole))
		return;
	if (path->file_count++) {
		name_as_unknown(path);
		return;
	}
	free(path->name);
	path->name = op_steal(whole);
}

static void follow_process(struct opd_vm *vm)
{
	struct opd_paths *paths = vm->paths;
	char **latest = &paths->folders[LATEST_FOLDER];
	OP_AUTO_FREE char *folder = paths->round == vm->round ? NULL : read_folder(vm, vm->tid);

	paths->round = vm->round;
	if (!folder || (*latest && !strcmp(folder, *latest)))
		return;
	free(*latest);
	*latest = op_steal(folder);
	paths->moves++;
}

const char *opd_paths_resolve(struct opd_vm *vm, const char *given)
{
	struct opd_paths *paths = vm->paths;
	struct opd_path *path;

	if (!paths || *given == '/' || *given == '[')
		return given;

	size_t length = strlen(given);

	follow_process(vm);
	HASH_FIND(hh, paths->known, given, length, path);
	if (!path) {
		path = op_calloc(1, sizeof(*path) + length + 1);
		memcpy(path->given, given, length + 1);
		HASH_ADD_KEYPTR(hh, paths->known, path->given, length, path);
		name_as_unknown(path);
		for (size_t i = 0; i < FOLDERS; i++)
			seek(vm, path, paths->folders[i]);
		vm->functions_size += sizeof(*path) + length + strlen(path->name);
	} else if (path->moves != paths->moves) {
		seek(vm, path, paths->folders[LATEST_FOLDER]);
	}
	path->moves = paths->moves;
	return path->name;
}
