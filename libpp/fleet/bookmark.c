#include "libpp/fleet/bookmark.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>

#include "libop/base/file.h"
#include "libop/base/text.h"

/* Of one length and within a sector, so that a write replaces it whole. */
#define LAYOUT "%020" PRIu64 " %020" PRIu64 " %020" PRIu64 " %020" PRIu64 "\n"

static struct op_error *parse(struct pp_bookmark *bookmark)
{
	OP_AUTO_STRINGS words = { 0 };
	char text[128] = "";

	if (pread(bookmark->fd, text, sizeof(text) - 1, 0) < 0)
		return op_error_errno("cannot read %s", bookmark->path);
	op_split(text, ' ', &words);
	if (*text &&
	    (words.count != 4 || !op_parse_u64(words.items[3], &bookmark->journal_wall_ns) ||
	     !op_parse_u64(words.items[0], &bookmark->flush) ||
	     !op_parse_u64(words.items[1], &bookmark->wall_ns) ||
	     !op_parse_u64(words.items[2], &bookmark->pieces)))
		return op_error_new(EBADMSG, "%s is damaged; remove it to send the last hour again",
				    bookmark->path);
	return NULL;
}

struct op_error *pp_bookmark_init(struct pp_bookmark *ret, const char *path)
{
	*ret = (struct pp_bookmark){ .path = op_strdup(path) };
	ret->fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_CREAT, 0600);
	if (ret->fd < 0)
		return op_error_errno("cannot open %s", path);
	if (flock(ret->fd, LOCK_EX | LOCK_NB) != 0)
		return errno == EWOULDBLOCK ?
			       op_error_new(EAGAIN, "another opexport is sending this session") :
			       op_error_errno("cannot lock %s", path);
	return parse(ret);
}

void pp_bookmark_deinit(struct pp_bookmark *bookmark)
{
	op_cleanup_close(&bookmark->fd);
	free(op_steal(bookmark->path));
}

struct op_error *pp_bookmark_save(const struct pp_bookmark *bookmark)
{
	OP_AUTO_FREE char *text = op_asprintf(LAYOUT, bookmark->flush, bookmark->wall_ns,
					      bookmark->pieces, bookmark->journal_wall_ns);

	if (lseek(bookmark->fd, 0, SEEK_SET) < 0 || !op_write_all(bookmark->fd, text, strlen(text)))
		return op_error_errno("cannot write %s", bookmark->path);
	return NULL;
}
